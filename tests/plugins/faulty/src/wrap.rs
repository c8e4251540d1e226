//! Another plugin's table, with a `prove` that now and then poisons the CUDA context before it runs.
//!
//! `FAULTY_WRAP` names that plugin's library, which must use the primary context of device 0.

use proofrack_plugin_api::abi;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

/// Which of a process's proofs meets a poisoned context.
const POISONED_PROOF: u32 = 20;

/// A kernel that stores to address 8.
const PTX: &CStr = c".version 7.0
.target sm_80
.address_size 64
.visible .entry poison() {
    .reg .b64 %address;
    .reg .b32 %value;
    mov.u64 %address, 8;
    mov.u32 %value, 1;
    st.volatile.global.u32 [%address], %value;
    ret;
}
";

type Handle = *mut c_void;

static WRAPPED: LazyLock<Option<abi::Plugin>> = LazyLock::new(|| {
    let path = CString::new(std::env::var("FAULTY_WRAP").ok()?).ok()?;
    // SAFETY: this is the type of a plugin's entry, which returns a static table.
    Some(unsafe {
        *function::<extern "C" fn(u32) -> *const abi::Plugin>(&path, c"proofrack_plugin")?(abi::ABI_VERSION)
    })
});

pub fn table() -> Option<abi::Plugin> {
    WRAPPED.map(|wrapped| abi::Plugin { prove: Some(prove), ..wrapped })
}

/// # Safety
/// `F` must be the function's type.
unsafe fn function<F>(library: &CStr, name: &CStr) -> Option<F> {
    // SAFETY: both texts end with a NUL, and the caller vouches for the type.
    unsafe {
        let library = libc::dlopen(library.as_ptr(), libc::RTLD_NOW).as_mut()?;
        let symbol = libc::dlsym(library, name.as_ptr());
        (!symbol.is_null()).then(|| std::mem::transmute_copy(&symbol))
    }
}

/// Returns the driver's status for each step, of which only the last should fail.
fn poison() -> Option<Vec<c_int>> {
    type Launch = extern "C" fn(
        Handle,
        c_uint,
        c_uint,
        c_uint,
        c_uint,
        c_uint,
        c_uint,
        c_uint,
        Handle,
        Handle,
        Handle,
    ) -> c_int;
    let (driver, [mut context, mut module, mut kernel]) = (c"libcuda.so.1", [null_mut(); 3]);
    // SAFETY: these are the types in cuda.h, and in the emulated driver.
    unsafe {
        if let Some(set_lost) = function::<extern "C" fn(bool)>(c"libcuda.so", c"emulator_set_lost") {
            set_lost(true);
            return Some(Vec::new());
        }
        let retain: extern "C" fn(&mut Handle, c_int) -> c_int =
            function(driver, c"cuDevicePrimaryCtxRetain")?;
        let enter: extern "C" fn(Handle) -> c_int = function(driver, c"cuCtxSetCurrent")?;
        let load: extern "C" fn(&mut Handle, *const c_char) -> c_int = function(driver, c"cuModuleLoadData")?;
        let find: extern "C" fn(&mut Handle, Handle, *const c_char) -> c_int =
            function(driver, c"cuModuleGetFunction")?;
        let launch: Launch = function(driver, c"cuLaunchKernel")?;
        let finish: extern "C" fn() -> c_int = function(driver, c"cuCtxSynchronize")?;
        Some(vec![
            retain(&mut context, 0),
            enter(context),
            load(&mut module, PTX.as_ptr()),
            find(&mut kernel, module, c"poison".as_ptr()),
            launch(kernel, 1, 1, 1, 1, 1, 1, 0, null_mut(), null_mut(), null_mut()),
            finish(),
        ])
    }
}

unsafe extern "C" fn prove(
    backend: *mut abi::OpenBackend,
    key: *mut abi::LoadedKey,
    witness: *const abi::Witness,
    call: *const abi::Call,
    proof: *const abi::Proof,
    message: *mut abi::Message,
) -> abi::Status {
    static PROOFS: AtomicU32 = AtomicU32::new(0);
    if PROOFS.fetch_add(1, Ordering::Relaxed) + 1 == POISONED_PROOF {
        eprintln!("poisoning the context: {:?}", poison());
    }
    let inner = WRAPPED.and_then(|wrapped| wrapped.prove).expect("the table is complete");
    // SAFETY: the arguments are the host's own.
    unsafe { inner(backend, key, witness, call, proof, message) }
}
