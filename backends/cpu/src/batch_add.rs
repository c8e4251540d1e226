//! Many affine additions that share one inversion.
//!
//! An affine addition takes three products and a division. Montgomery's batch inversion turns the divisions of a
//! batch into three more products each, against ten for an addition in projective coordinates.

use crate::field::Field;
use crate::point::Affine;

/// The size of a batch of points, which stays in a core's own cache. Their hundreds of additions repay
/// an inversion, worth about 100 products; the larger points of G2 are fewer, and each costs more.
const BATCH_BYTES: usize = 128 << 10;

/// A point, and the number of the bucket that it is added to.
#[derive(Clone, Copy)]
pub(crate) struct BucketPoint<F> {
    pub(crate) bucket: u32,
    pub(crate) point: Affine<F>,
}

/// An index into a list of points, with the top bit set for the negative of that point.
pub(crate) fn signed(index: usize, negative: bool) -> u32 {
    index as u32 | u32::from(negative) << 31
}

/// One addition: the [`signed`] indices of two points, and the index of their sum.
#[derive(Clone, Copy)]
pub(crate) struct Pair {
    pub(crate) left: u32,
    pub(crate) right: u32,
    pub(crate) sum: u32,
}

impl Pair {
    pub(crate) fn new(left: usize, right: usize, sum: usize) -> Self {
        Self { left: left as u32, right: right as u32, sum: sum as u32 }
    }
}

/// Sums the points of each bucket. It keeps its memory from one call to the next.
pub(crate) struct BatchAdder<F> {
    /// In the order of their buckets. None is infinity between two rounds.
    addends: Vec<BucketPoint<F>>,
    pairs: Vec<Slope<F>>,
}

/// Addends `first` and `first + 1`, and the slope of the line through them, as a fraction.
struct Slope<F> {
    first: usize,
    /// The numerator, times the denominators of all earlier pairs.
    scaled_numerator: F,
    denominator: F,
}

impl<F: Field> BatchAdder<F> {
    const BATCH: usize = BATCH_BYTES / size_of::<BucketPoint<F>>();

    pub(crate) fn new() -> Self {
        Self { addends: Vec::with_capacity(Self::BATCH), pairs: Vec::with_capacity(Self::BATCH / 2) }
    }

    /// Calls `emit` with the sum of each bucket, in no order, unless that sum is infinity. The addends of
    /// a bucket must come one after another. They may repeat, cancel or be infinity.
    ///
    /// Each round halves every bucket, and new addends refill the batch. So rounds stay full whether the
    /// buckets are many and small, or one that holds everything.
    pub(crate) fn sum_buckets(
        &mut self,
        addends: impl Iterator<Item = BucketPoint<F>>,
        mut emit: impl FnMut(BucketPoint<F>),
    ) {
        let mut pending = addends.filter(|addend| !addend.point.is_infinity()).fuse();
        self.addends.clear();
        loop {
            let room = Self::BATCH - self.addends.len();
            self.addends.extend(pending.by_ref().take(room));
            // A full batch may end in the middle of a bucket.
            let Some(last) = self.addends.last() else { return };
            let unfinished = (self.addends.len() == Self::BATCH).then_some(last.bucket);
            self.add_pairs();
            self.compact(unfinished, &mut emit);
        }
    }

    /// Adds pairs of `points`, into `sums`.
    pub(crate) fn add(&mut self, points: &[Affine<F>], pairs: &[Pair], sums: &mut [Affine<F>]) {
        let point = |index: u32| points[(index << 1 >> 1) as usize].negate_if(index >> 31 == 1);
        let addends = pairs.iter().flat_map(|pair| {
            [pair.left, pair.right].map(|index| BucketPoint { bucket: pair.sum, point: point(index) })
        });
        pairs.iter().for_each(|pair| sums[pair.sum as usize] = Affine::INFINITY);
        self.sum_buckets(addends, |sum| sums[sum.bucket as usize] = sum.point);
    }

    /// Adds pairs of `points`, into the same list. No pair may read what another writes.
    pub(crate) fn add_in_place(&mut self, points: &mut [Affine<F>], pairs: &[Pair]) {
        let in_order: Vec<_> = (0..).zip(pairs).map(|(sum, &pair)| Pair { sum, ..pair }).collect();
        let mut sums = vec![Affine::INFINITY; pairs.len()];
        self.add(points, &in_order, &mut sums);
        pairs.iter().zip(sums).for_each(|(pair, sum)| points[pair.sum as usize] = sum);
    }

    /// Adds neighbours that share a bucket. The sum replaces the first, and infinity the second.
    fn add_pairs(&mut self) {
        let (addends, mut first, mut product) = (&mut self.addends, 0, F::ONE);
        self.pairs.clear();
        // The forward pass of the batch inversion multiplies the denominators together.
        while let Some([left, right]) = addends.get_mut(first..first + 2) {
            if left.bucket != right.bucket {
                first += 1;
                continue;
            }
            match slope(&left.point, &right.point) {
                Some((numerator, denominator)) => {
                    self.pairs.push(Slope { first, scaled_numerator: numerator * product, denominator });
                    product = product * denominator;
                }
                None => (left.point, right.point) = (Affine::INFINITY, Affine::INFINITY),
            }
            first += 2;
        }
        if self.pairs.is_empty() {
            return;
        }
        // The backward pass takes each denominator's inverse out of the inverse of the product.
        let mut inverse = product.inverse();
        for pair in self.pairs.iter().rev() {
            let slope = pair.scaled_numerator * inverse;
            inverse = inverse * pair.denominator;
            let [left, right] = &mut addends[pair.first..pair.first + 2] else { unreachable!() };
            let x = slope.square() - left.point.x - right.point.x;
            left.point = Affine { x, y: slope * (left.point.x - x) - left.point.y };
            right.point.y = F::ZERO;
        }
    }

    /// Drops each infinity, and emits the sum of each bucket that is down to one point.
    fn compact(&mut self, unfinished: Option<u32>, emit: &mut impl FnMut(BucketPoint<F>)) {
        let (addends, mut kept, mut next) = (&mut self.addends, 0, 0);
        while let Some(bucket) = addends.get(next).map(|addend| addend.bucket) {
            let start = kept;
            while let Some(addend) = addends.get(next).filter(|addend| addend.bucket == bucket) {
                if !addend.point.is_infinity() {
                    addends[kept] = *addend;
                    kept += 1;
                }
                next += 1;
            }
            if kept == start + 1 && Some(bucket) != unfinished {
                emit(addends[start]);
                kept = start;
            }
        }
        addends.truncate(kept);
    }
}

/// The numerator and denominator of the slope of the chord or the tangent, or `None` for points that cancel.
#[inline(always)]
fn slope<F: Field>(left: &Affine<F>, right: &Affine<F>) -> Option<(F, F)> {
    let (numerator, denominator) = (right.y - left.y, right.x - left.x);
    if denominator.is_zero() {
        numerator.is_zero().then(|| tangent(left))
    } else {
        Some((numerator, denominator))
    }
}

#[cold]
fn tangent<F: Field>(point: &Affine<F>) -> (F, F) {
    let x_squared = point.x.square();
    (x_squared + x_squared + x_squared, point.y + point.y)
}
