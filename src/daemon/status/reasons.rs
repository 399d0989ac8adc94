//! Which of a group's reasons the daemon shows.

use crate::plan::Reason;
use crate::report::Group;

/// The group's reasons, without `stale` if all that it needs is an expiry that will come by itself.
pub fn shown(group: &Group) -> Vec<Reason> {
    let mut holds = group.expiries.iter().filter_map(|line| line.reason.as_ref());
    let awaits_its_turn = holds
        .any(|hold| matches!(hold, Reason::WarmingUp | Reason::CapReached | Reason::Paused(_)));
    let mut reasons = group.reasons();
    reasons.retain(|reason| match reason {
        // An infra scan plans no expiry, so whether one is coming is for the bookings scan to say.
        Reason::Stale(_) if group.expiries.is_empty() => !group.awaits_expiry,
        Reason::Stale(_) => !awaits_its_turn,
        _ => true,
    });
    reasons
}
