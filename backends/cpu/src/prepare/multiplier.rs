//! Many points, each times its own scalar.
//!
//! All of them take each step of the window method together, so that the steps are batches of affine
//! additions. A doubling then costs as much as a Jacobian one, and an addition half as much.

use super::Fr;
use crate::batch_add::{Addends, Pair, add, signed};
use crate::curves::CurveFields;
use crate::digits::{Window, bit_length};
use crate::field::Field;
use crate::packed::Lanes;
use crate::point::Affine;

/// The points that repay a step's inversion. Their tables stay in a core's own cache.
pub(super) const BATCH: usize = 512;

/// For halves of 128 bits, this width takes 16 additions for the table and 52 for the digits.
const WIDTH: usize = 5;

/// A thread's memory, which it keeps from one batch to the next.
pub(super) struct Multiplier<C: CurveFields> {
    lanes: Lanes,
    /// Row k has k + 1 times each point. The same rows times λ follow.
    table: Vec<Affine<C::G1>>,
    pairs: Vec<Pair>,
}

impl<C: CurveFields> Multiplier<C> {
    pub(super) fn new(lanes: Lanes) -> Self {
        Self { lanes, table: Vec::new(), pairs: Vec::new() }
    }

    /// Multiplies point i by `factor(i)`. A factor that is short, or whose negative is, costs little.
    pub(super) fn multiply(&mut self, points: &mut [Affine<C::G1>], factor: &dyn Fn(usize) -> Fr<C>) {
        let count = points.len();
        let halves: Vec<_> = (0..count).map(|index| C::ENDOMORPHISM.split(factor(index))).collect();
        let bits: Vec<_> =
            halves.iter().map(|[k1, k2]| bit_length(&k1.magnitude).max(bit_length(&k2.magnitude))).collect();
        let longest = bits.iter().copied().max().unwrap_or(0);
        let rows = 1 << longest.min(WIDTH - 1);
        self.tabulate(points, &bits, rows);

        points.fill(Affine::INFINITY);
        for window in (0..=longest / WIDTH).rev().map(|index| Window { start: index * WIDTH, width: WIDTH }) {
            let started = (0..count).filter(|&at| !points[at].is_infinity());
            self.pairs.clear();
            self.pairs.extend(started.map(|at| Pair::new(at, at, at)));
            (0..WIDTH).for_each(|_| add(self.lanes, [Addends::Sums; 2], &self.pairs, points));
            for half in 0..2 {
                self.pairs.clear();
                self.pairs.extend(halves.iter().enumerate().filter_map(|(index, halves)| {
                    let digit = window.digit(&halves[half].magnitude);
                    let row = half * rows + (digit.unsigned_abs() as usize).checked_sub(1)?;
                    let right = signed(row * count + index, (digit < 0) != halves[half].negative);
                    Some(Pair { right, ..Pair::new(index, 0, index) })
                }));
                add(self.lanes, [Addends::Sums, Addends::In(&self.table)], &self.pairs, points);
            }
        }
    }

    /// Fills in the multiples that a scalar of `bits[i]` bits can ask for.
    fn tabulate(&mut self, points: &[Affine<C::G1>], bits: &[usize], rows: usize) {
        let count = points.len();
        self.table.clear();
        self.table.extend_from_slice(points);
        self.table.resize(rows * count, Affine::INFINITY);
        for doublings in 0..rows.ilog2() as usize {
            // Multiple known + k is the sum of multiples known and k.
            let known = 1 << doublings;
            self.pairs.clear();
            for index in (0..count).filter(|&index| bits[index] > doublings) {
                let at = |row| row * count + index;
                self.pairs.extend((0..known).map(|row| Pair::new(at(row), at(known - 1), at(known + row))));
            }
            add(self.lanes, [Addends::Sums; 2], &self.pairs, &mut self.table);
        }
        self.table.extend_from_within(..);
        self.table[rows * count..]
            .iter_mut()
            .for_each(|point| point.x = point.x.reduced() * C::ENDOMORPHISM.beta);
    }
}
