//! What the journal says about earlier deletes. One that failed waits a minute, then twice as long
//! each time, up to an hour.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::journal::{Action, Outcome, Unsettled};
use crate::model::{GroupId, Kind, ResourceId};
use crate::plan::{Reason, Stored, after};

const FIRST_DELAY: Duration = Duration::from_mins(1);
pub const LONGEST_DELAY: Duration = Duration::from_hours(1);
/// Admiralty's agent restarts within 30 seconds of a Target's delete, and Kubernetes takes up to a
/// minute more to see that the node is no longer Ready. This leaves room for a slow rollout.
pub const AGENT_RESTARTS_WITHIN: Duration = Duration::from_mins(5);

/// The retries of one resource's delete.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retry {
    /// Set if the last try failed, also once its retry time has passed.
    pub last_failure: Option<Reason>,
    /// The retry time, should a try fail now.
    pub next_at: Timestamp,
}

impl Retry {
    pub fn of(resource: &ResourceId, entries: &[Unsettled], now: Timestamp) -> Self {
        let is_its = |entry: &&Unsettled| matches!(&entry.action, Action::Delete { resource: it } if it == resource);
        let failed = entries.iter().find(is_its).filter(|entry| entry.has_failed());
        let doublings = failed.map_or(0, |entry| entry.attempts);
        let delay = FIRST_DELAY.saturating_mul(2_u32.saturating_pow(doublings));
        Self {
            last_failure: failed.map(|entry| Reason::BackingOff {
                until: entry.retry_at.unwrap_or(entry.updated_at),
                cause: entry.detail.clone().unwrap_or_default(),
            }),
            next_at: after(now, delay.min(LONGEST_DELAY)),
        }
    }
}

impl Unsettled {
    pub(super) fn has_failed(&self) -> bool {
        matches!(self.outcome, Outcome::Failed | Outcome::Blocked)
    }
}

impl Stored {
    /// When a write for the run last failed. That decides which run is first, never which is skipped.
    pub fn last_failure(&self, group: &GroupId) -> Option<Timestamp> {
        let failed = self.unsettled_of(group).iter().filter(|entry| entry.has_failed());
        failed.map(|entry| entry.updated_at).max()
    }

    /// Whether Admiralty may still serve the run's node, since its Target was only just deleted.
    pub(in crate::plan) fn awaits_agent(&self, group: &GroupId) -> bool {
        let is_of_target = |entry: &Unsettled| entry.action.kind() == Some(Kind::Target);
        self.targets_deleted.contains(group) || self.unsettled_of(group).iter().any(is_of_target)
    }
}
