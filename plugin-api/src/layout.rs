//! The layout check that a plugin written in Rust gets on top of the version check.
//!
//! Only the frozen table is compared, so the check passes between any two 1.x versions of this crate,
//! in both directions.

use crate::abi::Plugin;
use abi_stable::StableAbi;
use abi_stable::abi_stability::abi_checking::check_layout_compatibility;
use abi_stable::library::AbiHeader;
use abi_stable::type_layout::TypeLayout;

/// The name of the static [`Layout`] that a Rust plugin exports. A C plugin has none.
pub const LAYOUT_SYMBOL: &str = "proofrack_plugin_layout";

/// A description of the plugin's table and every type that it reaches.
#[repr(C)]
pub struct Layout {
    /// Says which version of abi_stable wrote `table`, which cannot be read before that is known.
    header: AbiHeader,
    table: &'static TypeLayout,
}

impl Layout {
    /// The layout of a table of type `T`.
    pub const fn of<T: StableAbi>() -> Self {
        Self { header: AbiHeader::VALUE, table: T::LAYOUT }
    }

    /// Compares a plugin's layout with this crate's.
    ///
    /// # Errors
    /// A report of the differences, on several lines.
    pub fn check(&self) -> Result<(), String> {
        if !self.header.is_valid() {
            return Err("the layout comes from an incompatible version of abi_stable".into());
        }
        check_layout_compatibility(Plugin::LAYOUT, self.table).map_err(|errors| errors.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_matches_itself_and_no_other_type() {
        assert_eq!(Layout::of::<Plugin>().check(), Ok(()));
        assert!(Layout::of::<crate::abi::Key>().check().is_err());
    }
}
