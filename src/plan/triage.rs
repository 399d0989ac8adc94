//! What is worth reading. A scan should cost what there is to do, so a healthy group is recognised
//! from its open records alone, and a backlog is taken a page at a time.

use jiff::Timestamp;

use super::{Hosting, Moment, Observed, Policy, judge};
use crate::model::{GroupId, Phase, RecordKind, Records};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Triage {
    Healthy,
    /// Healthy, with an overdue booking that waits behind a running record whatever else exists.
    Overrunning,
    /// Healthy, with an overdue booking whose expiry turns on signs of life.
    Overdue,
    /// Its resources and the rest of its records must be read.
    Suspect,
}

/// Sorts a group by its summary: its open and unreadable records, and whether it has executions.
/// The closed records that this leaves out can turn a suspect's verdict, but never a healthy one's.
pub fn triage(id: GroupId, summary: Records, policy: &Policy, moment: Moment) -> Triage {
    let seen = Observed::new(id, summary, Hosting::NotHere);
    let records = || seen.records.iter();
    if !judge(&seen, policy, moment).is_healthy() || seen.records.undated().next().is_some() {
        Triage::Suspect
    } else if !records()
        .any(|record| record.kind == RecordKind::Booking && policy.is_overdue(&record, moment))
    {
        Triage::Healthy
    } else if records().any(|record| record.state.phase() == Phase::Running) {
        Triage::Overrunning
    } else {
        Triage::Overdue
    }
}

/// Whether a few calls for each of the `wanted` groups cost less than listing all the `total`.
pub fn is_cheaper_by_name(wanted: usize, total: usize) -> bool {
    wanted <= (total / 50).max(8)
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
