//! A plugin that implements the whole prover, for keys from snarkjs on BN254.

use ff::{Field, PrimeField};
use group::Curve as _;
use proofrack_kit::{msm, ntt};
use proofrack_plugin_api::curve::{Bn254, Curve, Point, ScalarField};
use proofrack_plugin_api::{
    Backend, Call, Description, Error, Key, LazyPool, Proof, Query, Result, Scalar, Settings, Witness, abi,
    crate_version, export_plugin,
};

type Fr = <Bn254 as Curve>::Scalar;
type G1 = <Bn254 as Curve>::G1;
type G2 = <Bn254 as Curve>::G2;

export_plugin!(Acme);

struct Acme(LazyPool);

struct Points<'host> {
    key: Key<'host>,
    a: Vec<G1>,
    b: Vec<G2>,
    l: Vec<G1>,
    h: Vec<G1>,
}

impl Backend for Acme {
    type Key<'host> = Points<'host>;

    const DESCRIPTION: Description = Description {
        name: c"acme",
        version: crate_version!(),
        capabilities: abi::CAPABILITY_CANCELLATION | abi::CAPABILITY_THREAD_BUDGET,
        curves: abi::CURVE_BN254,
        quotient_forms: abi::QUOTIENT_COSET_LAGRANGE,
        max_log_domain: 28,
        concurrency: 1,
    };

    fn open(settings: Settings) -> Result<Self> {
        match settings.options.keys().next() {
            Some(name) => Err(Error::bad_input(format!("unknown option `{name}`"))),
            None => Ok(Self(LazyPool::new(settings.threads))),
        }
    }

    fn load_key<'host>(&self, key: Key<'host>, _: Call<'_>) -> Result<Points<'host>> {
        let (a, b) = (key.points(Query::A)?, key.points(Query::BG2)?);
        Ok(Points { key, a, b, l: key.points(Query::L)?, h: key.points(Query::H)? })
    }

    fn prove(&self, points: &Points<'_>, witness: Witness<'_>, call: Call<'_>) -> Result<Proof> {
        let (key, stop) = (points.key, &|| call.check_stop());
        self.0.install(|| {
            stop()?;
            let values = witness.expand::<Fr>()?;
            let of_wires = |query| -> Vec<Scalar> {
                key.query_wires(query).iter().map(|wire| values[wire].to_scalar()).collect()
            };
            let a = msm(&points.a, &of_wires(Query::A), stop)? + G1::from_limbs(key.alpha_g1());
            let b = msm(&points.b, &of_wires(Query::BG2), stop)? + G2::from_limbs(key.beta_g2());
            let l = msm(&points.l, &of_wires(Query::L), stop)?;
            let h = msm(&points.h, &quotient(key, &values)?, stop)?;
            Ok(Proof::new(a.to_affine(), b.to_affine(), (l + h).to_affine()))
        })
    }
}

/// a·b − c on the coset.
fn quotient(key: Key<'_>, values: &[Fr]) -> Result<Vec<Scalar>> {
    let (root, shift) = (Fr::from_scalar(&key.root_of_unity())?, Fr::from_scalar(&key.coset_shift())?);
    let [a, b, c] = key.evaluate(values)?.map(|mut items| {
        ntt(&mut items, root.pow_vartime([key.domain() as u64 - 1]));
        let mut factor = Fr::TWO_INV.pow_vartime([key.log_domain().into()]);
        for coefficient in &mut items {
            *coefficient *= factor;
            factor *= shift;
        }
        ntt(&mut items, root);
        items
    });
    Ok((0..key.domain()).map(|i| (a[i] * b[i] - c[i]).to_scalar()).collect())
}
