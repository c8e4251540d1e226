//! The reference Groth16 backend. It needs no driver, toolkit or lock file.
//!
//! `prover` is the protocol. It stands on `wires`, `quotient` and `ntt` for the polynomials, and on `msm`
//! and `batch_add` for the sums of points. All of them are generic over the `field`s that `curves` lists,
//! and work on `packed` elements: one at a time, or eight with AVX-512 IFMA.
//! `kernels` is the same prover around a vendor's MSM or NTT. `poseidon` lends the packed fields to Filecoin's witnesses.
//! Each fast algorithm is tested against a naive one.

mod batch_add;
mod curves;
mod decode;
mod digits;
mod field;
mod fixed_base;
mod kernels;
mod mapped_array;
mod msm;
mod ntt;
mod packed;
mod point;
mod poseidon;
mod prepare;
mod prover;
mod quotient;
mod wires;

pub use kernels::{KernelKey, KernelProver, OpenKernels, Watch, describe_kernels};
pub use msm::msm;
pub use ntt::ntt;
pub use poseidon::{Poseidon, PoseidonConstants, SparseMatrix, Trace};

use packed::Lanes;
use proofrack_plugin_api::curve::{Bls12, Bn254, Curve};
use proofrack_plugin_api::{
    Backend, Call, Description, Error, FixedBase, Key, Lane, LazyPool, Preparation, Proof, Result, Settings,
    Witness, abi, crate_version, extension,
};
use prover::Prover;

/// Polls for cancellation: it fails once the call has been stopped.
pub type CheckStop<'a> = &'a (dyn Fn() -> Result<()> + Sync);

/// Proves on the CPU, with at most the threads that it was given. Its one option is `vector`:
/// with `false`, it does without AVX-512.
pub struct CpuBackend {
    pool: LazyPool,
    lanes: Lanes,
}

/// A key with all of its points in memory.
pub struct CpuKey<'host>(AnyProver<'host>);

enum AnyProver<'host> {
    Bls12(Prover<'host, Bls12>),
    Bn254(Prover<'host, Bn254>),
}

impl Backend for CpuBackend {
    type Key<'host> = CpuKey<'host>;

    const DESCRIPTION: Description = Description {
        name: c"cpu",
        version: crate_version!(),
        capabilities: abi::CAPABILITY_CANCELLATION
            | abi::CAPABILITY_DEVICE_CHOICE
            | abi::CAPABILITY_THREAD_BUDGET,
        curves: Bls12::ID | Bn254::ID,
        quotient_forms: abi::QUOTIENT_MONOMIAL | abi::QUOTIENT_COSET_LAGRANGE | extension::QUOTIENT_PREPARED,
        // H has a point for each row.
        max_log_domain: msm::MAX_POINTS.ilog2(),
        // One proof fills the pool. A second call lets a key load, or a small job pass, meanwhile.
        concurrency: 2,
    };

    const HAS_FIXED_BASE: bool = true;
    const HAS_PREPARE: bool = true;

    fn open(settings: Settings) -> Result<Self> {
        let mut lanes = Lanes::fastest();
        for (name, value) in &settings.options {
            match (name.as_str(), value.as_str()) {
                ("vector", "true") => {}
                ("vector", "false") => lanes = Lanes::One,
                ("vector", _) => {
                    return Err(Error::bad_input(format!("option `vector` is true or false, not `{value}`")));
                }
                _ => {
                    return Err(Error::bad_input(format!(
                        "unknown option `{name}`: the CPU backend has only `vector`"
                    )));
                }
            }
        }
        Ok(Self { pool: LazyPool::new(settings.threads), lanes })
    }

    fn summary(&self) -> String {
        if self.lanes != Lanes::One {
            "vector arithmetic, in eight lanes of AVX-512 IFMA".into()
        } else if Lanes::fastest() != Lanes::One {
            "scalar arithmetic, since the option `vector` is false".into()
        } else {
            "scalar arithmetic, since the processor has no AVX-512 IFMA".into()
        }
    }

    fn load_key<'host>(&self, key: Key<'host>, call: Call<'_>) -> Result<CpuKey<'host>> {
        self.pool.install(|| match key.curve() {
            Bn254::ID => Prover::load(self.lanes, key, call).map(AnyProver::Bn254).map(CpuKey),
            _ => Prover::load(self.lanes, key, call).map(AnyProver::Bls12).map(CpuKey),
        })
    }

    fn prove(&self, key: &CpuKey<'_>, witness: Witness<'_>, call: Call<'_>) -> Result<Proof> {
        self.pool.install(|| match &key.0 {
            AnyProver::Bls12(prover) => prover.prove(witness, call),
            AnyProver::Bn254(prover) => prover.prove(witness, call),
        })
    }

    fn prepare(&self, task: Preparation<'_>, call: Call<'_>) -> Result<()> {
        self.pool.install(|| match task.key().curve() {
            Bn254::ID => prepare::run::<Bn254>(self.lanes, task, call),
            _ => prepare::run::<Bls12>(self.lanes, task, call),
        })
    }

    fn fixed_base(&self, task: FixedBase<'_>, call: Call<'_>) -> Result<()> {
        let _span = call.span(c"fixed base", Lane::Cpu);
        self.pool.install(|| fixed_base::run(self.lanes, task, &|| call.check_stop()))
    }
}
