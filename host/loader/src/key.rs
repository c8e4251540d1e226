//! A key that a plugin has loaded.

use crate::boundary::{UNWRITTEN, check_status, check_written, no_extension};
use crate::plugin::non_null;
use crate::{Backend, Call, Description, KeyHeader, KeySource, KeyView};
use proofrack_plugin_api::abi::{self, HostContext, Message, QueryId, Status};
use proofrack_plugin_api::{Bitmap, Error, Key, Matrix, Proof, Query, Result, Witness};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::{Arc, Weak};

/// A key that a backend is ready to prove with. Dropping it frees the plugin's copy, then the source.
pub struct LoadedKey {
    handle: *mut abi::LoadedKey,
    abi_key: Arc<AbiKey>,
    backend: Backend,
    batch_size: usize,
}

// SAFETY: the ABI lets any thread use the handle, and lets calls that run at once share it.
unsafe impl Send for LoadedKey {}
// SAFETY: as for `Send`.
unsafe impl Sync for LoadedKey {}

/// The key in the ABI's form, with all that the plugin may point to until `drop_key`. Its `Arc` fixes its address.
struct AbiKey {
    /// Points into the heap buffers of `header`, into the view of `source`, and at this struct.
    raw: abi::Key,
    header: KeyHeader,
    source: Arc<dyn KeySource>,
}

// SAFETY: the pointers reach only data that is `Sync`, and that this struct keeps alive and unchanged.
unsafe impl Send for AbiKey {}
// SAFETY: as for `Send`.
unsafe impl Sync for AbiKey {}

impl LoadedKey {
    pub(crate) fn load(backend: &Backend, source: Arc<dyn KeySource>, call: &Call) -> Result<Self> {
        let view = source.view();
        view.check()?;
        check_support(backend.description(), &view.header)?;
        let abi_key = Arc::new_cyclic(|this: &Weak<AbiKey>| AbiKey {
            raw: to_abi(&view, this.as_ptr().cast()),
            header: view.header,
            source: Arc::clone(&source),
        });
        let mut handle = ptr::null_mut();
        backend.with_permit(|table, backend| {
            let load_key = non_null(table.load_key);
            // SAFETY: the key passed its checks, and `abi_key` lives until `drop_key` or this failure.
            check_status(|message| unsafe {
                load_key(backend, &abi_key.raw, &call.to_abi(), &mut handle, message)
            })
        })?;
        let batch_size = backend.plugin().batch().map_or(1, |batch| {
            // SAFETY: both handles are the plugin's own, and alive.
            backend.with_permit(|_, backend| unsafe { (batch.size)(backend, handle) }).max(1) as usize
        });
        Ok(Self { handle, abi_key, backend: backend.clone(), batch_size })
    }

    /// The key's sizes and fixed points.
    pub fn header(&self) -> &KeyHeader {
        &self.abi_key.header
    }

    /// The proof for r = s = 0, as the plugin wrote it: the points may be anything.
    ///
    /// # Errors
    /// The plugin's own, or [`abi::STATUS_FAILED`] when it reports success but leaves a point unwritten.
    pub fn prove(&self, witness: Witness<'_>, call: &Call) -> Result<Proof> {
        self.prove_in_one_call(&[witness], call).map(|mut proofs| proofs.remove(0))
    }

    /// The most witnesses that gain from sharing a call. It is 1 for a plugin that has no batches.
    pub fn batch_size(&self) -> usize {
        self.batch_size
    }

