//! What a scan is asked to do. Each command builds one, and no stage asks which command it serves.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Caps, Observed, Preview, Reviewed};
use crate::model::{GroupId, ResourceId, ServerName};

#[derive(Clone, Debug)]
pub struct Request {
    /// False for a dry run, which writes nothing anywhere.
    pub apply: bool,
    /// Whether overdue bookings are closed.
    pub expire: bool,
    pub groups: Selection,
    pub detailing: Detailing,
    pub caps: Caps,
    /// Set to preview a release. A real one is an order, which every scan obeys.
    pub preview: Option<Preview>,
    /// Whether retention counts from the records' dates, and not from the first sight of them.
    pub backdate: bool,
    /// Nothing outside this saved plan is written.
    pub reviewed: Option<Reviewed>,
    /// Nobody is watching: failed steps back off, expiry warms up, and the breaker may pause.
    pub unattended: bool,
    /// How long a MinIO server may take over a listing before it is left to another scan.
    pub listing_time: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    /// Every group that has a resource of any kind.
    All,
    /// The groups that have a namespace or a bucket, and these.
    Likely(BTreeSet<GroupId>),
    Only(BTreeSet<GroupId>),
}

/// How much is read beyond what the rules need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detailing {
    None,
    /// Also whether the buckets of groups that are not Finished hold objects.
    SignsOfLife,
    /// Also the names and resources of healthy groups, and every named group even if it has none.
    EveryGroup,
    /// Also every bucket's tags and last write, and the resources of healthy groups.
    Full,
}

/// What passes through the stages on its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Expiry,
    Cluster,
    Server(ServerName),
}

impl Request {
    /// A `listing_time` for a scan that has to keep its own pace. A MinIO server can hang, and a new
    /// process has minutes of policies to read.
    pub const PROMPT_LISTING: Duration = Duration::from_secs(5);

    /// A dry run of expiry and of every teardown, which each command then adjusts.
    pub fn everything(caps: Caps) -> Self {
        Self {
            apply: false,
            expire: true,
            groups: Selection::All,
            detailing: Detailing::None,
            caps,
            preview: None,
            backdate: false,
            reviewed: None,
            unattended: false,
            listing_time: Duration::MAX,
        }
    }

    /// The frequent scan, which lists only namespaces and buckets until a teardown needs more.
    pub fn is_bookings_scan(&self) -> bool {
        matches!(self.groups, Selection::Likely(_))
    }

    /// Whether groups of which nothing is due are only counted. A dry run is for a reader, who is
    /// shown them all.
    pub fn leaves_the_idle(&self) -> bool {
        self.is_bookings_scan() && (self.apply || self.unattended) && !self.backdate
    }

    /// Whether the breaker pauses the site when it trips. Otherwise the report says that it would.
    pub fn may_pause(&self) -> bool {
        self.apply && self.unattended
    }

    /// With a saved plan, the operator has vouched only for the records that it was made from.
    pub(super) fn backdates(&self, seen: &Observed) -> bool {
        self.backdate && self.reviewed.as_ref().is_none_or(|reviewed| reviewed.has_records_of(seen))
    }

    /// The groups that are read in full whatever exists.
    pub fn named(&self) -> impl Iterator<Item = &GroupId> {
        let selected = match &self.groups {
            Selection::All => None,
            Selection::Likely(groups) | Selection::Only(groups) => Some(groups),
        };
        selected.into_iter().flatten().chain(self.reviewed.iter().flat_map(Reviewed::groups))
    }

    /// Whether the group's resources are listed even if it is healthy.
    pub(super) fn lists_in_any_case(&self, group: &GroupId) -> bool {
        matches!(self.detailing, Detailing::EveryGroup | Detailing::Full)
            || self.reviewed.as_ref().is_some_and(|reviewed| reviewed.has(group))
    }

    /// These groups alone, in full. A lone group competes with no other for the cap.
    pub fn about(mut self, groups: BTreeSet<GroupId>) -> Self {
        if groups.len() == 1 {
            self.caps.teardowns = 1;
        }
        Self { groups: Selection::Only(groups), detailing: Detailing::Full, ..self }
    }
}

impl Selection {
    pub fn allows(&self, group: &GroupId) -> bool {
        match self {
            Self::All | Self::Likely(_) => true,
            Self::Only(groups) => groups.contains(group),
        }
    }
}

impl Part {
    pub fn has(&self, resource: &ResourceId) -> bool {
        match self {
            Self::Expiry => false,
            Self::Cluster => !resource.kind.is_in_minio(),
            Self::Server(name) => {
                resource.kind.is_in_minio() && resource.location.as_deref() == Some(name.as_str())
            }
        }
    }
}
