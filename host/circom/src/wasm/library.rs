//! The field library at the start of each of circom's modules. It has not changed from 2.0.0 to 2.2.3.
//!
//! It is known by a digest of its code and its constants. Names play no part, so a function is replaced only if it is,
//! instruction for instruction, the one that its replacement was tested against.

use super::module::Module;
use proofrack_groth16::CurveKind;
use sha2::{Digest, Sha256};
use std::ops::Range;
use wasmparser::Operator;

/// The library's functions, in order, without `Fr_` in front.
const FUNCTIONS: &str = "\
    int_copy int_zero int_isZero int_one int_eq int_gt int_gte int_add int_sub int_mul int_square int_squareOld \
    int__mul1 int__add1 int_div int_inverseMod F1m_add F1m_sub F1m_neg F1m_mReduct F1m_mul F1m_square F1m_squareOld \
    F1m_toMontgomery F1m_fromMontgomery F1m_isNegative F1m_inverse F1m_one F1m_load F1m_timesScalar F1m_exp F1m_sqrt \
    F1m_isSquare copy copyn isTrue rawCopyS2L toMontgomery toNormal toLongNormal isNegative neg getLsb32 toInt add sub \
    eqR gtR eq neq gt geq lt leq mul idiv mod inv div pow fixedShl fixedShr rawgetchunk rawshll rawshrl \
    adjustBinResult rawshl rawshr shl shr rawbandl band rawborl bor rawbxorl bxor rawbnotl bnot land lor lnot";

/// The memory that has its constants and its temporaries.
pub(super) const MEMORY: Range<usize> = 8..1952;

const DIGESTS: [(CurveKind, &str); 2] = [
    (CurveKind::Bn254, "0e1c07fe6fed1cdd4e4a5c955ca81a564c54128bee34516a2e7f964eb03d68bf"),
    (CurveKind::Bls12_381, "b7e390c7fa60f2a86c3cd69fc648fe15c8f82a1b983e160fdfea397d1c3d67c3"),
];

/// The names of the first functions that a module with the library defines.
pub(super) fn function_names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.split(' ')
}

/// The curve whose library the module has, if it has one.
pub(super) fn recognise(module: &Module<'_>) -> Option<CurveKind> {
    let digest = hex::encode(digest(module).ok().filter(|_| !module.is_unusual)?);
    DIGESTS.into_iter().find(|(_, known)| *known == digest).map(|(curve, _)| curve)
}

/// It leaves out what differs between releases and assemblers: the number of imports, and how locals are grouped.
fn digest(module: &Module<'_>) -> wasmparser::Result<[u8; 32]> {
    let mut hash = Sha256::new_with_prefix(&module.initial_memory(MEMORY.end)[MEMORY]);
    for function in module.functions.iter().take(function_names().count()) {
        let signature = &module.types[function.validation.ty as usize];
        hash.update(format!("{:?} {:?}", signature.params(), signature.results()).to_lowercase());
        for group in function.body.get_locals_reader()? {
            let (count, kind) = group?;
            // No function of the library has so many, and the count is not yet validated.
            hash.update(kind.to_string().repeat(count.min(1000) as usize));
        }
        let mut operators = function.body.get_operators_reader()?;
        while !operators.eof() {
            match operators.read_with_offset()? {
                (Operator::Call { function_index }, start) => {
                    hash.update([module.bytes[start]]);
                    hash.update(function_index.wrapping_sub(module.imports.len() as u32).to_le_bytes());
                }
                (_, start) => hash.update(&module.bytes[start..operators.original_position()]),
            }
        }
    }
    Ok(hash.finalize().into())
}
