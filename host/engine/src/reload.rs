//! From one config to the next, while jobs run.

use crate::backend::{Backend, BackendVersion, Swap};
use crate::trial::Trial;
use crate::{Config, Engine, Error, Fault, Key};
use serde::Serialize;

/// What a reload did to a backend.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Change {
    /// Its name.
    pub backend: String,
    /// What happened.
    pub change: ChangeKind,
    /// Whether the old version had to end before the new one could start.
    pub drained_first: bool,
}

/// The kind of a [`Change`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// Its library's bytes and its settings are the same.
    Unchanged,
    /// It is new.
    Added,
    /// It has new code, settings or files.
    Swapped,
    /// It ends with its last job.
    Removed,
}

fn refused(backend: &str, fault: Fault) -> Error {
    Error::bad_input(format_args!("backend {backend}: {fault}"))
}

impl Engine {
    /// An engine for another config, which shares this one's backends of the same names. Each whose
    /// library or settings differ is swapped, in both engines, and its new workers load those of `keys`
    /// that the old ones hold. Running jobs finish on the old code. Make one reload at a time.
    ///
    /// # Errors
    /// When any new version fails to start, to make a trial proof or to load a key. Nothing has changed.
    pub fn reload(&self, config: Config, keys: &[&Key]) -> Result<(Self, Vec<Change>), Error> {
        let (mut swaps, mut changes) = (Vec::new(), Vec::new());
        for entry in &config.backends {
            let old = self.backend(&entry.name).ok();
            let version = BackendVersion::new(entry.clone(), config.program.clone());
            let swap = Swap::plan(old, version, keys).map_err(|fault| refused(&entry.name, fault))?;
            let change = match (&swap, old) {
                (None, _) => ChangeKind::Unchanged,
                (Some(_), None) => ChangeKind::Added,
                (Some(_), Some(_)) => ChangeKind::Swapped,
            };
            changes.push(Change { backend: entry.name.clone(), change, drained_first: false });
            swaps.push(swap);
        }
        self.admit(&mut swaps, &mut changes)?;

        let commit = |(swap, change): (Option<Swap<'_>>, &Change)| {
            swap.map_or_else(|| self.backend(&change.backend).cloned(), |swap| Ok(swap.commit()))
        };
        let backends: Vec<Backend> = swaps.into_iter().zip(&changes).map(commit).collect::<Result<_, _>>()?;
        let removed = self.backends().filter(|name| backends.iter().all(|kept| kept.name() != *name));
        changes.extend(removed.map(|name| Change {
            backend: name.into(),
            change: ChangeKind::Removed,
            drained_first: false,
        }));
        let blinding_pool = self.blinding_pool.clone();
        Ok((Self { config, backends, blinding_pool }, changes))
    }

    /// Draining costs jobs a wait, so it comes only once all else has been tried.
    fn admit(&self, swaps: &mut [Option<Swap<'_>>], changes: &mut [Change]) -> Result<(), Error> {
        let trial = Trial::new(&self.blinding_pool);
        for swap in swaps.iter_mut().flatten() {
            swap.admit_beside_the_old(&trial).map_err(|fault| refused(swap.name(), fault))?;
        }
        for (swap, change) in swaps.iter_mut().zip(changes) {
            if let Some(swap) = swap {
                change.drained_first =
                    swap.admit_after_draining(&trial).map_err(|fault| refused(swap.name(), fault))?;
            }
        }
        Ok(())
    }
}
