//! The witness of `EmptySectorUpdateCircuit`: one partition of a SnapDeals update.
//!
//! A partition covers one subtree of the new data's tree. The circuit hashes the top of that subtree, the
//! apex, once. A challenge's path in the data tree then ends at one of the apex's leaves.

use super::merkle::{Path, climb};
use super::poseidon::{self, randomness};
use super::sha256;
use super::wires::Wires;
use super::{NoWitness, assemble};
use crate::read::{self, Malformed, Result, within};
use blstrs::Scalar as Fr;
use ff::PrimeField;
use filecoin_proofs::{MerkleTreeTrait, TreeRHasher};
use proofrack_formats::Witness;
use storage_proofs_core::merkle::MerkleProofTrait;
use storage_proofs_update::constants::hs;
use storage_proofs_update::{ChallengeProof, PartitionProof, PublicInputs, PublicParams};

/// The witness of the circuit that `EmptySectorUpdateCompound::circuit` makes from the same arguments.
///
/// `partition` counts from 0, and takes the place of `inputs.k`.
/// It mirrors `EmptySectorUpdateCircuit::synthesize`, and runs on the current rayon pool.
pub fn update_witness<Tree: MerkleTreeTrait<Hasher = TreeRHasher>>(
    params: &PublicParams,
    inputs: &PublicInputs,
    proof: &PartitionProof<Tree>,
    partition: usize,
) -> Result<Witness, NoWitness> {
    if partition >= params.partition_count {
        return Err(Malformed(format!("the sector has only {} partitions", params.partition_count)).into());
    }
    let h_choices = hs(params.sector_nodes);
    let Some(h_index) = h_choices.iter().position(|&h| h == inputs.h) else {
        return Err(
            Malformed(format!("h is {}, and the circuit takes one of {h_choices:?}", inputs.h)).into()
        );
    };
    let challenges = read::each("challenge", &proof.challenge_proofs, params.challenge_count, |proof| {
        Challenge::read(proof, params.sector_nodes)
    })?;
    let first = proof.challenge_proofs.first().ok_or_else(|| Malformed("there is no challenge".into()))?;
    let apex_leaves = read::each("apex leaf", &proof.apex_leafs, params.apex_leaf_count, read::number)?;
    let comm_r_old = within("the old comm_r", read::number(&inputs.comm_r_old))?;
    let comm_d_new = within("the new comm_d", read::number(&inputs.comm_d_new))?;
    let comm_r_new = within("the new comm_r", read::number(&inputs.comm_r_new))?;
    let comm_c = within("comm_c", read::number(&proof.comm_c))?;
    let root_r_old = within("the old replica's root", read::number(&first.proof_r_old.root()))?;
    let root_r_new = within("the new replica's root", read::number(&first.proof_r_new.root()))?;

    // One input holds the partition, and above it a flag for each choice of h.
    let k = partition as u64;
    let k_and_h = k | 1 << (params.partition_bit_len + h_index);
    let mut head = Wires::default();
    head.number(k_and_h.into());
    head.bits(k_and_h, (params.partition_bit_len + h_choices.len()) as u32);
    head.numbers(&[k.into(), comm_r_old, comm_d_new, comm_r_new]);
    let phi = randomness(&mut head, comm_d_new, comm_r_old);

    let random_bits = params.challenge_bit_len - params.partition_bit_len;
    let above_apex = &challenges[0].data.levels[random_bits..];
    head.numbers(&[comm_c, root_r_old, root_r_new]);
    head.numbers(&apex_leaves);
    head.numbers(&above_apex.concat());
    poseidon::hash(&mut head, &[comm_c, root_r_old]);
    poseidon::hash(&mut head, &[comm_c, root_r_new]);
    let apex_root = tree_root(&mut head, &apex_leaves);
    climb(&mut head, sha256::hash, apex_root, above_apex, k);
    let offsets = draw_offsets(&mut head, comm_r_new, k, params.challenge_count, random_bits);

    let shared = Shared {
        node_bits: params.challenge_bit_len,
        levels_below_apex: random_bits - params.apex_leaf_bit_len,
        h_choices,
        h_index,
        phi,
        apex_leaves,
    };
    let nodes = offsets.into_iter().map(|offset| k << random_bits | offset);
    let parts: Vec<_> = challenges.iter().zip(nodes).collect();
    let inputs = [k_and_h.into(), comm_r_old, comm_d_new, comm_r_new];
    Ok(assemble(inputs, head, &parts, |wires, &(challenge, node)| challenge.write(wires, &shared, node))?)
}

