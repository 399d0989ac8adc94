//! The command that deals with each reason. `docs/runbook.md` says more of each.

use super::Reason;
use crate::model::GroupId;
use crate::model::text::{printable, quoted};

impl Reason {
    /// The command for the `group`, or with `for_all` one for every group that has this reason, where
    /// there is such a command. `None` when the reason passes by itself, or names its own remedy.
    pub fn remedy(&self, group: &GroupId, for_all: bool) -> Option<String> {
        // An id that is no UUID can be any text.
        let id = quoted(&printable(group.as_str()));
        let release =
            |all| if for_all { format!("release --all {all}") } else { format!("release {id}") };
        let command = match self {
            Self::Stale(_) => release("stale"),
            Self::Unclaimed => release("unclaimed"),
            Self::InUse { .. } => format!("release {id}"),
            Self::TooLarge => format!("release {id} --now"),
            Self::ForeignVolume => format!("release {id} --with-volumes"),
            Self::Paused(_) => "resume".to_owned(),
            Self::KeepOrder(_) => format!("keep {id} --clear"),
            Self::NotInPlan => "scan".to_owned(),
            Self::CapReached | Self::BackingOff { .. } => "scan --apply".to_owned(),
            Self::UnreadableRecord(_)
            | Self::NoStartDate(_)
            | Self::KeepMarker { .. }
            | Self::MalformedMarker { .. }
            | Self::NodeReady
            | Self::Replicated
            | Self::SiteReplicated(_)
            | Self::ObjectsLocked(_)
            | Self::Stuck { .. } => format!("explain {id}"),
            Self::LifeUnchecked(_)
            | Self::LookAlike
            | Self::NotHostedHere
            | Self::PeerUnknown
            | Self::DeleteDenied
            | Self::ReadFailed(_)
            | Self::Failed(_) => "doctor".to_owned(),
            Self::Live(_)
            | Self::Overrunning(_)
            | Self::SignsOfLife(_)
            | Self::WarmingUp
            | Self::Booked { .. }
            | Self::Retained { .. }
            | Self::WithNamespace
            | Self::TargetRemains(_)
            | Self::ClaimRemains(_)
            | Self::LeftToProvisioner(_)
            | Self::Terminating { .. }
            | Self::Changed
            | Self::RecordsChanged
            | Self::ReleaseLapsed
            | Self::InProgress
            | Self::Interrupted => return None,
        };
        Some(format!("oc-watchdog {command}"))
    }
}
