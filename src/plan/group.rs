//! The one decision for a run: its verdict, and what happens to each resource. A scan's plan and each
//! clearance both come from here, so they cannot disagree on a rule.

use super::rules::deadline::latest_end;
use super::rules::expiry::verdict_hold;
use super::rules::look::look_again_at;
use super::rules::released::Released;
use super::rules::steps::{Terms, steps};
use super::rules::wait::Wait;
use super::{
    Clock, Decision, Expiry, Moment, Observed, Orders, Policy, Reason, Request, Step, Stored,
    Timers, Verdict, expiries, judge,
};
use crate::model::journal::{Authority, Unsettled};
use crate::model::{About, GroupId, Kind, Location, Resource};

/// A plan names at most this many of its records that have no date.
const NOTED_RECORDS: usize = 5;

/// What a scan is decided by, besides what it has read.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub request: &'a Request,
    pub policy: &'a Policy,
}

/// What is stored about one run.
pub(super) struct RunState<'a> {
    pub orders: &'a Orders,
    pub timers: Option<&'a Timers>,
    pub unsettled: &'a [Unsettled],
    pub awaits_agent: bool,
    pub is_database_suspect: bool,
}

#[derive(Clone, Debug)]
pub struct GroupPlan {
    pub seen: Observed,
    pub moment: Moment,
    pub verdict: Verdict,
    /// Why the verdict protects the run's resources, unless it is finished.
    pub verdict_hold: Option<Reason>,
    pub authority: Authority,
    /// Whether it is stale or unclaimed, and has deadlines all the same.
    pub(super) is_abandoned: bool,
    /// What needs attention about the run as a whole.
    pub notes: Vec<Reason>,
    /// Whether it has releases, of which none is in effect any more.
    pub(super) has_only_lapsed_releases: bool,
    /// What to store. `None` ends what is stored.
    pub timers: Option<Timers>,
    /// Only in a plan [for expiry](Self::for_expiry).
    pub expiries: Vec<ExpiryStep>,
    /// In the order of teardown.
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExpiryStep {
    pub expiry: Expiry,
    /// `None` when the booking is to be closed.
    pub hold: Option<Reason>,
}

impl GroupPlan {
    fn judged(seen: Observed, policy: &Policy, moment: Moment) -> Self {
        let verdict = judge(&seen, policy, moment);
        let undated = seen.records.undated().filter(|_| !verdict.is_finished());
        Self {
            notes: undated.take(NOTED_RECORDS).map(Reason::NoStartDate).collect(),
            is_abandoned: false,
            verdict_hold: verdict_hold(&seen, &verdict, policy, moment),
            seen,
            moment,
            verdict,
            authority: Authority::Verdict,
            has_only_lapsed_releases: false,
            timers: None,
            expiries: Vec::new(),
            steps: Vec::new(),
        }
    }

    /// Which of the run's bookings to close, before the cap. Expiry destroys nothing, so it needs
    /// only the records and the signs that the run has started.
    pub fn for_expiry(seen: Observed, stored: &Stored, rules: Rules<'_>, moment: Moment) -> Self {
        let (due, wait) = expiries(&seen, rules.policy, moment);
        let pause = stored.orders.pause_hold(moment.now);
        let step = |expiry: Expiry| {
            let reviewed = rules.request.reviewed.as_ref();
            let is_new = reviewed.is_some_and(|reviewed| !reviewed.has_expiry(&seen.id, &expiry));
            let hold = wait.clone().or(is_new.then_some(Reason::NotInPlan)).or(pause.clone());
            ExpiryStep { hold, expiry }
        };
        let expiries = due.into_iter().map(step).collect();
        Self { expiries, ..Self::judged(seen, rules.policy, moment) }
    }

    /// What happens to each of the run's resources, before the cap.
    pub fn decide(seen: Observed, stored: &Stored, rules: Rules<'_>, moment: Moment) -> Self {
        let state = RunState {
            orders: &stored.orders,
            timers: stored.timers_of(&seen.id),
            unsettled: stored.unsettled_of(&seen.id),
            awaits_agent: stored.awaits_agent(&seen.id),
            is_database_suspect: stored.is_database_suspect,
        };
        Self::of(seen, &state, rules, moment)
    }

