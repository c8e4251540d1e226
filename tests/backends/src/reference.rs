//! bellperson as the reference: one key in its form and in the form that a backend loads.

use crate::{Basis, Instance, TestKey};
use bellperson::groth16::{self, Parameters, VerifyingKey};
use blstrs::{Bls12, G1Affine, G2Affine, Scalar as Fr};
use ff::Field;
use group::prime::PrimeCurveAffine;
use proofrack_conform::oracle::KeyPoints;
use proofrack_plugin_api::curve::Point;
use proofrack_plugin_api::{Proof, abi};
use std::sync::Arc;

/// A key that bellperson can prove with.
pub struct BellpersonKey(pub Parameters<Bls12>);

fn decode<P: Point>(limbs: &[u64]) -> Arc<Vec<P>> {
    Arc::new(limbs.chunks(P::LIMBS).map(P::from_limbs).collect())
}

fn encode<P: Point>(points: &[P]) -> Vec<u64> {
    points.iter().flat_map(P::to_limbs).collect()
}

impl BellpersonKey {
    /// The points of a key that has no verifying key.
    pub fn of(key: &TestKey) -> Self {
        let KeyPoints { g1, g2, queries: [h, l, a, b_g1, b_g2], .. } = key.points();
        let [alpha_g1, beta_g1, delta_g1] = g1.each_ref().map(|limbs| G1Affine::from_limbs(limbs));
        let [beta_g2, delta_g2] = g2.each_ref().map(|limbs| G2Affine::from_limbs(limbs));
        let gamma_g2 = G2Affine::generator();
        let vk = VerifyingKey { alpha_g1, beta_g1, beta_g2, gamma_g2, delta_g1, delta_g2, ic: Vec::new() };
        let [h, l, a, b_g1] = [h, l, a, b_g1].map(|limbs| decode(limbs));
        Self(Parameters { vk, h, l, a, b_g1, b_g2: decode(b_g2) })
    }

    /// The key with its circuit, for a backend.
    pub fn test_key(&self, instance: &Instance) -> TestKey {
        let Parameters { vk, h, l, a, b_g1, b_g2 } = &self.0;
        let points = KeyPoints {
            curve: abi::CURVE_BLS12_381,
            g1: [vk.alpha_g1, vk.beta_g1, vk.delta_g1].map(|point| point.to_limbs()),
            g2: [vk.beta_g2, vk.delta_g2].map(|point| point.to_limbs()),
            queries: [encode(h), encode(l), encode(a), encode(b_g1), encode(b_g2)],
        };
        TestKey::new(points, &instance.query_wires(), instance, Basis::BELLPERSON)
    }

    /// What bellperson proves for r = s = 0.
    pub fn proof(&self, instance: &Instance) -> Proof {
        let proof = groth16::create_proof(instance, &self.0, Fr::ZERO, Fr::ZERO);
        let proof = proof.expect("bellperson proves with this key");
        Proof::new(proof.a, proof.b, proof.c)
    }

    /// Whether bellperson's verifier accepts a proof for an instance's public inputs.
    pub fn verifies(&self, proof: &Proof, instance: &Instance) -> bool {
        let (a, c) = (G1Affine::from_limbs(&proof.a), G1Affine::from_limbs(&proof.c));
        let proof = groth16::Proof::<Bls12> { a, b: G2Affine::from_limbs(&proof.b), c };
        let key = groth16::prepare_verifying_key(&self.0.vk);
        groth16::verify_proof(&key, &proof, &instance.values[1..instance.inputs])
            .expect("the inputs fit the key")
    }

    /// Panics unless bellperson's proof verifies, and each backend gives exactly that proof.
    #[track_caller]
    pub fn assert_matched(&self, backends: &[crate::ChosenBackend], instance: &Instance, case: &str) {
        let (key, proof) = (self.test_key(instance), self.proof(instance));
        assert!(self.verifies(&proof, instance), "{case}");
        backends.iter().for_each(|tested| tested.assert_proof(&key, instance, &proof, case));
    }
}
