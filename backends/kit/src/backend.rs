//! Groth16 with r = s = 0, around a vendor's kernels.

use crate::{Bases, Kernels, Sum, quotient};
use group::{Curve as _, Group};
use proofrack_plugin_api::curve::{Curve, Point, ScalarField};
use proofrack_plugin_api::{
    Backend, Call, Description, Device, DeviceMemory, Key, Lane, LazyPool, Proof, Query, Result, Scalar,
    Settings, Witness, abi,
};
use rayon::prelude::*;
use std::ffi::CStr;

/// A whole backend, built around a vendor's kernels.
pub struct Kit<K> {
    kernels: K,
    pool: LazyPool,
}

/// A key with all of its points in host memory.
pub struct KitKey<'host, C: Curve> {
    key: Key<'host>,
    a: Bases<C::G1>,
    b: Bases<C::G2>,
    l: Bases<C::G1>,
    h: Bases<C::G1>,
}

impl<K> Kit<K> {
    /// The kernels inside it.
    pub fn kernels(&self) -> &K {
        &self.kernels
    }
}

impl<K: Kernels> Backend for Kit<K> {
    type Key<'host> = KitKey<'host, K::Curve>;

    const DESCRIPTION: Description = Description {
        name: K::NAME,
        version: K::VERSION,
        capabilities: abi::CAPABILITY_CANCELLATION | K::CAPABILITIES,
        curves: K::Curve::ID,
        quotient_forms: abi::QUOTIENT_MONOMIAL | abi::QUOTIENT_COSET_LAGRANGE,
        max_log_domain: K::MAX_LOG_DOMAIN,
        concurrency: K::CONCURRENCY,
    };

    fn open(settings: Settings) -> Result<Self> {
        Ok(Self { kernels: K::open(&settings)?, pool: LazyPool::new(settings.threads) })
    }

    fn load_key<'host>(&self, key: Key<'host>, call: Call<'_>) -> Result<Self::Key<'host>> {
        Ok(KitKey {
            key,
            a: Bases::new(phase(call, c"read A", || key.points(Query::A))?),
            b: Bases::new(phase(call, c"read B", || key.points(Query::BG2))?),
            l: Bases::new(phase(call, c"read L", || key.points(Query::L))?),
            h: Bases::new(phase(call, c"read H", || key.points(Query::H))?),
        })
    }

    fn prove(&self, key: &Self::Key<'_>, witness: Witness<'_>, call: Call<'_>) -> Result<Proof> {
        self.pool.install(|| prove(&self.kernels, key, witness, call))
    }

    fn devices() -> Result<Vec<Device>> {
        K::devices()
    }

    fn device_memory(&self) -> Result<DeviceMemory> {
        self.kernels.device_memory()
    }
}

/// Runs one phase of a call, unless the call has been stopped.
fn phase<T>(call: Call<'_>, name: &'static CStr, work: impl FnOnce() -> Result<T>) -> Result<T> {
    call.check_stop()?;
    let _span = call.span(name, Lane::Cpu);
    work()
}

fn prove<C: Curve>(
    kernels: &impl Kernels<Curve = C>,
    loaded: &KitKey<'_, C>,
    witness: Witness<'_>,
    call: Call<'_>,
) -> Result<Proof> {
    let (key, root) = (loaded.key, C::Scalar::from_scalar(&loaded.key.root_of_unity())?);
    let values = phase(call, c"expand", || witness.expand::<C::Scalar>())?;
    let rows = phase(call, c"evaluate", || key.evaluate(&values))?;
    let transform = |items: &mut [C::Scalar]| call.check_stop().and_then(|()| kernels.ntt(items, root, call));
    let quotient = phase(call, c"quotient", || quotient::scalars(key, rows, &transform))?;

    let of_wires = |query| -> Vec<Scalar> {
        let wires: Vec<_> = key.query_wires(query).iter().collect();
        wires.par_iter().map(|&wire| values[wire].to_scalar()).collect()
    };
    let g1 = |bases: &_, scalars: &_| kernels.msm_g1(bases, scalars, call);
    let g2 = |bases: &_, scalars: &_| kernels.msm_g2(bases, scalars, call);
    let h = phase(call, c"msm H", || msm_unless_empty(&loaded.h, quotient, g1))?;
    let l = phase(call, c"msm L", || msm_unless_empty(&loaded.l, of_wires(Query::L), g1))?;
    let a = phase(call, c"msm A", || msm_unless_empty(&loaded.a, of_wires(Query::A), g1))?;
    let b = phase(call, c"msm B", || msm_unless_empty(&loaded.b, of_wires(Query::BG2), g2))?;

    let (alpha, beta) = (C::G1::from_limbs(key.alpha_g1()), C::G2::from_limbs(key.beta_g2()));
    Ok(Proof::new((a + alpha).to_affine(), (b + beta).to_affine(), (l + h).to_affine()))
}

/// Never gives a kernel an empty MSM, which is not a valid launch on most devices.
fn msm_unless_empty<P: Point>(
    bases: &Bases<P>,
    scalars: Vec<Scalar>,
    kernel: impl FnOnce(&Bases<P>, &[Scalar]) -> Result<Sum<P>>,
) -> Result<Sum<P>> {
    if scalars.is_empty() { Ok(P::Curve::identity()) } else { kernel(bases, &scalars) }
}
