//! A key in the form that crosses the boundary, and the callback that reads its points.

use crate::boundary::answer;
use crate::{Description, KeyHeader, KeySource, KeyView};
use proofrack_plugin_api::abi::{self, Extension, HostContext, Message, QueryId, Status};
use proofrack_plugin_api::extension::{ENCODED_POINTS, EncodedPoints};
use proofrack_plugin_api::{Bitmap, Error, Key, Matrix, Query, Result};
use std::ffi::{CStr, c_char};
use std::sync::{Arc, Weak};

/// The key in the ABI's form, with all that the plugin may point to until `drop_key`. Its `Arc` fixes its address.
pub(crate) struct AbiKey {
    /// Points into the heap buffers of `header`, into the view of `source`, and at this struct.
    pub(crate) raw: abi::Key,
    pub(crate) header: KeyHeader,
    source: Arc<dyn KeySource>,
}

// SAFETY: the pointers reach only data that is `Sync`, and that this struct keeps alive and unchanged.
unsafe impl Send for AbiKey {}
// SAFETY: as for `Send`.
unsafe impl Sync for AbiKey {}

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

pub(crate) fn matrix_to_abi(matrix: Matrix<'_>) -> abi::Matrix {
    abi::Matrix {
        row_offsets: matrix.row_offsets.as_ptr(),
        wires: matrix.wires.as_ptr(),
        coefficients: matrix.coefficients.as_ptr(),
    }
}

fn to_abi(view: &KeyView<'_>, context: *const HostContext) -> abi::Key {
    let header = &view.header;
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
        a: matrix_to_abi(view.a),
        b: matrix_to_abi(view.b),
        l_wires: wire_set(view.l_wires),
        a_wires: wire_set(view.a_wires),
        b_wires: wire_set(view.b_wires),
        context,
        read_points,
        extension,
    }
}

impl AbiKey {
    /// Checks that the key's parts agree with each other, and that the plugin takes such a key.
    pub(crate) fn new(source: Arc<dyn KeySource>, plugin: &Description) -> Result<Arc<Self>> {
        let view = source.view();
        view.check()?;
        check_support(plugin, &view.header)?;
        Ok(Arc::new_cyclic(|this: &Weak<Self>| Self {
            raw: to_abi(&view, this.as_ptr().cast()),
            header: view.header,
            source: Arc::clone(&source),
        }))
    }

    /// Checks the range, and has one of the source's methods fill it.
    ///
    /// # Safety
    /// `out` must have room for `count` points of the query.
    unsafe fn read(
        &self,
        fill: impl FnOnce(&(dyn KeySource + 'static), Query, usize, &mut [u64]) -> Result<()>,
        query: QueryId,
        first: u64,
        count: u64,
        out: *mut u64,
    ) -> Result<()> {
        let query = known_query(query)
            .ok_or_else(|| Error::failed(format!("the plugin asked for unknown query {query}")))?;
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
        fill(&*self.source, query, first as usize, out)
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
    // SAFETY: the context is the `AbiKey` of a key that is still in use, and the plugin passes the room.
    unsafe {
        answer(message, || (*context.cast::<AbiKey>()).read(KeySource::read_points, query, first, count, out))
    }
}

fn known_query(query: QueryId) -> Option<Query> {
    [Query::H, Query::L, Query::A, Query::BG1, Query::BG2]
        .into_iter()
        .find(|known| *known as QueryId == query)
}

unsafe extern "C" fn extension(_: *const HostContext, name: *const c_char) -> *const Extension {
    // SAFETY: the plugin passes text with its NUL.
    match !name.is_null() && unsafe { CStr::from_ptr(name) } == ENCODED_POINTS {
        true => std::ptr::from_ref(const { &EncodedPoints { has: has_encoded, read: read_encoded } }).cast(),
        false => std::ptr::null(),
    }
}

unsafe extern "C" fn has_encoded(context: *const HostContext, query: QueryId) -> u32 {
    // SAFETY: the context is the `AbiKey` of a key that is still in use.
    let source = unsafe { &(*context.cast::<AbiKey>()).source };
    known_query(query).is_some_and(|query| source.has_encoded_points(query)).into()
}

unsafe extern "C" fn read_encoded(
    context: *const HostContext,
    query: QueryId,
    first: u64,
    count: u64,
    out: *mut u64,
    message: *mut Message,
) -> Status {
    let fill = KeySource::read_encoded_points;
    // SAFETY: as in `read_points`.
    unsafe { answer(message, || (*context.cast::<AbiKey>()).read(fill, query, first, count, out)) }
}
