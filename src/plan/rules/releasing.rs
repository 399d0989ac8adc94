//! What a release covers, and which runs a bulk release must skip.

use std::time::Duration;

use jiff::Timestamp;

use super::expiry::assume_closed;
use super::markers::marker_hold;
use crate::model::text::{time, total};
use crate::model::{Detail, Probe, Reach, Release, Resource, Writes};
use crate::plan::{
    Decision, GroupPlan, LaunchCheck, Orders, Policy, Preview, Reason, Status, Step, Verdict,
    after, before, expiries,
};

/// The kinds of run that can be released in bulk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bulk {
    Stale,
    Unclaimed,
    /// Finished, and only waiting.
    Retained,
}

impl GroupPlan {
    fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.steps.iter().map(|step| &step.resource).filter(|it| it.owned || it.is_claimed_volume())
    }

    /// Whether it has neither records nor resources.
    pub fn is_void(&self) -> bool {
        self.seen.records.is_empty() && self.steps.is_empty()
    }

    pub fn is_among(&self, kind: Bulk) -> bool {
        let fits = match kind {
            Bulk::Retained => self.verdict.is_finished(),
            Bulk::Stale => matches!(self.verdict, Verdict::Live { stale: true, .. }),
            Bulk::Unclaimed => self.verdict == Verdict::Unknown(Reason::Unclaimed),
        };
        fits && self.resources().next().is_some()
    }

    /// Whether some resource is waiting for its retention period, whatever protects the rest.
    pub fn waits(&self) -> bool {
        self.holds().any(|hold| hold.is_waiting() || *hold == Reason::TooLarge)
    }

    fn holds(&self) -> impl Iterator<Item = &Reason> {
        self.steps.iter().filter_map(|step| match &step.decision {
            Decision::Keep(reason) => Some(reason),
            Decision::Delete | Decision::Wait(_) => None,
        })
    }

    /// The space that a release with `--now` would free, as far as it is known.
    pub fn bytes_to_free(&self, with_volumes: bool) -> u64 {
        let would_go = |step: &&Step| match &step.decision {
            Decision::Keep(Reason::ForeignVolume { .. }) => true,
            Decision::Keep(reason) => {
                reason.yields_to_a_release() && reason.status() != Status::Blocked
            }
            Decision::Delete | Decision::Wait(_) => step.due_at.is_some(),
        };
        let is_covered = |it: &&Resource| match &it.detail {
            Detail::Bucket { replication } => it.owned && replication.is_none(),
            Detail::Volume(volume) if volume.other_user.is_none() && volume.claim.is_some() => {
                it.owned || with_volumes || !volume.retains_data
            }
            _ => false,
        };
        let data = self.steps.iter().filter(|step| step.is_erased).filter(would_go);
        total(data.map(|step| &step.resource).filter(is_covered).map(|it| it.bytes)).unwrap_or(0)
    }

    /// Whether its newest record and resource are that old. An unknown age is not old.
    pub fn is_older_than(&self, age: Duration, now: Timestamp) -> bool {
        let starts = self.seen.records.iter().filter_map(|record| record.start);
        // MinIO does not say when an account was made.
        let made = self.resources().filter_map(|resource| resource.created_at);
        starts.chain(made).max().is_some_and(|newest| after(newest, age) <= now)
    }

    /// Why a bulk release skips the run. `writes` are those to its buckets.
    pub fn objection(
        &self,
        writes: &Probe<Writes>,
        orders: &Orders,
        policy: &Policy,
        now: Timestamp,
    ) -> Option<String> {
        let is_doubted = !self.verdict.is_finished();
        let life = match LaunchCheck::of(&self.seen, now) {
            LaunchCheck::Active(sign) if is_doubted => Some(Reason::SignsOfLife(sign)),
            LaunchCheck::Unchecked(cause) => Some(Reason::LifeUnchecked(cause)),
            LaunchCheck::Active(_) | LaunchCheck::Idle | LaunchCheck::NotLookedFor => None,
        };
        // A booking that has not started is not activity, but the run may be about to continue.
        let pod = self.seen.activity.pod.found().filter(|pod| pod.is_unfinished());
        let life =
            (pod.map(|pod| format!("it may be in use: {pod}"))).or(life.map(|it| it.to_string()));
        let is_recent = |at: &Timestamp| *at > before(now, policy.retention.in_use);
        let recent = writes.found().and_then(|writes| writes.dates().filter(is_recent).max());
        let written = match writes {
            Probe::Found(_) if recent.is_some() => {
                recent.map(|at| format!("its bucket was written at {}", time(at)))
            }
            // A Finished run is wanted for its size, so what could be listed of it has to do.
            Probe::Found(writes) => (is_doubted && writes.reach != Reach::Whole)
                .then(|| Reason::LifeUnchecked(Reason::TooLarge.to_string()).to_string()),
            Probe::Failed(cause) => Some(Reason::LifeUnchecked(cause.clone()).to_string()),
            Probe::Nothing | Probe::NotMade => None,
        };
        let promised =
            self.holds().find(|hold| matches!(hold, Reason::Booked { .. } | Reason::InUse { .. }));
        let protection = |resource: &Resource| {
            marker_hold(resource, now)
                .or_else(|| resource.unreadable.clone().map(Reason::ReadFailed))
        };
        let held =
            orders.keep_hold(self.id(), now).or_else(|| self.resources().find_map(protection));
        held.as_ref().or(promised).map(ToString::to_string).or(life).or(written)
    }

    /// Whether the cap left the run out of this preview of a release.
    pub fn is_deferred(&self) -> bool {
        self.steps.iter().any(|step| step.decision == Decision::Keep(Reason::CapReached))
    }

    /// The order for this preview of a release, if it would delete anything. It leaves out what a
    /// keep or a marker protects now, so removing that protection later deletes nothing by
    /// surprise.
    pub fn release(&self, preview: Preview, policy: &Policy) -> Option<Release> {
        let Preview { now, with_volumes } = preview;
        let needs_the_flag =
            |it: &Resource| !it.owned && it.volume().is_some_and(|it| it.retains_data);
        let is_covered = |step: &&Step| match &step.decision {
            _ if needs_the_flag(&step.resource) && !with_volumes => false,
            Decision::Keep(reason) => reason.yields_to_a_release(),
            Decision::Delete | Decision::Wait(_) => true,
        };
        let resources: Vec<_> =
            self.steps.iter().filter(is_covered).map(|step| step.resource.id.clone()).collect();
        let seen = &self.seen;
        let (mut expired, (overdue, _)) =
            (seen.records.clone(), expiries(seen, policy, self.moment));
        assume_closed(&mut expired, overdue.iter());
        (!resources.is_empty()).then(|| Release {
            group: seen.id.clone(),
            records: seen.records.fingerprint(),
            records_once_expired: (!overdue.is_empty()).then(|| expired.fingerprint()),
            newest_pod: seen.activity.pod.found().map(|pod| pod.newest),
            resources,
            now,
            erases_retained: policy.erases_retained,
            wait: policy.retention_for(&seen.records).into(),
        })
    }
}
