//! What each reason means for a write, for a release and for the operator: one row each.

use serde::Serialize;

use super::Reason;
use crate::model::GroupId;
use crate::model::text::{printable, quoted};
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
    /// It is a brake, or might hide one; or the resource is not the operator's to release.
    Holds,
}

/// The command that deals with a reason.
enum Remedy {
    /// It passes by itself.
    Nothing,
    OfSite(&'static str),
    /// The words before and after the group's id.
    OfGroup(&'static str, &'static str),
    /// `release`, of the group or of all of this kind.
    ReleaseAll(&'static str),
}

/// A command, and when to choose it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Choice {
    pub label: &'static str,
    pub command: String,
}

impl Choice {
    pub fn new(label: &'static str, arguments: String) -> Self {
        Self { label, command: format!("oc-watchdog {arguments}") }
    }

    pub fn keep(group: &GroupId) -> Self {
        Self::new("If it is still needed", format!("keep {group}"))
    }
}

const EXPLAIN: Remedy = Remedy::OfGroup("explain", "");
const DOCTOR: Remedy = Remedy::OfSite("doctor");

impl Reason {
    /// The last column is a heading over the groups that have the reason.
    #[rustfmt::skip]
    fn row(&self) -> (Status, Concern, OnRelease, Remedy, &'static str) {
        use {Concern::*, OnRelease::*, Remedy::*, Status::*};
        match self {
            Self::Live(_)                => (Kept,       Routine,   Holds,  Nothing,
                "Running, or still to come"),
            Self::Stale(_)               => (Kept,       Attention, Yields, ReleaseAll("stale"),
                "Long past their time, but the records never closed"),
            Self::Unclaimed              => (Kept,       Attention, Yields, ReleaseAll("unclaimed"),
                "Resources that no booking or execution claims"),
            Self::UnreadableRecord(_)    => (Kept,       Attention, Yields, EXPLAIN,
                "A record cannot be read"),
            Self::NoStartDate(_)         => (Kept,       Attention, Yields, EXPLAIN,
                "A record has no start date, so it never expires"),
            Self::Overrunning(_)         => (Kept,       Mention,   Yields, Nothing,
                "Overdue, behind a step that is still running"),
            Self::SignsOfLife(_)         => (Kept,       Mention,   Yields, Nothing,
                "Overdue, but the run seems to have launched"),
            Self::LifeUnchecked(_)       => (Kept,       Attention, Holds,  DOCTOR,
                "Overdue, and whether the run launched could not be checked"),
            Self::WarmingUp              => (Kept,       Mention,   Yields, Nothing,
                "Overdue, and waiting for the watchdog to warm up"),
            Self::AwaitingExpiry         => (Deferred,   Routine,   Yields, Nothing,
                "Overdue, and waiting to be expired"),
            Self::InUse { .. }           => (Kept,       Attention, Yields, OfGroup("release", ""),
                "Still in use, although the records are closed"),
            Self::Booked { .. }          => (Kept,       Mention,   Yields, Nothing,
                "Waiting for the booked time to end"),
            Self::Retained { .. }        => (Kept,       Mention,   Yields, Nothing,
                "Waiting"),
            Self::TooLarge               => (Kept,       Attention, Yields, OfGroup("release", " --now"),
                "The bucket is too large to tell whether it is still written"),
            Self::Restarting(_)          => (Kept,       Attention, Yields, EXPLAIN,
                "The deadline keeps starting again"),
            Self::ComesBack { .. }       => (Kept,       Attention, Yields, EXPLAIN,
                "A deleted resource keeps coming back"),
            Self::Paused(_)              => (Kept,       Mention,   Yields, OfSite("resume"),
                "Waiting for the pause to end"),
            Self::KeepOrder(_)           => (Kept,       Mention,   Holds,  OfGroup("keep", " --clear"),
                "Kept by order"),
            Self::NotInPlan              => (Kept,       Mention,   Yields, OfSite("scan"),
                "Not in the saved plan"),
            Self::KeepMarker { .. }      => (Kept,       Mention,   Holds,  EXPLAIN,
                "Kept by a marker"),
            Self::MalformedMarker { .. } => (Kept,       Attention, Holds,  EXPLAIN,
                "A keep marker is mistyped, and keeps until it is corrected"),
            Self::CapReached             => (Deferred,   Mention,   Yields, OfSite("scan --apply"),
                "Waiting for room in a later scan"),
            Self::BackingOff { .. }      => (Kept,       Attention, Yields, OfSite("scan --apply"),
                "A delete failed, and will be tried again"),
            Self::LookAlike              => (Kept,       Attention, Holds,  DOCTOR,
                "Named like a run's resources, but not by the rules"),
            Self::ForeignVolume { can_be_released } => (Kept, Attention, Holds,
                if *can_be_released { OfGroup("release", " --with-volumes") } else { Nothing },
                "A volume that the run used may be shared data"),
            Self::SharedDisk { .. }      => (Kept,       Attention, Holds,  EXPLAIN,
                "Something else also uses a volume's disk"),
            Self::NotHostedHere          => (Kept,       Attention, Holds,  DOCTOR,
                "Storage is here, but was not booked on this peer"),
            Self::PeerUnknown            => (Kept,       Attention, Holds,  DOCTOR,
                "The watchdog cannot tell which peer it is"),
            Self::NodeReady              => (Kept,       Attention, Yields, EXPLAIN,
                "A finished run's virtual node is still Ready"),
            Self::Replicated             => (Blocked,    Attention, Yields, EXPLAIN,
                "The bucket is replicated, so its replica could go too"),
            Self::SiteReplicated(_)      => (Blocked,    Attention, Yields, EXPLAIN,
                "Site replication would delete the bucket on every site"),
            Self::ObjectsLocked(_)       => (Blocked,    Attention, Yields, EXPLAIN,
                "Objects are locked against deletion"),
            Self::DeleteDenied           => (Blocked,    Attention, Yields, DOCTOR,
                "A policy forbids deleting the bucket"),
            Self::WithNamespace          => (Kept,       Routine,   Yields, Nothing,
                "Going with the namespace"),
            Self::ProxyPodRemains(_)     => (Deferred,   Mention,   Yields, Nothing,
                "Waiting for Admiralty to remove delegate pods"),
            Self::TargetRemains(_)       => (Kept,       Mention,   Holds,  Nothing,
                "A node is waiting for its Target to go"),
            Self::AgentRestarting        => (Kept,       Routine,   Yields, Nothing,
                "A node is waiting for Admiralty's agent to restart"),
            Self::ClaimRemains(_)        => (Kept,       Routine,   Yields, Nothing,
                "A volume is waiting for its claim to go"),
            Self::LeftToProvisioner(_)   => (Kept,       Routine,   Yields, Nothing,
                "A volume is being erased by its provisioner"),
            Self::Terminating { .. }     => (Kept,       Routine,   Yields, Nothing,
                "Being deleted"),
            Self::Stuck { .. }           => (Kept,       Attention, Yields, EXPLAIN,
                "Deleted, but something blocks it from going"),
            Self::Changed                => (Superseded, Mention,   Yields, Nothing,
                "Changed during the scan"),
            Self::RecordsChanged         => (Superseded, Mention,   Yields, Nothing,
                "The records changed during the scan"),
            Self::ReleaseLapsed          => (Superseded, Mention,   Yields, Nothing,
                "Used again while it was being released"),
            Self::InProgress             => (Deferred,   Routine,   Yields, Nothing,
                "Being torn down by the other scan"),
            Self::Interrupted            => (Deferred,   Routine,   Yields, Nothing,
                "The scan ended first"),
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

    /// The command for the `group`, or with `for_all` one for every group that has this reason, where
    /// there is such a command. `None` when the reason passes by itself, or names its own remedy.
    pub fn remedy(&self, group: &GroupId, for_all: bool) -> Option<String> {
        // An id that is no UUID can be any text.
        let id = quoted(&printable(group.as_str()));
        Some(match self.row().3 {
            Remedy::Nothing => return None,
            Remedy::OfSite(command) => format!("oc-watchdog {command}"),
            Remedy::OfGroup(command, flags) => format!("oc-watchdog {command} {id}{flags}"),
            Remedy::ReleaseAll(kind) if for_all => format!("oc-watchdog release --all {kind}"),
            Remedy::ReleaseAll(_) => format!("oc-watchdog release {id}"),
        })
    }

    /// What an operator may mean to do about a group that has this reason, each with its whole command.
    pub fn choices(&self, group: &GroupId) -> Vec<Choice> {
        let release = |flags| {
            let label = match flags {
                " --now" => "If it is over, and its data may be destroyed now",
                _ => "If it is over",
            };
            vec![Choice::keep(group), Choice::new(label, format!("release {group}{flags} --apply"))]
        };
        match self.row().3 {
            // An id that is no UUID can be any text, and owns nothing.
            _ if !group.can_own_resources() => Vec::new(),
            Remedy::Nothing => Vec::new(),
            Remedy::ReleaseAll(_) => release(""),
            Remedy::OfGroup("release", flags) => release(flags),
            Remedy::OfGroup("keep", flags) => {
                vec![Choice::new("To let it go", format!("keep {group}{flags}"))]
            }
            Remedy::OfGroup(command, flags) => {
                vec![Choice::new("To see more", format!("{command} {group}{flags}"))]
            }
            Remedy::OfSite("doctor") => vec![Choice::new("To find the cause", "doctor".to_owned())],
            Remedy::OfSite(command) => vec![Choice::new("To go on", command.to_owned())],
        }
    }

    pub fn title(&self) -> &'static str {
        self.row().4
    }
}
