//! What a scan is asked to do. Each command builds one, and no stage asks which command it serves.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Caps, Observed, Preview, Reviewed};
use crate::model::GroupId;

#[derive(Clone, Debug)]
pub struct Request {
    /// False for a dry run, which writes nothing anywhere.
    pub apply: bool,
    /// Whether overdue bookings are closed, and not only reported.
    pub expire: bool,
    pub selection: Selection,
    /// Runs that are selected in any case.
    pub named: BTreeSet<GroupId>,
    pub caps: Caps,
    /// Set to preview a release. A real one is an order, which every scan obeys.
    pub preview: Option<Preview>,
    /// Whether retention counts from the records' dates, and not from the first sight of them.
    pub backdate: bool,
    /// Nothing outside this saved plan is written.
    pub reviewed: Option<Reviewed>,
    /// Whether a failed delete waits for its retry time.
    pub backs_off: bool,
    /// Whether expiry waits until MongoDB has answered for `bookings.start_grace`.
    pub warms_up: bool,
    /// Whether the breaker pauses the site when it trips. Otherwise the report says that it would.
    pub may_pause: bool,
    /// How long MinIO gets for each stage. What takes longer is left to another scan.
    pub minio_time: Duration,
    /// Whether the caller needs each run's plan, which takes more memory than its report.
    pub returns_plans: bool,
}

/// Which runs a scan takes, besides the named ones. `rules/selection.rs` has the rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    /// Those that have something to do now. This is the bookings scan.
    Due,
    /// Those that have resources and are not healthy. This is the infra scan.
    Unhealthy,
    /// Those that have resources.
    All,
    NamedOnly,
}

impl Request {
    /// A `minio_time` for a scan that must not be delayed. A MinIO server can hang, and a new
    /// process may have minutes of account policies to read.
    pub const SHORT_MINIO_TIME: Duration = Duration::from_secs(5);

    /// A dry run of expiry and of every teardown, which each command then adjusts.
    pub fn everything(caps: Caps) -> Self {
        Self {
            apply: false,
            expire: true,
            selection: Selection::Unhealthy,
            named: BTreeSet::new(),
            caps,
            preview: None,
            backdate: false,
            reviewed: None,
            backs_off: true,
            warms_up: false,
            may_pause: false,
            minio_time: Duration::MAX,
            returns_plans: false,
        }
    }

    /// The same request for these runs alone. A single run competes with no other for the cap.
    pub fn about(mut self, named: BTreeSet<GroupId>) -> Self {
        if named.len() == 1 {
            self.caps.teardowns = 1;
        }
        Self { selection: Selection::NamedOnly, named, ..self }
    }

    /// With a saved plan, the operator has confirmed only the records that it was made from.
    pub(super) fn backdates(&self, seen: &Observed) -> bool {
        self.backdate && self.reviewed.as_ref().is_none_or(|reviewed| reviewed.has_records_of(seen))
    }

    /// Whether the run's resources are reported even if it is healthy.
    pub(super) fn lists_if_healthy(&self, group: &GroupId) -> bool {
        matches!(self.selection, Selection::All | Selection::NamedOnly)
            || self.reviewed.as_ref().is_some_and(|reviewed| reviewed.has(group))
    }
}
