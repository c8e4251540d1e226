//! rapidsnark's C API. `include/proofrack_prover.h` is the contract, and says what every pointer must be.
//!
//! This file only turns pointers into safe values. `boundary` keeps errors and panics on this side.

#![allow(clippy::missing_safety_doc, clippy::too_many_arguments, reason = "the header has the contract")]

mod boundary;
mod contents;
mod keys;
mod prove;
mod verify;

use boundary::{ErrorBuffer, Failure, ProofBuffers, bytes, non_null, path, text};
use contents::Zkey;
use proofrack_prover::Key;
use std::ffi::{c_char, c_int, c_ulong, c_ulonglong, c_void};
use std::sync::Arc;

/// The size of a buffer.
type Size = c_ulonglong;

/// The room for a proof.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_proof_size(proof_size: *mut Size) {
    if !proof_size.is_null() {
        // SAFETY: the header asks for a place to write to.
        unsafe { proof_size.write(prove::BN254_PROOF_BYTES as Size) };
    }
}

/// The room for a key's public signals.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_public_size_for_zkey_buf(
    zkey: *const c_void,
    zkey_size: Size,
    public_size: *mut Size,
    error: *mut c_char,
    error_capacity: Size,
) -> c_int {
    // SAFETY: each pointer is null or as the header says, and is used only during this call.
    unsafe {
        ErrorBuffer::new(error, error_capacity).run(|| {
            let size = prove::public_bytes(Zkey::Bytes(bytes("the zkey", zkey, zkey_size)?))?;
            non_null("public_size", public_size)?.write(size as Size);
            Ok(())
        })
    }
}

/// The same, for a key in a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_public_size_for_zkey_file(
    zkey_path: *const c_char,
    public_size: *mut Size,
    error: *mut c_char,
    error_capacity: Size,
) -> c_int {
    // SAFETY: each pointer is null or as the header says, and is used only during this call.
    unsafe {
        ErrorBuffer::new(error, error_capacity).run(|| {
            let size = prove::public_bytes(Zkey::File(path(zkey_path)?))?;
            non_null("public_size", public_size)?.write(size as Size);
            Ok(())
        })
    }
}

/// Opens a key. A handle is one reference to it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_prover_create(
    handle: *mut *mut c_void,
    zkey: *const c_void,
    zkey_size: Size,
    error: *mut c_char,
    error_capacity: Size,
) -> c_int {
    // SAFETY: each pointer is null or as the header says, and is used only during this call.
    unsafe {
        ErrorBuffer::new(error, error_capacity).run(|| {
            let handle = non_null("the place for the handle", handle)?;
            handle.write(new_handle(Zkey::Bytes(bytes("the zkey", zkey, zkey_size)?))?);
            Ok(())
        })
    }
}

/// The same, for a key in a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_prover_create_zkey_file(
    handle: *mut *mut c_void,
    zkey_path: *const c_char,
    error: *mut c_char,
    error_capacity: Size,
) -> c_int {
    // SAFETY: each pointer is null or as the header says, and is used only during this call.
    unsafe {
        ErrorBuffer::new(error, error_capacity).run(|| {
            let handle = non_null("the place for the handle", handle)?;
            handle.write(new_handle(Zkey::File(path(zkey_path)?))?);
            Ok(())
        })
    }
}

fn new_handle(zkey: Zkey<'_>) -> Result<*mut c_void, Failure> {
    Ok(Box::into_raw(Box::new(prove::shared()?.key(zkey)?)).cast())
}

/// Gives up a handle's reference to its key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_prover_destroy(handle: *mut c_void) {
    // SAFETY: a handle came from `new_handle`, and the header forbids any other use of it from now on.
    unsafe {
        ErrorBuffer::new(std::ptr::null_mut(), 0).run(|| {
            drop(Box::from_raw(non_null("the handle", handle.cast::<Arc<Key>>())?.as_ptr()));
            Ok(())
        })
    };
}

/// Proves with a handle's key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_prover_prove(
    handle: *mut c_void,
    wtns: *const c_void,
    wtns_size: Size,
    proof: *mut c_char,
    proof_size: *mut Size,
    public: *mut c_char,
    public_size: *mut Size,
    error: *mut c_char,
    error_capacity: Size,
) -> c_int {
    // SAFETY: each pointer is null or as the header says, and is used only during this call.
    unsafe {
        ErrorBuffer::new(error, error_capacity).run(|| {
            let key = non_null("the handle", handle.cast::<Arc<Key>>())?.as_ref();
            let buffers = ProofBuffers::new(proof, proof_size, public, public_size)?;
            let witness = bytes("the witness", wtns, wtns_size)?;
            buffers.fill(&prove::shared()?.prove(key, witness)?)
        })
    }
}

/// Proves with a key's bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_prover(
    zkey: *const c_void,
    zkey_size: Size,
    wtns: *const c_void,
    wtns_size: Size,
    proof: *mut c_char,
    proof_size: *mut Size,
    public: *mut c_char,
    public_size: *mut Size,
    error: *mut c_char,
    error_capacity: Size,
) -> c_int {
    // SAFETY: each pointer is null or as the header says, and is used only during this call.
    unsafe {
        ErrorBuffer::new(error, error_capacity).run(|| {
            let zkey = Zkey::Bytes(bytes("the zkey", zkey, zkey_size)?);
            let buffers = ProofBuffers::new(proof, proof_size, public, public_size)?;
            let (witness, shared) = (bytes("the witness", wtns, wtns_size)?, prove::shared()?);
            buffers.fill(&shared.prove(&shared.key(zkey)?, witness)?)
        })
    }
}

/// Proves with a key in a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_prover_zkey_file(
    zkey_path: *const c_char,
    wtns: *const c_void,
    wtns_size: Size,
    proof: *mut c_char,
    proof_size: *mut Size,
    public: *mut c_char,
    public_size: *mut Size,
    error: *mut c_char,
    error_capacity: Size,
) -> c_int {
    // SAFETY: each pointer is null or as the header says, and is used only during this call.
    unsafe {
        ErrorBuffer::new(error, error_capacity).run(|| {
            let zkey = Zkey::File(path(zkey_path)?);
            let buffers = ProofBuffers::new(proof, proof_size, public, public_size)?;
            let (witness, shared) = (bytes("the witness", wtns, wtns_size)?, prove::shared()?);
            buffers.fill(&shared.prove(&shared.key(zkey)?, witness)?)
        })
    }
}

/// Checks a proof.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn groth16_verify(
    proof: *const c_char,
    public: *const c_char,
    verification_key: *const c_char,
    error: *mut c_char,
    error_capacity: c_ulong,
) -> c_int {
    const VALID: c_int = 0;
    const INVALID: c_int = 1;
    const ERROR: c_int = 2;
    let mut verdict = ERROR;
    // SAFETY: each pointer is null or as the header says, and is used only during this call.
    unsafe {
        ErrorBuffer::new(error, error_capacity as Size).run(|| {
            let (proof, public) = (text("the proof", proof)?, text("the public signals", public)?);
            let is_valid = verify::run(proof, public, text("the verification key", verification_key)?)?;
            verdict = if is_valid { VALID } else { INVALID };
            Ok(())
        })
    };
    verdict
}
