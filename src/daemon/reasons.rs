//! Which of a group's reasons the daemon shows, and the plain words that it shows them under.

use jiff::Timestamp;

use crate::model::{Phase, RecordKind, RecordRef};
use crate::plan::Reason;
use crate::report::Group;

/// The group's reasons, without `stale` if all that it needs is an expiry that will come by itself.
pub(super) fn shown(group: &Group) -> Vec<Reason> {
    let is_overdue_booking = |record: &RecordRef| {
        record.kind == RecordKind::Booking
            && record.state.phase() == Phase::Waiting
            && record.start.is_some_and(|start| start < Timestamp::now())
    };
    let mut holds = group.expiries.iter().filter_map(|line| line.reason.as_ref());
    let awaits_its_turn = holds
        .any(|hold| matches!(hold, Reason::WarmingUp | Reason::CapReached | Reason::Paused(_)));
    let mut reasons = group.reasons();
    reasons.retain(|reason| match reason {
        // An infra scan plans no expiry, so whether one is coming is for the bookings scan to say.
        Reason::Stale(holders) if group.expiries.is_empty() => {
            !holders.first.iter().any(is_overdue_booking)
        }
        Reason::Stale(_) => !awaits_its_turn,
        _ => true,
    });
    reasons
}

/// A heading over the groups that have this reason.
pub(super) fn title(reason: &Reason) -> &'static str {
    match reason {
        Reason::Live(_) => "Running, or still to come",
        Reason::Stale(_) => "Long past their time, but the records never closed",
        Reason::Unclaimed => "Resources that no booking or execution claims",
        Reason::UnreadableRecord(_) => "A record cannot be read",
        Reason::NoStartDate(_) => "A record has no start date, so it never expires",
        Reason::Overrunning(_) => "Overdue, behind a step that is still running",
        Reason::SignsOfLife(_) => "Overdue, but the run seems to have launched",
        Reason::LifeUnchecked(_) => "Overdue, and whether the run launched could not be checked",
        Reason::WarmingUp => "Overdue, and waiting for the watchdog to warm up",
        Reason::InUse { .. } => "Still in use, although the records are closed",
        Reason::Paused(_) => "Waiting for the pause to end",
        Reason::KeepOrder(_) => "Kept by order",
        Reason::NotInPlan => "Not in the saved plan",
        Reason::KeepMarker { .. } => "Kept by a marker",
        Reason::MalformedMarker { .. } => {
            "A keep marker is mistyped, and keeps until it is corrected"
        }
        Reason::Booked { .. } => "Waiting for the booked time to end",
        Reason::Retained { .. } => "Waiting",
        Reason::TooLarge => "The bucket is too large to tell whether it is still written",
        Reason::CapReached => "Waiting for room in a later scan",
        Reason::BackingOff { .. } => "A delete failed, and will be tried again",
        Reason::LookAlike => "Named like a run's resources, but not by the rules",
        Reason::ForeignVolume => "A volume that the run used may be shared data",
        Reason::NotHostedHere => "Storage is here, but was not booked on this peer",
        Reason::PeerUnknown => "The watchdog cannot tell which peer it is",
        Reason::NodeReady => "A finished run's virtual node is still Ready",
        Reason::Replicated => "The bucket is replicated, so its replica could go too",
        Reason::SiteReplicated(_) => "Site replication would delete the bucket on every site",
        Reason::ObjectsLocked(_) => "Objects are locked against deletion",
        Reason::DeleteDenied => "A policy forbids deleting the bucket",
        Reason::ReleaseLapsed => "Used again while it was being released",
        Reason::WithNamespace => "Going with the namespace",
        Reason::TargetRemains(_) => "A node is waiting for its Target to go",
        Reason::ClaimRemains(_) => "A volume is waiting for its claim to go",
        Reason::LeftToProvisioner(_) => "A volume is being erased by its provisioner",
        Reason::Terminating { .. } => "Being deleted",
        Reason::Stuck { .. } => "Deleted, but something blocks it from going",
        Reason::Changed => "Changed during the scan",
        Reason::RecordsChanged => "The records changed during the scan",
        Reason::InProgress => "Being torn down by the other scan",
        Reason::Interrupted => "The scan ended first",
        Reason::ReadFailed(_) => "A check before a delete failed",
        Reason::Failed(_) => "A server refused or did not answer",
    }
}
