//! Verifies Merkle paths before a job is taken. [`check_path`] takes one of any tree, and [`Opening`] hashes many
//! paths of Poseidon trees side by side.

use super::merkle::Path;
use super::poseidon;
use crate::read::{self, Malformed, Result};
use blstrs::Scalar as Fr;
use filecoin_hashers::Hasher;
use filecoin_proofs::{DefaultTreeDomain, DefaultTreeHasher};
use storage_proofs_core::merkle::MerkleProofTrait;

fn false_path() -> Malformed {
    Malformed("it does not lead to its tree's root".into())
}

/// Reads a proof that has the shape of a tree with so many leaves, opens `node`, and names `root`.
fn read_path<P: MerkleProofTrait>(
    proof: &P,
    leaves: usize,
    node: u64,
    root: &<P::Hasher as Hasher>::Domain,
) -> Result<Path> {
    let path = Path::read(proof, leaves)?;
    let opened = path.position;
    read::require(opened == node, || format!("it opens node {opened}, and the challenge is node {node}"))?;
    if proof.root() == *root { Ok(path) } else { Err(false_path()) }
}

/// Verifies that a proof has the shape of a tree with so many leaves, opens `node`, and leads to `root`.
pub(crate) fn check_path<P: MerkleProofTrait>(
    proof: &P,
    leaves: usize,
    node: u64,
    root: &<P::Hasher as Hasher>::Domain,
) -> Result<()> {
    read_path(proof, leaves, node, root)?;
    if proof.verify() { Ok(()) } else { Err(false_path()) }
}

/// A path of Poseidon hashes that has passed all of [`check_path`] but the hashing.
pub(crate) struct Opening {
    path: Path,
    root: Fr,
}

impl Opening {
    pub(crate) fn read<P: MerkleProofTrait<Hasher = DefaultTreeHasher>>(
        proof: &P,
        leaves: usize,
        node: u64,
        root: &DefaultTreeDomain,
    ) -> Result<Self> {
        Ok(Self { path: read_path(proof, leaves, node, root)?, root: read::number(root)? })
    }

    pub(crate) fn leaf(&self) -> Fr {
        self.path.leaf
    }

    /// Hashes paths that have one shape. An error starts with the `name` of the first false one's index.
    pub(crate) fn check_all(openings: &[Self], name: impl Fn(usize) -> String) -> Result<()> {
        let mut nodes = Vec::from_iter(openings.iter().map(Self::leaf));
        let mut steps = Vec::from_iter(openings.iter().map(|opening| opening.path.steps()));
        for level in openings.first().iter().flat_map(|first| &first.path.levels) {
            let mut children = Vec::new();
            for (node, steps) in nodes.iter().zip(&mut steps) {
                let (siblings, index) = steps.next().expect("the paths have one shape");
                children.extend(siblings[..index].iter().chain([node]).chain(&siblings[index..]));
            }
            nodes = poseidon::digests(level.len() + 1, &children);
        }
        let first_false = openings.iter().zip(nodes).position(|(opening, root)| opening.root != root);
        first_false.map_or(Ok(()), |index| read::within(name(index), Err(false_path())))
    }
}
