//! Proofs, as snarkjs' JSON and as bytes.

use crate::curve::{Checked, CheckedPoint, Flaw, Pairing};
use crate::json::{point_from_json, point_to_json};
use crate::{CurveKind, Result, Source, json, on_curve};
use proofrack_plugin_api::curve::{Curve, Point};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const KIND: &str = "a proof (snarkjs' JSON, or 192 bytes on BLS12-381 and 256 on BN254)";

/// A proof that may be published. Its points are in their subgroups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof {
    curve: CurveKind,
    a: Vec<u64>,
    b: Vec<u64>,
    c: Vec<u64>,
}

/// The fields in snarkjs' order. rapidsnark leaves out `curve`.
#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object with pi_a, pi_b and pi_c")]
struct JsonProof {
    pi_a: Value,
    pi_b: Value,
    pi_c: Value,
    protocol: Option<String>,
    curve: Option<String>,
}

impl Proof {
    /// Takes three points of the prime-order subgroups.
    pub fn new<C: Pairing>(a: C::G1, b: C::G2, c: C::G1) -> Self {
        Self { curve: C::KIND, a: a.to_limbs(), b: b.to_limbs(), c: c.to_limbs() }
    }

    /// A, B and C, or `None` for a proof on another curve.
    pub fn points<C: Pairing>(&self) -> Option<(C::G1, C::G2, C::G1)> {
        (self.curve == C::KIND).then(|| self.typed::<C>())
    }

    fn typed<C: Curve>(&self) -> (C::G1, C::G2, C::G1) {
        (Point::from_limbs(&self.a), Point::from_limbs(&self.b), Point::from_limbs(&self.c))
    }

    /// The curve.
    pub fn curve(&self) -> CurveKind {
        self.curve
    }

    /// Reads a proof for a key on `curve`, in either form, whatever the file's name.
    pub fn read(source: &Source, curve: CurveKind) -> Result<Self> {
        Self::read_on(source, Some(curve))
    }

    /// Reads a proof on whichever curve it has. JSON that names none is rapidsnark's, and so on BN254.
    pub fn read_any(source: &Source) -> Result<Self> {
        Self::read_on(source, None)
    }

    fn read_on(source: &Source, wanted: Option<CurveKind>) -> Result<Self> {
        let settle = |found: Option<CurveKind>| match (found, wanted) {
            (Some(found), Some(wanted)) if found != wanted => {
                Err(source.error(format_args!("this proof is on {found}, and the key on {wanted}")))
            }
            _ => Ok(found.or(wanted).unwrap_or(CurveKind::Bn254)),
        };
        let binary = source.kind().is_none() && !json::is_json(source);
        match CurveKind::ALL.into_iter().find(|curve| curve.proof_bytes() as u64 == source.bytes()) {
            Some(curve) if binary => {
                let bytes = source.read(0, source.bytes(), "a proof")?;
                on_curve!(settle(Some(curve))?, C => Self::from_bytes::<C>(source, &bytes))
            }
            _ if binary && source.text(KIND).is_err() => {
                Err(source.error(format_args!("this is not {KIND}: it has {} bytes", source.bytes())))
            }
            _ => {
                let proof: JsonProof = json::read(source, KIND)?;
                json::check_protocol(source, proof.protocol.as_deref())?;
                let named = proof.curve.as_ref().map(|name| json::curve(source, name)).transpose()?;
                on_curve!(settle(named)?, C => Self::from_json::<C>(source, &proof))
            }
        }
    }

    fn from_bytes<C: Pairing>(source: &Source, bytes: &[u8]) -> Result<Self> {
        let (a, rest) = bytes.split_at(bytes.len() / 4);
        let (b, c) = rest.split_at(bytes.len() / 2);
        Self::checked::<C>(source, decode::<C, _>(a), decode::<C, _>(b), decode::<C, _>(c))
    }

    fn from_json<C: Pairing>(source: &Source, proof: &JsonProof) -> Result<Self> {
        let a = point_from_json(source, "pi_a", &proof.pi_a)?;
        let b = point_from_json(source, "pi_b", &proof.pi_b)?;
        Self::checked::<C>(source, a, b, point_from_json(source, "pi_c", &proof.pi_c)?)
    }

    fn checked<C: Pairing>(
        source: &Source,
        a: Checked<C::G1>,
        b: Checked<C::G2>,
        c: Checked<C::G1>,
    ) -> Result<Self> {
        let flawed =
            |name, flaw| source.error(format_args!("the proof's point {name} {flaw}")).in_invalid_proof();
        Ok(Self::new::<C>(
            a.and_then(|a| a.finite()?.in_subgroup()).map_err(|flaw| flawed("A", flaw))?,
            b.and_then(|b| b.finite()?.in_subgroup()).map_err(|flaw| flawed("B", flaw))?,
            c.and_then(|c| c.in_subgroup()).map_err(|flaw| flawed("C", flaw))?,
        ))
    }

    /// A, B and C. On BLS12-381 they are compressed, as bellperson writes them. On BN254 they are the
    /// eight big-endian words that Ethereum's verifiers take.
    pub fn to_bytes(&self) -> Vec<u8> {
        on_curve!(self.curve, C => {
            let (a, b, c) = self.typed::<C>();
            [encode::<C, _>(&a), encode::<C, _>(&b), encode::<C, _>(&c)].concat()
        })
    }
}

/// Serializes as snarkjs' JSON.
impl Serialize for Proof {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let (pi_a, pi_b, pi_c) = on_curve!(self.curve, C => {
            let (a, b, c) = self.typed::<C>();
            (point_to_json(&a), point_to_json(&b), point_to_json(&c))
        });
        let (protocol, curve) = (Some("groth16".into()), Some(self.curve.snarkjs_name().into()));
        JsonProof { pi_a, pi_b, pi_c, protocol, curve }.serialize(serializer)
    }
}

fn encode<C: Pairing, P: CheckedPoint>(point: &P) -> Vec<u8> {
    if C::COMPRESSES_PROOFS { point.to_bytes().as_ref().into() } else { point.to_big_endian() }
}

fn decode<C: Pairing, P: CheckedPoint>(bytes: &[u8]) -> Checked<P> {
    if !C::COMPRESSES_PROOFS {
        return P::from_big_endian(bytes);
    }
    let mut repr = P::Repr::default();
    repr.as_mut().copy_from_slice(bytes);
    Option::from(P::from_bytes_unchecked(&repr)).ok_or(Flaw::OffCurve)
}
