//! Merkle trees of a whole sector that take only a few hashes to build.

use blstrs::Scalar as Fr;
use filecoin_hashers::{Hasher, PoseidonArity};
use filecoin_proofs::MerkleTreeTrait;
use merkletree::hash::Algorithm;
use rayon::prelude::*;
use std::collections::{BTreeSet, HashMap};
use storage_proofs_core::merkle::{MerkleProof, base_path_length};

type Domain<Shape> = <<Shape as MerkleTreeTrait>::Hasher as Hasher>::Domain;
type Proof<Shape> = MerkleProof<
    <Shape as MerkleTreeTrait>::Hasher,
    <Shape as MerkleTreeTrait>::Arity,
    <Shape as MerkleTreeTrait>::SubTreeArity,
    <Shape as MerkleTreeTrait>::TopTreeArity,
>;

/// A full-width field element that depends on each of some numbers.
pub fn arbitrary(numbers: &[u64]) -> Fr {
    numbers
        .iter()
        .fold(-Fr::from(3), |mixed, &number| (0..3).fold(mixed + Fr::from(number), |x, _| x * x * x))
        * Fr::from(u64::MAX)
}

fn arities<Base: PoseidonArity, Sub: PoseidonArity, Top: PoseidonArity>(leaves: u64) -> Vec<u64> {
    let mut arities = vec![Base::U64; base_path_length::<Base, Sub, Top>(leaves as usize)];
    arities.extend([Sub::U64, Top::U64].into_iter().filter(|&arity| arity > 0));
    arities
}

/// One level of a tree.
enum Row<Domain> {
    /// Some nodes by their index. Any other is arbitrary, and depends on the seed.
    Sparse { nodes: HashMap<u64, Domain>, seed: [u64; 2] },
    /// Runs of `length` equal nodes.
    Runs { nodes: Vec<Domain>, length: u64 },
}

impl<Domain: Copy + From<Fr>> Row<Domain> {
    fn node(&self, index: u64) -> Domain {
        match self {
            Self::Sparse { nodes, seed } => {
                nodes.get(&index).copied().unwrap_or_else(|| arbitrary(&[seed[0], seed[1], index]).into())
            }
            Self::Runs { nodes, length } => nodes[(index / length) as usize],
        }
    }
}

/// A tree of the arities and the hash that `Shape` has.
pub struct Tree<Shape: MerkleTreeTrait> {
    arities: Vec<u64>,
    /// From the leaves to the root.
    rows: Vec<Row<Domain<Shape>>>,
}

impl<Shape: MerkleTreeTrait> Tree<Shape> {
    /// A tree in which only the paths of the `opened` leaves are real. Every other node is arbitrary.
    pub fn sparse(leaves: u64, opened: &[u64], seed: u64) -> Self {
        let mut tree = Self::of_leaves(leaves, Row::Sparse { nodes: HashMap::new(), seed: [seed, 0] });
        let mut indices = BTreeSet::from_iter(opened.iter().copied());
        for level in 0..tree.arities.len() {
            indices = indices.iter().map(|index| index / tree.arities[level]).collect();
            let nodes = indices.iter().map(|&index| (index, tree.parent(level, index))).collect();
            tree.rows.push(Row::Sparse { nodes, seed: [seed, level as u64 + 1] });
        }
        tree
    }

    /// A tree in which every path is real. Its leaves are runs of equal length, one for each of `values`.
    pub fn of_runs(leaves: u64, values: impl IntoIterator<Item = Fr>) -> Self {
        let nodes = Vec::from_iter(values.into_iter().map(Into::into));
        let (mut width, mut length) = (leaves, leaves / nodes.len() as u64);
        let mut tree = Self::of_leaves(leaves, Row::Runs { nodes, length });
        for level in 0..tree.arities.len() {
            width /= tree.arities[level];
            length = (length / tree.arities[level]).max(1);
            let nodes =
                (0..width / length).into_par_iter().map(|run| tree.parent(level, run * length)).collect();
            tree.rows.push(Row::Runs { nodes, length });
        }
        tree
    }

    fn of_leaves(leaves: u64, row: Row<Domain<Shape>>) -> Self {
        Self {
            arities: arities::<Shape::Arity, Shape::SubTreeArity, Shape::TopTreeArity>(leaves),
            rows: vec![row],
        }
    }

    /// The nodes of `level` below the node at `index` in the next.
    fn children(&self, level: usize, index: u64) -> Vec<Domain<Shape>> {
        let arity = self.arities[level];
        (index * arity..(index + 1) * arity).map(|child| self.node(level, child)).collect()
    }

    fn parent(&self, level: usize, index: u64) -> Domain<Shape> {
        <Shape::Hasher as Hasher>::Function::default().multi_node(&self.children(level, index), level)
    }

    /// The node at `index` in a level, of which the leaves are 0.
    pub fn node(&self, level: usize, index: u64) -> Domain<Shape> {
        self.rows[level].node(index)
    }

    pub fn root(&self) -> Domain<Shape> {
        self.node(self.arities.len(), 0)
    }

    pub fn open(&self, leaf: u64) -> Proof<Shape> {
        let mut index = leaf;
        let step = |(level, arity): (usize, &u64)| {
            let place = (index % arity) as usize;
            index /= arity;
            let mut siblings = self.children(level, index);
            siblings.remove(place);
            (siblings, place)
        };
        let path = self.arities.iter().enumerate().map(step).collect();
        MerkleProof::from_parts(self.node(0, leaf), self.root(), path)
    }
}
