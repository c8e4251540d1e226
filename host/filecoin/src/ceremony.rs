//! Tells the keys of Filecoin's ceremonies from test keys, which have the same file names.

use crate::ProofType;
use proofrack_engine::Result;
use storage_proofs_core::parameter_cache::{PARAMETERS, ParameterMap};

impl ProofType {
    /// Whether these are the bytes of the `.vk` file that the network verifies with.
    pub(crate) fn is_networks_key(self, verifying_key: &[u8]) -> Result<bool> {
        let [_, path] = self.paths()?;
        Ok(is_listed(&PARAMETERS, &path.file_name().unwrap_or_default().to_string_lossy(), verifying_key))
    }
}

/// Filecoin's `parameters.json` has the first 32 hex digits of each file's BLAKE2b-512.
fn is_listed(published: &ParameterMap, file_name: &str, bytes: &[u8]) -> bool {
    published.get(file_name).is_some_and(|file| file.digest == blake2b_simd::blake2b(bytes).to_hex()[..32])
}

#[cfg(test)]
mod tests {
    use super::*;
    use bellperson::groth16::{VerifyingKey, generate_random_parameters};
    use bellperson::{Circuit, ConstraintSystem, SynthesisError};
    use blstrs::{Bls12, Scalar};
    use proofrack_formats::{ProvingKey, Source};
    use rand::SeedableRng;
    use std::fs::{self, File};
    use std::sync::OnceLock;
    use storage_proofs_core::parameter_cache::{ParameterData, verify_production_entry};

    struct Square;

    impl Circuit<Scalar> for Square {
        fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
            let (x, y) = (cs.alloc(|| "x", || Ok(2.into()))?, cs.alloc_input(|| "y", || Ok(4.into()))?);
            cs.enforce(|| "square", |lc| lc + x, |lc| lc + x, |lc| lc + y);
            Ok(())
        }
    }

    /// No real key is at hand, so one is published here, with the digest that the Filecoin crates accept for it.
    #[test]
    fn a_key_is_the_networks_exactly_when_the_filecoin_crates_accept_its_vk_file() {
        static PUBLISHED: OnceLock<ParameterMap> = OnceLock::new();
        let dir = tempfile::tempdir().unwrap();
        let [real, test] = [1, 2].map(|seed| {
            let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
            let params = generate_random_parameters::<Bls12, _, _>(Square, &mut rng).unwrap();
            let [key, vk] = ["params", "vk"].map(|it| dir.path().join(format!("{seed}.{it}")));
            params.write(File::create(&key).unwrap()).unwrap();
            VerifyingKey::write(&params.vk, File::create(&vk).unwrap()).unwrap();
            (ProvingKey::open(Source::open(&key).unwrap()).unwrap().verifying_key_bytes().unwrap(), vk)
        });
        let digest = blake2b_simd::blake2b(&fs::read(&real.1).unwrap()).to_hex()[..32].into();
        let entry = ParameterData { cid: String::new(), digest, sector_size: 0 };
        let published = PUBLISHED.get_or_init(|| [("k.vk".into(), entry)].into());
        // The crates remember a name that has passed, so the test key goes first.
        for ((bytes, vk), is_real) in [(test, false), (real, true)] {
            let oracle = verify_production_entry(&vk, "k.vk".into(), |name| PUBLISHED.get()?.get(name));
            assert_eq!([is_listed(published, "k.vk", &bytes), oracle.is_ok()], [is_real; 2]);
        }
    }
}
