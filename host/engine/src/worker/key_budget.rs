//! What a worker's keys may take together.

use crate::DeviceMemory;

/// A tenth of a device stays free for what plugins and drivers take while they prove.
const TENTHS_FOR_KEYS: u64 = 9;

#[derive(Clone, Copy)]
pub(super) struct KeyBudget {
    bytes: u64,
    /// What the largest key counts for at most.
    largest: u64,
}

impl KeyBudget {
    pub(super) const UNLIMITED: Self = Self::exactly(u64::MAX);

    pub(super) const fn exactly(bytes: u64) -> Self {
        Self { bytes, largest: u64::MAX }
    }

    /// For a device on which keys already take `loaded_bytes`. A plugin may fill its device with one key, and still
    /// keep room for small ones. So no key counts for over two thirds, and the plugin says whether another fits.
    pub(super) fn of_device(device: DeviceMemory, loaded_bytes: u64) -> Self {
        let total = loaded_bytes.saturating_add(device.free_bytes);
        Self { bytes: total / 10 * TENTHS_FOR_KEYS, largest: total / 3 * 2 }
    }

    /// Whether keys of these sizes are within it.
    pub(super) fn holds(self, sizes: impl Iterator<Item = u64>) -> bool {
        let (sum, largest) =
            sizes.fold((0, 0), |(sum, largest), size| (size.saturating_add(sum), size.max(largest)));
        sum - largest.saturating_sub(self.largest) <= self.bytes
    }

    /// The part in which small keys outlast the large ones.
    pub(super) fn for_small_keys(self) -> u64 {
        self.bytes / 5
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_fills_its_device_leaves_room_for_a_small_one_but_a_configured_limit_is_exact() {
        let device = DeviceMemory { held_bytes: 75, peak_bytes: 75, free_bytes: 5 };
        let holds = |budget: KeyBudget, sizes: &[u64]| budget.holds(sizes.iter().copied());
        let budget = KeyBudget::of_device(device, 75);
        assert!(holds(budget, &[75, 3]) && holds(budget, &[36, 36]));
        assert!(!holds(budget, &[75, 44]) && !holds(budget, &[37, 36]));
        assert!(!holds(KeyBudget::exactly(77), &[75, 3]));
    }
}
