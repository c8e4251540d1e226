//! The witness of `StackedCircuit`: one partition of a PoRep.

use super::label::label;
use super::merkle::Path;
use super::poseidon;
use super::sha256::{self, NumberWords};
use super::wires::Wires;
use super::{NoWitness, assemble};
use crate::read::{self, Malformed, Result, within};
use blstrs::Scalar as Fr;
use filecoin_proofs::{DRG_DEGREE, EXP_DEGREE, MerkleTreeTrait, VanillaSealProof};
use filecoin_proofs::{DefaultPieceDomain, DefaultTreeDomain, DefaultTreeHasher};
use proofrack_formats::Witness;
use storage_proofs_core::drgraph::Graph;
use storage_proofs_core::merkle::MerkleProofTrait;
use storage_proofs_porep::stacked::{self, ColumnProof, PublicInputs, PublicParams};

/// The witness of the circuit that `StackedCompound::circuit` makes from one partition's vanilla proofs.
///
/// It mirrors `StackedCircuit::synthesize`, and runs on the current rayon pool.
pub fn porep_witness<Tree: MerkleTreeTrait<Hasher = DefaultTreeHasher>>(
    params: &PublicParams<Tree>,
    inputs: &PublicInputs<DefaultTreeDomain, DefaultPieceDomain>,
    proofs: &[VanillaSealProof<Tree>],
) -> Result<Witness, NoWitness> {
    let shape = Shape { nodes: params.graph.size(), layers: params.num_layers };
    if !matches!(shape.layers, 2 | 11) {
        return Err(Malformed(format!("no registered proof has {} layers", shape.layers)).into());
    }
    let count = params.challenges.num_challenges_per_partition();
    let challenges = read::each("challenge", proofs, count, |proof| Challenge::read(proof, shape))?;
    let first = proofs.first().ok_or_else(|| Malformed("there is no challenge".into()))?;
    let tau = inputs.tau.as_ref().ok_or_else(|| Malformed("comm_d and comm_r are missing".into()))?;
    let replica_id = within("the replica id", read::number(&inputs.replica_id))?;
    let comm_d = within("comm_d", read::number(&tau.comm_d))?;
    let comm_r = within("comm_r", read::number(&tau.comm_r))?;
    let comm_r_last = within("comm_r_last", read::number(&first.comm_r_last()))?;
    let comm_c = within("comm_c", read::number(&first.comm_c()))?;

    let mut head = Wires::default();
    head.number(replica_id);
    let replica_id_words = sha256::number_words(&mut head, replica_id);
    head.numbers(&[comm_d, comm_r, comm_r_last, comm_c]);
    poseidon::hash(&mut head, &[comm_c, comm_r_last]);

    let inputs =
        [replica_id, comm_d, comm_r].into_iter().chain(challenges.iter().flat_map(Challenge::inputs));
    Ok(assemble(inputs, head, &challenges, |wires, challenge| challenge.write(wires, &replica_id_words))?)
}

/// The node that a challenge's vanilla proof answers, if the proof has the shape that the circuit takes.
pub(crate) fn porep_challenge_node<Tree: MerkleTreeTrait<Hasher = DefaultTreeHasher>>(
    params: &PublicParams<Tree>,
    proof: &VanillaSealProof<Tree>,
) -> Result<u64> {
    Ok(Challenge::read(proof, Shape { nodes: params.graph.size(), layers: params.num_layers })?.node)
}

/// The size of a sector's graph.
#[derive(Clone, Copy)]
struct Shape {
    nodes: usize,
    layers: usize,
}

/// What the circuit takes from the vanilla proof of one challenged node.
struct Challenge {
    node: u64,
    /// In the tree of the unsealed data, whose root is comm_d.
    data: Path,
    /// In the tree of the replica, whose root is comm_r_last.
    replica: Path,
    /// The node's own column. The circuit computes its labels anew, and takes only its path.
    column: Column,
    drg_parents: Vec<Column>,
    expander_parents: Vec<Column>,
}

impl Challenge {
    fn read<Tree: MerkleTreeTrait<Hasher = DefaultTreeHasher>>(
        proof: &VanillaSealProof<Tree>,
        shape: Shape,
    ) -> Result<Self> {
        read::check_count("labeling proof", proof.labeling_proofs.len(), shape.layers)?;
        let (_parents, _layer, node): (Vec<DefaultTreeDomain>, u32, u64) =
            read::fields(&proof.labeling_proofs[0])?;
        let columns = &proof.replica_column_proofs;
        let column = |proof: &_| Column::read(proof, shape);
        Ok(Self {
            node,
            data: within("the path to comm_d", Path::read(&proof.comm_d_proofs, shape.nodes))?,
            replica: within("the path to comm_r_last", Path::read(&proof.comm_r_last_proof, shape.nodes))?,
            column: within("its own column", column(&columns.c_x))?,
            drg_parents: read::each("DRG parent", &columns.drg_parents, DRG_DEGREE, column)?,
            expander_parents: read::each("expander parent", &columns.exp_parents, EXP_DEGREE, column)?,
        })
    }

    fn parents(&self) -> impl Iterator<Item = &Column> {
        self.drg_parents.iter().chain(&self.expander_parents)
    }

    /// The public inputs that the gadgets of [`Self::write`] allocate, in their order.
    fn inputs(&self) -> Vec<Fr> {
        let mut inputs = vec![self.data.input()];
        inputs.extend(self.parents().map(|parent| parent.path.input()));
        inputs.extend([self.node.into(), self.replica.input(), self.column.path.input()]);
        inputs
    }

    /// Mirrors `Proof::synthesize` in the stacked circuit's `params`.
    fn write(&self, wires: &mut Wires, replica_id: &NumberWords) {
        let data = wires.number(self.data.leaf);
        self.data.include(wires, sha256::hash, data);

        for parent in self.parents() {
            wires.numbers(&parent.labels);
            include_column(wires, &parent.labels, &parent.path);
        }

        wires.bits(self.node, 64);
        let mut labels = Vec::new();
        for row in 0..self.column.labels.len() {
            // DRG parents are in the node's own layer. Expander parents are in the one before, if there is one.
            let mut parents: Vec<_> = self.drg_parents.iter().map(|parent| parent.labels[row]).collect();
            if row > 0 {
                parents.extend(self.expander_parents.iter().map(|parent| parent.labels[row - 1]));
            }
            labels.push(label(wires, replica_id, row as u32 + 1, self.node, &parents));
        }

        // The gadget `encode`: the replica is the data plus the last layer's label.
        let encoded = wires.number(labels[labels.len() - 1] + data);
        self.replica.include(wires, poseidon::hash, encoded);

        include_column(wires, &labels, &self.column.path);
    }
}

/// A node's label in each layer, and the path from their hash to comm_c.
struct Column {
    labels: Vec<Fr>,
    path: Path,
}

impl Column {
    fn read<P: MerkleProofTrait>(proof: &ColumnProof<P>, shape: Shape) -> Result<Self> {
        let (column, path): (stacked::Column<DefaultTreeHasher>, P) = read::fields(proof)?;
        read::check_count("label", column.rows().len(), shape.layers)?;
        Ok(Self { labels: read::numbers(column.rows())?, path: Path::read(&path, shape.nodes)? })
    }
}

/// Mirrors `hash_single_column` and then `enforce_inclusion`.
fn include_column(wires: &mut Wires, labels: &[Fr], path: &Path) {
    let leaf = poseidon::hash(wires, labels);
    path.include(wires, poseidon::hash, leaf);
}
