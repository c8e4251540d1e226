//! Many affine additions that share one inversion.
//!
//! An affine addition takes three products and a division. Montgomery's trick turns the divisions of a
//! batch into three more products each, against ten for an addition in projective coordinates.

use crate::field::Field;
use crate::point::Affine;

/// The room for the points in play, which stay in a core's own cache. Their hundreds of additions repay
/// an inversion, worth about 100 products; the larger points of G2 are fewer, and each costs more.
const BATCH_BYTES: usize = 128 << 10;

/// A point, and the group whose sum it belongs to.
#[derive(Clone, Copy)]
pub(crate) struct Member<F> {
    pub(crate) group: u32,
    pub(crate) point: Affine<F>,
}

/// Sums groups of points. It keeps its memory from one call to the next.
pub(crate) struct Adder<F> {
    /// In the order of their groups. None is infinity between two rounds.
    members: Vec<Member<F>>,
    pairs: Vec<Pair<F>>,
}

/// Members `first` and `first + 1`, and the slope rise/run of the line through them.
struct Pair<F> {
    first: usize,
    /// The rise, times the runs of all earlier pairs.
    scaled_rise: F,
    run: F,
}

impl<F: Field> Adder<F> {
    const BATCH: usize = BATCH_BYTES / size_of::<Member<F>>();

    pub(crate) fn new() -> Self {
        Self { members: Vec::with_capacity(Self::BATCH), pairs: Vec::with_capacity(Self::BATCH / 2) }
    }

    /// Calls `emit` with the sum of each group, in no order, unless that sum is infinity. The members of
    /// a group must come one after another. They may repeat, cancel or be infinity.
    ///
    /// Each round halves every group, and new members take the room. So rounds stay full whether the
    /// groups are many and small, or one that holds everything.
    pub(crate) fn sum_groups(
        &mut self,
        members: impl Iterator<Item = Member<F>>,
        mut emit: impl FnMut(Member<F>),
    ) {
        let mut waiting = members.filter(|member| !member.point.is_infinity()).fuse();
        self.members.clear();
        loop {
            let room = Self::BATCH - self.members.len();
            self.members.extend(waiting.by_ref().take(room));
            // A full batch may end in the middle of a group.
            let Some(last) = self.members.last() else { return };
            let unfinished = (self.members.len() == Self::BATCH).then_some(last.group);
            self.add_pairs();
            self.retire(unfinished, &mut emit);
        }
    }

    /// Adds neighbours of one group. The sum replaces the first, and infinity the second.
    fn add_pairs(&mut self) {
        let (members, mut first, mut runs) = (&mut self.members, 0, F::ONE);
        self.pairs.clear();
        while let Some([left, right]) = members.get_mut(first..first + 2) {
            if left.group != right.group {
                first += 1;
                continue;
            }
            match slope(&left.point, &right.point) {
                Some((rise, run)) => {
                    self.pairs.push(Pair { first, scaled_rise: rise * runs, run });
                    runs = runs * run;
                }
                None => (left.point, right.point) = (Affine::INFINITY, Affine::INFINITY),
            }
            first += 2;
        }
        if self.pairs.is_empty() {
            return;
        }
        let mut over_runs = runs.inverse();
        for pair in self.pairs.iter().rev() {
            let slope = pair.scaled_rise * over_runs;
            over_runs = over_runs * pair.run;
            let [left, right] = &mut members[pair.first..pair.first + 2] else { unreachable!() };
            let x = slope.square() - left.point.x - right.point.x;
            left.point = Affine { x, y: slope * (left.point.x - x) - left.point.y };
            right.point.y = F::ZERO;
        }
    }

    /// Drops each infinity, and emits each member that is all that is left of its group.
    fn retire(&mut self, unfinished: Option<u32>, emit: &mut impl FnMut(Member<F>)) {
        let (members, mut kept, mut next) = (&mut self.members, 0, 0);
        while let Some(group) = members.get(next).map(|member| member.group) {
            let start = kept;
            while let Some(member) = members.get(next).filter(|member| member.group == group) {
                if !member.point.is_infinity() {
                    members[kept] = *member;
                    kept += 1;
                }
                next += 1;
            }
            if kept == start + 1 && Some(group) != unfinished {
                emit(members[start]);
                kept = start;
            }
        }
        members.truncate(kept);
    }
}

/// The rise and the run of the chord or the tangent, or `None` for points that cancel.
#[inline(always)]
fn slope<F: Field>(left: &Affine<F>, right: &Affine<F>) -> Option<(F, F)> {
    let (rise, run) = (right.y - left.y, right.x - left.x);
    if run.is_zero() { rise.is_zero().then(|| tangent(left)) } else { Some((rise, run)) }
}

#[cold]
fn tangent<F: Field>(point: &Affine<F>) -> (F, F) {
    let x_squared = point.x.square();
    (x_squared + x_squared + x_squared, point.y + point.y)
}
