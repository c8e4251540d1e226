//! A hash chain: each link compresses the digest so far and 256 fresh bits. The last digest is public.

use crate::record::record_on;
use crate::witness::WitnessGenerator;
use crate::{R1cs, Workload};
use bellperson::gadgets::boolean::{AllocatedBit, Boolean};
use bellperson::gadgets::{multipack, sha256::sha256_block_no_padding};
use bellperson::{Circuit, ConstraintSystem, SynthesisError};
use proofrack_groth16::curve::Pairing;
use proofrack_plugin_api::PackedWitness;
use proofrack_plugin_api::curve::ScalarField;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha12Rng;
use rayon::prelude::*;

pub(super) const MIN_LOG_DOMAIN: u32 = 15;

/// The constraints of a link, rounded up.
const LINK_ROWS: usize = 26_100;

/// Left for the first digest's bits, the last one's packing and the rows that bind the inputs.
const SPARE_ROWS: usize = 300;

/// SHA-256's initial state (FIPS 180-4, section 5.3.3).
const INITIAL_STATE: [u32; 8] =
    [0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19];

const DIGEST_BITS: usize = 256;

/// Half of a block, with the most significant bit of each byte first.
type Bits = [bool; DIGEST_BITS];

#[derive(Clone, Copy)]
pub(super) struct Chain {
    links: usize,
    seed: u64,
}

impl Chain {
    pub(super) fn sized_for(workload: Workload) -> Self {
        Self { links: (workload.rows() - SPARE_ROWS) / LINK_ROWS, seed: workload.seed }
    }

    /// The first digest, and each link's fresh bits.
    fn secrets(self) -> (Bits, Vec<Bits>) {
        let mut rng = ChaCha12Rng::seed_from_u64(self.seed);
        let mut draw = || std::array::from_fn(|_| rng.r#gen());
        (draw(), (0..self.links).map(|_| draw()).collect())
    }

    /// Every link after the first has the rows of the second, on later wires.
    pub(super) fn r1cs<C: Pairing>(self) -> Result<R1cs, SynthesisError> {
        let Some(copies) = self.links.checked_sub(2) else { return record_on::<C>(self) };
        let (one, two) =
            (record_on::<C>(Self { links: 1, ..self })?, record_on::<C>(Self { links: 2, ..self })?);
        // The circuit ends with one row for each input but the constant.
        let links_end = |r1cs: &R1cs| r1cs.view().constraints - (r1cs.inputs - 1);
        let (second_link, step) = (links_end(&one)..links_end(&two), two.wires - one.wires);
        Ok(two.repeat_rows(second_link, step, copies))
    }

    /// Hashing outside the circuit gives each link its digest, so that all can be synthesized at once.
    pub(super) fn witness<F: ScalarField>(self) -> Result<PackedWitness, SynthesisError> {
        let (first, fresh) = self.secrets();
        let mut digests = vec![first];
        fresh.iter().enumerate().for_each(|(index, bits)| digests.push(compress(&digests[index], bits)));
        let links: Vec<_> =
            digests.par_iter().zip(&fresh).map(link_witness::<F>).collect::<Result<_, _>>()?;

        let inputs = multipack::compute_multipacking::<F>(&digests[self.links]);
        let head = [1.into()].into_iter().chain(inputs.iter().map(F::to_scalar));
        let mut witness: PackedWitness = head.chain(first.map(|bit| u64::from(bit).into())).collect();
        links.iter().flat_map(|link| link.view().iter().skip(DIGEST_BITS)).for_each(|bit| witness.push(bit));
        Ok(witness)
    }
}

impl<F: ScalarField> Circuit<F> for Chain {
    fn synthesize<CS: ConstraintSystem<F>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        let (first, fresh) = self.secrets();
        let first = allocate(cs, &first)?;
        let last = fresh.iter().try_fold(first, |digest, fresh| link(cs, digest, fresh))?;
        multipack::pack_into_inputs(cs, &last)
    }
}

fn allocate<F: ScalarField>(
    cs: &mut impl ConstraintSystem<F>,
    bits: &Bits,
) -> Result<Vec<Boolean>, SynthesisError> {
    bits.iter().map(|&bit| AllocatedBit::alloc(&mut *cs, Some(bit)).map(Boolean::Is)).collect()
}

fn link<F: ScalarField>(
    cs: &mut impl ConstraintSystem<F>,
    digest: Vec<Boolean>,
    fresh: &Bits,
) -> Result<Vec<Boolean>, SynthesisError> {
    let block = [digest, allocate(cs, fresh)?].concat();
    sha256_block_no_padding(cs, &block)
}

/// The bits of `digest`, and then the private wires of its link.
fn link_witness<F: ScalarField>((digest, fresh): (&Bits, &Bits)) -> Result<PackedWitness, SynthesisError> {
    let mut values = WitnessGenerator::<false>::default();
    let digest = allocate::<F>(&mut values, digest)?;
    link::<F>(&mut values, digest, fresh)?;
    Ok(values.0.private)
}

fn compress(digest: &Bits, fresh: &Bits) -> Bits {
    let bits = [*digest, *fresh];
    let byte = |index: usize| {
        bits.as_flattened()[8 * index..][..8].iter().fold(0, |byte, &bit| byte << 1 | u8::from(bit))
    };
    let (mut state, block): (_, [u8; 64]) = (INITIAL_STATE, std::array::from_fn(byte));
    sha2::compress256(&mut state, &[block.into()]);
    std::array::from_fn(|bit| state[bit / 32] >> (31 - bit % 32) & 1 == 1)
}
