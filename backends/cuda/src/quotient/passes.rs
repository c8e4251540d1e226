//! Splits a transform's stages into passes over the vector. Nothing here touches a device.

/// log₂ of the elements in a tile, in both `quotient/ntt.cuh` and `quotient/tensor_ntt.cuh`.
pub(super) const TILE_BITS: u32 = 10;
/// The most stages in a strided pass on the integer pipe. Its tile is then 4 columns wide, a whole cache line.
const STRIDED_STAGES: u32 = 8;
/// The stages that a pass on the tensor cores covers.
const TENSOR_PASS_STAGES: u32 = 6;
/// A twiddle's matrix is as large as 48 elements. After the first pass, a stage gets matrices only if each serves
/// a block of more than 2^this elements.
const MIN_BLOCK_BITS: u32 = 6;

/// One launch, which reads and writes the whole vector.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pass {
    pub on_tensor_cores: bool,
    /// The stages that its tiles are shaped for.
    pub first_stage: u32,
    pub stages: u32,
    /// How many of those, the first ones, it leaves to the pass before.
    pub skipped: u32,
}

/// How many stages, the first ones, can run on the tensor cores. What is left fits a tile.
pub(super) fn tensor_stages(log_domain: u32) -> u32 {
    match log_domain.saturating_sub(TILE_BITS) {
        0 => 0,
        strided => strided
            .next_multiple_of(TENSOR_PASS_STAGES)
            .min(log_domain - MIN_BLOCK_BITS)
            .max(TENSOR_PASS_STAGES),
    }
}

/// The passes of a forward transform: strided ones, and then one over tiles of consecutive elements.
pub(super) fn passes(log_domain: u32, use_tensor_cores: bool) -> Vec<Pass> {
    let strided = log_domain.saturating_sub(TILE_BITS);
    let mut passes = Vec::new();
    let mut done = 0;
    let mut add = |on_tensor_cores, first_stage: u32, end: u32| {
        passes.push(Pass {
            on_tensor_cores,
            first_stage,
            stages: end - first_stage,
            skipped: done - first_stage,
        });
        done = end;
    };
    if use_tensor_cores {
        let total = tensor_stages(log_domain);
        for pass in 1..=total.div_ceil(TENSOR_PASS_STAGES) {
            let end = total.min(pass * TENSOR_PASS_STAGES);
            add(true, end - TENSOR_PASS_STAGES, end);
        }
    } else {
        let count = strided.div_ceil(STRIDED_STAGES);
        for pass in 0..count {
            add(false, strided * pass / count, strided * (pass + 1) / count);
        }
    }
    add(false, strided, log_domain);
    passes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passes_do_each_stage_once_and_fit_their_kernels() {
        for (log_domain, use_tensor_cores) in (1..=28).flat_map(|log| [(log, false), (log, true)]) {
            let passes = passes(log_domain, use_tensor_cores);
            let done = |pass: &Pass| pass.first_stage + pass.skipped..pass.first_stage + pass.stages;
            assert!(passes.iter().flat_map(done).eq(0..log_domain), "{passes:?}");
            for pass in passes {
                assert!(pass.skipped < pass.stages && pass.stages <= TILE_BITS);
                if pass.on_tensor_cores {
                    assert!(pass.skipped <= 3 && pass.first_stage + TILE_BITS <= log_domain, "{pass:?}");
                    assert!(done(&pass).end <= tensor_stages(log_domain));
                }
            }
        }
    }
}
