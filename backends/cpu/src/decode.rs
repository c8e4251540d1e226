//! Decodes and checks a parameter file's points in eight lanes, which is quicker than the host's way.
//! Only BLS12-381 has such files.

use crate::curves::Bls12Base;
use crate::field::{Field, Fp, Fp2};
use crate::packed::{Lanes, Packable, PackedField, dispatch};
use crate::point::Affine;
use proofrack_plugin_api::{Key, Query, Result};
use rayon::prelude::*;

/// The points of one read, which are decoded while they are in the cache.
const TASK: usize = 1024;

/// The top word of x in the encoding of infinity.
const INFINITY_FLAG: u64 = 0x40 << 56;

type Fq = Fp<Bls12Base, 6>;

/// What decoding needs to know of a group.
struct Constants<F> {
    /// The element R.
    radix: F,
    /// The curve is y² = x³ + b.
    b: F,
}

fn g1() -> Constants<Fq> {
    Constants { radix: Fq::radix(), b: (Fq::ONE + Fq::ONE).square() }
}

fn g2() -> Constants<Fp2<Bls12Base, 6>> {
    Constants { radix: Fp2(g1().radix, Fq::ZERO), b: Fp2(g1().b, g1().b) }
}

/// Fills `limbs` with a query's points from `first` on, stored for the lanes. The host must have them encoded.
pub(crate) fn read(lanes: Lanes, key: Key<'_>, query: Query, first: usize, limbs: &mut [u64]) -> Result<()> {
    match query {
        Query::BG2 => read_in(&g2(), lanes, key, query, first, bytemuck::cast_slice_mut(limbs)),
        _ => read_in(&g1(), lanes, key, query, first, bytemuck::cast_slice_mut(limbs)),
    }
}

fn read_in<F: Packable>(
    group: &Constants<F>,
    lanes: Lanes,
    key: Key<'_>,
    query: Query,
    first: usize,
    points: &mut [Affine<F>],
) -> Result<()> {
    points.par_chunks_mut(TASK).enumerate().try_for_each(|(index, points)| {
        key.read_encoded_points(query, first + index * TASK, bytemuck::cast_slice_mut(points))?;
        if !decode(group, lanes, points) {
            // The host has the last word on a doubtful point, and names it.
            key.read_points(query, first + index * TASK, bytemuck::cast_slice_mut(points))?;
            lanes.encode_all(points);
        }
        Ok(())
    })
}

/// Whether each point is plainly valid. If one is not, the points are left half decoded.
fn decode<F: Packable>(group: &Constants<F>, lanes: Lanes, points: &mut [Affine<F>]) -> bool {
    points.iter_mut().all(to_integers) && dispatch!(lanes, to_stored::<F>(group, points))
}

/// From big-endian bytes to plain integers below p. Reversing an element of G2 also puts c0 before c1.
fn to_integers<F: Field>(point: &mut Affine<F>) -> bool {
    for coordinate in [&mut point.x, &mut point.y] {
        let words: &mut [u64] = bytemuck::cast_slice_mut(std::slice::from_mut(coordinate));
        words.reverse();
        words.iter_mut().for_each(|word| *word = u64::from_be(*word));
    }
    if let [lower @ .., INFINITY_FLAG] = bytemuck::cast_slice::<F, u64>(&[point.x]) {
        let is_infinity = lower.iter().all(|&word| word == 0) && point.y.is_zero();
        *point = Affine::INFINITY;
        return is_infinity;
    }
    !point.x.is_zero() && point.x.reduced() == point.x && point.y.reduced() == point.y
}

/// From plain integers, and whether each point is on the curve or has x = 0, as by now only infinity does.
fn to_stored<P: PackedField>(group: &Constants<P::Element>, points: &mut [Affine<P::Element>]) -> bool {
    // The limbs of an integer stand for that integer over the lanes' radix.
    let (radix, b) = (P::splat(P::encode(group.radix)), P::splat(group.b));
    P::enter(
        #[inline(always)]
        || {
            let mut valid = true;
            for points in points.chunks_mut(P::LANES) {
                let last = points.len() - 1;
                let x = P::gather(|lane| &points[lane.min(last)].x) * radix;
                let y = P::gather(|lane| &points[lane.min(last)].y) * radix;
                let on_curve = (y.square() - x.square() * x - b).zero_lanes() | x.zero_lanes();
                valid &= on_curve.count_ones() as usize == P::LANES;
                x.scatter(points, |lane| lane.min(last), |point| &mut point.x);
                y.scatter(points, |lane| lane.min(last), |point| &mut point.y);
            }
            valid
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::field::Prime;
    use blstrs::{G1Affine, G2Affine};
    use group::{Curve as _, UncompressedEncoding};
    use proofrack_plugin_api::curve::Point;

    fn add_modulus(coordinate: &mut [u8]) {
        let mut carry = 0;
        for (byte, added) in
            coordinate.iter_mut().rev().zip(Bls12Base::P.iter().flat_map(|limb| limb.to_le_bytes()))
        {
            [*byte, carry] = (u16::from(*byte) + u16::from(added) + u16::from(carry)).to_le_bytes();
        }
    }

    const DAMAGES: [fn(&mut [u8]); 8] = [
        |point| point[point.len() - 1] ^= 1,
        |point| point[0] ^= 0x80,
        |point| point[0] ^= 0x40,
        |point| point[0] ^= 0x20,
        |point| point.fill(0),
        |point| point[1..48].fill(0xff),
        |point| add_modulus(&mut point[..48]),
        add_modulus,
    ];

    fn decodes_as_blst_does<P: Point + UncompressedEncoding, F: Packable>(group: &Constants<F>) {
        let points: Vec<_> = (0..11).map(|log| (P::generator() * P::Scalar::from(log)).to_affine()).collect();
        let bytes: Vec<u8> =
            points.iter().flat_map(|point| point.to_uncompressed().as_ref().to_vec()).collect();
        for lanes in Lanes::both() {
            let mut found: Vec<Affine<F>> = bytemuck::pod_collect_to_vec(&bytes);
            assert!(decode(group, lanes, &mut found));
            lanes.decode_all(&mut found);
            assert!(
                found.iter().map(|point| point.to_limbs()).eq(points.iter().map(P::to_limbs)),
                "{lanes:?}"
            );

            for (index, (kind, damage)) in
                (0..11).flat_map(|at| DAMAGES.iter().enumerate().map(move |it| (at, it)))
            {
                let mut damaged: Vec<Affine<F>> = bytemuck::pod_collect_to_vec(&bytes);
                damage(bytemuck::bytes_of_mut(&mut damaged[index]));
                assert!(!decode(group, lanes, &mut damaged), "{lanes:?}, damage {kind} to point {index}");
            }
        }
    }

    #[test]
    fn valid_points_decode_as_in_blst_and_a_damaged_one_is_found_in_any_lane() {
        decodes_as_blst_does::<G1Affine, _>(&g1());
        decodes_as_blst_does::<G2Affine, _>(&g2());
    }
}
