//! Merkle paths: the gadgets `por` and `insertion` of storage-proofs-core.

use super::poseidon;
use super::wires::Wires;
use crate::read::{self, Malformed, Result};
use blstrs::Scalar as Fr;
use filecoin_hashers::PoseidonArity;
use std::cmp::Ordering;
use storage_proofs_core::merkle::{MerkleProofTrait, base_path_length};

/// The gadget that hashes a tree's nodes: Poseidon, or SHA-256 in a data tree.
pub(super) type Hash = fn(&mut Wires, &[Fr]) -> Fr;

/// A Merkle proof that has the shape of its tree.
pub(super) struct Path {
    pub(super) leaf: Fr,
    /// The leaf's index. Each level takes its next bits, from the lowest.
    pub(super) position: u64,
    /// The siblings at each level, from the leaf up: one or seven.
    pub(super) levels: Vec<Vec<Fr>>,
}

impl Path {
    /// Reads a proof for a tree with so many leaves.
    pub(super) fn read<P: MerkleProofTrait>(proof: &P, leaves: usize) -> Result<Self> {
        let (steps, arities) = (proof.path(), arities::<P::Arity, P::SubTreeArity, P::TopTreeArity>(leaves));
        read::check_count("level", steps.len(), arities.len())?;
        let mut position = 0;
        for ((siblings, index), &arity) in steps.iter().zip(&arities).rev() {
            if !matches!(arity, 2 | 8) {
                return Err(Malformed(format!("no registered proof has a tree of arity {arity}")));
            }
            read::check_count("sibling", siblings.len(), arity - 1)?;
            if *index >= arity {
                return Err(Malformed(format!("a level of arity {arity} has the index {index}")));
            }
            position = position * arity as u64 + *index as u64;
        }
        let levels = steps.iter().map(|(siblings, _)| read::numbers(siblings)).collect::<Result<_>>()?;
        Ok(Self { leaf: read::number(&proof.leaf())?, position, levels })
    }

    /// The one public input of [`Self::include`].
    pub(super) fn input(&self) -> Fr {
        self.position.into()
    }

    /// Mirrors `PoRCircuit::synthesize`, for a leaf and a private root that have their wires already.
    pub(super) fn include(&self, wires: &mut Wires, hash: Hash, leaf: Fr) -> Fr {
        self.steps().fold(leaf, |node, (siblings, index)| {
            let children = allocate_and_insert(wires, node, siblings, index);
            hash(wires, &children)
        })
    }

    /// Each level's siblings, and the index of the path's node among them.
    pub(super) fn steps(&self) -> impl Iterator<Item = (&[Fr], usize)> {
        indexed(&self.levels, self.position)
    }
}

/// Mirrors `AllocatedNum::alloc` on each path's leaf and then [`Path::include`], with a run of wires for each.
/// The paths are in trees of Poseidon hashes of one shape.
pub(super) fn include_each(runs: &mut [Wires], paths: &[&Path]) {
    let mut nodes = Vec::from_iter(runs.iter_mut().zip(paths).map(|(wires, path)| wires.number(path.leaf)));
    let mut steps = Vec::from_iter(paths.iter().map(|path| path.steps()));
    for _ in &paths[0].levels {
        let mut children = Vec::new();
        for ((wires, node), steps) in runs.iter_mut().zip(nodes).zip(&mut steps) {
            let (siblings, index) = steps.next().expect("the paths have one shape");
            children.extend(allocate_and_insert(wires, node, siblings, index));
        }
        nodes = poseidon::hash_each(runs, &children);
    }
}

/// Mirrors `por_no_challenge_input`, for which the position's bits and the siblings have their wires already.
pub(super) fn climb(wires: &mut Wires, hash: Hash, leaf: Fr, levels: &[Vec<Fr>], position: u64) -> Fr {
    indexed(levels, position).fold(leaf, |node, (siblings, index)| {
        let children = insert(wires, node, siblings, index);
        hash(wires, &children)
    })
}

/// The arity of each level, from the leaves up. An arity of 0 means that the tree has no such level.
fn arities<Base: PoseidonArity, Sub: PoseidonArity, Top: PoseidonArity>(leaves: usize) -> Vec<usize> {
    let mut arities = vec![Base::USIZE; base_path_length::<Base, Sub, Top>(leaves)];
    arities.extend([Sub::USIZE, Top::USIZE].into_iter().filter(|&arity| arity > 0));
    arities
}

fn index_bits(siblings: &[Fr]) -> u32 {
    (siblings.len() + 1).ilog2()
}

fn indexed(levels: &[Vec<Fr>], mut position: u64) -> impl Iterator<Item = (&[Fr], usize)> {
    levels.iter().map(move |siblings| {
        let index = position as usize % (siblings.len() + 1);
        position >>= index_bits(siblings);
        (&siblings[..], index)
    })
}

