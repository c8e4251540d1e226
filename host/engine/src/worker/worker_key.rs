//! A key inside a worker: the source that its plugin pulls points from.

use super::channel::Channel;
use super::protocol::Reply;
use crate::Key;
use parking_lot::Mutex;
use proofrack_formats::{Circuit, CircuitSizes, PreparedKey, ProvingKey, Sealed, Source};
use proofrack_loader::{KeyHeader, KeySource, KeyView};
use proofrack_plugin_api::extension::QUOTIENT_PREPARED;
use proofrack_plugin_api::{Bitmap, Error, LazyPool, Query, Result};
use serde::{Deserialize, Serialize};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

#[derive(Serialize, Deserialize)]
pub(super) struct KeyMetadata {
    file_name: String,
    prepared_name: Option<String>,
    sizes: CircuitSizes,
    pub(super) expected_proofs: Option<u64>,
}

/// What the host sends for [`WorkerKey::new`].
pub(super) fn describe_key(key: &Key) -> (KeyMetadata, Vec<BorrowedFd<'_>>) {
    let prepared = key.prepared_file.as_ref().map(|file| file.points.source());
    let metadata = KeyMetadata {
        file_name: key.file.source().name().into(),
        prepared_name: prepared.map(|source| source.name().into()),
        sizes: key.circuit.sizes(),
        expected_proofs: key.expected_proofs.map(u64::from),
    };
    let always = [key.file.source().as_fd(), key.circuit.memory().as_fd()];
    (metadata, always.into_iter().chain(prepared.map(AsFd::as_fd)).collect())
}

pub(super) struct WorkerKey {
    file: ProvingKey,
    circuit: Circuit,
    prepared: Option<PreparedQueries>,
    expected_proofs: Option<u64>,
    decoders: Arc<LazyPool>,
    /// Present while the key loads. A plugin that streams its points goes on reading after that.
    progress: Mutex<Option<Progress>>,
}

/// What takes the place of the key's own H and L.
struct PreparedQueries {
    points: PreparedKey,
    /// A bitmap.
    every_wire: Vec<u64>,
}

struct Progress {
    slot: Arc<Channel>,
    limbs_read: usize,
    limbs_needed: usize,
}

pub(super) fn bad_file(error: proofrack_formats::Error) -> Error {
    if error.is_out_of_resources() {
        Error::out_of_memory(error.to_string())
    } else {
        Error::bad_input(error.to_string())
    }
}

/// # Safety
/// `sizes` and `memory` must be those of one circuit.
pub(super) unsafe fn map_circuit(sizes: CircuitSizes, memory: OwnedFd) -> Result<Circuit> {
    let memory = Sealed::map(memory)
        .map_err(|cause| Error::out_of_memory(format!("cannot map the circuit: {cause}")))?;
    // SAFETY: the caller's promise.
    Ok(unsafe { Circuit::from_parts(sizes, memory) })
}

impl PreparedQueries {
    fn open(name: String, file: OwnedFd, key: &ProvingKey) -> Result<Self> {
        let points = Source::new(name, file.into()).and_then(|source| PreparedKey::open(source, key));
        let word = |first: usize| u64::MAX >> (first + 64).saturating_sub(key.wires());
        Ok(Self {
            points: points.map_err(bad_file)?,
            every_wire: (0..key.wires()).step_by(64).map(word).collect(),
        })
    }
}

