//! Activity anywhere in a run moves all of its deadlines, so before a resource that has a retention
//! period is deleted, the run's buckets are checked for writes. That means listing them, so it is
//! done only for runs that have something due.

use std::time::Duration;

use jiff::Timestamp;

use super::retry::LONGEST_DELAY;
use crate::model::journal::Authority;
use crate::model::{Kind, Probe, Reach, Writes};
use crate::plan::{
    Caps, Decision, GroupPlan, Observed, Policy, Reason, Step, Stored, Timers, after,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BucketLook {
    /// Something is due: the buckets' tags, and all of their objects if a delete depends on those.
    Due { checks_writes: bool },
    /// A write ends a release. Until its data is due, the first page of each bucket will do.
    Released,
}

impl GroupPlan {
    /// The look into its buckets that the run needs before it is decided again.
    pub fn bucket_look(&self, stored: &Stored, caps: &Caps) -> Option<BucketLook> {
        let is_due = |step: &&Step| {
            matches!(step.decision, Decision::Delete | Decision::Keep(Reason::NotInPlan))
        };
        let due = || self.steps.iter().filter(is_due);
        if self.seen.own(Kind::Bucket).next().is_none()
            || self.seen.activity.writes != Probe::NotMade
        {
            return None;
        }
        match due().next() {
            Some(first) => (caps.has_room(self.id(), &first.resource.id.backend(), stored))
                .then(|| BucketLook::Due { checks_writes: due().any(|step| step.checks_writes) }),
            // The first page must not be taken for the whole of a bucket that is too large to list.
            None if self.timers.as_ref().is_some_and(|it| it.look_again_at.is_some()) => None,
            None => (self.authority == Authority::Operator).then_some(BucketLook::Released),
        }
    }

    /// Whether its namespace has been Terminating for long enough to remove Admiralty's finalizers.
    pub fn is_due_to_unstick(&self, policy: &Policy) -> bool {
        self.steps.iter().any(|Step { resource, decision, .. }| {
            resource.is(Kind::Namespace)
                && matches!(decision, Decision::Wait(_))
                && resource.deleting_since.is_some_and(|it| policy.unsticks(it, self.moment.now))
        })
    }

    /// Defers the run's deletes unless the cap has room. A run with nothing to delete is free.
    pub fn admit(&mut self, stored: &Stored, caps: &mut Caps) {
        let Some(location) = self.deletes().next().map(|first| first.id.backend()) else { return };
        let lacks_look =
            self.steps.iter().any(|it| it.decision == Decision::Delete && it.checks_writes)
                && self.seen.own(Kind::Bucket).next().is_some()
                && self.seen.activity.writes == Probe::NotMade;
        if lacks_look || !caps.admit_teardown(self.id(), location, stored) {
            self.hold(&Reason::CapReached);
        }
    }
}

impl Writes {
    /// The result of a look that `had` so much time, where no scan gives more than `most`. One that began
    /// late, or that had little time, may still get through in another scan.
    pub fn after(self, had: Duration, most: Duration) -> Self {
        let is_too_large = self.reach == Reach::CutShort && had >= most / 2;
        if is_too_large { Self { reach: Reach::TooLarge, ..self } } else { self }
    }
}

/// Listing a bucket that is too large takes minutes, so the daemon does not try it in every scan.
pub fn look_again_at(seen: &Observed, stored: &Timers, now: Timestamp) -> Option<Timestamp> {
    match seen.activity.writes.found().map(|writes| writes.reach) {
        Some(Reach::TooLarge) => Some(after(now, LONGEST_DELAY)),
        Some(Reach::Whole) => None,
        Some(Reach::CutShort) | None => stored.look_again_at.filter(|at| now < *at),
    }
}
