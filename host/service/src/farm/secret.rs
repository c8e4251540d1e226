//! A farm's secret, which its nodes and clients share and NATS never sees, and the encryption of inputs with it.
//!
//! Each use has a key of its own from HKDF-SHA-256. A stored input is
//!
//! ```text
//! ChaCha20-Poly1305(input, zeros, the input's length as a little-endian u64), tag, salt
//! ```
//!
//! Its key is derived from its random salt and encrypts nothing else, so the nonce is zero. The zeros are there
//! because a packed witness's exact size tells how many of its wires are neither 0 nor 1.

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce};
use ring::{hkdf, hmac};

const LENGTH_BYTES: usize = 8;
const TAG_BYTES: usize = 16;
const SALT_BYTES: usize = 32;

/// No input is padded to less, since Padmé hides next to nothing of a small size.
const SMALLEST_PADDED_BYTES: usize = 1024;

#[derive(Clone)]
pub(super) struct Secret(hkdf::Prk);

/// Padmé: rounds a size up until it has about log₂ log₂ size significant bits, which adds less than an eighth.
fn padded_size(size: usize) -> usize {
    let size = size.max(SMALLEST_PADDED_BYTES);
    let exponent = size.ilog2();
    size.next_multiple_of(1 << (exponent - exponent.ilog2() - 1))
}

/// The fewest bytes that an input can have if it is stored in so many.
pub(super) fn least_input_size(stored_size: usize) -> usize {
    (stored_size - stored_size / 8).saturating_sub(SMALLEST_PADDED_BYTES + TAG_BYTES + SALT_BYTES)
}

fn zero_nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; NONCE_LEN])
}

impl Secret {
    pub(super) fn new(bytes: &[u8]) -> Self {
        Self(hkdf::Salt::new(hkdf::HKDF_SHA256, b"proofrack farm secret").extract(bytes))
    }

    /// HMAC-SHA-256 of the parts, under the key for this purpose.
    pub(super) fn mac(&self, purpose: &str, parts: &[&[u8]]) -> [u8; 32] {
        let info = [purpose.as_bytes()];
        let key = self.0.expand(&info, hmac::HMAC_SHA256).expect("one block is within HKDF's limit");
        let mut mac = hmac::Context::with_key(&key.into());
        parts.iter().for_each(|part| mac.update(part));
        mac.sign().as_ref().try_into().expect("SHA-256 has 32 bytes")
    }

    /// Tells secrets apart, and reveals nothing of one.
    pub(super) fn fingerprint(&self) -> String {
        hex::encode(&self.mac("fingerprint", &[])[..8])
    }

    fn input_key(&self, salt: &[u8]) -> LessSafeKey {
        let info = [b"input", salt];
        let key = self.0.expand(&info, &CHACHA20_POLY1305).expect("one block is within HKDF's limit");
        LessSafeKey::new(key.into())
    }

    pub(super) fn encrypt(&self, input: &[u8], associated_data: &str) -> Vec<u8> {
        let salt: [u8; SALT_BYTES] = rand::random();
        let size = padded_size(input.len() + LENGTH_BYTES);
        let mut stored = vec![0; size + TAG_BYTES + SALT_BYTES];
        let (padded, trailer) = stored.split_at_mut(size);
        padded[..input.len()].copy_from_slice(input);
        padded[size - LENGTH_BYTES..].copy_from_slice(&(input.len() as u64).to_le_bytes());
        let tag = self
            .input_key(&salt)
            .seal_in_place_separate_tag(zero_nonce(), Aad::from(associated_data), padded)
            .expect("no input nears ChaCha20's limit of 256 GiB");
        trailer.copy_from_slice(&[tag.as_ref(), &salt].concat());
        stored
    }

    /// `None` unless this secret encrypted exactly these bytes, with this associated data.
    pub(super) fn decrypt(&self, mut stored: Vec<u8>, associated_data: &str) -> Option<Vec<u8>> {
        let (sealed, salt) = stored.split_last_chunk_mut::<SALT_BYTES>()?;
        let padded =
            self.input_key(salt).open_in_place(zero_nonce(), Aad::from(associated_data), sealed).ok()?;
        let length = u64::from_le_bytes(*padded.last_chunk()?);
        stored.truncate(length.try_into().ok()?);
        Some(stored)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_of_any_size_comes_back_and_is_never_stored_the_same_way_twice() {
        let secret = Secret::new(b"a");
        for size in [0, 1, 1016, 1017, 5000, 65_529, 300_000] {
            let input = vec![7; size];
            let stored = secret.encrypt(&input, "job");
            assert!(stored != secret.encrypt(&input, "job") && !stored.windows(8).any(|it| it == [7; 8]));
            assert!(least_input_size(stored.len()) <= size);
            assert_eq!(secret.decrypt(stored, "job"), Some(input));
        }
    }

    #[test]
    fn another_secret_another_job_and_any_damage_are_refused() {
        let secret = Secret::new(b"a");
        let stored = secret.encrypt(b"witness", "job");
        assert_eq!(Secret::new(b"b").decrypt(stored.clone(), "job"), None);
        assert_eq!(secret.decrypt(stored.clone(), "another job"), None);
        for at in 0..stored.len() {
            let mut damaged = stored.clone();
            damaged[at] ^= 1;
            assert_eq!([damaged, stored[..at].into()].map(|it| secret.decrypt(it, "job")), [None, None]);
        }
    }

    #[test]
    fn witnesses_that_differ_by_a_few_wires_are_stored_in_the_same_size() {
        let stored_size = |size| Secret::new(b"a").encrypt(&vec![0; size], "job").len();
        assert_eq!([stored_size(48), stored_size(263_000)], [stored_size(976), stored_size(270_000)]);
    }

    /// The expected values are from Python's `hmac`. A change here would strand the jobs in every farm.
    #[test]
    fn the_derived_keys_keep_their_bytes() {
        let secret = Secret::new(b"a");
        assert_eq!(secret.fingerprint(), "3e0051909c55d552");
        let expected =
            hex::decode("2255e21ec95d63e75f959010d10b35465e9184f5fe55b66aa44659607c98c3df").unwrap();
        let expected = LessSafeKey::new(ring::aead::UnboundKey::new(&CHACHA20_POLY1305, &expected).unwrap());
        let mut stored = [&b"witness"[..], &[0; 1009], &7u64.to_le_bytes()].concat();
        expected.seal_in_place_append_tag(zero_nonce(), Aad::from("job"), &mut stored).unwrap();
        stored.extend([1; SALT_BYTES]);
        assert_eq!(secret.decrypt(stored, "job").unwrap(), b"witness");
    }
}
