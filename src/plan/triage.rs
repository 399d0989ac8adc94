//! What is worth reading. A scan should cost what there is to do, so a healthy group is recognised
//! from its open records alone, a waiting one from its clock, and a backlog is taken a page at a time.

use jiff::Timestamp;

use super::rules::wait::Wait;
use super::{Hosting, Moment, Observed, Policy, Reason, Stored, Verdict, judge};
use crate::model::{GroupId, Kind, Phase, RecordKind, Records};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Triage {
    Healthy,
    /// Healthy, with an overdue booking that waits behind a running record whatever else exists.
    Overrunning,
    /// Healthy, with an overdue booking whose expiry turns on signs of life.
    Overdue,
    /// No open record holds it, so it is Finished or has no record at all.
    Closed,
    /// Stale, with nothing to expire.
    Stale,
    /// Anything else, which only its resources and the rest of its records can settle.
    Suspect,
}

/// Sorts a group by its summary: its open and unreadable records, and whether it has executions.
/// The closed records that this leaves out can turn a suspect's verdict, but never a healthy one's.
pub fn triage(id: GroupId, summary: Records, policy: &Policy, moment: Moment) -> Triage {
    let seen = Observed::new(id, summary, Hosting::NotHere);
    let records = &seen.records;
    let overdue = || records.iter().filter(|record| policy.is_overdue(record, moment));
    match judge(&seen, policy, moment) {
        _ if records.undated().next().is_some() => Triage::Suspect,
        Verdict::Live { stale: false, .. } => {
            if !overdue().any(|record| record.kind == RecordKind::Booking) {
                Triage::Healthy
            } else if records.iter().any(|record| record.state.phase() == Phase::Running) {
                Triage::Overrunning
            } else {
                Triage::Overdue
            }
        }
        _ if overdue().next().is_some() => Triage::Suspect,
        Verdict::Live { stale: true, .. } => Triage::Stale,
        Verdict::Finished(_) | Verdict::Unknown(Reason::Unclaimed) => Triage::Closed,
        Verdict::Unknown(_) => Triage::Suspect,
    }
}

impl Triage {
    pub fn is_healthy(self) -> bool {
        matches!(self, Self::Healthy | Self::Overrunning | Self::Overdue)
    }
}

impl Stored {
    /// Tells from a Finished group's clock alone that neither its namespace nor its buckets are due.
    /// A closer look could only put them off further.
    pub fn is_waiting(&self, now: Timestamp) -> impl Fn(&GroupId, bool) -> bool {
        let pauses = self.orders.paused_time(now);
        move |group, has_namespace| {
            let Some(clock) = self.clock(group) else { return false };
            let wait = Wait::new(clock, clock.periods, &pauses, now);
            let waits = |kind| wait.retained(kind).is_some();
            let namespace_waits =
                waits(Kind::Namespace) || (clock.namespace_holds_data && waits(Kind::Volume));
            self.orders.keep_hold(group, now).is_some()
                || (waits(Kind::Bucket) && (namespace_waits || !has_namespace))
        }
    }
}

/// A stretch of the overdue bookings, in the database's own order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BacklogPage {
    pub skip: usize,
    pub size: usize,
}

impl BacklogPage {
    /// Larger than the cap, so that bookings which are held do not leave it unused.
    pub fn first(expiries_per_scan: usize) -> Self {
        Self { skip: 0, size: expiries_per_scan.saturating_mul(2).max(100) }
    }

    /// The page to read of a backlog of `total`. It moves on every hour, so that bookings which can never
    /// be expired do not block those behind them.
    pub fn of_backlog(self, total: usize, now: Timestamp) -> Self {
        let hour = now.as_second().unsigned_abs() as usize / 3600;
        let start = hour.checked_rem(total.div_ceil(self.size)).unwrap_or(0) * self.size;
        Self { skip: start.min(total.saturating_sub(self.size)), ..self }
    }
}
