//! The witness of `FallbackPoStCircuit`: a WinningPoSt, or one partition of a WindowPoSt.

use super::merkle::{Path, include_each};
use super::poseidon;
use super::wires::Wires;
use super::{NoWitness, assemble_in_groups};
use crate::read::{self, Malformed, Result, within};
use blstrs::Scalar as Fr;
use filecoin_proofs::{DefaultTreeDomain, DefaultTreeHasher};
use proofrack_formats::Witness;
use storage_proofs_core::merkle::MerkleProofTrait;
use storage_proofs_core::util::NODE_SIZE;
use storage_proofs_post::fallback::{Proof, PublicInputs, PublicParams, SectorProof};

/// The witness of the circuit that `FallbackPoStCompound::circuit` makes from the same arguments.
///
/// `inputs` lists the sectors of all partitions, and `proof` is that of this `partition`, counted from 0.
/// It mirrors `FallbackPoStCircuit::synthesize`, and runs on the current rayon pool.
pub fn post_witness<P: MerkleProofTrait<Hasher = DefaultTreeHasher>>(
    params: &PublicParams,
    inputs: &PublicInputs<DefaultTreeDomain>,
    proof: &Proof<P>,
    partition: usize,
) -> Result<Witness, NoWitness> {
    let Some(public) = inputs.sectors.chunks(params.sector_count).nth(partition) else {
        return Err(Malformed("the partition has no sectors".into()).into());
    };
    // A partition that is not full repeats its last sector.
    let comm_r = |index: usize| &public[index.min(public.len() - 1)].comm_r;
    let proofs: Vec<_> = proof.sectors.iter().enumerate().collect();
    let sectors = read::each("sector", &proofs, params.sector_count, |&(index, proof)| {
        Sector::read(params, comm_r(index), proof)
    })?;
    let inputs = sectors.iter().flat_map(Sector::inputs);
    Ok(assemble_in_groups(inputs, Wires::default(), &sectors, poseidon::BATCH, write_sectors)?)
}

/// What the circuit takes from one sector's vanilla proof.
struct Sector {
    comm_r: Fr,
    comm_c: Fr,
    comm_r_last: Fr,
    /// One for each challenge, in the tree whose root is `comm_r_last`.
    paths: Vec<Path>,
}

impl Sector {
    fn read<P: MerkleProofTrait>(
        params: &PublicParams,
        comm_r: &DefaultTreeDomain,
        proof: &SectorProof<P>,
    ) -> Result<Self> {
        let leaves = params.sector_size as usize / NODE_SIZE;
        let path = |proof: &_| Path::read(proof, leaves);
        Ok(Self {
            comm_r: within("comm_r", read::number(comm_r))?,
            comm_c: within("comm_c", read::number(&proof.comm_c))?,
            comm_r_last: within("comm_r_last", read::number(&proof.comm_r_last))?,
            paths: read::each("challenge", &proof.inclusion_proofs, params.challenge_count, path)?,
        })
    }

    /// The public inputs that the gadgets of [`write_sectors`] allocate, in their order.
    fn inputs(&self) -> impl Iterator<Item = Fr> {
        [self.comm_r].into_iter().chain(self.paths.iter().map(Path::input))
    }
}

/// Mirrors `Sector::synthesize` on each sector, with a run of wires for each.
fn write_sectors(runs: &mut [Wires], sectors: &[Sector]) {
    for (wires, sector) in runs.iter_mut().zip(sectors) {
        wires.numbers(&[sector.comm_r_last, sector.comm_c, sector.comm_r]);
    }
    poseidon::hash_each(runs, &Vec::from_iter(sectors.iter().flat_map(|it| [it.comm_c, it.comm_r_last])));
    for challenge in 0..sectors[0].paths.len() {
        include_each(runs, &Vec::from_iter(sectors.iter().map(|sector| &sector.paths[challenge])));
    }
}
