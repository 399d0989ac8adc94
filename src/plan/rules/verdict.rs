//! The verdict on a run. All of its records decide it together, never a single one.

use std::fmt;

use super::launch;
use crate::model::{Phase, Probe, RecordKind, RecordRef};
use crate::plan::{Holders, LaunchCheck, Moment, Observed, Policy, Reason, after};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It has no record, or one that cannot be read. Nothing is touched.
    Unknown(Reason),
    Live {
        holders: Holders,
        stale: bool,
    },
    Finished(Finish),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    ExecutionsClosed,
    BookingsClosed,
}

pub fn judge(seen: &Observed, policy: &Policy, moment: Moment) -> Verdict {
    let records = &seen.records;
    if let Some(record) = records.unreadable.iter().min() {
        return Verdict::Unknown(Reason::UnreadableRecord(record.clone()));
    }
    if records.is_empty() {
        return Verdict::Unknown(Reason::Unclaimed);
    }

    let overdue = |record: &RecordRef| policy.is_overdue(record, moment);
    let mut open: Vec<_> = records.open().collect();
    let all_closed = |kind| !open.iter().any(|record| record.kind == kind);

    if records.has(RecordKind::Execution) && all_closed(RecordKind::Execution) {
        // A booking left running is what a missed "done" event looks like, so it protects nothing.
        // An overdue booking protects the run during the warm-up, since its scheduler may be about
        // to launch it.
        open.retain(|booking| {
            booking.state.phase() == Phase::Waiting && (moment.warming_up || !overdue(booking))
        });
        if open.is_empty() {
            return Verdict::Finished(Finish::ExecutionsClosed);
        }
    } else if records.has(RecordKind::Booking) && all_closed(RecordKind::Booking) {
        let never_ran = || open.iter().all(overdue) && launch::doubt(seen, moment).is_none();
        if open.is_empty() || never_ran() {
            return Verdict::Finished(Finish::BookingsClosed);
        }
    }

    let stale = open.iter().all(|record| is_stale(record, policy, moment));
    Verdict::Live { holders: Holders::of(open), stale }
}

fn is_stale(record: &RecordRef, policy: &Policy, moment: Moment) -> bool {
    let ran_too_long = record.state.phase() == Phase::Running
        && record.start.is_some_and(|start| moment.is_past(after(start, policy.stale_after)));
    ran_too_long
        || policy.is_overdue(record, moment)
        || record.end.is_some_and(|end| moment.is_past(end))
}

impl Observed {
    /// Whether activity had a say in the verdict or an expiry, whatever they showed.
    pub fn rests_on_activity(&self, policy: &Policy, moment: Moment) -> bool {
        Self::new(self.id.clone(), self.records.clone(), self.hosting)
            .needs_activity(policy, moment)
    }

    /// Whether the verdict or an expiry waits for a look into the run's buckets.
    pub fn needs_objects(&self, policy: &Policy, moment: Moment) -> bool {
        self.activity.filled_bucket == Probe::NotMade
            && self.bucket_counts_as_activity(moment.now)
            && self.needs_activity(policy, moment)
            && LaunchCheck::of_pods(self, moment.now) == LaunchCheck::Idle
    }

    /// Whether activity could change the verdict or an expiry.
    pub fn needs_activity(&self, policy: &Policy, moment: Moment) -> bool {
        let records = &self.records;
        records.iter().any(|record| policy.is_overdue(&record, moment))
            && !records.iter().any(|record| record.state.phase() == Phase::Running)
            && matches!(judge(self, policy, moment), Verdict::Live { .. })
    }
}

impl Verdict {
    /// Why the run's resources stay, unless it is finished.
    pub fn hold(&self) -> Option<Reason> {
        match self {
            Self::Unknown(reason) => Some(reason.clone()),
            Self::Live { holders, stale: false } => Some(Reason::Live(holders.clone())),
            Self::Live { holders, stale: true } => Some(Reason::Stale(holders.clone())),
            Self::Finished(_) => None,
        }
    }

    /// Live, with nothing to suggest that it should not be.
    pub fn is_healthy(&self) -> bool {
        matches!(self, Self::Live { stale: false, .. })
    }

    pub fn label(&self) -> &'static str {
        match self {
            Self::Unknown(_) => "unknown",
            Self::Live { stale: false, .. } => "live",
            Self::Live { stale: true, .. } => "stale",
            Self::Finished(_) => "finished",
        }
    }

    pub fn is_finished(&self) -> bool {
        matches!(self, Self::Finished(_))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown(reason) => reason.fmt(f),
            Self::Live { holders, .. } => holders.fmt(f),
            Self::Finished(Finish::ExecutionsClosed) => {
                f.write_str("every execution has ended and no booking is scheduled")
            }
            Self::Finished(Finish::BookingsClosed) => {
                f.write_str("every booking has ended and no execution is running or scheduled")
            }
        }
    }
}
