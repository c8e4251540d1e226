//! The PoRep circuit, for any size of sector.

use bellperson::{Circuit, ConstraintSystem, SynthesisError};
use blstrs::Scalar;
use filecoin_proofs::{DefaultPieceHasher, SectorShapeBase, SectorShapeSub8, SectorShapeTop2};
use storage_proofs_porep::stacked::StackedCircuit;

pub(crate) type Stacked<Tree> = StackedCircuit<Tree, DefaultPieceHasher>;

/// One partition of a sector's PoRep, by the shape of its trees.
#[derive(Clone)]
pub enum Partition {
    /// Up to 512 MiB.
    Base(Stacked<SectorShapeBase>),
    /// 32 GiB.
    Sub8(Stacked<SectorShapeSub8>),
    /// 64 GiB.
    Top2(Stacked<SectorShapeTop2>),
}

impl Circuit<Scalar> for Partition {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        match self {
            Self::Base(circuit) => circuit.synthesize(cs),
            Self::Sub8(circuit) => circuit.synthesize(cs),
            Self::Top2(circuit) => circuit.synthesize(cs),
        }
    }
}
