//! The loader against a backend that echoes what it is lent.

use proofrack_loader::{Backend, Call, KeyHeader, KeySource, KeyView, LoadedKey, Plugin, Settings};
use proofrack_plugin_api::{self as api, Bitmap, Error, Lane, Matrix, PackedWitness, Query, Result, abi};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Weak};

/// Its proof is the first point of A, then β, then α. It reads that point as late as the ABI allows.
struct Echo {
    running: AtomicU32,
}

impl api::Backend for Echo {
    type Key<'host> = api::Key<'host>;

    const DESCRIPTION: api::Description = api::Description {
        name: c"echo",
        version: c"1.2",
        capabilities: abi::CAPABILITY_CANCELLATION,
        curves: abi::CURVE_BLS12_381,
        quotient_forms: abi::QUOTIENT_MONOMIAL,
        max_log_domain: 4,
        concurrency: 1,
    };

    fn open(settings: api::Settings) -> Result<Self> {
        match settings.options.is_empty() {
            true => Ok(Self { running: AtomicU32::new(0) }),
            false => Err(Error::bad_input(format!("{:?}\n{:?}", settings.devices, settings.options))),
        }
    }

    fn load_key<'host>(&self, key: api::Key<'host>, _: api::Call<'_>) -> Result<api::Key<'host>> {
        Ok(key)
    }

    fn prove(&self, key: &api::Key<'_>, _: api::Witness<'_>, call: api::Call<'_>) -> Result<api::Proof> {
        call.check_stop()?;
        call.report(c"echo", Lane::Copy, 3, 5);
        assert_eq!(self.running.fetch_add(1, SeqCst), 0, "two calls at once");
        std::thread::yield_now();
        self.running.fetch_sub(1, SeqCst);
        let mut a = vec![0; 12];
        key.read_points(Query::A, 0, &mut a)?;
        Ok(api::Proof { a, b: key.beta_g2().to_vec(), c: key.alpha_g1().to_vec() })
    }

    fn devices() -> Result<Vec<api::Device>> {
        Ok(vec![api::Device { index: 3, name: "card".into(), uuid: None, memory_bytes: 9, problem: None }])
    }
}

struct Source {
    edit: fn(&mut KeyView<'_>),
    point: fn() -> Result<u64>,
}

const SOUND: Source = Source { edit: |_| (), point: || Ok(7) };

impl KeySource for Source {
    fn view(&self) -> KeyView<'_> {
        let header = KeyHeader {
            curve: abi::CURVE_BLS12_381,
            quotient_form: abi::QUOTIENT_MONOMIAL,
            log_domain: 1,
            inputs: 1,
            wires: 2,
            expected_proofs: None,
            root_of_unity: 0.into(),
            coset_shift: 0.into(),
            alpha_g1: vec![1; 12],
            beta_g1: vec![2; 12],
            beta_g2: vec![3; 24],
            delta_g1: vec![4; 12],
            delta_g2: vec![5; 24],
        };
        let a = Matrix { row_offsets: &[0, 1], wires: &[1], coefficients: &[0] };
        let (set, coefficients) = (Bitmap::new(&[0b10]), &[api::Scalar { limbs: [1, 0, 0, 0] }]);
        let mut view = KeyView { header, coefficients, a, b: a, l_wires: set, a_wires: set, b_wires: set };
        (self.edit)(&mut view);
        view
    }

    fn read_points(&self, _: Query, _: usize, out: &mut [u64]) -> Result<()> {
        (self.point)().map(|limb| out.fill(limb))
    }
}

fn echo() -> Backend {
    Plugin::linked::<Echo>().open(&Settings::default()).unwrap()
}

fn load(backend: &Backend, source: Source) -> Result<LoadedKey> {
    backend.load_key(Arc::new(source), &Call::default())
}

fn prove(key: &LoadedKey, call: &Call) -> Result<api::Proof> {
    key.prove(PackedWitness::from_iter([1.into(), 5.into()]).view(), call)
}

fn edited(edit: impl FnOnce(&mut abi::Plugin)) -> Result<Plugin> {
    let mut table = *api::table::<Echo>();
    edit(&mut table);
    // SAFETY: the tests put in only functions that touch no memory.
    unsafe { Plugin::from_table(Box::leak(Box::new(table))) }
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, status: abi::Status, words: &str) {
    let error = result.err().expect("it should fail");
    assert!(error.status() == status && error.to_string().contains(words), "{error:?}");
}

#[test]
fn a_plugin_describes_itself_and_its_devices() {
    let plugin = Plugin::linked::<Echo>();
    let description = plugin.describe();
    assert_eq!((&*description.name, &*description.version, description.fixed_base), ("echo", "1.2", false));
    assert_eq!(plugin.devices(), <Echo as api::Backend>::devices());
}

#[test]
fn a_table_that_breaks_the_abi_is_refused_with_the_cause() {
    assert_fails(edited(|table| table.abi_version = 2), abi::STATUS_UNAVAILABLE, "ABI version 2");
    assert_fails(edited(|table| table.table_bytes = 60), abi::STATUS_UNAVAILABLE, "60 bytes");
    assert_fails(edited(|table| table.prove = None), abi::STATUS_UNAVAILABLE, "no `prove`");
}

