//! The journal's entries. `docs/journal.md` describes how they are stored.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoStaticStr};

use super::{About, Disk, GroupId, Kind, RecordKind, RecordRef, ResourceId, Space, State};

/// Why the watchdog was allowed to act.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Authority {
    Verdict,
    /// `release`, which also clears a stale or Unknown run.
    Operator,
}

/// Why a run's leftovers were there.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    EnumIter,
    IntoStaticStr,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The run ended, and a booking was left running.
    DoneEventLost,
    /// Every record was closed, and nothing was removed.
    TeardownMissed,
    NeverStarted,
    Stale,
    Unclaimed,
    /// The entry gives none, or a record could not be read.
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    Expire { booking: String, start: Timestamp, from: State, to: State },
    Delete { resource: ResourceId },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Recorded, and perhaps sent.
    Open,
    /// The delete was accepted, and the resource has not been seen absent yet.
    Accepted,
    /// The resource was seen absent, or the booking closed.
    Done,
    Failed,
    Blocked,
    /// Some of a bucket's objects were deleted before its teardown was stopped.
    Partial,
    /// It had changed, so the server refused the write.
    Superseded,
    /// Never sent.
    Withdrawn,
    /// The server refused our delete, and then somebody else deleted the resource.
    RemovedByOther,
}

/// A copy of a record, from the time when it justified an action.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordCopy {
    pub kind: RecordKind,
    pub id: String,
    pub state: State,
    pub start: Option<Timestamp>,
}

/// What is written before an action is sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intent {
    pub instance: String,
    pub group: GroupId,
    pub authority: Authority,
    #[serde(flatten)]
    pub action: Action,
    pub why: String,
    #[serde(default)]
    pub cause: Cause,
    #[serde(flatten)]
    pub about: About,
    /// The latest few of the run's `record_count` records.
    pub records: Vec<RecordCopy>,
    pub record_count: u32,
    /// A volume's manifest, as JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest: Option<String>,
    /// The size of a volume or a bucket, where it was known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// The capacity of a volume whose disk is erased, or zero if that is not known. A volume without
    /// this leaves its disk. In format 1 a namespace has it, for the volumes of its claims.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub erased_bytes: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    /// When it was first recorded.
    pub at: Timestamp,
    pub updated_at: Timestamp,
    pub attempts: u32,
    pub outcome: Outcome,
    pub detail: Option<String>,
    /// Set before the first of a bucket's objects is deleted, and never cleared.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub emptying_began: bool,
    /// Where the data of a deleted volume still is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk: Option<Disk>,
    #[serde(flatten)]
    pub intent: Intent,
}

/// As much of an entry as it takes to settle it.
#[derive(Clone, Debug)]
pub struct Unsettled {
    pub action: Action,
    pub outcome: Outcome,
    pub updated_at: Timestamp,
    pub emptying_began: bool,
    pub attempts: u32,
    pub detail: Option<String>,
    /// When the daemon may try a failed delete again.
    pub retry_at: Option<Timestamp>,
    /// Whether the last try is known to have had no effect.
    pub was_refused: bool,
}

/// As much of a delete that is done as it takes to count it.
#[derive(Clone, Debug)]
pub struct Deleted {
    /// When it was seen absent.
    pub at: Timestamp,
    pub group: GroupId,
    pub resource: ResourceId,
    pub cause: Cause,
    pub about: About,
    pub bytes: Option<u64>,
    pub erased_bytes: Option<u64>,
}

/// The outcome to write to one entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conclusion {
    pub group: GroupId,
    pub action: Action,
    pub outcome: Outcome,
    pub detail: Option<String>,
    pub retry_at: Option<Timestamp>,
    pub was_refused: bool,
}

impl Intent {
    /// Whether this deletes a volume and nobody erases its disk. Such an entry never expires.
    pub fn leaves_a_disk(&self) -> bool {
        self.action.kind() == Some(Kind::Volume) && self.erased_bytes.is_none()
    }
}

impl Entry {
    /// The entry as a delete that was seen to be done, if it is one.
    pub fn deleted(&self) -> Option<Deleted> {
        let Intent { group, action, cause, about, bytes, erased_bytes, .. } = self.intent.clone();
        let (Action::Delete { resource }, Outcome::Done) = (action, self.outcome) else {
            return None;
        };
        Some(Deleted { at: self.updated_at, group, resource, cause, about, bytes, erased_bytes })
    }
}

impl Deleted {
    /// The space that it gave back. Every figure of freed space comes from here.
    pub fn freed(&self) -> Space {
        let kind = self.resource.kind;
        Space::of(kind, if kind == Kind::Bucket { self.bytes } else { self.erased_bytes })
    }

    pub fn left_a_disk(&self) -> bool {
        self.resource.kind == Kind::Volume && self.erased_bytes.is_none()
    }
}

impl Conclusion {
    pub fn key(&self) -> String {
        self.action.key(&self.group)
    }
}

impl Action {
    /// `None` for an expiry, which sorts before the deletes that it leads to.
    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Expire { .. } => None,
            Self::Delete { resource } => Some(resource.kind),
        }
    }

    /// The entry's `_id`. It depends only on what is acted on, so a retry or a second instance
    /// arrives at the same entry.
    pub fn key(&self, group: &GroupId) -> String {
        match self {
            Self::Expire { booking, start, from, .. } => {
                format!("booking/{booking}/{from}/{}", start.as_millisecond())
            }
            Self::Delete { resource: ResourceId { kind, name, location, uid } } => {
                let [location, uid] = [location, uid].map(|part| part.as_deref().unwrap_or("-"));
                format!("{kind}/{group}/{location}/{name}/{uid}")
            }
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Expire { booking, from, to, .. } => {
                write!(f, "expire booking {booking} ({from} to {to})")
            }
            Self::Delete { resource } => write!(f, "delete {resource}"),
        }
    }
}

impl From<RecordRef> for RecordCopy {
    fn from(record: RecordRef) -> Self {
        Self {
            kind: record.kind,
            id: record.id.to_string(),
            state: record.state,
            start: record.start,
        }
    }
}

/// The deletes of one run that the server has carried out, each with its number of tries.
#[derive(Debug, Default)]
pub struct EarlierDeletes(pub Vec<(ResourceId, u32)>);

impl EarlierDeletes {
    /// How often a resource of this name was deleted before this one was created. An account has no
    /// UID, so all of its deletes share one entry.
    pub fn count(&self, resource: &ResourceId) -> u32 {
        let ResourceId { kind, name, location, uid } = resource;
        let namesakes = (self.0.iter())
            .filter(|(it, _)| (&it.kind, &it.name, &it.location) == (kind, name, location));
        let times = |(earlier, tries): &(ResourceId, u32)| match uid {
            Some(_) => u32::from(earlier.uid != *uid),
            None => *tries,
        };
        namesakes.map(times).fold(0, u32::saturating_add)
    }
}