    pub(super) fn of(
        seen: Observed,
        state: &RunState<'_>,
        rules: Rules<'_>,
        moment: Moment,
    ) -> Self {
        let (Rules { request, policy }, orders, now) = (rules, state.orders, moment.now);
        let mut plan = Self::judged(seen, policy, moment);
        let (seen, nothing) = (&plan.seen, Timers::default());
        let stored = state.timers.unwrap_or(&nothing);
        let periods = policy.retention_for(&seen.records).longer(stored.periods);
        let pauses = orders.paused_time(now);

        let lasting = stored.clock.filter(|it| !it.is_ended_by(seen, &plan.verdict, moment));
        // A finished run that cannot be judged just now looks stale, and must keep its clock.
        let abandoned_for = (plan.abandoned_for(policy, state.is_database_suspect))
            .filter(|_| lasting.is_none_or(|it| it.abandoned_for.is_some()));
        plan.is_abandoned = abandoned_for.is_some();
        let mut clock = (plan.verdict.is_finished() || plan.is_abandoned)
            .then(|| Clock::of(stored.clock, seen, abandoned_for, now));
        let is_backdated = plan.verdict.is_finished() && request.backdates(seen);
        clock.iter_mut().filter(|_| is_backdated).for_each(|it| it.backdate(&seen.records, now));
        let wait = clock.map(|clock| Wait::new(clock, periods, &pauses, now).with_pods_of(seen));
        let released = Released::all(seen, orders, request.preview, now);
        plan.authority = if released.is_empty() { Authority::Verdict } else { Authority::Operator };
        plan.has_only_lapsed_releases =
            released.is_empty() && orders.releases(&seen.id).next().is_some();
        let look_again_at = look_again_at(seen, stored, now);

        let mut deadlines = Vec::new();
        if plan.has_steps(request) {
            (plan.steps, deadlines) = steps(&Terms {
                seen,
                verdict: &plan.verdict,
                verdict_hold: plan.verdict_hold.clone(),
                is_refused: plan.refusal().is_some(),
                awaits_agent: state.awaits_agent,
                released: &released,
                periods,
                deadlines: &stored.deadlines,
                is_backdated,
                pauses: &pauses,
                keep_order: orders.keep_hold(&seen.id, now),
                wait: wait.as_ref(),
                reviewed: request.reviewed.as_ref().map(|reviewed| reviewed.deletes_of(seen)),
                unsettled: state.unsettled,
                backs_off: request.backs_off,
                was_too_large: request.backs_off && look_again_at.is_some(),
                policy,
                now,
            });
        }

        let clock = wait.zip(clock).map(|(wait, clock)| wait.clock(clock));
        plan.timers = match plan.refusal() {
            None => Some(Timers {
                clock: clock.or(lasting),
                periods: policy.retention_to_store(&seen.records).longer(stored.periods),
                deadlines,
                look_again_at,
                restarts: None,
                has_returned: false,
            }),
            Some(_) if lasting.is_some() => Some(stored.clone()),
            Some(_) => plan.suspended_timers(stored, policy),
        };
        plan.count_restart(stored);
        if let Some(pause) = orders.pause_hold(now) {
            plan.hold(&pause);
            for step in &mut plan.steps {
                step.due_at = step.due_at.and_then(|due| latest_end(due, [&pause]));
            }
        }
        plan
    }

    /// Why nothing of the run may be deleted, whatever the time.
    pub(super) fn refusal(&self) -> Option<Reason> {
        self.authority.refusal(&self.verdict).filter(|_| !self.is_abandoned)
    }

    /// Many names contain a UUID that is no run's, such as `pvc-<uid>`. But a volume that was claimed
    /// from a run's namespace can outlive everything else of that run.
    fn has_steps(&self, request: &Request) -> bool {
        let Self { seen, verdict, .. } = self;
        let has_volume = seen.resources.iter().any(Resource::is_claimed_volume);
        (!seen.records.is_empty() || seen.owns_anything() || has_volume)
            && (!verdict.is_healthy() || request.lists_if_healthy(&seen.id))
    }

    pub fn id(&self) -> &GroupId {
        &self.seen.id
    }

    /// The clock of a finished run, with the activity that was seen now.
    pub fn clock(&self) -> Option<Clock> {
        self.timers.as_ref()?.clock.filter(|_| self.verdict.is_finished())
    }

    pub fn about(&self) -> About {
        let records = &self.seen.records;
        About::new(
            &records.labels,
            records.last_date(self.moment.now).filter(|_| !self.verdict.is_healthy()),
        )
    }

    pub fn deletes(&self) -> impl Iterator<Item = &Resource> {
        let deletes = self.steps.iter().filter(|step| step.decision == Decision::Delete);
        deletes.map(|step| &step.resource)
    }

    pub fn deletes_at(&self, location: &Location) -> impl Iterator<Item = &Resource> {
        self.deletes().filter(move |resource| resource.id.backend() == *location)
    }

    /// The volumes whose disks may be erased if the plan is carried out.
    pub fn disks_to_erase(&self) -> impl Iterator<Item = &Resource> {
        let deletes_namespace = self.deletes().any(|it| it.is(Kind::Namespace));
        let is_erased = move |step: &&Step| {
            (deletes_namespace && step.resource.holds_data())
                || (step.is_erased && step.decision == Decision::Delete)
        };
        let erased = self.steps.iter().filter(is_erased).map(|step| &step.resource);
        erased.filter(|it| it.is_claimed_volume())
    }

    pub fn closings(&self) -> impl Iterator<Item = &Expiry> {
        self.expiries.iter().filter(|step| step.hold.is_none()).map(|step| &step.expiry)
    }

    pub fn has_writes(&self) -> bool {
        self.deletes().next().is_some() || self.closings().next().is_some()
    }

    /// Whether a write to the run's buckets would withdraw this delete. It also ends a release.
    pub fn depends_on_writes(&self, resource: &Resource) -> bool {
        (self.authority == Authority::Operator && resource.kind().is_in_minio())
            || self.steps.iter().any(|step| step.checks_writes && step.resource.id == resource.id)
    }

    /// Holds back every delete.
    pub(super) fn hold(&mut self, reason: &Reason) {
        for step in self.steps.iter_mut().filter(|step| step.decision == Decision::Delete) {
            step.decision = Decision::Keep(reason.clone());
        }
    }
}
