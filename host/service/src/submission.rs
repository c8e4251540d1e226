//! What a client asks for: the kind of its input, and how the job is to be run.

use crate::one_line;
use proofrack_engine::{Priority, Request};
use proofrack_prover::Key;
use serde::{Deserialize, Serialize};

/// Results are kept, so a longer label is cut.
const MAX_LABEL_CHARS: usize = 200;

/// What a job's input is. Each of Filecoin's names its own key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputKind {
    /// A `.wtns` file or a packed witness, or the JSON input of a key that has a calculator.
    #[default]
    Witness,
    /// The output of Filecoin's commit phase 1.
    Commit1,
    /// The vanilla proofs of a WindowPoSt.
    WindowPost,
    /// The vanilla proof of a WinningPoSt.
    WinningPost,
    /// The vanilla proofs of a SnapDeals update.
    Snap,
}

impl InputKind {
    /// Filecoin's kinds.
    pub(crate) const FILECOIN: [Self; 4] = [Self::Commit1, Self::Snap, Self::WindowPost, Self::WinningPost];

    /// The priority of a job that asks for none. A WinningPoSt has seconds, and a WindowPoSt minutes.
    pub fn default_priority(self) -> Priority {
        match self {
            Self::WinningPost => Priority::Urgent,
            Self::WindowPost => Priority::High,
            _ => Priority::Normal,
        }
    }

    /// What the names of its standard keys start with.
    pub(crate) fn key_prefix(self) -> Option<&'static str> {
        match self {
            Self::Witness => None,
            Self::Commit1 => Some("porep-"),
            Self::WindowPost => Some("window-post-"),
            Self::WinningPost => Some("winning-post-"),
            Self::Snap => Some("snap-"),
        }
    }

    /// The kind that a key is for.
    pub(crate) fn of_key(key: &Key) -> Self {
        let name = key.files().standard_name.as_deref().unwrap_or_default();
        let is_it = |kind: &Self| kind.key_prefix().is_some_and(|prefix| name.starts_with(prefix));
        Self::FILECOIN.into_iter().find(is_it).unwrap_or_default()
    }

    /// The route that takes it.
    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::Witness => "/v1/jobs",
            Self::Commit1 => "/v1/filecoin/commit2",
            Self::WindowPost => "/v1/filecoin/window-post",
            Self::WinningPost => "/v1/filecoin/winning-post",
            Self::Snap => "/v1/filecoin/snap",
        }
    }

    /// What messages call it.
    pub fn description(self) -> &'static str {
        match self {
            Self::Witness => "a witness (.wtns), or a circuit's input",
            Self::Commit1 => "the output of commit phase 1",
            Self::WindowPost => "the input of a WindowPoSt",
            Self::WinningPost => "the input of a WinningPoSt",
            Self::Snap => "the input of a SnapDeals update",
        }
    }
}

/// A [`Request`] as a client sends it, with its key and the kind of its input. Farms store it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Submission {
    /// The name of a key in the service's config.
    pub key: String,
    /// How urgent it is.
    pub priority: Priority,
    /// The one backend to use.
    pub backend: Option<String>,
    /// How long after its arrival it is given up.
    pub deadline_ms: Option<u32>,
    /// What comes with it.
    #[serde(default)]
    pub input: InputKind,
    /// The miner's id and the sector's number, if the replica id of [`InputKind::Commit1`] is to be checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub miner_and_sector: Option<(u64, u64)>,
    /// What people know it by. It changes nothing about the job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The `request_id` of a job that came by cuzk's protocol, and of no other.
    #[serde(skip)]
    pub request_id: Option<String>,
}

impl Submission {
    /// Says whose sector it is about. A PoRep is checked against the two, and other kinds only show them.
    pub fn about(self, miner: Option<u64>, sector: Option<u64>) -> Result<Self, &'static str> {
        match (self.input, miner, sector) {
            (_, None, None) => Ok(self),
            (InputKind::Witness, ..) => Err("`miner` and `sector` are only for Filecoin's proofs"),
            (InputKind::Commit1, Some(_), Some(_)) => {
                Ok(Self { miner_and_sector: miner.zip(sector), ..self })
            }
            (InputKind::Commit1, ..) => Err("for commit phase 2, `miner` and `sector` go together"),
            _ => Ok(Self { label: label(miner, sector, self.label.as_deref()), ..self }),
        }
    }

    /// Its label, with its miner and its sector, as one short line.
    pub(crate) fn shown_label(&self) -> Option<String> {
        let (miner, sector) = self.miner_and_sector.unzip();
        label(miner, sector, self.label.as_deref())
    }

    /// The part of the request that routes go by.
    pub(crate) fn request(&self) -> Request<'_> {
        Request { priority: self.priority, backend: self.backend.as_deref(), ..Request::default() }
    }
}

fn label(miner: Option<u64>, sector: Option<u64>, text: Option<&str>) -> Option<String> {
    let parts = [
        miner.map(|id| format!("miner f0{id}")),
        sector.map(|number| format!("sector {number}")),
        text.map(str::trim).filter(|text| !text.is_empty()).map(String::from),
    ];
    let joined = parts.into_iter().flatten().reduce(|start, part| format!("{start}, {part}"))?;
    Some(one_line(&joined, MAX_LABEL_CHARS))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(input: InputKind, miner: Option<u64>, sector: Option<u64>, text: &str) -> Option<String> {
        let submission = Submission { input, label: Some(text.into()), ..Submission::default() };
        submission.about(miner, sector).unwrap().shown_label()
    }

    #[test]
    fn a_label_is_one_short_line_that_starts_with_the_miner_and_the_sector() {
        for kind in InputKind::FILECOIN {
            assert_eq!(shown(kind, Some(1000), Some(7), "a\r\nb").unwrap(), "miner f01000, sector 7, a  b");
        }
        assert_eq!(shown(InputKind::WindowPost, Some(1000), None, "").unwrap(), "miner f01000");
        assert_eq!(shown(InputKind::Witness, None, None, " "), None);
        assert_eq!(shown(InputKind::Witness, None, None, &"é".repeat(999)).unwrap(), "é".repeat(200) + "…");
    }
}
