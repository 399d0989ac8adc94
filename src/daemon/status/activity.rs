//! What the journal says was done lately, by any instance or command.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::backend::mongo::Counts;
use crate::model::journal::{Cause, Deleted};
use crate::model::text::total;
use crate::model::{About, GroupId, ResourceId, Space};

/// How many teardowns are shown, and how many resources of each.
const RECENT: usize = 50;
/// How many of the latest deletes they are gathered from.
pub const DELETES_READ: i64 = 1000;
const HOURS: i64 = 24;
const DAYS: i64 = 30;

#[derive(Default)]
pub struct RecentActions {
    /// Newest first.
    pub teardowns: Vec<Teardown>,
    /// By hours since the epoch. `None` until the journal has been counted.
    counts: Option<BTreeMap<i64, Counts>>,
}

#[derive(Clone, Serialize)]
pub struct Teardown {
    pub at: Timestamp,
    pub group: GroupId,
    #[serde(flatten)]
    pub about: About,
    pub cause: Cause,
    pub gone: Vec<ResourceId>,
    /// The size of the volumes and buckets that are gone.
    pub bytes: Option<u64>,
    pub freed_bytes: Option<u64>,
    #[serde(skip)]
    pub freed: Space,
}

/// An hour, or a day in UTC.
#[derive(Serialize)]
pub struct Period {
    pub from: Timestamp,
    #[serde(flatten)]
    pub counts: Counts,
}

fn hour_of(time: Timestamp) -> i64 {
    time.as_second() / 3600
}

impl RecentActions {
    /// From when the journal has to be counted. What is over a day old no longer changes, so it is
    /// counted only once.
    pub fn uncounted_since(&self, now: Timestamp) -> Timestamp {
        let hours = if self.counts.is_some() { HOURS } else { DAYS * HOURS };
        Timestamp::UNIX_EPOCH + SignedDuration::from_hours(hour_of(now) - hours)
    }

    /// `latest` are newest first. The deletes of one run over several scans are joined into one
    /// teardown.
    pub fn update(&mut self, since: Timestamp, counts: BTreeMap<i64, Counts>, latest: &[Deleted]) {
        let all = self.counts.get_or_insert_default();
        all.retain(|hour, _| (hour_of(since) - DAYS * HOURS..hour_of(since)).contains(hour));
        all.extend(counts);

        self.teardowns.clear();
        for deleted in latest {
            let index = self.teardowns.iter().position(|it| it.group == deleted.group);
            let teardown = match index {
                Some(index) => &mut self.teardowns[index],
                None if self.teardowns.len() == RECENT => continue,
                None => self.teardowns.push_mut(Teardown {
                    at: deleted.at,
                    group: deleted.group.clone(),
                    about: About::default(),
                    cause: deleted.cause,
                    gone: Vec::new(),
                    bytes: None,
                    freed_bytes: None,
                    freed: Space::default(),
                }),
            };
            teardown.about.fill_from(deleted.about.clone());
            teardown.bytes = total([teardown.bytes, deleted.bytes.or(deleted.erased_bytes)]);
            teardown.freed = teardown.freed.and(deleted.freed());
            teardown.freed_bytes = teardown.freed.bytes;
            teardown.gone.extend((teardown.gone.len() < RECENT).then(|| deleted.resource.clone()));
        }
    }

    /// Oldest first, ending with the hour that `now` is in.
    pub fn hours(&self, now: Timestamp) -> Vec<Period> {
        self.periods(1, HOURS, now)
    }

    pub fn days(&self, now: Timestamp) -> Vec<Period> {
        self.periods(HOURS, DAYS, now)
    }

    fn periods(&self, hours_each: i64, count: i64, now: Timestamp) -> Vec<Period> {
        let period = |index: i64| {
            let (first, mut counts) = (index * hours_each, Counts::default());
            for (_, hour) in self.counts.iter().flat_map(|all| all.range(first..first + hours_each))
            {
                counts.gone += hour.gone;
                counts.expired += hour.expired;
                counts.failed += hour.failed;
                counts.freed_bytes = counts.freed_bytes.saturating_add(hour.freed_bytes);
            }
            Some(Period { from: Timestamp::from_second(first * 3600).ok()?, counts })
        };
        let last = hour_of(now) / hours_each;
        (last - count + 1..=last).filter_map(period).collect()
    }
}
