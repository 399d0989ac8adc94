//! A backlog of overdue bookings is taken a page at a time, and never delays today's bookings.

use std::cmp::Reverse;

use jiff::Timestamp;

use crate::model::GroupId;
use crate::plan::{Caps, GroupPlan, Reason, Request, Stored};

/// Of one run's bookings that wait for a later scan, this many are listed and the rest are counted.
const LISTED_DEFERRALS: usize = 20;

/// A stretch of the overdue bookings, in the database's own order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BacklogPage {
    pub skip: usize,
    pub size: usize,
}

impl BacklogPage {
    /// Larger than the cap, so that the cap is still reached when some bookings are protected.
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

/// Gives the cap to runs with resources first, then to the most recent, and last to those that failed
/// before. `backlog` is the number of all overdue bookings, if that is more than were read. Returns
/// how many wait for a later scan and have no step of their own.
pub fn admit_expiries(
    groups: &mut [GroupPlan],
    has_resources: impl Fn(&GroupId) -> bool,
    backlog: Option<usize>,
    request: &Request,
    stored: &Stored,
    caps: &mut Caps,
) -> usize {
    groups.sort_by_cached_key(|group| {
        let latest = group.expiries.iter().map(|step| step.expiry.start).max();
        (stored.last_failure(group.id()), !has_resources(group.id()), Reverse(latest))
    });
    let read = groups.iter().map(|group| group.expiries.len()).sum();
    let mut unlisted = backlog.map_or(0, |total| total.saturating_sub(read));
    for group in groups {
        for step in group.expiries.iter_mut().filter(|step| step.hold.is_none()) {
            step.hold = match caps.admit_expiry(&step.expiry.booking) {
                true => (!request.expire).then_some(Reason::AwaitingExpiry),
                false => Some(Reason::CapReached),
            };
        }
        let is_backlog = backlog.is_some() && !has_resources(group.id());
        let (before, mut listed) = (group.expiries.len(), 0);
        group.expiries.retain(|step| {
            let waits = matches!(
                step.hold,
                Some(
                    Reason::CapReached
                        | Reason::Paused(_)
                        | Reason::WarmingUp
                        | Reason::AwaitingExpiry
                )
            );
            listed += usize::from(waits);
            !waits || (!is_backlog && listed <= LISTED_DEFERRALS)
        });
        unlisted += before - group.expiries.len();
    }
    unlisted
}
