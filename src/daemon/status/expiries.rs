//! Counts the runs whose bookings were expired lately. When many never start at the same time, the
//! scheduler is probably down.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::model::GroupId;
use crate::plan::elapsed;
use crate::report::{Report, Status};

const WINDOW: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct RecentExpiries {
    /// `breaker.min_groups`. With zero, no number is too many.
    pub threshold: usize,
    last_expired_at: BTreeMap<GroupId, Timestamp>,
}

impl RecentExpiries {
    pub fn add(&mut self, report: &Report, now: Timestamp) {
        self.last_expired_at.retain(|_, at| elapsed(*at, now) < WINDOW);
        let expired = report.expiries().filter(|(_, line)| line.status == Status::Expired);
        self.last_expired_at.extend(expired.map(|(id, _)| (id.clone(), now)));
    }

    /// How many runs have expired in the last ten minutes, if that is too many.
    pub fn too_many(&self, now: Timestamp) -> Option<usize> {
        let count = self.last_expired_at.values().filter(|at| elapsed(**at, now) < WINDOW).count();
        (self.threshold > 0 && count >= self.threshold).then_some(count)
    }
}
