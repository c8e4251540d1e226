//! The stock backend that will finish a single proof first, told from sizes alone.
//!
//! A GPU proves tens of times as fast as the cores do, but its driver takes longer to start than they take for a small
//! proof. Reading the circuit and the witness takes as long for either, and is left out.

use crate::Context;
use crate::exit::Outcome;
use proofrack_formats::ProvingKey;
use proofrack_groth16::CurveKind;
use serde_json::json;

/// What a one-off proof costs on a GPU whatever its size: starting the driver, and loading the kernels.
const GPU_START_MS: f64 = 400.0;

/// One core's time on BLS12-381 for each row of the domain, which has the quotient and H, and for each wire that is
/// neither 0 nor 1, which has the other four sums. They fit the CPU backend's times on `sha256:20` and `dense:16`.
const ROW_MS: f64 = 0.014;
const WIDE_WIRE_MS: f64 = 0.052;

/// One core's time to load the key, for each row. IFMA does not shorten it.
const LOAD_ROW_MS: f64 = 0.003;

/// BN254's times, as a share of those.
const BN254_SHARE: f64 = 0.5;

/// A proof's time with AVX-512 IFMA, as a share of that without.
const IFMA_SHARE: f64 = 0.3;

/// A command that makes one proof, and whose user has left the backend open.
#[derive(Clone, Copy)]
pub struct OneOff {
    curve: CurveKind,
    log_domain: u32,
    wires: usize,
    cores: usize,
    has_ifma: bool,
}

/// The backend to try first. The other is still its fallback.
pub struct Choice {
    pub backend: &'static str,
    reason: String,
}

impl OneOff {
    /// `None` when a config or `--backend` has the say.
    pub fn new(context: &Context, backend: Option<&str>, key: &ProvingKey) -> Option<Self> {
        (context.args.config.is_none() && backend.is_none()).then(|| Self {
            curve: key.curve(),
            log_domain: key.log_domain(),
            wires: key.wires(),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            has_ifma: has_ifma(),
        })
    }

    /// Unless it does, the backend can start before the witness is there.
    pub fn depends_on_witness(&self) -> bool {
        self.choose(0).backend != self.choose(self.wires).backend
    }

    /// The choice for a witness with so many wires that are neither 0 nor 1.
    pub fn choose(&self, wide_wires: usize) -> Choice {
        let (cpu_ms, cores) = (self.cpu_ms(wide_wires).ceil(), self.cores);
        let cores = if cores == 1 { "1 core".into() } else { format!("{cores} cores") };
        Choice {
            backend: if cpu_ms <= GPU_START_MS { "cpu" } else { "cuda" },
            reason: format!(
                "the proof should take about {cpu_ms} ms on {cores}, and a GPU about {GPU_START_MS} ms to start"
            ),
        }
    }

    fn cpu_ms(&self, wide_wires: usize) -> f64 {
        let rows = f64::from(self.log_domain).exp2();
        let proof =
            (ROW_MS * rows + WIDE_WIRE_MS * wide_wires as f64) * if self.has_ifma { IFMA_SHARE } else { 1.0 };
        let curve = if self.curve == CurveKind::Bn254 { BN254_SHARE } else { 1.0 };
        (LOAD_ROW_MS * rows + proof) * curve / self.cores as f64
    }
}

impl Choice {
    /// Tells the user which backend came first, and why.
    pub fn add_to(&self, outcome: &mut Outcome) {
        outcome.lines.insert(0, format!("chose {}: {}", self.backend, self.reason));
        outcome.json["choice"] = json!({ "backend": self.backend, "reason": self.reason });
    }
}

pub fn has_ifma() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512ifma");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_16_cores(curve: CurveKind, log_domain: u32) -> OneOff {
        OneOff { curve, log_domain, wires: 1 << log_domain, cores: 16, has_ifma: false }
    }

    #[test]
    fn the_key_alone_decides_for_a_small_or_a_large_circuit() {
        for curve in CurveKind::ALL {
            for (log_domain, backend) in [(13, "cpu"), (22, "cuda")] {
                let job = on_16_cores(curve, log_domain);
                assert_eq!((job.depends_on_witness(), job.choose(0).backend), (false, backend));
            }
        }
    }

    /// With 16 Xeon cores beside an H100, the command finished sooner on the CPU for each of these.
    #[test]
    fn it_agrees_with_the_measured_commands() {
        use CurveKind::{Bls12_381, Bn254};
        for (curve, log_domain, wide_wires) in
            [(Bls12_381, 17, 1 << 17), (Bls12_381, 19, 0), (Bn254, 19, 1 << 19), (Bn254, 20, 0)]
        {
            let job = OneOff { has_ifma: true, ..on_16_cores(curve, log_domain) };
            assert_eq!(job.choose(wide_wires).backend, "cpu", "{curve}, 2^{log_domain}");
        }
    }

    #[test]
    fn in_between_the_witness_and_the_cores_decide() {
        let job = on_16_cores(CurveKind::Bls12_381, 18);
        assert!(job.depends_on_witness());
        assert_eq!([job.choose(0).backend, job.choose(job.wires).backend], ["cpu", "cuda"]);
        assert_eq!(OneOff { cores: 2, ..job }.choose(0).backend, "cuda");
    }
}
