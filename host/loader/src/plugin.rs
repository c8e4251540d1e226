//! A plugin's function table, and the checks of its version and layout.

use crate::boundary::{c_string, check_status};
use crate::{Backend, Settings, library};
use proofrack_plugin_api::abi::{self, CurveId, HostContext, QuotientForm};
use proofrack_plugin_api::layout::Layout;
use proofrack_plugin_api::{Device, Error, Result, extension};
use std::ffi::CStr;
use std::path::Path;

/// What a plugin is and can do; see [`abi::Description`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    /// A short name.
    pub name: String,
    /// The plugin's own version.
    pub version: String,
    /// A mask of `CAPABILITY_` flags.
    pub capabilities: u64,
    /// A mask of curves.
    pub curves: CurveId,
    /// A mask of quotient forms.
    pub quotient_forms: QuotientForm,
    /// log₂ of the largest domain.
    pub max_log_domain: u32,
    /// How many calls may run at once. At least 1.
    pub concurrency: u32,
    /// How many more it takes, for jobs that are more urgent than those.
    pub extra_calls: u32,
    /// Whether it offers [`Backend::fixed_base`].
    pub fixed_base: bool,
}

/// A plugin that speaks this ABI. No backend is open yet, and no device has been touched.
#[derive(Clone)]
pub struct Plugin {
    /// None of its functions is null.
    pub(crate) table: &'static abi::Plugin,
}

/// One of the functions in a [`Plugin`]'s table.
pub(crate) fn non_null<F>(function: Option<F>) -> F {
    function.expect("a table with a null function is refused")
}

