//! The size of a kernel's blocks, and their shared memory.

/// A warp for each of an SM's four schedulers.
pub const BLOCK_STEP: usize = 128;

/// The dynamic shared memory that a kernel needs.
#[derive(Clone, Copy, Debug)]
pub enum SharedMemory {
    /// For each block, whose size is the one that the kernel's source states.
    Block(usize),
    /// For each thread. A block may have any multiple of [`BLOCK_STEP`] threads, up to the stated number.
    Thread(usize),
}

impl SharedMemory {
    /// The bytes for a block of that many threads.
    pub fn bytes(self, threads: usize) -> usize {
        match self {
            Self::Block(bytes) => bytes,
            Self::Thread(bytes) => bytes * threads,
        }
    }

    /// The fewest threads that a block may have.
    pub fn smallest_block(self, stated: usize) -> usize {
        match self {
            Self::Block(_) => stated,
            Self::Thread(_) => BLOCK_STEP,
        }
    }

    /// The most threads whose memory fits in `limit` bytes. If no block fits, it is the smallest.
    pub fn largest_block(self, stated: usize, limit: usize) -> usize {
        let smallest = self.smallest_block(stated);
        let fitting = (smallest..=stated).step_by(BLOCK_STEP).filter(|&threads| self.bytes(threads) <= limit);
        fitting.max().unwrap_or(smallest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_shrinks_to_its_cards_shared_memory_only_if_the_kernel_allows_it() {
        let blocks =
            |shared: SharedMemory| [227, 163, 99, 48].map(|kib| shared.largest_block(384, kib << 10));
        assert_eq!(blocks(SharedMemory::Thread(504)), [384, 256, 128, 128]);
        assert_eq!(blocks(SharedMemory::Block(96 << 10)), [384; 4]);
    }
}
