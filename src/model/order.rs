//! An order is a stored pause, keep or release, with who gave it, when and why.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{EnumIter, EnumString, IntoStaticStr};

use super::text::{counted, time};
use super::{Fingerprint, GroupId, OrderId, Records, ResourceId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    pub id: OrderId,
    pub at: Timestamp,
    pub by: String,
    pub why: Option<String>,
    #[serde(flatten)]
    pub directive: Directive,
    /// Set once it is no longer in effect, unless it simply expired.
    #[serde(default)]
    pub ended: Option<Ending>,
    /// When `ended` was set, which is the last time that its document was written.
    #[serde(skip)]
    pub ended_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Directive {
    /// `tripped_by` is empty in an operator's pause, and names the runs in the breaker's.
    Pause {
        until: Option<Timestamp>,
        tripped_by: Vec<GroupId>,
    },
    Resume {
        ends: Vec<OrderId>,
        accepts: Vec<GroupId>,
    },
    Keep {
        group: GroupId,
        until: Option<Timestamp>,
        /// The releases that it takes back.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        ends: Vec<OrderId>,
        #[serde(default)]
        chosen_by: ChosenBy,
    },
    ClearKeep {
        group: GroupId,
        ends: Vec<OrderId>,
    },
    Release(Release),
}

/// How `keep` was told which runs to keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChosenBy {
    #[default]
    Id,
    Workflow,
    Creator,
    WorkflowAndCreator,
}

/// What the operator saw of a run when releasing it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Release {
    pub group: GroupId,
    pub records: Fingerprint,
    /// The same once its overdue bookings have been expired, if it had any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub records_once_expired: Option<Fingerprint>,
    pub newest_pod: Option<Timestamp>,
    pub resources: Vec<ResourceId>,
    /// Whether the data is deleted without waiting for its retention period.
    #[serde(default)]
    pub now: bool,
    /// Whether `volumes.erase_retained` was on, so that the preview showed which disks are erased.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub erases_retained: bool,
    /// The settings when it was given, which a shorter one must not undercut.
    #[serde(default)]
    pub wait: DataWait,
}

impl Release {
    /// Whether these are the records that the operator saw. An expiry says nothing new about them.
    pub fn is_about(&self, records: &Records) -> bool {
        let now = records.fingerprint();
        now == self.records || Some(now) == self.records_once_expired
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataWait {
    pub volume_seconds: i64,
    pub bucket_seconds: i64,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    EnumIter,
    EnumString,
    IntoStaticStr,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Ending {
    /// A later order names it.
    Countermanded,
    /// The runs that tripped the breaker were repaired or no longer exist.
    Lifted,
    /// The released resources have been deleted.
    Done,
    /// The released run showed a sign of being in use again.
    Lapsed,
}

/// As much of a pause or a keep as a reason quotes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub by: String,
    pub at: Timestamp,
    pub until: Option<Timestamp>,
    pub why: Option<String>,
}

impl Order {
    /// The author of the pauses that the daemon gives itself.
    pub const BREAKER: &str = "the breaker";

    /// The author of the replacement for a stored order that cannot be read. The replacement is a
    /// keep if the run is known, or else a pause.
    pub const UNREADABLE: &str = "an unreadable order";

    pub fn is_unreadable(&self) -> bool {
        self.by == Self::UNREADABLE
    }

    /// `None` for an order about the whole site.
    pub fn group(&self) -> Option<&GroupId> {
        match &self.directive {
            Directive::Pause { .. } | Directive::Resume { .. } => None,
            Directive::Keep { group, .. }
            | Directive::ClearKeep { group, .. }
            | Directive::Release(Release { group, .. }) => Some(group),
        }
    }

    /// When it expires. An order that only ends others expires as soon as it is given.
    pub fn until(&self) -> Option<Timestamp> {
        match &self.directive {
            Directive::Pause { until, .. } | Directive::Keep { until, .. } => *until,
            Directive::Resume { .. } | Directive::ClearKeep { .. } => Some(self.at),
            Directive::Release(_) => None,
        }
    }

    pub fn is_in_effect(&self, now: Timestamp) -> bool {
        self.ended.is_none() && self.until().is_none_or(|until| now < until)
    }

    /// The orders that it countermands.
    pub fn ends(&self) -> &[OrderId] {
        match &self.directive {
            Directive::Resume { ends, .. }
            | Directive::Keep { ends, .. }
            | Directive::ClearKeep { ends, .. } => ends,
            Directive::Pause { .. } | Directive::Release(_) => &[],
        }
    }

    /// The runs that made the breaker give it.
    pub fn tripped_by(&self) -> &[GroupId] {
        if let Directive::Pause { tripped_by, .. } = &self.directive { tripped_by } else { &[] }
    }

    pub fn signature(&self) -> Signature {
        Signature { by: self.by.clone(), at: self.at, until: self.until(), why: self.why.clone() }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "by {} since {}", self.by, time(self.at))?;
        self.until.map_or(Ok(()), |until| write!(f, " until {}", time(until)))?;
        self.why.as_ref().map_or(Ok(()), |why| write!(f, ": {why}"))
    }
}

impl fmt::Display for Directive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = |until: &Option<Timestamp>| {
            until.map(|until| format!(" until {}", time(until))).unwrap_or_default()
        };
        match self {
            Self::Pause { until, .. } => write!(f, "pause{}", ending(until)),
            Self::Resume { ends, .. } => {
                write!(f, "resume, ending {}", counted(ends.len(), "pause"))
            }
            Self::Keep { group, until, .. } => write!(f, "keep {group}{}", ending(until)),
            Self::ClearKeep { group, .. } => write!(f, "stop keeping {group}"),
            Self::Release(Release { group, resources, now, .. }) => {
                let data = if *now { ", including its data" } else { "" };
                write!(f, "release {} of {group}{data}", counted(resources.len(), "resource"))
            }
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Countermanded => "ended by a later order",
            Self::Lifted => "ended automatically: its runs were repaired or deleted",
            Self::Done => "done",
            Self::Lapsed => "cancelled: the records changed, or the run was used again",
        })
    }
}
