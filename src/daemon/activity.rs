//! What was done lately: the latest teardowns, and a count for each of the last 24 hours.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;
use serde::Serialize;

use crate::model::{GroupId, ResourceId};
use crate::report::{Report, Status};

/// How many teardowns are remembered, and how many resources of each.
const RECENT: usize = 50;
const HOURS: i64 = 24;

#[derive(Default)]
pub(super) struct Activity {
    /// Newest first.
    pub teardowns: VecDeque<Teardown>,
    /// By hours since the epoch.
    tallies: BTreeMap<i64, Tally>,
}

#[derive(Clone, Serialize)]
pub(super) struct Teardown {
    pub at: Timestamp,
    pub group: GroupId,
    pub gone: Vec<ResourceId>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Tally {
    pub gone: usize,
    pub expired: usize,
    pub failed: usize,
}

#[derive(Serialize)]
pub(super) struct Hour {
    pub from: Timestamp,
    #[serde(flatten)]
    pub tally: Tally,
}

impl Activity {
    pub fn add(&mut self, report: &Report, now: Timestamp) {
        let hour = now.as_second() / 3600;
        self.tallies.retain(|earlier, _| hour - earlier < HOURS);
        let tally = self.tallies.entry(hour).or_default();
        tally.expired += report.count(Status::Expired);
        tally.failed += report.count(Status::Failed);
        for (id, group) in &report.groups {
            let gone =
                group.resources.iter().filter(|line| line.is_news && line.status == Status::Gone);
            let mut gone: Vec<_> = gone.map(|line| line.id.clone()).collect();
            if gone.is_empty() {
                continue;
            }
            tally.gone += gone.len();
            let earlier = self.teardowns.iter().position(|teardown| teardown.group == *id);
            let earlier = earlier.and_then(|index| self.teardowns.remove(index));
            gone.extend(earlier.into_iter().flat_map(|earlier| earlier.gone));
            gone.truncate(RECENT);
            self.teardowns.push_front(Teardown { at: now, group: id.clone(), gone });
            self.teardowns.truncate(RECENT);
        }
    }

    /// Oldest first, ending with the hour that `now` is in.
    pub fn hours(&self, now: Timestamp) -> Vec<Hour> {
        let this_hour = now.as_second() / 3600;
        let hour = |hour| {
            let tally = self.tallies.get(&hour).copied().unwrap_or_default();
            Some(Hour { from: Timestamp::from_second(hour * 3600).ok()?, tally })
        };
        (this_hour - HOURS + 1..=this_hour).filter_map(hour).collect()
    }
}
