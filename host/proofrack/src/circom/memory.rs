//! What proving with a key will take, from its sizes alone.

use crate::one_off::has_ifma;
use proofrack_formats::{Circuit, ProvingKey};
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::{Query, Scalar};
use serde::Serialize;

const SCALAR_BYTES: usize = size_of::<Scalar>();

/// With AVX-512 IFMA, an element of a vector has five limbs of 52 bits.
const IFMA_ELEMENT_BYTES: usize = 40;

/// The vectors over the domain that a proof holds at its peak: a, b, c, and a table of roots of unity.
const DOMAIN_VECTORS: usize = 4;

#[derive(Serialize)]
pub struct Memory {
    /// The points that a backend loads.
    pub points_bytes: usize,
    /// Matrices A and B. A parameter file does not say.
    pub matrices_bytes: Option<usize>,
    /// What one proof works in, for a witness with no wire that is 0 or 1.
    pub scratch_bytes: usize,
    pub total_bytes: usize,
}

impl Memory {
    pub fn of_circuit(curve: CurveKind, log_domain: u32, circuit: &Circuit) -> Self {
        let (sizes, [a, b]) = (circuit.sizes(), circuit.used_wires().map(|wires| wires.count()));
        let points = [1 << log_domain, sizes.wires - sizes.inputs, a, b];
        Self::new(curve, log_domain, sizes.wires, points, Some(circuit.memory().bytes().len()))
    }

    pub fn of_parameters(key: &ProvingKey) -> Self {
        let points = [Query::H, Query::L, Query::A, Query::BG2].map(|query| key.stored_points(query));
        Self::new(key.curve(), key.log_domain(), key.wires(), points, None)
    }

    fn new(
        curve: CurveKind,
        log_domain: u32,
        wires: usize,
        [h, l, a, b]: [usize; 4],
        matrices_bytes: Option<usize>,
    ) -> Self {
        let points_bytes = (h + l + a + 2 * b) * 8 * curve.g1_limbs();
        // The witness is there twice: packed, and as field elements.
        let element_bytes = if has_ifma() { IFMA_ELEMENT_BYTES } else { SCALAR_BYTES };
        let scratch_bytes = element_bytes * (DOMAIN_VECTORS << log_domain) + SCALAR_BYTES * 2 * wires;
        let total_bytes = points_bytes + matrices_bytes.unwrap_or(0) + scratch_bytes;
        Self { points_bytes, matrices_bytes, scratch_bytes, total_bytes }
    }

    pub fn describe(&self) -> String {
        let size = |bytes: usize| bytesize::ByteSize(bytes as u64).to_string();
        let [total, points, scratch] = [self.total_bytes, self.points_bytes, self.scratch_bytes].map(size);
        let matrices = self.matrices_bytes.map_or("not counted: inspect the .r1cs".into(), size);
        format!("about {total} (points {points}, scratch {scratch}, matrices {matrices})")
    }
}
