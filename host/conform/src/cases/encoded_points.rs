//! Keys whose points a plugin may decode and check itself.

use crate::case_run::{CaseError, CaseResult, CaseRun};
use proofrack_groth16::CurveKind;
use proofrack_groth16::curve::{Bls12, CheckedPoint};
use proofrack_loader::{Call, KeySource, KeyView};
use proofrack_plugin_api::curve::Curve;
use proofrack_plugin_api::{Error, Query, Result, abi};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Spoils the encoding of one point.
type Damage = fn(&mut [u8]);

const DAMAGES: [(&str, Damage); 5] = [
    ("is off the curve", |point| point[point.len() - 1] ^= 1),
    ("has the flag of a compressed one", |point| point[0] |= 0x80),
    ("has the flag of infinity, and coordinates", |point| point[0] |= 0x40),
    ("is all zeros", |point| point.fill(0)),
    ("has the modulus added to its last coordinate", add_modulus),
];

fn add_modulus(point: &mut [u8]) {
    let modulus = CurveKind::Bls12_381.base_modulus().iter().flat_map(|limb| limb.to_le_bytes());
    let mut carry = 0;
    for (byte, added) in point.iter_mut().rev().zip(modulus) {
        [*byte, carry] = (u16::from(*byte) + u16::from(added) + u16::from(carry)).to_le_bytes();
    }
}

struct EncodedKey {
    plain: Arc<dyn KeySource>,
    /// The query whose first point is damaged.
    damage: Option<(Query, Damage)>,
    encoded_reads: AtomicUsize,
}

fn encode<P: CheckedPoint>(points: &mut [u64]) {
    for limbs in points.chunks_exact_mut(P::LIMBS) {
        let bytes = P::from_limbs(limbs).to_big_endian();
        bytemuck::cast_slice_mut(limbs).copy_from_slice(&bytes);
    }
}

impl KeySource for EncodedKey {
    fn view(&self) -> KeyView<'_> {
        self.plain.view()
    }

    fn read_points(&self, query: Query, first: usize, out: &mut [u64]) -> Result<()> {
        match self.damage {
            Some((damaged, _)) if (damaged, first) == (query, 0) => {
                Err(Error::bad_input("point 0 is damaged"))
            }
            _ => self.plain.read_points(query, first, out),
        }
    }

    fn has_encoded_points(&self, _: Query) -> bool {
        true
    }

    fn read_encoded_points(&self, query: Query, first: usize, out: &mut [u64]) -> Result<()> {
        self.encoded_reads.fetch_add(1, Relaxed);
        self.plain.read_points(query, first, out)?;
        match query {
            Query::BG2 => encode::<<Bls12 as Curve>::G2>(out),
            _ => encode::<<Bls12 as Curve>::G1>(out),
        }
        if let Some((_, damage)) = self.damage.filter(|(damaged, _)| (*damaged, first) == (query, 0)) {
            let limbs = CurveKind::Bls12_381.g1_limbs() << u8::from(query == Query::BG2);
            damage(bytemuck::cast_slice_mut(&mut out[..limbs]));
        }
        Ok(())
    }
}

pub(super) fn decoding(run: &CaseRun<'_>) -> CaseResult {
    // Only parameter files have this encoding.
    if run.curve != CurveKind::Bls12_381 {
        return Err(CaseError::Skipped);
    }
    let vector = run.random_vector(20, 1);
    let source = |damage| {
        Arc::new(EncodedKey { plain: run.source(&vector), damage, encoded_reads: AtomicUsize::new(0) })
    };
    run.begin_trial("a key that the host has encoded");
    let intact = source(None);
    run.prove(&run.load_into(&run.tested.backend, intact.clone())?, &vector.answers[0])?;
    if intact.encoded_reads.load(Relaxed) == 0 {
        return Err(CaseError::Skipped);
    }
    for (query, (fault, damage)) in
        [Query::A, Query::BG2].into_iter().flat_map(|it| DAMAGES.map(|each| (it, each)))
    {
        run.begin_trial(format_args!("a point of {query:?} that {fault}"));
        let loaded = run.tested.backend.load_key(source(Some((query, damage))), &Call::default());
        match loaded.and_then(|key| key.prove(vector.answers[0].witness.view(), &Call::default())) {
            Err(error) if error.status() == abi::STATUS_BAD_INPUT => {}
            Err(error) => return Err(run.failed_call("load_key", &error)),
            Ok(_) => return Err(run.failure("it took the point, and did not ask `read_points` for it")),
        }
    }
    Ok(())
}