    /// As [`LoadedKey::prove`] for each witness, in as few calls as the plugin takes them in.
    pub fn prove_batch(&self, witnesses: &[Witness<'_>], call: &Call) -> Result<Vec<Proof>> {
        let batches = witnesses.chunks(self.batch_size).map(|batch| self.prove_in_one_call(batch, call));
        Ok(batches.collect::<Result<Vec<_>>>()?.concat())
    }

    fn prove_in_one_call(&self, witnesses: &[Witness<'_>], call: &Call) -> Result<Vec<Proof>> {
        let needs = self.header().wires;
        if let Some(has) = witnesses.iter().map(Witness::wires).find(|&has| has as u64 != needs) {
            return Err(Error::bad_input(format!("the witness has {has} wires, and the key {needs}")));
        }
        let blank = |group: usize| vec![UNWRITTEN; group * self.header().alpha_g1.len()];
        let mut proofs = vec![Proof { a: blank(1), b: blank(2), c: blank(1) }; witnesses.len()];
        let output = |Proof { a, b, c }: &mut Proof| abi::Proof {
            a: a.as_mut_ptr(),
            b: b.as_mut_ptr(),
            c: c.as_mut_ptr(),
        };
        let outputs: Vec<_> = proofs.iter_mut().map(output).collect();
        let (inputs, call): (Vec<_>, _) = (witnesses.iter().map(Witness::to_abi).collect(), call.to_abi());
        let (key, count, witnesses, out) =
            (self.handle, inputs.len() as u64, inputs.as_ptr(), outputs.as_ptr());
        let batch = (count > 1).then(|| self.backend.plugin().batch().expect("the plugin gave a batch size"));
        self.backend.with_permit(|table, backend| {
            // SAFETY: each witness fits the key, each output has room for its point, and all outlive the call.
            check_status(|message| unsafe {
                match batch {
                    Some(batch) => (batch.prove)(backend, key, witnesses, count, &call, out, message),
                    None => non_null(table.prove)(backend, key, witnesses, &call, out, message),
                }
            })
        })?;
        for proof in &proofs {
            check_written(&proof.a, "the proof's A")?;
            check_written(&proof.b, "the proof's B")?;
            check_written(&proof.c, "the proof's C")?;
        }
        Ok(proofs)
    }
}

impl Drop for LoadedKey {
    fn drop(&mut self) {
        // SAFETY: a call borrows `self`, so none is running. The source and the backend are dropped later.
        self.backend.with_permit(|table, backend| unsafe { non_null(table.drop_key)(backend, self.handle) });
    }
}

fn check_support(plugin: &Description, key: &KeyHeader) -> Result<()> {
    let lacks = if plugin.curves & key.curve == 0 {
        "this curve".to_owned()
    } else if plugin.quotient_forms & key.quotient_form == 0 {
        "this form of the H query".to_owned()
    } else if key.log_domain > plugin.max_log_domain {
        format!("a domain over 2^{}", plugin.max_log_domain)
    } else {
        return Ok(());
    };
    Err(Error::unsupported(format!("the backend does not handle {lacks}")))
}

fn to_abi(view: &KeyView<'_>, context: *const HostContext) -> abi::Key {
    let header = &view.header;
    let matrix = |matrix: Matrix<'_>| abi::Matrix {
        row_offsets: matrix.row_offsets.as_ptr(),
        wires: matrix.wires.as_ptr(),
        coefficients: matrix.coefficients.as_ptr(),
    };
    let wire_set = |set: Bitmap<'_>| abi::WireSet { bitmap: set.words().as_ptr(), count: set.count() as u64 };
    abi::Key {
        curve: header.curve,
        quotient_form: header.quotient_form,
        log_domain: header.log_domain,
        inputs: header.inputs,
        wires: header.wires,
        rows: view.a.rows() as u64,
        expected_proofs: header.expected_proofs.unwrap_or(0),
        root_of_unity: header.root_of_unity,
        coset_shift: header.coset_shift,
        alpha_g1: header.alpha_g1.as_ptr(),
        beta_g1: header.beta_g1.as_ptr(),
        beta_g2: header.beta_g2.as_ptr(),
        delta_g1: header.delta_g1.as_ptr(),
        delta_g2: header.delta_g2.as_ptr(),
        coefficients: view.coefficients.as_ptr(),
        coefficient_count: view.coefficients.len() as u64,
        a: matrix(view.a),
        b: matrix(view.b),
        l_wires: wire_set(view.l_wires),
        a_wires: wire_set(view.a_wires),
        b_wires: wire_set(view.b_wires),
        context,
        read_points,
        extension: no_extension,
    }
}

impl AbiKey {
    /// # Safety
    /// `out` must have room for `count` points of the query.
    unsafe fn read(&self, query: QueryId, first: u64, count: u64, out: *mut u64) -> Result<()> {
        let all = [Query::H, Query::L, Query::A, Query::BG1, Query::BG2];
        let known = all.into_iter().find(|known| *known as QueryId == query);
        let query =
            known.ok_or_else(|| Error::failed(format!("the plugin asked for unknown query {query}")))?;
        // SAFETY: the key passed its checks, and `self` keeps alive all that it points to.
        let key = unsafe { Key::from_abi(&self.raw) }?;
        if first.saturating_add(count) > key.query_len(query) as u64 {
            return Err(Error::failed(format!("the plugin asked for points past the end of {query:?}")));
        }
        if count == 0 {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        let out = unsafe { std::slice::from_raw_parts_mut(out, count as usize * key.point_limbs(query)) };
        self.source.read_points(query, first as usize, out)
    }
}

unsafe extern "C" fn read_points(
    context: *const HostContext,
    query: QueryId,
    first: u64,
    count: u64,
    out: *mut u64,
    message: *mut Message,
) -> Status {
    // SAFETY: the context is the `AbiKey` of a key that is still loaded, and the plugin passes the room.
    let read = AssertUnwindSafe(|| unsafe { (*context.cast::<AbiKey>()).read(query, first, count, out) });
    let panicked = |_| Err(Error::failed("the host panicked while it read the key's points"));
    let Err(error) = catch_unwind(read).unwrap_or_else(panicked) else { return abi::STATUS_OK };
    if !message.is_null() {
        // SAFETY: the plugin passes room for a message.
        unsafe { message.write(Message::new(&error.to_string())) };
    }
    error.status()
}
