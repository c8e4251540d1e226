//! Chooses between a key's two forms. A prepared file only ever saves time: whatever goes wrong with it, the job is
//! proved with the plain key.

use crate::{Cause, Fault, Key};
use proofrack_formats::PreparedKey;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A prepared key's file, and what using it has shown.
pub struct PreparedFile {
    pub(crate) points: PreparedKey,
    has_proved: AtomicBool,
    is_passed_over: AtomicBool,
}

impl PreparedFile {
    /// One that no job has used yet.
    pub fn new(points: PreparedKey) -> Arc<Self> {
        Arc::new(Self { points, has_proved: AtomicBool::new(false), is_passed_over: AtomicBool::new(false) })
    }

    /// Tells the user why a prepared file is not used. `reason` starts with its name.
    pub fn report_unusable(reason: impl Display) {
        log::warn!(
            "{reason}. Proofs use the plain key, which is slower, until `proofrack prepare` has replaced that file"
        );
    }

    /// Whether a proof made with it has verified. A wrong point may still lie where that proof's scalars were zero.
    pub(crate) fn has_proved(&self) -> bool {
        self.has_proved.load(Relaxed)
    }

    pub(crate) fn is_passed_over(&self) -> bool {
        self.is_passed_over.load(Relaxed)
    }

    pub(crate) fn note_proof(&self) {
        self.has_proved.store(true, Relaxed);
    }
}

impl Key {
    /// Its prepared form, unless it has none or that has been passed over.
    pub(crate) fn prepared(&self) -> Option<Arc<Self>> {
        let mut form = self.prepared_form.lock();
        // Workers free a key that nobody owns.
        form.take_if(|form| form.prepared_file.as_ref().is_some_and(|file| file.is_passed_over()));
        form.clone()
    }

    /// Stops using the prepared form, now that the plain one has done what it failed to do.
    pub(crate) fn pass_over_prepared(&self, backend: &str, fault: &Fault) {
        let Some(file) = self.prepared().and_then(|form| form.prepared_file.clone()) else { return };
        // These say nothing of the file.
        if matches!(fault.cause, Cause::Unsupported | Cause::Failed)
            || file.is_passed_over.swap(true, Relaxed)
        {
            return;
        }
        match fault.cause {
            Cause::BadInput => PreparedFile::report_unusable(&fault.message),
            _ => PreparedFile::report_unusable(format_args!(
                "{}: backend {backend} made an invalid proof with it, and a valid one without, so it was most likely \
                 prepared with another circuit or key",
                file.points.source().name()
            )),
        }
        drop(self.prepared());
    }

    /// Has a backend load the prepared form, if it may take that and can load it, and otherwise the plain one.
    pub(crate) fn load_best_form<T>(
        &self,
        backend: &str,
        may_take_prepared: bool,
        load: impl Fn(&Self) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        match self.prepared().filter(|_| may_take_prepared).map(|form| load(&form)) {
            Some(Err(fault)) if may_be_the_forms_fault(&fault) => {
                load(self).inspect(|_| self.pass_over_prepared(backend, &fault))
            }
            Some(outcome) => outcome,
            None => load(self),
        }
    }
}

/// Whether a call that failed with the prepared form may succeed with the plain one. They take the same memory.
pub(crate) fn may_be_the_forms_fault(fault: &Fault) -> bool {
    matches!(fault.cause, Cause::Unsupported | Cause::BadInput | Cause::Failed)
}
