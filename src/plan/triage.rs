//! What is worth reading. A scan should cost what there is to do, so a healthy group is recognised
//! from its open records alone, and a backlog is taken a bite at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;

use super::{Case, Hosting, Moment, Policy, after, judge};
use crate::model::{Activity, GroupId, Phase, Records};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Triage {
    /// Healthy, with a record that is running: no sign of life could matter to it.
    Running,
    /// Healthy, with only records that are waiting.
    Booked,
    /// Its resources and the rest of its records must be read.
    Suspect,
}

/// Sorts a group by its summary: its open and unreadable records, and whether it has executions.
/// The closed records that this leaves out can turn a suspect's verdict, but never a healthy one's.
pub fn triage(id: GroupId, summary: Records, policy: &Policy, moment: Moment) -> Triage {
    let case =
        Case { id, records: summary, hosting: Hosting::NotHere, activity: Activity::default() };
    if !judge(&case, policy, moment).is_healthy() || case.records.undated().next().is_some() {
        Triage::Suspect
    } else if case.records.iter().any(|record| record.state.phase() == Phase::Running) {
        Triage::Running
    } else {
        Triage::Booked
    }
}

/// Whether a few calls for each of the `wanted` groups cost less than listing all the `total`.
pub fn is_few(wanted: usize, total: usize) -> bool {
    wanted <= (total / 50).max(8)
}

/// The groups with overdue bookings that one scan takes on, chosen as the bookings stream past.
///
/// Groups that have resources are all taken. The others fill a fixed number of places, today's
/// first, in an order that changes every hour so that groups which cannot be expired do not block it.
pub struct Bite<'a> {
    policy: &'a Policy,
    now: Timestamp,
    places: usize,
    with_resources: BTreeSet<GroupId>,
    /// How many overdue bookings each has.
    others: BTreeMap<Rank, usize>,
    left_out: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_old: bool,
    lot: u64,
    group: GroupId,
}

impl<'a> Bite<'a> {
    /// A small cap still leaves room to report the groups that are held or waiting.
    const FEWEST_PLACES: usize = 1000;

    pub fn new(expiries_per_scan: usize, policy: &'a Policy, now: Timestamp) -> Self {
        let places = expiries_per_scan.max(Self::FEWEST_PLACES);
        Self {
            policy,
            now,
            places,
            with_resources: BTreeSet::new(),
            others: BTreeMap::new(),
            left_out: 0,
        }
    }

    /// Takes in one waiting booking that is overdue, or has no `start` to tell by.
    pub fn offer(&mut self, group: GroupId, start: Option<Timestamp>, has_resources: bool) {
        if has_resources {
            self.with_resources.insert(group);
            return;
        }
        let is_old = start.is_none_or(|start| after(start, self.policy.stale_after) < self.now);
        let mut lot = DefaultHasher::new();
        (&group, self.now.as_second() / 3600).hash(&mut lot);
        let rank = Rank { is_old, lot: lot.finish(), group };
        *self.others.entry(rank).or_default() += usize::from(start.is_some());
        if self.others.len() > self.places {
            self.left_out += self.others.pop_last().map_or(0, |(_, bookings)| bookings);
        }
    }

    /// The groups that were taken, and the number of overdue bookings that were not.
    pub fn finish(mut self) -> (BTreeSet<GroupId>, usize) {
        self.with_resources.extend(self.others.into_keys().map(|rank| rank.group));
        (self.with_resources, self.left_out)
    }
}
