//! What each reason means for a write, for a release and for the operator: one row each.

use super::Reason;
use crate::plan::Status;

/// How much a reason concerns the operator.
#[derive(PartialEq)]
enum Concern {
    /// The ordinary course of things, and not worth a mention of its own.
    Routine,
    /// Worth knowing. It ends by itself, or a person asked for it.
    Mention,
    /// A person should look: it will not end well by itself, and nobody asked for it.
    Attention,
}

/// Whether a release covers a resource that its preview kept for the reason.
#[derive(PartialEq)]
enum OnRelease {
    /// The release overrules it, or it passes.
    Yields,
    /// It protects the resource or might hide something that does, or the resource is not the
    /// operator's to release.
    Holds,
}

/// The command that deals with a reason.
pub(super) enum Remedy {
    /// It passes by itself.
    Nothing,
    OfSite(&'static str),
    /// The words before and after the run's id.
    OfGroup(&'static str, &'static str),
    /// `release`, of the run or of all of this kind.
    ReleaseAll(&'static str),
}

const EXPLAIN: Remedy = Remedy::OfGroup("explain", "");
const DOCTOR: Remedy = Remedy::OfSite("doctor");

impl Reason {
    /// The last column is a heading over the runs that have the reason.
    #[rustfmt::skip]
    fn row(&self) -> (Status, Concern, OnRelease, Remedy, &'static str) {
        use {Concern::*, OnRelease::*, Remedy::*, Status::*};
        match self {
            Self::Live(_)                => (Kept,       Routine,   Holds,  Nothing,
                "Running, or scheduled to run"),
            Self::Stale(_)               => (Kept,       Attention, Yields, ReleaseAll("stale"),
                "Stale: not finished, although its end time has passed or it started long ago"),
            Self::Unclaimed              => (Kept,       Attention, Yields, ReleaseAll("unclaimed"),
                "Unclaimed (orphaned): no booking or execution has this id"),
            Self::UnreadableRecord(_)    => (Kept,       Attention, Yields, EXPLAIN,
                "A record cannot be read"),
            Self::NoStartDate(_)         => (Kept,       Attention, Yields, EXPLAIN,
                "An open record has no usable date"),
            Self::Overrunning(_)         => (Kept,       Mention,   Yields, Nothing,
                "A booking is overdue, but an earlier step is still running"),
            Self::SignsOfLife(_)         => (Kept,       Mention,   Yields, Nothing,
                "A booking is overdue, but the run seems to have started"),
            Self::LifeUnchecked(_)       => (Kept,       Attention, Holds,  DOCTOR,
                "Its pods or buckets could not be checked for activity"),
            Self::WarmingUp              => (Kept,       Mention,   Yields, Nothing,
                "A booking is overdue, and the watchdog has only just connected"),
            Self::AwaitingExpiry         => (Deferred,   Routine,   Yields, Nothing,
                "A booking is overdue, and will be expired soon"),
            Self::InUse { .. }           => (Kept,       Attention, Yields, OfGroup("release", ""),
                "Still in use, although it should be over"),
            Self::Booked { .. }          => (Kept,       Mention,   Yields, Nothing,
                "Waiting for the booked time to end"),
            Self::Retained { .. }        => (Kept,       Mention,   Yields, Nothing,
                "Waiting for its retention period to end"),
            Self::TooLarge               => (Kept,       Attention, Yields, OfGroup("release", " --now"),
                "The bucket is too large to check for recent writes"),
            Self::Restarting(_)          => (Kept,       Attention, Yields, EXPLAIN,
                "The deadline keeps starting again"),
            Self::ComesBack { .. }       => (Kept,       Attention, Yields, EXPLAIN,
                "A deleted resource keeps coming back"),
            Self::Paused(_)              => (Kept,       Mention,   Yields, OfSite("resume"),
                "Waiting for the pause to end"),
            Self::KeepOrder(_)           => (Kept,       Mention,   Holds,  OfGroup("keep", " --clear"),
                "Kept by the keep command"),
            Self::NotInPlan              => (Kept,       Mention,   Yields, OfSite("scan"),
                "Not in the saved plan"),
            Self::KeepMarker { .. }      => (Kept,       Mention,   Holds,  EXPLAIN,
                "Kept by a keep marker"),
            Self::MalformedMarker { .. } => (Kept,       Attention, Holds,  EXPLAIN,
                "A keep marker is mistyped, and protects until it is corrected"),
            Self::CapReached             => (Deferred,   Mention,   Yields, OfSite("scan --apply"),
                "Left for a later scan, because of the limit per scan"),
            Self::BackingOff { .. }      => (Kept,       Attention, Yields, OfSite("scan --apply"),
                "A delete failed, and will be tried again"),
            Self::LookAlike              => (Kept,       Attention, Holds,  DOCTOR,
                "The name contains a run's id, but does not match the naming rules"),
            Self::ForeignVolume { can_be_released } => (Kept, Attention, Holds,
                if *can_be_released { OfGroup("release", " --with-volumes") } else { Nothing },
                "The run used a volume that is not named for it"),
            Self::SharedDisk { .. }      => (Kept,       Attention, Holds,  EXPLAIN,
                "Something else also uses a volume's disk"),
            Self::NotHostedHere          => (Kept,       Attention, Holds,  DOCTOR,
                "The storage was not booked on this peer"),
            Self::PeerUnknown            => (Kept,       Attention, Holds,  DOCTOR,
                "The watchdog cannot tell which peer it is"),
            Self::NodeReady              => (Kept,       Attention, Yields, EXPLAIN,
                "A finished run's virtual node is still Ready"),
            Self::Replicated             => (Blocked,    Attention, Yields, EXPLAIN,
                "The bucket is replicated, so deleting it could delete its replica"),
            Self::SiteReplicated(_)      => (Blocked,    Attention, Yields, EXPLAIN,
                "Site replication would delete the bucket on every site"),
            Self::ObjectsLocked(_)       => (Blocked,    Attention, Yields, EXPLAIN,
                "Objects are locked against deletion"),
            Self::DeleteDenied           => (Blocked,    Attention, Yields, DOCTOR,
                "A policy forbids deleting the bucket"),
            Self::WithNamespace          => (Kept,       Routine,   Yields, Nothing,
                "Deleted together with the namespace"),
            Self::ProxyPodRemains(_)     => (Deferred,   Mention,   Yields, Nothing,
                "Waiting for Admiralty to remove delegate pods"),
            Self::TargetRemains(_)       => (Kept,       Mention,   Holds,  Nothing,
                "A node is waiting for its Target to be deleted"),
            Self::AgentRestarting        => (Kept,       Routine,   Yields, Nothing,
                "A node is waiting for Admiralty's agent to restart"),
            Self::ClaimRemains(_)        => (Kept,       Routine,   Yields, Nothing,
                "A volume is waiting for its claim to be deleted"),
            Self::LeftToProvisioner(_)   => (Kept,       Routine,   Yields, Nothing,
                "A volume is being erased by its provisioner"),
            Self::Terminating { .. }     => (Kept,       Routine,   Yields, Nothing,
                "Being deleted"),
            Self::Stuck { .. }           => (Kept,       Attention, Yields, EXPLAIN,
                "Something blocks its deletion from finishing"),
            Self::Changed                => (Superseded, Mention,   Yields, Nothing,
                "Changed during the scan"),
            Self::RecordsChanged         => (Superseded, Mention,   Yields, Nothing,
                "The records changed during the scan"),
            Self::ReleaseLapsed          => (Superseded, Mention,   Yields, Nothing,
                "Used again while it was being released"),
            Self::InProgress             => (Deferred,   Routine,   Yields, Nothing,
                "Being deleted by the daemon's other scan"),
            Self::Interrupted            => (Deferred,   Routine,   Yields, Nothing,
                "The scan ended before it got to this"),
            Self::ReadFailed(_)          => (Failed,     Attention, Holds,  DOCTOR,
                "A check before a delete failed"),
            Self::Failed(_)              => (Failed,     Attention, Yields, DOCTOR,
                "A server refused or did not answer"),
        }
    }

    /// The status of a write that it stops.
    pub fn status(&self) -> Status {
        self.row().0
    }

    /// Whether it is the ordinary course of things, and not worth a mention of its own.
    pub fn is_passing(&self) -> bool {
        self.row().1 == Concern::Routine
    }

    pub fn needs_attention(&self) -> bool {
        self.row().1 == Concern::Attention
    }

    pub fn yields_to_a_release(&self) -> bool {
        self.row().2 == OnRelease::Yields
    }

    pub(super) fn kind_of_remedy(&self) -> Remedy {
        self.row().3
    }

    pub fn title(&self) -> &'static str {
        self.row().4
    }
}
