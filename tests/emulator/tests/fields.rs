//! The kernels' field arithmetic at the ends of its ranges, which a proof's values almost never reach.

use num_bigint::{BigInt, Sign};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use std::ffi::{CString, c_char};

const LANES: usize = 32;
const WARPS: usize = 60;
/// The elements of a `FieldTest` in `driver/fields.cpp`: four given, and the results.
const ELEMENTS: usize = 20;

struct Field {
    modulus: BigInt,
    bytes: usize,
    /// Every value, given or made, is below this.
    bound: BigInt,
}

impl Field {
    fn new(hex: &str, is_loose: bool) -> Self {
        let modulus = BigInt::parse_bytes(hex.as_bytes(), 16).unwrap();
        Self { bound: &modulus << u8::from(is_loose), modulus, bytes: hex.len() / 2 }
    }

    /// Next to a multiple of p, or with limbs that are empty, full or random under the largest top limb.
    fn draw(&self, rng: &mut StdRng) -> BigInt {
        let (step, top_bits) = (rng.gen_range(0..3), 8 * self.bytes - 32);
        let kind = rng.gen_range(0..8);
        let mut limb = |_| match kind {
            4 => u32::MAX,
            5 => [0, u32::MAX, rng.r#gen()][rng.gen_range(0..3)],
            _ => rng.r#gen(),
        };
        let limbs = BigInt::new(Sign::Plus, (0..self.bytes / 4 - 1).map(&mut limb).collect());
        let value = match kind {
            0 => BigInt::from(step),
            1 => &self.modulus + step - 1,
            2 | 3 => &self.bound - step - 1,
            4..=6 => (((&self.bound >> top_bits) - 1) << top_bits) + limbs,
            _ => limbs << 32,
        };
        value % &self.bound
    }

    fn check(&self, kernel: &str) {
        // SAFETY: the build script made this library, and that is the function's type.
        let driver =
            unsafe { libloading::Library::new(proofrack_emulator::folder().join("libcuda.so")) }.unwrap();
        // SAFETY: as above.
        let run =
            unsafe { driver.get::<extern "C" fn(*const c_char, *mut u128) -> bool>("emulator_try_fields") };
        let (run, name, mut rng) = (run.unwrap(), CString::new(kernel).unwrap(), StdRng::seed_from_u64(7));
        for _ in 0..WARPS {
            let mut memory = vec![0u128; LANES * ELEMENTS * self.bytes / 16];
            for trial in bytemuck::cast_slice_mut::<_, u8>(&mut memory).chunks_mut(ELEMENTS * self.bytes) {
                for element in trial.chunks_mut(self.bytes).take(4) {
                    let bytes = self.draw(&mut rng).to_bytes_le().1;
                    element[..bytes.len()].copy_from_slice(&bytes);
                }
            }
            assert!(run(name.as_ptr(), memory.as_mut_ptr()));
            for trial in bytemuck::cast_slice::<_, u8>(&memory).chunks(ELEMENTS * self.bytes) {
                let read = |bytes| BigInt::from_bytes_le(Sign::Plus, bytes);
                self.check_trial(kernel, &trial.chunks(self.bytes).map(read).collect::<Vec<_>>());
            }
        }
    }

    fn check_trial(&self, kernel: &str, trial: &[BigInt]) {
        let ([a, b, c, d], results) = trial.split_first_chunk().unwrap();
        let (one, radix) = (BigInt::from(1), BigInt::from(1) << (8 * self.bytes));
        let (two, word) = (BigInt::from(2), BigInt::from(1u64 << 32));
        let is_zero = a % &self.modulus == BigInt::ZERO;
        // Each result, times the factor, is congruent to the value.
        let claims = [
            ("sum", &one, a + b),
            ("difference", &one, a - b),
            ("product", &radix, a * b),
            ("square", &radix, a * a),
            ("cross", &radix, a * b - c * d),
            ("product by a factor", &radix, a * b),
            ("product by a word", &word, a * (b % &word / 2)),
            ("half", &two, a.clone()),
            ("product plus a square", &radix, a * b + c * c),
            ("norm", &radix, a * a + b * b),
            ("product's real part", &radix, a * c - b * d),
            ("product's imaginary part", &radix, a * d + b * c),
            ("square's real part", &radix, a * a - b * b),
            ("square's imaginary part", &radix, 2 * a * b),
            ("inverse", if is_zero { &one } else { a }, if is_zero { BigInt::ZERO } else { &radix * &radix }),
            // The kernel puts 1, which is R in Montgomery form, in the place of 0.
            ("warp's inverse", if is_zero { &radix } else { a }, &radix * &radix),
        ];
        let made = if kernel.ends_with("scalar") { 8 } else { claims.len() };
        for ((name, factor, value), result) in claims.into_iter().zip(results).take(made) {
            let is_right = result < &self.bound && (result * factor - value) % &self.modulus == BigInt::ZERO;
            assert!(is_right, "{kernel}: the {name} is {result:x} for {a:x}, {b:x}, {c:x}, {d:x}");
        }
    }
}

#[test]
fn results_are_right_and_in_range_on_bls12_381() {
    let p =
        "1a0111ea397fe69a4b1ba7b6434bacd764774b84f38512bf6730d2a0f6b0f6241eabfffeb153ffffb9feffffffffaaab";
    let r = "73eda753299d7d483339d80809a1d80553bda402fffe5bfeffffffff00000001";
    Field::new(p, true).check("bls12_381_lane");
    Field::new(p, true).check("bls12_381_tensor");
    Field::new(r, false).check("bls12_381_scalar");
}

#[test]
fn results_are_right_and_in_range_on_bn254() {
    let p = "30644e72e131a029b85045b68181585d97816a916871ca8d3c208c16d87cfd47";
    let r = "30644e72e131a029b85045b68181585d2833e84879b9709143e1f593f0000001";
    Field::new(p, true).check("bn254_lane");
    Field::new(p, true).check("bn254_tensor");
    Field::new(r, true).check("bn254_scalar");
}
