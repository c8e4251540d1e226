//! `libproofrack_supraseal.so`: the prover of the crate `supraseal-c2`, behind the plugin ABI.

mod layout;
mod parameter_file;

use blstrs::Scalar as Fr;
use ff::Field;
use layout::Layout;
use proofrack_plugin_api::{
    Backend, Call, Description, Error, Key, Lane, LazyPool, Proof, Result, Settings, Witness, abi,
    crate_version, export_plugin,
};
use std::os::fd::AsRawFd;
use supraseal_c2::SRS;

export_plugin!(Supraseal);

unsafe extern "C" {
    /// From sppark, which supraseal-c2 links: whether there is a device that its kernels run on.
    safe fn cuda_available() -> bool;
}

struct Supraseal {
    /// For the wrapper's own work. The vendor has a pool of its own.
    pool: LazyPool,
}

struct LoadedKey<'host> {
    key: Key<'host>,
    layout: Layout,
    points: SRS,
}

/// The vendor's `groth16_proof`, whose points have the ABI's encoding.
#[repr(C)]
struct VendorProof {
    a: [u64; 12],
    b: [u64; 24],
    c: [u64; 12],
}

impl Backend for Supraseal {
    type Key<'host> = LoadedKey<'host>;

    const DESCRIPTION: Description = Description {
        name: c"supraseal",
        version: crate_version!(),
        capabilities: 0,
        curves: abi::CURVE_BLS12_381,
        quotient_forms: abi::QUOTIENT_MONOMIAL,
        // sppark asserts this of its NTTs.
        max_log_domain: 28,
        // The vendor's call holds a global lock, and waiting for it would count as proving.
        concurrency: 1,
    };

    fn open(settings: Settings) -> Result<Self> {
        if let Some(name) = settings.options.keys().next() {
            return Err(Error::bad_input(format!("unknown option `{name}`: the supraseal backend has none")));
        }
        // It reads a key on half of the cores that it may use, and divides by that number.
        if rustix::thread::sched_getaffinity(None).is_ok_and(|cores| cores.count() < 2) {
            return Err(Error::unavailable("supraseal needs two cores: give it at least two threads"));
        }
        if !cuda_available() {
            return Err(Error::unavailable(
                "supraseal found no CUDA device: it needs a Volta or later, and a driver as new as its toolkit",
            ));
        }
        Ok(Self { pool: LazyPool::new(settings.threads) })
    }

    fn load_key<'host>(&self, key: Key<'host>, call: Call<'_>) -> Result<LoadedKey<'host>> {
        let layout = Layout::new(key)?;
        let writing = call.span(c"parameter file", Lane::Cpu);
        let file = self.pool.install(|| parameter_file::write(key))?;
        drop(writing);

        let _span = call.span(c"open parameters", Lane::Cpu);
        // The vendor maps the file before it returns, so the file can then be closed. Its cache is keyed
        // by path, and a later key may get the same descriptor, so the cache stays off.
        let points = SRS::try_new(format!("/proc/self/fd/{}", file.as_raw_fd()).into(), false)
            .map_err(|cause| Error::failed(format!("supraseal cannot load the key: {cause}")))?;
        Ok(LoadedKey { key, layout, points })
    }

    fn prove(&self, loaded: &LoadedKey<'_>, witness: Witness<'_>, call: Call<'_>) -> Result<Proof> {
        let expanding = call.span(c"expand", Lane::Cpu);
        let values: Vec<Fr> = self.pool.install(|| witness.expand())?;
        drop(expanding);

        let evaluating = call.span(c"evaluate", Lane::Cpu);
        let rows = self.pool.install(|| loaded.key.evaluate(&values))?;
        drop(evaluating);

        let (jobs, zero) = ([loaded.layout.assignment(&values, &rows)], [Fr::ZERO]);
        let mut proofs = [VendorProof { a: [0; 12], b: [0; 24], c: [0; 12] }];
        let proving = call.span(c"supraseal", Lane::Compute);
        supraseal_c2::generate_groth16_proofs(&jobs, &zero, &zero, &mut proofs, &loaded.points);
        drop(proving);

        let [VendorProof { a, b, c }] = proofs;
        Ok(Proof { a: a.into(), b: b.into(), c: c.into() })
    }
}
