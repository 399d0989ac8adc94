//! Two ways in which a run can seem to be only waiting, and yet never be cleaned up: its deadlines
//! keep starting again, or a resource is created again after each delete. Both need attention.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::journal::EarlierDeletes;
use crate::model::{Place, Resource};
use crate::plan::{Deadline, Decision, GroupPlan, Policy, Reason, Stored, Timers, elapsed};

/// Restarts that are closer together count as one, as when a run's records are closed one by one.
const RESTARTS_APART: Duration = Duration::from_hours(6);
const RESTARTS_FORGOTTEN_AFTER: Duration = Duration::from_hours(7 * 24);
const TOO_MANY_RESTARTS: u32 = 3;
const TOO_MANY_DELETES: u32 = 2;

/// How often a run's deadlines have started again lately.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Restarts {
    pub count: u32,
    pub last_at: Timestamp,
}

impl GroupPlan {
    /// Counts it if the clock, or a warning that had already begun, starts again with this plan.
    pub(in crate::plan) fn count_restart(&mut self, stored: &Timers) {
        let (now, Some(timers)) = (self.moment.now, &mut self.timers) else { return };
        let [old_start, new_start] = [stored, &*timers].map(|it| it.clock.map(|it| it.first_seen));
        let was_void = |new: &Deadline| {
            stored.deadlines.iter().any(|old| old.resource == new.resource && old.due_at.is_none())
        };
        let is_warning =
            |it: &Decision| matches!(it, Decision::Keep(Reason::Retained { is_warning: true, .. }));
        let has_restarted = (old_start.is_some() && old_start < new_start)
            || (timers.deadlines.iter().any(|new| new.due_at.is_some() && was_void(new))
                && self.steps.iter().any(|step| is_warning(&step.decision)));

        let recent =
            stored.restarts.filter(|it| elapsed(it.last_at, now) < RESTARTS_FORGOTTEN_AFTER);
        let is_apart = recent.is_none_or(|it| elapsed(it.last_at, now) >= RESTARTS_APART);
        timers.restarts = match has_restarted && is_apart {
            true => Some(Restarts {
                count: recent.map_or(1, |it| it.count.saturating_add(1)),
                last_at: now,
            }),
            false => recent,
        };
        let too_many = timers.restarts.filter(|it| it.count >= TOO_MANY_RESTARTS);
        let is_waiting = self.steps.iter().any(|step| step.due_at > Some(now));
        self.notes.extend(too_many.filter(|_| is_waiting).map(|it| Reason::Restarting(it.count)));
    }

    /// The resources that a later scan would delete again if they came back.
    fn deletable(&self) -> impl Iterator<Item = &Resource> {
        let with_deadline = self.steps.iter().filter(|step| step.due_at.is_some());
        with_deadline.map(|step| &step.resource).filter(|it| it.kind().place() != Place::Namespace)
    }

    /// Whether it is worth asking the journal for earlier deletes. A resource that has come back is
    /// one that has no stored deadline yet.
    pub fn may_have_returned(&self, stored: &Stored, policy: &Policy) -> bool {
        let timers = stored.timers_of(self.id());
        let is_known = |resource: &Resource| {
            let key = policy.deadline_key(resource);
            timers.is_some_and(|it| {
                !it.has_returned && it.deadlines.iter().any(|it| it.resource == key)
            })
        };
        !self.deletable().all(is_known)
    }

    pub fn note_returned(&mut self, earlier: &EarlierDeletes) {
        let counted = self.deletable().map(|it| (earlier.count(&it.id), &it.id));
        let returned = counted.filter(|(times, _)| *times >= TOO_MANY_DELETES).max();
        let note =
            returned.map(|(times, id)| Reason::ComesBack { resource: id.to_string(), times });
        self.timers.iter_mut().for_each(|timers| timers.has_returned = note.is_some());
        self.notes.extend(note);
    }
}
