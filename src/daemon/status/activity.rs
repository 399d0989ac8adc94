//! What was done lately: this process's latest teardowns, and the journal's last 24 hours.

use std::collections::{BTreeMap, VecDeque};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::about::About;
use crate::backend::mongo::Counts;
use crate::model::{GroupId, ResourceId};
use crate::report::{Report, Status};

/// How many teardowns are remembered, and how many resources of each.
const RECENT: usize = 50;
const HOURS: i64 = 24;
pub const CHARTED: SignedDuration = SignedDuration::from_hours(HOURS);

#[derive(Default)]
pub struct Activity {
    /// Newest first.
    pub teardowns: VecDeque<Teardown>,
    /// By hours since the epoch, as last read from the journal.
    pub counts: BTreeMap<i64, Counts>,
}

#[derive(Clone, Serialize)]
pub struct Teardown {
    pub at: Timestamp,
    pub group: GroupId,
    #[serde(flatten)]
    pub about: About,
    pub gone: Vec<ResourceId>,
    pub bytes: Option<u64>,
}

#[derive(Serialize)]
pub struct Hour {
    pub from: Timestamp,
    #[serde(flatten)]
    pub counts: Counts,
}

impl Activity {
    /// What goes over several scans is gathered into one teardown.
    pub fn add(&mut self, report: &Report, now: Timestamp) {
        for (id, group) in &report.groups {
            let gone = || {
                group.resources.iter().filter(|line| line.is_news && line.status == Status::Gone)
            };
            if gone().next().is_none() {
                continue;
            }
            let earlier = self.teardowns.iter().position(|teardown| teardown.group == *id);
            let earlier = earlier.and_then(|index| self.teardowns.remove(index));
            let mut teardown = earlier.unwrap_or_else(|| Teardown {
                at: now,
                group: id.clone(),
                about: About::of(group),
                gone: Vec::new(),
                bytes: None,
            });
            let sizes = gone().filter_map(|line| line.bytes).chain(teardown.bytes);
            (teardown.at, teardown.bytes) = (now, sizes.reduce(u64::saturating_add));
            teardown.gone.splice(..0, gone().map(|line| line.id.clone()));
            teardown.gone.truncate(RECENT);
            self.teardowns.push_front(teardown);
            self.teardowns.truncate(RECENT);
        }
    }

    /// Oldest first, ending with the hour that `now` is in.
    pub fn hours(&self, now: Timestamp) -> Vec<Hour> {
        let this_hour = now.as_second() / 3600;
        let hour = |hour| {
            let counts = self.counts.get(&hour).copied().unwrap_or_default();
            Some(Hour { from: Timestamp::from_second(hour * 3600).ok()?, counts })
        };
        (this_hour - HOURS + 1..=this_hour).filter_map(hour).collect()
    }
}
