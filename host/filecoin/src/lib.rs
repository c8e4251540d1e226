//! Filecoin's four kinds of proof: PoRep, WindowPoSt, WinningPoSt and SnapDeals.
//!
//! ```text
//! JSON --parse--> Input --check--> Partitions --with_key--> Source --> the prover
//! ```
//!
//! Each partition has a [`native`] witness. The Filecoin crates' circuits give the matrices, and compute the
//! witness if the native one does not prove. This crate is the only one that depends on those crates.

mod ceremony;
mod input;
mod matrices;
pub mod native;
mod partitions;
mod porep;
mod post;
mod proof_type;
mod read;
mod snap;

pub use input::{Base64, Input, PostInput, ProofTypeName, SectorName, SnapInput};
pub use partitions::{Partitions, Source};
pub use proof_type::{Kind, ProofType, STANDARD_CIRCUITS};

use proofrack_engine::{Error, Result};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Calls a function that is generic over the shape of a replica's tree, for a registered size of sector.
macro_rules! with_tree {
    ($sector_bytes:expr, $function:ident($($argument:expr),*)) => {
        match u64::from($sector_bytes) {
            filecoin_proofs::SECTOR_SIZE_32_GIB => $function::<filecoin_proofs::SectorShapeSub8>($($argument),*),
            filecoin_proofs::SECTOR_SIZE_64_GIB => $function::<filecoin_proofs::SectorShapeTop2>($($argument),*),
            _ => $function::<filecoin_proofs::SectorShapeBase>($($argument),*),
        }
    };
}
pub(crate) use with_tree;

/// The tree of a replica, which is of Poseidon hashes in every registered proof.
trait ReplicaTree:
    filecoin_proofs::MerkleTreeTrait<Hasher = filecoin_proofs::DefaultTreeHasher> + 'static
{
}

impl<Tree: filecoin_proofs::MerkleTreeTrait<Hasher = filecoin_proofs::DefaultTreeHasher> + 'static>
    ReplicaTree for Tree
{
}

/// Calls into the Filecoin crates, which panic on some malformed proofs and settings.
fn guarded<T, E: Display>(
    context: impl Display,
    call: impl FnOnce() -> std::result::Result<T, E>,
) -> Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(cause)) => cause.to_string(),
        Err(payload) => {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("a panic").into()
        }
    };
    Err(Error::bad_input(format_args!("{context}: {cause}")))
}
