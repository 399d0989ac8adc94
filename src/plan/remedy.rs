//! The command that deals with each reason. `docs/runbook.md` says more of each.

use super::Reason;
use crate::model::GroupId;

impl Reason {
    /// The command for one `group`, or with `None` for all that have this reason. `None` when the
    /// reason passes by itself, or when it names its own remedy.
    pub fn remedy(&self, group: Option<&GroupId>) -> Option<String> {
        // An id that is no UUID can be any text, which must not be pasted into a shell.
        let id = group.filter(|id| id.can_own_resources()).map_or("ID", GroupId::as_str);
        let release =
            |all| group.map_or(format!("release --all {all}"), |_| format!("release {id}"));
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
            | Self::InProgress
            | Self::Interrupted => return None,
        };
        Some(format!("oc-watchdog {command}"))
    }
}
