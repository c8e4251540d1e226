//! What happens when a native witness is wrong.

use crate::support::filecoin::{setup, with_filecoin_folder};
use crate::support::vanilla::{Post, WINDOW};
use crate::support::{Workdir, honest};
use proofrack_circuits::R1cs;
use proofrack_engine::{Proved, Request, Result};
use proofrack_filecoin::{Input, Kind, Source};
use proofrack_formats::Witness;
use proofrack_plugin_api::PackedWitness;
use proofrack_prover::{Key, Part, RecordableCircuit, WitnessSource};
use std::sync::{Arc, Mutex};

/// A source whose native witnesses have a wrong last wire.
struct Spoiled(Source);

struct SpoiledPart<'a>(Box<dyn RecordableCircuit + 'a>);

impl WitnessSource for Spoiled {
    fn key(&self) -> &Arc<Key> {
        self.0.key()
    }

    fn parts(&mut self) -> Box<dyn Iterator<Item = Part<'_>> + '_> {
        Box::new(self.0.parts().map(|part| match part {
            Part::Circuit(circuit) => Part::Circuit(Box::new(SpoiledPart(circuit))),
            _ => panic!("each partition should be a circuit"),
        }))
    }

    fn check(&self, part: usize, proved: &Proved) -> Result<()> {
        self.0.check(part, proved)
    }
}

impl RecordableCircuit for SpoiledPart<'_> {
    fn has_fast_witness(&self) -> bool {
        self.0.has_fast_witness()
    }

    fn fast_witness(&mut self) -> Result<Option<Witness>> {
        let right = self.0.fast_witness()?.unwrap();
        let wrong =
            PackedWitness::from_iter(right.view().iter().take(right.sizes().wires - 1).chain([5.into()]));
        Ok(Some(Witness::copy_of("spoiled", right.sizes().curve, wrong.view())?))
    }

    fn record(self: Box<Self>) -> Result<(R1cs, PackedWitness)> {
        self.0.record()
    }
}

struct Warnings(Mutex<Vec<String>>);

impl log::Log for Warnings {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        self.0.lock().unwrap().push(record.args().to_string());
    }

    fn flush(&self) {}
}

#[test]
fn the_circuit_makes_up_for_a_wrong_native_witness_and_the_first_gets_a_warning() {
    static WARNINGS: Warnings = Warnings(Mutex::new(Vec::new()));
    with_filecoin_folder(|| {
        log::set_logger(&WARNINGS).map(|()| log::set_max_level(log::LevelFilter::Warn)).unwrap();
        setup("window-post-2KiB");
        let (dir, post) = (Workdir::empty(), Post::new(WINDOW, &[7]));
        let prover = dir.prover(&(honest("cpu") + "[filecoin]\nallow_test_keys = true"));
        let text = post.input().to_string();
        let source = || {
            let partitions = Input::parse("input", Kind::WindowPost, &text, None).unwrap().check().unwrap();
            partitions.with_key(&prover, false).unwrap()
        };
        // Whether the circuit ran, and how many warnings there have been.
        let prove = |source: &mut dyn WitnessSource| {
            let proved = prover.prove(source, Request::default()).unwrap().remove(0);
            assert!(post.is_proved_by(&proved.proof.to_bytes()));
            let is_ours =
                |line: &&String| line.starts_with("window-post-2KiB: a native witness did not prove");
            let warnings = WARNINGS.0.lock().unwrap().iter().filter(is_ours).count();
            (proved.spans.iter().any(|span| span.name == "record"), warnings)
        };
        assert_eq!(prove(&mut Spoiled(source())), (true, 1));
        assert_eq!(prove(&mut source()), (false, 1));
        assert_eq!(prove(&mut Spoiled(source())), (true, 1));
    });
}
