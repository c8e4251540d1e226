//! Each backend's shared library gives the known unblinded proofs, byte for byte, with plain and with prepared keys.
//!
//! It reads `PROOFRACK_FIXTURES`, and the variables that choose backends and plugins in `tests/backends`.

use crate::support::{Workdir, fixtures, in_own_process};
use proofrack_backend_tests::{ChosenBackend, Instance, all_backends, fast_backends, seeded};
use proofrack_circuits::{record_with_witness, write_r1cs, write_wtns};
use proofrack_formats::{Circuit, PreparedKey, ProvingKey, R1cs, Source, Wtns, read_proof};
use proofrack_groth16::on_curve;
use proofrack_loader::{Call, KeySource, KeyView};
use proofrack_plugin_api::extension::QUOTIENT_PREPARED;
use proofrack_plugin_api::{self as api, Bitmap, Error, Query};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const FIXTURES: [&str; 4] = ["bn128-multiplier", "bn128-mixer", "bls12-381-multiplier", "bls12-381-mixer"];

struct FileKey {
    file: ProvingKey,
    circuit: Circuit,
    prepared: Option<PreparedKey>,
    every_wire: Vec<u64>,
    expected_proofs: Option<u64>,
}

impl KeySource for FileKey {
    fn view(&self) -> KeyView<'_> {
        let mut view = proofrack_engine::key_view(&self.file, &self.circuit, self.expected_proofs);
        if self.prepared.is_some() {
            (view.header.quotient_form, view.l_wires) = (QUOTIENT_PREPARED, Bitmap::new(&self.every_wire));
        }
        view
    }

    fn read_points(&self, query: Query, first: usize, out: &mut [u64]) -> api::Result<()> {
        let read = match (&self.prepared, query) {
            (Some(prepared), Query::H | Query::L) => prepared.read_points(query, first, out),
            _ => self.file.read_points(&self.circuit, query, first, out),
        };
        read.map_err(|error| Error::bad_input(error.to_string()))
    }
}

/// A key in a folder that has `circuit.r1cs` and `witness.wtns` too.
struct Job(PathBuf);

impl Job {
    fn open(&self, name: &str) -> Source {
        Source::open(&self.0.with_file_name(name)).unwrap()
    }

    fn key(&self) -> ProvingKey {
        ProvingKey::open(Source::open(&self.0).unwrap()).unwrap()
    }

    fn prove(&self, tested: &ChosenBackend, prepared: Option<&Path>) -> api::Proof {
        let (file, witness) = (self.key(), Wtns::open(self.open("witness.wtns")).unwrap().read().unwrap());
        let circuit = file.read_circuit(Some(&R1cs::open(self.open("circuit.r1cs")).unwrap())).unwrap();
        let prepared = prepared.map(|path| PreparedKey::open(Source::open(path).unwrap(), &file).unwrap());
        let mut every_wire = vec![0; file.wires().div_ceil(64)];
        (0..file.wires()).for_each(|wire| every_wire[wire / 64] |= 1 << (wire % 64));
        // Tables take the emulator minutes, and `tests/backends` covers them there.
        let key = FileKey { file, circuit, prepared, every_wire, expected_proofs: tested.slow.then_some(1) };
        let loaded = tested.backend().load_key(Arc::new(key), &Call::default());
        loaded.and_then(|key| key.prove(witness.view(), &Call::default())).unwrap()
    }

    /// Checks both forms of the key on each backend.
    fn assert_proves(&self, expected: &api::Proof, backends: &[ChosenBackend]) {
        let (dir, r1cs) = (Workdir::empty(), self.0.with_file_name("circuit.r1cs"));
        dir.run(&format!("prepare --key {} --r1cs {} --prepared p", self.0.display(), r1cs.display()))
            .exits(0);
        for tested in backends {
            for prepared in [None, Some(&*dir.path("p"))] {
                let case = format!("{}, {:?}, {prepared:?}", tested.name, self.0);
                assert!(self.prove(tested, prepared) == *expected, "{case}");
                println!("{case}: equal");
            }
        }
    }

    fn assert_proves_as_in(&self, proof_file: &str, backends: &[ChosenBackend]) {
        let curve = self.key().curve();
        let expected = read_proof(&self.open(proof_file), Some(curve)).unwrap();
        let expected =
            on_curve!(curve, C => expected.points::<C>().map(|(a, b, c)| api::Proof::new(a, b, c)));
        self.assert_proves(&expected.unwrap(), backends);
    }
}

#[test]
#[cfg_attr(not(has_fixtures), ignore = "it needs PROOFRACK_FIXTURES")]
fn the_unblinded_proofs_equal_the_fixtures() {
    // The emulator replaces the CUDA driver for the whole process.
    in_own_process(|| {
        for fixture in FIXTURES {
            let job = Job(fixtures().join("circom").join(fixture).join("circuit.zkey"));
            job.assert_proves_as_in("proof_unblinded.json", &all_backends());
        }
        let sapling = Job(fixtures().join("sapling-output/circuit.params"));
        sapling.assert_proves_as_in("proof_unblinded.bin", &fast_backends());
    });
}

#[test]
fn a_random_circuit_gives_one_proof_with_either_form_of_either_kind_of_key() {
    in_own_process(|| {
        for (constraints, key) in [(1, "k.zkey"), (6, "k.params"), (27, "k.zkey"), (70, "k.params")] {
            let (dir, instance) =
                (Workdir::empty(), Instance::random(2, constraints, &mut seeded(constraints)));
            let (r1cs, witness) = record_with_witness(&instance).unwrap();
            write_r1cs(r1cs.view(), File::create(dir.path("circuit.r1cs")).unwrap()).unwrap();
            write_wtns(witness.view(), File::create(dir.path("witness.wtns")).unwrap()).unwrap();
            dir.run(&format!("setup --r1cs circuit.r1cs --key {key}")).exits(0);
            let (job, backends) = (Job(dir.path(key)), all_backends());
            job.assert_proves(&job.prove(&backends[0], None), &backends);
        }
    });
}
