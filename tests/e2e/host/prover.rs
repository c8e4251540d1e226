//! The prover's one entry, and what it stores.

use crate::support::{KEY, PROVE, Workdir, built, execute, honest};
use proofrack_circuits::Workload;
use proofrack_engine::{Error, ErrorKind, Event, Proved, Request, Result};
use proofrack_prover::{Key, Part, WitnessSource};
use std::sync::{Arc, Mutex};

/// Three computed witnesses, of which the check refuses one.
struct Seeds {
    key: Arc<Key>,
    refused: Option<usize>,
}

fn workload(seed: u64) -> Workload {
    "dense:6".parse::<Workload>().unwrap().with_seed(seed)
}

impl WitnessSource for Seeds {
    fn key(&self) -> &Arc<Key> {
        &self.key
    }

    fn parts(&mut self) -> Box<dyn Iterator<Item = Part<'_>> + '_> {
        Box::new((0..3).map(|seed| Part::Computed(Box::new(move |_| Ok(workload(seed).witness())))))
    }

    fn check(&self, part: usize, _: &Proved) -> Result<()> {
        if self.refused == Some(part) { Err(Error::bad_input("another statement")) } else { Ok(()) }
    }
}

#[test]
fn a_sources_parts_are_proved_in_order_and_none_is_returned_unless_all_pass_its_check() {
    let (dir, proved_parts) = (Workdir::new(), Mutex::new(Vec::new()));
    let prover = dir.prover(&(honest("cpu") + KEY));
    let key = prover.open_key(prover.config().key_files("k".as_ref()).unwrap(), None).unwrap();
    let on_event = |part, event: Event<'_>| {
        proved_parts.lock().unwrap().extend(matches!(event, Event::Proved).then_some(part))
    };
    let request = Request { on_event: Some(&on_event), ..Request::default() };
    let proofs = prover.prove(&mut Seeds { key: key.clone(), refused: None }, request).unwrap();
    let input = |seed| workload(seed).witness().view().iter().nth(1).unwrap();
    assert_eq!(Vec::from_iter(proofs.iter().map(|proved| proved.public_inputs[0])), [0, 1, 2].map(input));
    proved_parts.lock().unwrap().sort();
    assert_eq!(*proved_parts.lock().unwrap(), [0, 1, 2]);
    let refusal = prover.prove(&mut Seeds { key, refused: Some(1) }, Request::default()).unwrap_err();
    assert_eq!(refusal.kind, ErrorKind::BadInput);
}

/// Farms name their lanes by the first, and the cache of circuits its files by the second.
#[test]
fn a_keys_stored_digests_never_change() {
    let dir = Workdir::new();
    let prover = dir.prover(KEY);
    let files = prover.config().key_files("k".as_ref()).unwrap();
    let keys = [prover.open_key(files.clone(), None), prover.open_key_for_circuits(files)];
    assert_eq!(
        keys.map(|key| hex::encode(key.unwrap().digest())),
        [
            "4874642012998c91628748a9bae94cf5b352524a5eb631b5eb78eb74631f3580",
            "9435fe67038a578bc87274fad0a4d4ec74b9da196f2e187b2a5275d33d8ef097"
        ]
    );
}

#[test]
fn a_lack_of_descriptors_is_never_taken_for_bad_input() {
    let (dir, mut kinds) = (Workdir::new(), Vec::new());
    for limit in (4..=24).chain([64]) {
        let script =
            format!("ulimit -n {limit} && exec {:?} {PROVE} --backend cpu --json", built("proofrack"));
        let output = execute(dir.command("sh".as_ref(), "-c").arg(script));
        // With descriptors that it inherits, the lowest limits leave the dynamic loader none.
        if output.code != Some(127) {
            kinds.push((output.json()["error"]["kind"].as_str().map(String::from), output.code));
        }
    }
    kinds.dedup();
    assert_eq!(kinds, [(Some("out_of_memory".into()), Some(3)), (None, Some(0))]);
}
