//! Each backend's shared library gives the unblinded proofs of the fixtures, byte for byte.
//!
//! It reads `PROOFRACK_FIXTURES`, and the variables that choose backends and plugins in `tests/backends`.

use crate::support::{fixtures, in_own_process};
use proofrack_backend_tests::all_backends;
use proofrack_formats::{Circuit, ProvingKey, Source, Wtns, read_proof};
use proofrack_groth16::on_curve;
use proofrack_loader::{Call, KeySource, KeyView};
use proofrack_plugin_api::{self as api, Error, Query};
use std::sync::Arc;

const FIXTURES: [&str; 4] = ["bn128-multiplier", "bn128-mixer", "bls12-381-multiplier", "bls12-381-mixer"];

struct Zkey {
    file: ProvingKey,
    circuit: Circuit,
    expected_proofs: Option<u64>,
}

impl KeySource for Zkey {
    fn view(&self) -> KeyView<'_> {
        proofrack_engine::key_view(&self.file, &self.circuit, self.expected_proofs)
    }

    fn read_points(&self, query: Query, first: usize, out: &mut [u64]) -> api::Result<()> {
        self.file
            .read_points(&self.circuit, query, first, out)
            .map_err(|error| Error::bad_input(error.to_string()))
    }
}

fn check_each_backend() {
    for (tested, fixture) in all_backends().iter().flat_map(|tested| FIXTURES.map(|name| (tested, name))) {
        let open = |name| Source::open(&fixtures().join("circom").join(fixture).join(name)).unwrap();
        let (file, witness) = (ProvingKey::open(open("circuit.zkey")), Wtns::open(open("witness.wtns")));
        let (file, witness) = (file.unwrap(), witness.unwrap().read().unwrap());
        let expected = read_proof(&open("proof_unblinded.json"), Some(file.curve())).unwrap();
        let expected =
            on_curve!(file.curve(), C => expected.points::<C>().map(|(a, b, c)| api::Proof::new(a, b, c)));

        let circuit = file.read_circuit(None).unwrap();
        // Tables take the emulator minutes, and `tests/backends` covers them there.
        let key = Arc::new(Zkey { file, circuit, expected_proofs: tested.slow.then_some(1) });
        let loaded = tested.backend().load_key(key, &Call::default());
        let proof = loaded.and_then(|key| key.prove(witness.view(), &Call::default())).unwrap();
        assert!(Some(proof) == expected, "{}, {fixture}", tested.name);
        println!("{}, {fixture}: equal", tested.name);
    }
}

#[test]
#[cfg_attr(not(has_fixtures), ignore = "it needs PROOFRACK_FIXTURES")]
fn the_unblinded_proofs_equal_the_fixtures() {
    // The emulator replaces the CUDA driver for the whole process.
    in_own_process(check_each_backend);
}
