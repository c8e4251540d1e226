//! Seeded Merkle proofs of the right shape for any size of sector.
//!
//! They lead to no root. A circuit's wires do not depend on that: only its constraints do.

use blstrs::Scalar as Fr;
use ff::Field;
use filecoin_hashers::{Hasher, PoseidonArity};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use storage_proofs_core::merkle::{MerkleProof, base_path_length};

pub struct Random(pub ChaCha8Rng);

impl Random {
    pub fn new() -> Self {
        Self(ChaCha8Rng::seed_from_u64(1))
    }

    pub fn hash<Domain: From<Fr>>(&mut self) -> Domain {
        Fr::random(&mut self.0).into()
    }

    /// A proof of `leaf` at index `node` of `leaves`.
    pub fn path<H: Hasher, Base: PoseidonArity, Sub: PoseidonArity, Top: PoseidonArity>(
        &mut self,
        leaves: usize,
        mut node: usize,
        leaf: Fr,
    ) -> MerkleProof<H, Base, Sub, Top> {
        let base = vec![Base::USIZE; base_path_length::<Base, Sub, Top>(leaves)];
        let mut steps = Vec::new();
        for arity in base.into_iter().chain([Sub::USIZE, Top::USIZE]).filter(|&arity| arity > 0) {
            steps.push(((1..arity).map(|_| self.hash()).collect(), node % arity));
            node /= arity;
        }
        MerkleProof::from_parts(leaf.into(), self.hash(), steps)
    }
}