impl Plugin {
    /// Loads a shared library, which is never unloaded.
    ///
    /// # Errors
    /// [`abi::STATUS_UNAVAILABLE`], with one line that names the file and the cause.
    ///
    /// # Safety
    /// This runs the library's code, which must keep the contract in [`abi`] if it passes the checks.
    pub unsafe fn load(path: &Path) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { library::open(path).and_then(|exports| Self::check(exports.table, exports.layout)) }
            .map_err(|cause| Error::unavailable(format!("{}: {cause}", path.display())))
    }

    /// Takes a table that is linked into this program.
    ///
    /// # Safety
    /// Its functions must keep the contract in [`abi`].
    pub unsafe fn from_table(table: &'static abi::Plugin) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::check(table, None) }.map_err(Error::unavailable)
    }

    /// Takes a Rust backend that is linked into this program.
    pub fn linked<B: proofrack_plugin_api::Backend>() -> Self {
        Self { table: proofrack_plugin_api::table::<B>() }
    }

    /// Checks the version, then the size, then the layout: each check makes it safe to read what the next needs.
    ///
    /// # Safety
    /// `table` must point to a plugin's table, of any version, that lives as long as the process.
    unsafe fn check(table: *const abi::Plugin, layout: Option<&Layout>) -> std::result::Result<Self, String> {
        // SAFETY: the version comes first in every table.
        let (version, ours) = (unsafe { table.cast::<u32>().read_unaligned() }, abi::ABI_VERSION);
        if version != ours {
            return Err(format!("the plugin speaks ABI version {version}, and this host version {ours}"));
        }
        // SAFETY: in this version the size comes second.
        let (bytes, ours) =
            (unsafe { table.cast::<u32>().add(1).read_unaligned() }, size_of::<abi::Plugin>());
        if bytes as usize != ours || !table.is_aligned() {
            return Err(format!(
                "the plugin's table has another layout: {bytes} bytes, not {ours} aligned ones"
            ));
        }
        if let Some(Err(report)) = layout.map(Layout::check) {
            log::debug!("{report}");
            return Err(
                "the plugin's types have another layout: rebuild it with proofrack-plugin-api 1".into()
            );
        }
        // SAFETY: the table has this version's size and alignment, and any bits are valid for its fields.
        let table = unsafe { &*table };
        match null_function(table) {
            Some(name) => Err(format!("the plugin's table has no `{name}` function")),
            None => Ok(Self { table }),
        }
    }

    /// Asks the plugin what it is.
    pub fn describe(&self) -> Description {
        // SAFETY: a description is numbers and pointers, which may be zero. Its texts end with a NUL.
        unsafe {
            let mut raw: abi::Description = std::mem::zeroed();
            non_null(self.table.describe)(&mut raw);
            Description {
                name: c_string(raw.name).unwrap_or_else(|| "unnamed".into()),
                version: c_string(raw.version).unwrap_or_else(|| "unknown".into()),
                capabilities: raw.capabilities,
                curves: raw.curves,
                quotient_forms: raw.quotient_forms,
                max_log_domain: raw.max_log_domain,
                concurrency: raw.concurrency.max(1),
                extra_calls: self
                    .extension::<extension::Preemption>(extension::PREEMPTION)
                    .map_or(0, |table| table.extra_calls),
                fixed_base: self.fixed_base().is_some(),
            }
        }
    }

    /// The devices that the plugin sees, or none if it does not say. This may start a driver.
    pub fn devices(&self) -> Result<Vec<Device>> {
        let mut devices: Vec<Device> = Vec::new();
        // SAFETY: this name means this type.
        if let Some(table) = unsafe { self.extension::<extension::Devices>(extension::DEVICES) } {
            let sink = extension::DeviceSink {
                context: (&raw mut devices).cast_const().cast(),
                found: collect_device,
            };
            // SAFETY: the sink and the vector outlive the call.
            check_status(|message| unsafe { (table.list)(&sink, message) })?;
        }
        Ok(devices)
    }

    /// Starts a backend. The plugin's log lines go to [`log`], with the target `plugin`.
    pub fn open(&self, settings: &Settings) -> Result<Backend> {
        Backend::open(self, settings)
    }

    /// Whether the plugin returns a table for an extension's name.
    pub fn offers(&self, name: &CStr) -> bool {
        // SAFETY: the name ends with a NUL, and the table is not read.
        !unsafe { non_null(self.table.extension)(name.as_ptr()) }.is_null()
    }

    pub(crate) fn fixed_base(&self) -> Option<&'static extension::FixedBase> {
        // SAFETY: this name means this type.
        unsafe { self.extension(extension::FIXED_BASE) }
    }

    pub(crate) fn prepare(&self) -> Option<&'static extension::Prepare> {
        // SAFETY: this name means this type.
        unsafe { self.extension(extension::PREPARE) }
    }

    pub(crate) fn batch(&self) -> Option<&'static extension::Batch> {
        // SAFETY: this name means this type.
        unsafe { self.extension(extension::BATCH) }
    }

    pub(crate) fn summary(&self) -> Option<&'static extension::Summary> {
        // SAFETY: this name means this type.
        unsafe { self.extension(extension::SUMMARY) }
    }

    pub(crate) fn memory(&self) -> Option<&'static extension::Memory> {
        // SAFETY: this name means this type.
        unsafe { self.extension(extension::MEMORY) }
    }

    /// # Safety
    /// `T` must be the table that `name` means.
    unsafe fn extension<T>(&self, name: &CStr) -> Option<&'static T> {
        // SAFETY: the caller's promise, and a plugin's extensions live as long as the process.
        unsafe { non_null(self.table.extension)(name.as_ptr()).cast::<T>().as_ref() }
    }
}

fn null_function(table: &abi::Plugin) -> Option<&'static str> {
    let functions = [
        ("describe", table.describe.is_none()),
        ("open", table.open.is_none()),
        ("close", table.close.is_none()),
        ("load_key", table.load_key.is_none()),
        ("drop_key", table.drop_key.is_none()),
        ("prove", table.prove.is_none()),
        ("extension", table.extension.is_none()),
    ];
    functions.into_iter().find_map(|(name, null)| null.then_some(name))
}

unsafe extern "C" fn collect_device(context: *const HostContext, device: *const extension::Device) {
    // SAFETY: the context is the vector in `devices`, whose thread this is. Each text ends with a NUL.
    unsafe {
        let Some(device) = device.as_ref() else { return };
        (*context.cast::<Vec<Device>>().cast_mut()).push(Device {
            index: device.index,
            name: c_string(device.name).unwrap_or_else(|| "unnamed".into()),
            uuid: c_string(device.uuid),
            memory_bytes: device.memory_bytes,
            problem: c_string(device.problem),
        });
    }
}
