//! Finds a plugin's function table in a shared library.

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use proofrack_plugin_api::abi::{self, ENTRY_SYMBOL};
use proofrack_plugin_api::layout::{LAYOUT_SYMBOL, Layout};
use std::error::Error;
use std::mem::ManuallyDrop;
use std::path::Path;

/// What a library exports. Both live as long as the process.
pub(crate) struct Exports {
    /// Not null, but of any version and size.
    pub(crate) table: *const abi::Plugin,
    pub(crate) layout: Option<&'static Layout>,
}

/// Loads a library and never unloads it: its threads and thread-local destructors may outlive any handle.
///
/// # Safety
/// The library's initialisers must be sound, and what it exports must have the ABI's types.
pub(crate) unsafe fn open(path: &Path) -> Result<Exports, String> {
    // `dlopen` would look for a bare file name in the system's folders.
    let path = std::path::absolute(path).map_err(|cause| cause.to_string())?;
    // SAFETY: the caller's promise.
    let library = unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) };
    let library = ManuallyDrop::new(library.map_err(|error| dlopen_cause(&error, &path))?);
    // SAFETY: the caller's promise, and the library is never unloaded.
    let (table, layout) = unsafe {
        let entry = library.get::<abi::Entry>(ENTRY_SYMBOL);
        let entry =
            entry.map_err(|_| format!("not a proofrack plugin: it does not export `{ENTRY_SYMBOL}`"))?;
        let layout = library.get::<*const Layout>(LAYOUT_SYMBOL).ok().and_then(|symbol| symbol.as_ref());
        (entry(abi::ABI_VERSION), layout)
    };
    if table.is_null() {
        return Err(format!("the plugin does not speak ABI version {}", abi::ABI_VERSION));
    }
    Ok(Exports { table, layout })
}

/// The dynamic linker's message, without the path that it usually starts with.
fn dlopen_cause(error: &libloading::Error, path: &Path) -> String {
    let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
    let cause = cause.trim_matches('"');
    cause.strip_prefix(&format!("{}: ", path.display())).unwrap_or(cause).to_owned()
}