/// One level of `PoRCircuit::synthesize`, up to its hash.
fn allocate_and_insert(wires: &mut Wires, node: Fr, siblings: &[Fr], index: usize) -> Vec<Fr> {
    wires.bits(index as u64, index_bits(siblings));
    wires.numbers(siblings);
    insert(wires, node, siblings, index)
}

/// Mirrors `insert_2` and `insert_8`, which put `node` at `index` among its siblings.
fn insert(wires: &mut Wires, node: Fr, siblings: &[Fr], index: usize) -> Vec<Fr> {
    // What `slot` would hold if the node went to `index`.
    let child = |slot: usize, index: usize| match slot.cmp(&index) {
        Ordering::Less => siblings[slot],
        Ordering::Equal => node,
        Ordering::Greater => siblings[slot - 1],
    };
    if siblings.len() == 1 {
        return (0..2).map(|slot| wires.number(child(slot, index))).collect();
    }
    // The nor of the index's two low bits, then their and.
    wires.bits(u64::from(index & 3 == 0) | u64::from(index & 3 == 3) << 1, 2);
    // A slot is picked by one bit of the index, then two, then all three. Each pick supposes that the bits
    // still to come are the slot's own. With the nor or the and, slots 0, 3, 4 and 7 start at two bits.
    let pick = |slot: usize| {
        if matches!(slot & 3, 1 | 2) {
            wires.number(child(slot, slot & 6 | index & 1));
        }
        wires.number(child(slot, slot & 4 | index & 3));
        wires.number(child(slot, index))
    };
    (0..8).map(pick).collect()
}

#[cfg(test)]
mod tests {
    use super::super::wires::tests::{System, allocate, assert_mirrors, random_numbers, rng};
    use super::super::{poseidon, sha256};
    use super::*;
    use bellperson::gadgets::boolean::{AllocatedBit, Boolean};
    use bellperson::{Circuit, ConstraintSystem};
    use filecoin_hashers::{Hasher, PoseidonBinaryArity as U2, PoseidonOctArity as U8};
    use filecoin_hashers::{poseidon::PoseidonHasher, sha256::Sha256Hasher};
    use filecoin_proofs::{MerkleTreeTrait, SectorShapeBase};
    use rand::Rng;
    use storage_proofs_core::gadgets::{insertion, por::PoRCircuit};
    use storage_proofs_core::merkle::{DiskTree, MerkleProof};

    type U0 = <SectorShapeBase as MerkleTreeTrait>::TopTreeArity;

    #[test]
    fn insertion_matches_the_gadget_at_every_index() {
        for (arity, index) in [2, 8].into_iter().flat_map(|arity| (0..arity).map(move |index| (arity, index)))
        {
            let numbers = random_numbers(&mut rng(), arity);
            let bit =
                |bit| Boolean::from(AllocatedBit::alloc(System::new(), Some(index >> bit & 1 == 1)).unwrap());
            let bits: Vec<_> = (0..arity.ilog2()).map(bit).collect();
            let allocated = allocate(&mut System::new(), &numbers);
            assert_mirrors(
                |wires| insert(wires, numbers[0], &numbers[1..], index),
                |cs| {
                    let children = insertion::insert(cs, &allocated[0], &bits, &allocated[1..]).unwrap();
                    children.iter().map(|child| child.get_value().unwrap()).collect()
                },
            );
        }
    }

    /// Compares the two on a random path, whose root does not matter to the wires before it.
    fn check<H: Hasher + 'static, Base: PoseidonArity, Sub: PoseidonArity, Top: PoseidonArity>(
        hash: Hash,
        leaves: usize,
    ) {
        let mut rng = rng();
        let [leaf, root] = random_numbers(&mut rng, 2).try_into().unwrap();
        let step = |arity: usize| {
            (
                random_numbers(&mut rng, arity - 1).into_iter().map(Into::into).collect(),
                rng.gen_range(0..arity),
            )
        };
        let steps = arities::<Base, Sub, Top>(leaves).into_iter().map(step).collect();
        let proof = MerkleProof::<H, Base, Sub, Top>::from_parts(leaf.into(), root.into(), steps);
        let path = Path::read(&proof, leaves).unwrap();
        assert_mirrors(
            |wires| {
                wires.number(path.leaf);
                path.include(wires, hash, path.leaf);
                wires.number(root);
                vec![1.into(), path.input()]
            },
            |cs| {
                Circuit::synthesize(PoRCircuit::<DiskTree<H, Base, Sub, Top>>::new(proof, true), cs).unwrap();
                cs.scalar_inputs()
            },
        );
    }

    #[test]
    fn a_path_matches_the_gadget_in_each_shape_of_tree() {
        check::<Sha256Hasher, U2, U0, U0>(sha256::hash, 4);
        check::<PoseidonHasher, U8, U0, U0>(poseidon::hash, 1 << 6);
        check::<PoseidonHasher, U8, U8, U0>(poseidon::hash, 1 << 30);
        check::<PoseidonHasher, U8, U8, U2>(poseidon::hash, 1 << 31);
    }
}
