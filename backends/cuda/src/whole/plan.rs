//! Decides which MSMs a whole key has, and the size of their tables. Nothing here touches a device.

use super::PROOFS_IN_FLIGHT;
use crate::kernels::Kernels;
use crate::msm::{MsmPlan, MsmShape, plan, used_points};
use crate::options::Options;
use crate::quotient::{Domain, Matrices, Quotient, TwiddleTable};
use crate::wires::{DeviceWitness, WireSet};
use ff::PrimeField;
use proofrack_plugin_api::curve::{Curve, Point};
use proofrack_plugin_api::{Bitmap, Key, Query, Result};

/// A and L share a sort by both having a place for every wire of either, with infinity where they have no point.
/// They do so when there are at least this many wires for each such padding point.
const WIRES_PER_PADDING: usize = 20;

/// One value for each MSM of a whole key.
pub struct PerMsm<T> {
    pub b: T,
    pub h: T,
    pub a: T,
    /// `None` where L shares A's sort, and so is a part of `a`.
    pub l: Option<T>,
}

impl<T> PerMsm<T> {
    fn iter(&self) -> impl Iterator<Item = &T> {
        [&self.b, &self.h, &self.a].into_iter().chain(&self.l)
    }

    /// Maps the values in the order of `iter`.
    pub(super) fn try_map<U>(&self, mut map: impl FnMut(&T) -> Result<U>) -> Result<PerMsm<U>> {
        Ok(PerMsm {
            b: map(&self.b)?,
            h: map(&self.h)?,
            a: map(&self.a)?,
            l: self.l.as_ref().map(map).transpose()?,
        })
    }
}

/// An MSM whose table is not yet chosen.
struct UnplannedMsm {
    queries: &'static [Query],
    shape: MsmShape,
}

/// The sizes of a key, from which it plans the key's layout.
pub struct WholePlanner {
    msms: PerMsm<UnplannedMsm>,
    /// The bitmap of the wires that have a point in A or in L.
    a_or_l: Vec<u64>,
    /// The memory of all but the MSMs' tables and scratch.
    fixed_bytes: u64,
}

impl WholePlanner {
    /// Measures a key.
    pub fn new<C: Curve>(kernels: &Kernels, key: Key<'_>, options: &Options) -> Self {
        let [a_wires, l_wires] = [Query::A, Query::L].map(|query| key.query_wires(query).words());
        let a_or_l: Vec<u64> = a_wires.iter().zip(l_wires).map(|(a, l)| a | l).collect();
        let shared_wires = Bitmap::new(&a_or_l).count();
        let padding = 2 * shared_wires - key.query_len(Query::A) - key.query_len(Query::L);
        let share_sort = padding * WIRES_PER_PADDING <= shared_wires;

        let msm = |queries, points| UnplannedMsm {
            queries,
            shape: MsmShape::of::<C>(kernels, key, queries, points, options),
        };
        let alone = |queries: &'static [Query]| msm(queries, used_points(key, queries[0]));
        let msms = PerMsm {
            b: alone(&[Query::BG2]),
            h: alone(&[Query::H]),
            a: if share_sort { msm(&[Query::A, Query::L], shared_wires) } else { alone(&[Query::A]) },
            l: (!share_sort).then(|| alone(&[Query::L])),
        };

        let wire_sets = msms.iter().count() * WireSet::bytes(key.wires());
        let circuit = Matrices::bytes(key) + Matrices::dictionary_bytes(key) + wire_sets;
        let twiddles = TwiddleTable::Whole.bytes(Domain::of(key), C::Scalar::NUM_BITS);
        let quotient = Quotient::vector_bytes(key.log_domain()) + twiddles;
        // Padding A or L takes a temporary copy of its points, and a list of its wires.
        let temporary = key.wires() * (8 * C::G1::LIMBS + 5);
        let witnesses = PROOFS_IN_FLIGHT as usize * DeviceWitness::bytes(key.wires(), true);
        Self { msms, a_or_l, fixed_bytes: (circuit + quotient + temporary + witnesses) as u64 }
    }

    /// The least device memory that the key needs. It fails where an MSM is too large for 32-bit indices.
    pub fn min_bytes(&self) -> Result<u64> {
        let msms: Result<u64> = self.msms.iter().map(|msm| Ok(msm.shape.smallest_layout()?.bytes())).sum();
        Ok(self.fixed_bytes + msms?)
    }

    /// The key's MSMs, with the tables that make proofs fastest within `budget` bytes for the whole key.
    pub fn plan<'a>(&'a self, key: Key<'a>, budget: u64, options: &Options) -> Result<PerMsm<MsmPlan<'a>>> {
        let budget = budget.saturating_sub(self.fixed_bytes);
        // Without the option `memory`, half of the device stays free for the next key.
        let table_budget = if options.memory.is_some() { budget } else { budget / 2 };
        let shapes: Vec<_> = self.msms.iter().map(|msm| msm.shape).collect();
        let mut layouts = plan(&shapes, key.expected_proofs(), budget, table_budget)?.into_iter();
        self.msms.try_map(|&UnplannedMsm { queries, .. }| {
            let members = match queries {
                [Query::H] => None,
                &[query] => Some(key.query_wires(query)),
                _ => Some(Bitmap::new(&self.a_or_l)),
            };
            Ok(MsmPlan { queries, members, layout: layouts.next().expect("each shape gets a layout") })
        })
    }
}
