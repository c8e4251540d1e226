//! A bellperson parameter file with compressed points in its queries, at half the size.

use bellperson::groth16::{Parameters, VerifyingKey};
use blstrs::Bls12;
use group::GroupEncoding;
use rayon::prelude::*;
use std::io::{self, Read};
use std::sync::Arc;

/// The bytes of a packed key.
pub fn pack_key(key: &Parameters<Bls12>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    key.vk.write(&mut bytes)?;
    [&key.h, &key.l, &key.a, &key.b_g1].into_iter().for_each(|query| pack(query, &mut bytes));
    pack(&key.b_g2, &mut bytes);
    Ok(bytes)
}

pub(crate) fn unpack_key(mut bytes: &[u8]) -> io::Result<Parameters<Bls12>> {
    let rest = &mut bytes;
    Ok(Parameters {
        vk: VerifyingKey::read(&mut *rest)?,
        h: unpack(rest)?,
        l: unpack(rest)?,
        a: unpack(rest)?,
        b_g1: unpack(rest)?,
        b_g2: unpack(rest)?,
    })
}

fn pack<P: GroupEncoding>(points: &[P], bytes: &mut Vec<u8>) {
    bytes.extend((points.len() as u32).to_be_bytes());
    points.iter().for_each(|point| bytes.extend_from_slice(point.to_bytes().as_ref()));
}

fn unpack<P: GroupEncoding + Send>(rest: &mut &[u8]) -> io::Result<Arc<Vec<P>>> {
    let (mut count, size) = ([0; 4], P::Repr::default().as_ref().len());
    rest.read_exact(&mut count)?;
    let query =
        rest.split_off(..u32::from_be_bytes(count) as usize * size).ok_or(io::ErrorKind::UnexpectedEof)?;
    let point = |bytes: &[u8]| {
        let mut repr = P::Repr::default();
        repr.as_mut().copy_from_slice(bytes);
        Option::from(P::from_bytes_unchecked(&repr))
            .ok_or_else(|| io::Error::other("a point is off the curve"))
    };
    query.par_chunks(size).map(point).collect::<io::Result<_>>().map(Arc::new)
}
