//! What became of one resource or one booking.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use crate::model::text::time;
use crate::model::{
    Blocker, Detail, Kind, Probe, Reach, RecordId, Resource, ResourceId, Space, State, Writes,
};
use crate::plan::{Expiry, Reason, Status};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Line {
    #[serde(flatten)]
    pub id: ResourceId,
    pub status: Status,
    pub reason: Option<Reason>,
    /// When it may be deleted. `None` while something without an end protects it, and after it was
    /// deleted.
    pub due_at: Option<Timestamp>,
    pub created_at: Option<Timestamp>,
    pub bytes: Option<u64>,
    pub terminating_since: Option<Timestamp>,
    pub blockers: Vec<Blocker>,
    /// Only for a bucket in the preview of a release.
    #[serde(flatten)]
    pub last_write: Option<Box<LastWrite>>,
    /// Whether deleting it erases its data. Most volumes' disks outlast their objects.
    #[serde(rename = "erases_data")]
    pub is_erased: bool,
    /// This scan set about deleting it.
    #[serde(skip)]
    pub was_tried: bool,
    /// This scan was the first to learn of the status, so it is the one to count it.
    #[serde(skip)]
    pub is_news: bool,
}

impl Line {
    pub fn new(resource: &Resource, status: Status, reason: Option<Reason>) -> Self {
        let blockers = match &reason {
            Some(Reason::Stuck { blockers, .. }) => blockers.clone(),
            _ => resource.blockers(),
        };
        Self {
            id: resource.id.clone(),
            status,
            reason,
            due_at: None,
            created_at: resource.created_at,
            bytes: resource.bytes,
            terminating_since: resource.deleting_since,
            blockers,
            last_write: None,
            is_erased: false,
            was_tried: false,
            is_news: false,
        }
    }

    pub fn gone(id: ResourceId) -> Self {
        Self::new(&Resource::new(id, Detail::None), Status::Gone, None)
    }

    /// After a failed delete, shows what every later reader will: that it waits to be tried again.
    pub fn await_retry(&mut self) {
        let has_failed = self.was_tried && matches!(self.status, Status::Failed | Status::Blocked);
        if let (true, Some(until), Some(cause)) = (has_failed, self.due_at, &self.reason) {
            let reason = Reason::BackingOff { until, cause: cause.to_string() };
            (self.status, self.reason) = (reason.status(), Some(reason));
        }
    }

    /// The space that it takes, unless it is only named like the run's.
    pub fn space(&self) -> Space {
        Space::of(self.id.kind, self.bytes.filter(|_| self.takes_space()))
    }

    pub fn takes_space(&self) -> bool {
        matches!(self.id.kind, Kind::Bucket | Kind::Volume)
            && self.reason != Some(Reason::LookAlike)
    }

    /// The space that deleting it would free.
    pub fn space_to_free(&self) -> Space {
        if self.is_erased { self.space() } else { Space::default() }
    }

    /// Whether it is due or being deleted, and nothing is known to block that.
    pub fn is_going(&self) -> bool {
        matches!(self.status, Status::Planned | Status::Pending)
            && !matches!(self.reason, Some(Reason::Stuck { .. }))
    }

    /// The code of its reason, or `due` if nothing protects it.
    pub fn code(&self) -> &'static str {
        self.reason.as_ref().map_or("due", Reason::code)
    }

    /// The deadline of what is being kept until then.
    pub fn kept_until(&self) -> Option<Timestamp> {
        self.due_at.filter(|_| self.status == Status::Kept)
    }

    pub(super) fn seen_gone(&mut self) {
        *self = Self {
            created_at: self.created_at,
            bytes: self.bytes,
            is_erased: self.is_erased,
            ..Self::gone(self.id.clone())
        };
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LastWrite {
    last_written_at: Option<Timestamp>,
    /// False if the bucket could not be listed to its end, so that there may be a later write.
    all_writes_seen: bool,
}

impl LastWrite {
    pub fn of(writes: &Probe<Writes>) -> Self {
        let found = writes.found();
        Self {
            last_written_at: found.and_then(|it| it.dates().max()),
            all_writes_seen: found.is_some_and(|it| it.reach == Reach::Whole),
        }
    }
}

impl fmt::Display for LastWrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.last_written_at, self.all_writes_seen) {
            (Some(at), true) => write!(f, "last written {}", time(at)),
            (Some(at), false) => write!(f, "last written {} or later", time(at)),
            (None, true) => f.write_str("never written, or emptied since"),
            (None, false) => f.write_str("last write not known"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ExpiryLine {
    pub booking: RecordId,
    pub from: State,
    pub to: State,
    pub status: Status,
    pub reason: Option<Reason>,
}

impl ExpiryLine {
    pub fn new(expiry: &Expiry, status: Status, reason: Option<Reason>) -> Self {
        Self { booking: expiry.booking.clone(), from: expiry.from, to: expiry.to, status, reason }
    }

    pub fn held(expiry: &Expiry, reason: Reason) -> Self {
        Self::new(expiry, reason.status(), Some(reason))
    }
}