impl WorkerKey {
    /// Takes what the host sent, and reports progress on `slot` until [`WorkerKey::stop_reporting`].
    pub(super) fn new(
        metadata: KeyMetadata,
        attached: Vec<OwnedFd>,
        decoders: Arc<LazyPool>,
        slot: Arc<Channel>,
    ) -> Result<Self> {
        let mut attached = attached.into_iter();
        let mut next = || attached.next().ok_or_else(|| Error::failed("the worker has too many open files"));
        let file =
            Source::new(metadata.file_name, next()?.into()).and_then(ProvingKey::open).map_err(bad_file)?;
        // SAFETY: the host sends the sizes and the memory of one circuit.
        let circuit = unsafe { map_circuit(metadata.sizes, next()?) }?;
        // The worker reads the header anew, and the file may have been rewritten since the host did.
        if (file.wires(), file.inputs()) != (metadata.sizes.wires, metadata.sizes.inputs) {
            return Err(bad_file(file.source().error("the file was changed while in use")));
        }
        let prepared =
            metadata.prepared_name.map(|name| PreparedQueries::open(name, next()?, &file)).transpose()?;
        let [h, l] = [Query::H, Query::L].map(|query| file.stored_points(query));
        let [a, b] = circuit.used_wires().map(|wires| wires.count());
        let limbs_needed = (h + l + a + 2 * b) * file.curve().g1_limbs();
        let progress = Mutex::new(Some(Progress { slot, limbs_read: 0, limbs_needed }));
        Ok(Self { file, circuit, prepared, expected_proofs: metadata.expected_proofs, decoders, progress })
    }

    pub(super) fn file(&self) -> &ProvingKey {
        &self.file
    }

    fn note_read(&self, limbs: usize) {
        if let Some(progress) = self.progress.lock().as_mut() {
            progress.advance(limbs);
        }
    }

    pub(super) fn stop_reporting(&self) {
        self.progress.lock().take();
    }
}

impl Progress {
    fn percent(&self) -> u8 {
        (self.limbs_read * 100 / self.limbs_needed).min(100) as u8
    }

    fn advance(&mut self, limbs: usize) {
        let before = self.percent();
        self.limbs_read += limbs;
        if self.percent() > before {
            // If the host has gone, the final reply will find out.
            let _ = self.slot.send(&Reply::Progress { percent: self.percent() }, &[]);
        }
    }
}

impl KeySource for WorkerKey {
    fn view(&self) -> KeyView<'_> {
        let mut view = key_view(&self.file, &self.circuit, self.expected_proofs);
        if let Some(prepared) = &self.prepared {
            (view.header.quotient_form, view.l_wires) =
                (QUOTIENT_PREPARED, Bitmap::new(&prepared.every_wire));
        }
        view
    }

    fn read_points(&self, query: Query, first: usize, out: &mut [u64]) -> Result<()> {
        let mut read = || match (&self.prepared, query) {
            (Some(prepared), Query::H | Query::L) => prepared.points.read_points(query, first, out),
            _ => self.file.read_points(&self.circuit, query, first, out),
        };
        self.decoders.install(|| read().map_err(bad_file))?;
        self.note_read(out.len());
        Ok(())
    }

    fn has_encoded_points(&self, query: Query) -> bool {
        self.file.is_big_endian() && !(self.prepared.is_some() && matches!(query, Query::H | Query::L))
    }

    fn read_encoded_points(&self, query: Query, first: usize, out: &mut [u64]) -> Result<()> {
        self.file.read_encoded_points(query, first, out).map_err(bad_file)?;
        self.note_read(out.len());
        Ok(())
    }
}

/// What a plugin is told of a key. Tests that hold plugins to known answers use it too.
pub fn key_view<'a>(file: &ProvingKey, circuit: &'a Circuit, expected_proofs: Option<u64>) -> KeyView<'a> {
    let verifying_key = file.verifying_key();
    let [root_of_unity, coset_shift] = file.root_and_shift();
    let header = KeyHeader {
        curve: verifying_key.curve.id(),
        quotient_form: file.quotient_form(),
        log_domain: file.log_domain(),
        inputs: circuit.sizes().inputs as u32,
        wires: circuit.sizes().wires as u64,
        expected_proofs,
        root_of_unity,
        coset_shift,
        alpha_g1: verifying_key.alpha_g1.clone(),
        beta_g1: file.beta_g1().into(),
        beta_g2: verifying_key.beta_g2.clone(),
        delta_g1: file.delta_g1().into(),
        delta_g2: verifying_key.delta_g2.clone(),
    };
    let ([a, b], [a_wires, b_wires]) = (circuit.matrices(), circuit.used_wires());
    KeyView {
        header,
        coefficients: circuit.coefficients(),
        a,
        b,
        l_wires: circuit.private_wires(),
        a_wires,
        b_wires,
    }
}
