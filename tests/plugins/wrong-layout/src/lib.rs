//! A plugin that only the layout check can refuse. Calling any of its functions ends the process.

use abi_stable::StableAbi;
use proofrack_plugin_api::abi;
use proofrack_plugin_api::layout::Layout;

/// It has the version and the size of the real table, and no null function.
#[repr(C)]
#[derive(StableAbi)]
struct Plugin {
    abi_version: u32,
    table_bytes: u32,
    functions: [extern "C" fn(); 7],
}

extern "C" fn abort() {
    std::process::abort()
}

#[unsafe(no_mangle)]
extern "C" fn proofrack_plugin(_host_abi_version: u32) -> &'static Plugin {
    const TABLE_BYTES: u32 = size_of::<abi::Plugin>() as u32;
    &Plugin { abi_version: abi::ABI_VERSION, table_bytes: TABLE_BYTES, functions: [abort; 7] }
}

#[unsafe(export_name = "proofrack_plugin_layout")]
static LAYOUT: Layout = Layout::of::<Plugin>();
