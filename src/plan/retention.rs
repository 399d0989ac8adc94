//! Retention runs from when a group was first seen Finished, and starts again if it revives.

use jiff::Timestamp;

use super::{Case, Moment, Policy, Reason, Retention, Verdict, life};
use crate::model::{Records, State};

/// When a group was first seen Finished, and enough of its records to notice a later run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    pub since: Timestamp,
    pub records: usize,
    pub latest_start: Option<Timestamp>,
}

impl Clock {
    /// The clock of a group that is Finished now. A whole run can start and end between two
    /// scans, so a record that the stored clock never saw counts as a revival.
    pub fn of_finished(stored: Option<Self>, records: &Records, now: Timestamp) -> Self {
        let latest_start = records.iter().filter_map(|record| record.start).max();
        let fresh = Self { since: now, records: records.len(), latest_start };
        stored
            .filter(|stored| {
                fresh.records <= stored.records && fresh.latest_start <= stored.latest_start
            })
            .unwrap_or(fresh)
    }
}

/// Whether the group is Live again. Being unable to tell, as after a restart, is no revival.
pub fn has_revived(case: &Case, verdict: &Verdict, moment: Moment) -> bool {
    match verdict {
        Verdict::Live { stale: false, .. } => true,
        Verdict::Live { stale: true, .. } => {
            !matches!(life::doubt(case, moment), Some(Reason::WarmingUp | Reason::LifeUnchecked(_)))
        }
        Verdict::Unknown(_) | Verdict::Finished(_) => false,
    }
}

impl Policy {
    pub fn retention_for(&self, records: &Records) -> Retention {
        match records.iter().any(|record| record.state == State::Failure) {
            true => self.failed_retention,
            false => self.retention,
        }
    }
}
