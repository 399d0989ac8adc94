//! How much will be deleted and when, unless somebody acts.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::model::Space;
use crate::plan::elapsed;
use crate::report::{Group, Line, Status};

const WEEK: usize = 7;

#[derive(Default, Serialize)]
pub struct Outlook {
    pub next_day: Amount,
    pub next_week: Amount,
    /// Each of the next seven stretches of 24 hours, and then all that is later.
    pub days: [Amount; WEEK + 1],
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Amount {
    pub groups: usize,
    /// What is freed.
    #[serde(flatten)]
    pub space: Space,
}

impl Outlook {
    pub fn add(&mut self, group: &Group, now: Timestamp) {
        let mut days = BTreeMap::new();
        let is_to_come =
            |line: &&Line| matches!(line.status, Status::Planned | Status::Kept | Status::Deferred);
        for line in group.resources.iter().filter(is_to_come) {
            let Some(due) = line.due_at else { continue };
            let day = (elapsed(now, due).as_secs() / 86_400).min(WEEK as u64) as usize;
            let space: &mut Space = days.entry(day).or_default();
            *space = space.and(line.space_to_free());
        }
        for (amount, wanted) in [(&mut self.next_day, 0..1), (&mut self.next_week, 0..WEEK)] {
            if days.range(wanted.clone()).next().is_some() {
                amount.add(days.range(wanted).map(|(_, space)| *space).sum());
            }
        }
        days.into_iter().for_each(|(day, space)| self.days[day].add(space));
    }
}

impl Amount {
    fn add(&mut self, space: Space) {
        *self = Self { groups: self.groups + 1, space: self.space.and(space) };
    }
}