#[test]
fn a_file_that_is_no_library_is_refused_with_the_cause() {
    // SAFETY: neither file has code to run.
    let load = |path: &str| unsafe { Plugin::load(path.as_ref()) };
    assert_fails(load("absent.so"), abi::STATUS_UNAVAILABLE, "absent.so: cannot open shared object");
    assert_fails(load("Cargo.toml"), abi::STATUS_UNAVAILABLE, "Cargo.toml: invalid ELF header");
}

#[test]
fn settings_reach_the_plugin_and_its_error_comes_back_on_one_line() {
    let settings = Settings { devices: vec![2], threads: None, options: [("x".into(), "y".into())].into() };
    assert_fails(Plugin::linked::<Echo>().open(&settings), abi::STATUS_BAD_INPUT, r#"[2] {"x": "y"}"#);
}

#[test]
fn a_key_keeps_its_backend_and_its_source_alive() {
    let source = Arc::new(SOUND);
    let watch: Weak<Source> = Arc::downgrade(&source);
    let key = echo().load_key(source, &Call::default()).unwrap();
    let proof = prove(&key, &Call::default()).unwrap();
    assert_eq!((proof.a, proof.b, proof.c), (vec![7; 12], vec![3; 24], vec![1; 12]));
    drop(key);
    assert_eq!(watch.strong_count(), 0);
}

#[test]
fn a_call_collects_spans_and_can_be_stopped() {
    let (key, call) = (load(&echo(), SOUND).unwrap(), Call::default());
    prove(&key, &call).unwrap();
    let span = proofrack_loader::Span {
        name: "echo".into(),
        lane: proofrack_loader::Lane::Copy,
        start_ns: 3,
        end_ns: 5,
    };
    assert_eq!(call.take_spans(), [span]);
    call.stop();
    assert_fails(prove(&key, &call), abi::STATUS_CANCELLED, "cancelled");
}

#[test]
fn calls_beyond_the_declared_concurrency_wait() {
    let key = load(&echo(), SOUND).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..200).for_each(|_| assert!(prove(&key, &Call::default()).is_ok())));
        }
    });
}

#[test]
fn a_source_that_fails_or_panics_fails_the_call() {
    let with = |point| prove(&load(&echo(), Source { point, ..SOUND }).unwrap(), &Call::default());
    assert_fails(with(|| Err(Error::bad_input("off the curve"))), abi::STATUS_BAD_INPUT, "off the curve");
    assert_fails(with(|| panic!("a bug")), abi::STATUS_FAILED, "the host panicked");
}

#[test]
fn a_key_whose_parts_disagree_never_reaches_the_plugin() {
    let refused =
        |edit, words| assert_fails(load(&echo(), Source { edit, ..SOUND }), abi::STATUS_BAD_INPUT, words);
    refused(|view| view.a.wires = &[2], "matrix A names a wire");
    refused(|view| view.b.coefficients = &[1], "matrix B names a coefficient");
    refused(|view| view.b.row_offsets = &[0, 2], "row offsets of matrix B");
    refused(|view| view.b.row_offsets = &[0, 1, 1], "different numbers of rows");
    refused(|view| view.a.row_offsets = &[0, 1, 1, 1], "do not fit");
    refused(|view| view.l_wires = Bitmap::new(&[0b100]), "the L query");
    refused(|view| view.header.beta_g2.truncate(12), "limbs");
    refused(|view| view.header.inputs = 3, "3 inputs");
}

#[test]
fn what_the_plugin_does_not_declare_is_unsupported() {
    let large = Source { edit: |view| view.header.log_domain = 5, ..SOUND };
    assert_fails(load(&echo(), large), abi::STATUS_UNSUPPORTED, "over 2^4");
    let task =
        api::FixedBase { curve: abi::CURVE_BLS12_381, in_g2: false, base: &[], scalars: &[], out: &mut [] };
    assert_fails(echo().fixed_base(task, &Call::default()), abi::STATUS_UNSUPPORTED, "fixed-base");
}

#[test]
fn success_with_nothing_written_and_an_unknown_status_are_failures() {
    extern "C" fn idle<const STATUS: abi::Status>(
        _: *mut abi::OpenBackend,
        _: *mut abi::LoadedKey,
        _: *const abi::Witness,
        _: *const abi::Call,
        _: *const abi::Proof,
        _: *mut abi::Message,
    ) -> abi::Status {
        STATUS
    }
    let run =
        |plugin: Result<Plugin>| prove(&load(&plugin?.open(&Settings::default())?, SOUND)?, &Call::default());
    assert_fails(run(edited(|table| table.prove = Some(idle::<0>))), abi::STATUS_FAILED, "did not write");
    assert_fails(run(edited(|table| table.prove = Some(idle::<99>))), abi::STATUS_FAILED, "status 99");
}
