//! The vendor takes its points only from a bellperson parameter file, so this makes one in memory.

use blstrs::{G1Affine, G2Affine};
use group::UncompressedEncoding;
use proofrack_plugin_api::curve::Point;
use proofrack_plugin_api::{Error, Key, Query, Result};
use rayon::prelude::*;
use rustix::fs::{MemfdFlags, memfd_create};
use std::fs::File;
use std::io::{self, Write};

/// The points that are pulled at once: enough for the host to spread over its threads.
const POINTS_IN_A_PULL: usize = 1 << 18;

/// A point's limbs and its uncompressed bytes take the same room.
const LIMB_BYTES: usize = 8;

/// The file lacks what only a verifier needs: γ is infinity, and the list for the inputs is empty.
pub(crate) fn write(key: Key<'_>) -> Result<File> {
    let memory = memfd_create("supraseal-parameters", MemfdFlags::CLOEXEC);
    let file = File::from(memory.map_err(|errno| no_room(errno.into()))?);
    points::<G1Affine>(&file, &[key.alpha_g1(), key.beta_g1()].concat())?;
    points::<G2Affine>(&file, &[key.beta_g2(), &[0; G2Affine::LIMBS]].concat())?;
    points::<G1Affine>(&file, key.delta_g1())?;
    points::<G2Affine>(&file, key.delta_g2())?;
    length(&file, 0)?;
    for name in [Query::H, Query::L, Query::A, Query::BG1] {
        query::<G1Affine>(&file, key, name)?;
    }
    query::<G2Affine>(&file, key, Query::BG2)?;
    Ok(file)
}

fn query<P: Point + UncompressedEncoding>(file: &File, key: Key<'_>, query: Query) -> Result<()> {
    let count = key.query_len(query);
    length(file, count)?;
    let mut buffer = vec![0; count.min(POINTS_IN_A_PULL) * P::LIMBS];
    (0..count).step_by(POINTS_IN_A_PULL).try_for_each(|first| {
        let limbs = &mut buffer[..(count - first).min(POINTS_IN_A_PULL) * P::LIMBS];
        key.read_points(query, first, limbs)?;
        points::<P>(file, limbs)
    })
}

/// The ABI keeps every count below 2³².
fn length(mut file: &File, count: usize) -> Result<()> {
    file.write_all(&(count as u32).to_be_bytes()).map_err(no_room)
}

fn points<P: Point + UncompressedEncoding>(mut file: &File, limbs: &[u64]) -> Result<()> {
    let mut bytes = vec![0; limbs.len() * LIMB_BYTES];
    let pairs = bytes.par_chunks_mut(P::LIMBS * LIMB_BYTES).zip(limbs.par_chunks(P::LIMBS));
    pairs.for_each(|(bytes, limbs)| bytes.copy_from_slice(P::from_limbs(limbs).to_uncompressed().as_ref()));
    file.write_all(&bytes).map_err(no_room)
}

fn no_room(cause: io::Error) -> Error {
    Error::out_of_memory(format!("cannot hold the key as a parameter file in memory: {cause}"))
}
