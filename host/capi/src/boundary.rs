//! The caller's pointers and codes. No panic gets past [`ErrorBuffer::run`].

use crate::Size;
use crate::prove::ProofTexts;
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::ptr::NonNull;
use std::sync::OnceLock;

const OK: c_int = 0;
const ERROR: c_int = 1;
const SHORT_BUFFER: c_int = 2;
pub const WITNESS_LENGTH: c_int = 3;

/// Why a call failed, as the caller gets it.
pub struct Failure {
    pub code: c_int,
    pub message: String,
}

impl Failure {
    pub fn new(message: impl ToString) -> Self {
        Self { code: ERROR, message: message.to_string() }
    }
}

impl From<proofrack_engine::Error> for Failure {
    fn from(error: proofrack_engine::Error) -> Self {
        Self::new(error.with_reasons())
    }
}

impl From<proofrack_formats::Error> for Failure {
    fn from(error: proofrack_formats::Error) -> Self {
        Self::new(error)
    }
}

pub fn non_null<T>(name: &str, pointer: *mut T) -> Result<NonNull<T>, Failure> {
    NonNull::new(pointer).ok_or_else(|| Failure::new(format_args!("{name} is a null pointer")))
}

/// # Safety
/// `start` is null, or has `size` bytes that stay unchanged for `'a`.
pub unsafe fn bytes<'a>(name: &str, start: *const c_void, size: Size) -> Result<&'a [u8], Failure> {
    let start = non_null(name, start.cast_mut())?;
    // A failed `ftell` gives -1, which no slice may have as its length.
    match isize::try_from(size) {
        // SAFETY: the caller vouches for the bytes.
        Ok(size @ 1..) => Ok(unsafe { std::slice::from_raw_parts(start.as_ptr().cast(), size as usize) }),
        _ => Err(Failure::new(format_args!("{name} cannot have {size} bytes"))),
    }
}

/// # Safety
/// `start` is null, or a C string that stays unchanged for `'a`.
pub unsafe fn text<'a>(name: &str, start: *const c_char) -> Result<&'a [u8], Failure> {
    // SAFETY: the caller vouches for the string.
    Ok(unsafe { CStr::from_ptr(non_null(name, start.cast_mut())?.as_ptr()) }.to_bytes())
}

/// # Safety
/// As for [`text`].
pub unsafe fn path<'a>(start: *const c_char) -> Result<&'a Path, Failure> {
    // SAFETY: the same is asked of the caller.
    Ok(OsStr::from_bytes(unsafe { text("the zkey's path", start) }?).as_ref())
}

/// # Safety
/// `buffer` has room for `text` and a NUL.
unsafe fn write_text(buffer: *mut c_char, text: &str) {
    // SAFETY: the caller vouches for the room, and our own text cannot lie in it.
    unsafe {
        buffer.copy_from_nonoverlapping(text.as_ptr().cast(), text.len());
        buffer.add(text.len()).write(0);
    }
}

pub struct ErrorBuffer {
    start: *mut c_char,
    capacity: usize,
}

impl ErrorBuffer {
    /// # Safety
    /// `start` is null, or has room for `capacity` bytes while the result lives.
    pub unsafe fn new(start: *mut c_char, capacity: Size) -> Self {
        Self { start, capacity: if start.is_null() { 0 } else { capacity as usize } }
    }

    /// Runs a call, and returns its code.
    pub fn run(self, call: impl FnOnce() -> Result<(), Failure>) -> c_int {
        let failure = match catch_unwind(AssertUnwindSafe(|| check_process().and_then(|()| call()))) {
            Ok(Ok(())) => return OK,
            Ok(Err(failure)) => failure,
            Err(payload) => {
                let cause = payload.downcast_ref::<String>().map(String::as_str);
                let cause = cause.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no reason given");
                Failure::new(format_args!("proofrack panicked: {cause}"))
            }
        };
        if self.capacity > 0 {
            // Bindings decode it as UTF-8, so it is cut between characters.
            let fits = (0..self.capacity.min(failure.message.len() + 1))
                .rev()
                .find_map(|end| failure.message.get(..end));
            // SAFETY: `new` was promised the room, and the text is shorter than it.
            unsafe { write_text(self.start, fits.unwrap_or_default()) };
        }
        failure.code
    }
}

/// A child of `fork` has the library's pools and locks, but none of its threads, and would wait for them for ever.
fn check_process() -> Result<(), Failure> {
    static FIRST_CALLER: OnceLock<u32> = OnceLock::new();
    if *FIRST_CALLER.get_or_init(std::process::id) == std::process::id() {
        return Ok(());
    }
    Err(Failure::new(
        "this process was forked from one that had used proofrack: make the first call after the fork",
    ))
}

/// Where a proof and its public signals go.
pub struct ProofBuffers([(NonNull<c_char>, NonNull<Size>); 2]);

impl ProofBuffers {
    /// # Safety
    /// While the result lives, each pointer is null or can be written to, and a buffer has the room that its size says.
    pub unsafe fn new(
        proof: *mut c_char,
        proof_size: *mut Size,
        public: *mut c_char,
        public_size: *mut Size,
    ) -> Result<Self, Failure> {
        Ok(Self([
            (non_null("the proof's buffer", proof)?, non_null("proof_size", proof_size)?),
            (non_null("the public signals' buffer", public)?, non_null("public_size", public_size)?),
        ]))
    }

    /// Writes both texts, or neither: go-rapidsnark tries again for as long as a buffer is empty.
    pub fn fill(self, texts: &ProofTexts) -> Result<(), Failure> {
        // SAFETY: `new` was promised the sizes.
        let [proof_room, public_room] = self.0.map(|(_, size)| unsafe { size.read() });
        if proof_room > texts.proof.len() as Size && public_room > texts.public.len() as Size {
            for ((buffer, size), text) in self.0.into_iter().zip([&texts.proof, &texts.public]) {
                // SAFETY: `new` was promised the room, which is more than the text's length.
                unsafe {
                    write_text(buffer.as_ptr(), text);
                    size.write(text.len() as Size);
                }
            }
            return Ok(());
        }
        // The next proof is blinded anew, and may have more digits than this one.
        let (proof, public) = (texts.largest_proof_bytes, texts.public.len() + 1);
        for ((_, size), needed) in self.0.into_iter().zip([proof, public]) {
            // SAFETY: `new` was promised the sizes.
            unsafe { size.write(needed as Size) };
        }
        let message = format!(
            "a buffer is too short: the proof needs {proof} bytes and has {proof_room}, and the public signals need \
             {public} and have {public_room}"
        );
        Err(Failure { code: SHORT_BUFFER, message })
    }
}
