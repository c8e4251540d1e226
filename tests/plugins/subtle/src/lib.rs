//! A plugin that proves ordinary circuits, and has the one mistake that its option `fault` names.
//!
//! This file has the mistakes of a whole backend, and `kernels` those of arithmetic.

mod kernels;

use blstrs::Bls12;
use kernels::FaultyKernels;
use proofrack_kit::api::{
    Backend, Call, Description, Error, Key, PackedWitness, Proof, Query, Result, Settings, Witness, abi,
    export_plugin,
};
use proofrack_kit::{Kit, KitKey};
use std::hint::black_box;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

export_plugin!(Subtle);

struct Subtle {
    kit: Kit<FaultyKernels>,
    /// One staging buffer for all calls.
    staged: Mutex<PackedWitness>,
    proofs: AtomicU32,
}

impl Subtle {
    fn fault(&self) -> &str {
        &self.kit.kernels().fault
    }
}

impl Backend for Subtle {
    type Key<'host> = KitKey<'host, Bls12>;

    const DESCRIPTION: Description =
        Description { quotient_forms: abi::QUOTIENT_MONOMIAL, ..Kit::<FaultyKernels>::DESCRIPTION };

    fn open(settings: Settings) -> Result<Self> {
        Ok(Self { kit: Kit::open(settings)?, staged: Mutex::default(), proofs: AtomicU32::new(0) })
    }

    fn load_key<'host>(&self, key: Key<'host>, call: Call<'_>) -> Result<Self::Key<'host>> {
        let has_empty_query = key.query_len(Query::L) == 0 || key.query_len(Query::BG2) == 0;
        match self.fault() {
            "refuses-all" => return Err(Error::unsupported("no key is good enough")),
            "refuses-empty" if has_empty_query => return Err(Error::unsupported("a query is empty")),
            "aborts-on-empty" if has_empty_query => {
                eprintln!("assertion failed: npoints > 0");
                std::process::abort()
            }
            "hangs-on-empty" if has_empty_query => loop {
                thread::park();
            },
            "leaks-keys" => std::mem::forget(self.kit.load_key(key, call)?),
            _ => {}
        }
        self.kit.load_key(key, call)
    }

    fn prove(&self, key: &Self::Key<'_>, witness: Witness<'_>, call: Call<'_>) -> Result<Proof> {
        let leak = |bytes: usize| std::mem::forget(black_box(vec![1u8; bytes]));
        match self.fault() {
            "shares-a-buffer" => {
                *self.staged.lock().unwrap() = witness.iter().collect();
                // As a transfer to a device would.
                thread::sleep(Duration::from_millis(10));
                let staged = self.staged.lock().unwrap().clone();
                return self.kit.prove(key, staged.view(), call);
            }
            "leaks-in-proofs" => leak(32 * witness.wires() + 4096),
            "leaks-files" => std::mem::forget(std::fs::File::open("/dev/null")),
            // No mistake: a cache that fills.
            "warms-up" if self.proofs.fetch_add(1, Relaxed) < 30 => leak(1 << 20),
            // SAFETY: none, which is the mistake. It even puts back what it found.
            "writes-to-witness" => unsafe {
                let word = witness.ones().words().as_ptr().cast_mut();
                word.write_volatile(word.read_volatile());
            },
            "ignores-stop" => {
                let without_stop = abi::Call { should_stop: never, ..*call.as_abi() };
                // SAFETY: it is the host's context, but for a function that is always valid.
                return self.kit.prove(key, witness, unsafe { Call::from_abi(&without_stop) });
            }
            "ignores-budget" => return while_threads_spin(|| self.kit.prove(key, witness, call)),
            _ => {}
        }
        self.kit.prove(key, witness, call)
    }
}

extern "C" fn never(_: *const abi::HostContext) -> u32 {
    0
}

fn while_threads_spin<T>(work: impl FnOnce() -> T) -> T {
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    std::hint::spin_loop();
                }
            });
        }
        let result = work();
        done.store(true, Relaxed);
        result
    })
}