/// What all the challenges of a partition use.
struct Shared {
    /// The bits in a node's index.
    node_bits: usize,
    levels_below_apex: usize,
    /// The circuit's choices for h: how many high bits of a node's index pick its factor ρ.
    h_choices: [usize; 6],
    h_index: usize,
    /// The seed of the factors ρ.
    phi: Fr,
    apex_leaves: Vec<Fr>,
}

/// One challenged node's paths. The circuit derives the node itself, and ignores their positions.
struct Challenge {
    old_replica: Path,
    data: Path,
    new_replica: Path,
}

impl Challenge {
    fn read<Tree: MerkleTreeTrait<Hasher = TreeRHasher>>(
        proof: &ChallengeProof<Tree>,
        nodes: usize,
    ) -> Result<Self> {
        Ok(Self {
            old_replica: within("the path in the old replica", Path::read(&proof.proof_r_old, nodes))?,
            data: within("the path in the new data", Path::read(&proof.proof_d_new, nodes))?,
            new_replica: within("the path in the new replica", Path::read(&proof.proof_r_new, nodes))?,
        })
    }

    /// Mirrors the body of the circuit's loop over the challenges.
    fn write(&self, wires: &mut Wires, shared: &Shared, node: u64) {
        let high_bits = high_bits(wires, shared, node);
        let rho = randomness(wires, shared.phi, high_bits);

        // The gadget `label_r_new`: the new replica is the old one plus ρ times the data.
        let old_leaf = wires.number(self.old_replica.leaf);
        let data_leaf = wires.number(self.data.leaf);
        let scaled = wires.number(data_leaf * rho);
        let new_leaf = wires.number(old_leaf + scaled);

        for (leaf, path) in [(old_leaf, &self.old_replica), (new_leaf, &self.new_replica)] {
            wires.numbers(&path.levels.concat());
            climb(wires, poseidon::hash, leaf, &path.levels, node);
        }

        select(wires, &shared.apex_leaves, (node >> shared.levels_below_apex) as usize);
        let below_apex = &self.data.levels[..shared.levels_below_apex];
        wires.numbers(&below_apex.concat());
        climb(wires, sha256::hash, data_leaf, below_apex, node);
    }
}

/// Mirrors the first half of `apex_por`, which hashes a whole binary tree a row at a time.
fn tree_root(wires: &mut Wires, leaves: &[Fr]) -> Fr {
    let mut row = leaves.to_vec();
    while row.len() > 1 {
        row = row.chunks(2).map(|pair| sha256::hash(wires, pair)).collect();
    }
    row[0]
}

/// Mirrors `gen_challenge_bits`, which cuts digests into `count` offsets within partition `k`, of `bits` each.
fn draw_offsets(wires: &mut Wires, comm_r_new: Fr, k: u64, count: usize, bits: usize) -> Vec<u64> {
    let per_digest = Fr::CAPACITY as usize / bits;
    let digests = count.div_ceil(per_digest) as u64;
    let mut offsets = Vec::new();
    for digest in 0..digests {
        let index = wires.number((k * digests + digest).into());
        let digest = randomness(wires, comm_r_new, index);
        let limbs = wires.number_bits(digest);
        let bit = |at: usize| limbs[at / 64] >> (at % 64) & 1;
        offsets
            .extend((0..per_digest).map(|cut| (0..bits).map(|at| bit(cut * bits + at) << at).sum::<u64>()));
    }
    offsets.truncate(count);
    offsets
}

/// Mirrors `get_challenge_high_bits`: the node's top h bits for each choice of h, masked and then summed.
fn high_bits(wires: &mut Wires, shared: &Shared, node: u64) -> Fr {
    let candidates = shared.h_choices.map(|h| node >> (shared.node_bits - h));
    for (index, high) in candidates.into_iter().enumerate() {
        wires.numbers(&[high, if index == shared.h_index { high } else { 0 }].map(Fr::from));
    }
    wires.number(candidates[shared.h_index].into())
}

/// Mirrors `insertion::select`, which halves the choices by each bit of the index, highest first.
///
/// Bits of `index` beyond the number of choices are ignored.
fn select(wires: &mut Wires, mut choices: &[Fr], index: usize) {
    while choices.len() > 1 {
        let half = choices.len() / 2;
        choices = &choices[index & half..][..half];
        wires.numbers(choices);
    }
}
