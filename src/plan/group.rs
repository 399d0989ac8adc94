//! One group's plan, before any cap: its verdict, and what becomes of each booking and resource.
//! A scan's plan and each clearance both come from here, so they cannot disagree on a rule.

use std::cmp::Reverse;
use std::sync::Arc;

use super::rules::released::Released;
use super::rules::steps::{Terms, steps};
use super::rules::wait::{Wait, deadline};
use super::{
    Backoff, Clock, Decision, Expiry, Memory, Moment, Observed, Orders, Part, Policy, Reason,
    Request, Retention, Snapshot, Step, Verdict, expiries, judge,
};
use crate::model::journal::Authority;
use crate::model::{About, GroupId, Kind, Resource};

/// What a scan is decided by, besides what it has read.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub request: &'a Request,
    pub policy: &'a Policy,
    pub memory: &'a Memory,
}

#[derive(Clone, Debug)]
pub struct GroupPlan {
    pub seen: Arc<Observed>,
    pub moment: Moment,
    pub verdict: Verdict,
    pub authority: Authority,
    /// Whether it has releases, of which none stands any more.
    pub(super) has_only_lapsed_releases: bool,
    /// The clock of a Finished group, with the work that was seen now.
    pub clock: Option<Clock>,
    /// The periods that apply to it. All are zero without a clock.
    pub periods: Retention,
    /// Whether its accounts, which may not have been listed, have waited long enough.
    pub accounts_are_due: bool,
    /// Whether a booking is overdue, also in a part that closes none.
    pub awaits_expiry: bool,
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
    /// The plan for those of the group's bookings or resources that are in `part`.
    pub(super) fn of(
        seen: &Arc<Observed>,
        part: &Part,
        stored_clock: Option<Clock>,
        orders: &Orders,
        rules: Rules<'_>,
        moment: Moment,
    ) -> Self {
        let (Rules { request, policy, memory }, now) = (rules, moment.now);
        let verdict = judge(seen, policy, moment);
        let (today, pauses) = (policy.retention_for(&seen.records), orders.paused_time(now));
        let mut clock = verdict.is_finished().then(|| Clock::of(stored_clock, seen, today, now));
        if let Some(clock) = clock.as_mut().filter(|_| request.backdates(seen)) {
            clock.backdate(&seen.records, now);
        }
        let wait = clock.map(|clock| Wait::new(clock, today, &pauses, now).with_pods_of(seen));
        let released = Released::all(seen, orders, request.preview, now);
        let authority = if released.is_empty() { Authority::Verdict } else { Authority::Operator };
        let mut plan = Self {
            seen: Arc::clone(seen),
            moment,
            verdict,
            authority,
            has_only_lapsed_releases: released.is_empty()
                && orders.releases(&seen.id).next().is_some(),
            clock: wait.as_ref().zip(clock).map(|(wait, clock)| wait.clock(clock)),
            periods: wait.as_ref().map(|wait| wait.periods).unwrap_or_default(),
            accounts_are_due: wait
                .as_ref()
                .is_none_or(|wait| wait.retained(Kind::Account).is_none()),
            awaits_expiry: (seen.records.bookings.iter())
                .any(|it| policy.is_overdue(&it.into(), moment)),
            expiries: Vec::new(),
            steps: Vec::new(),
        };

        // Plenty of names hold a UUID that is no group's: `pvc-<uid>`, for one.
        // A volume that a release covers can outlive all else that made its group one.
        let has_released_volume = authority == Authority::Operator
            && seen.resources.iter().any(Resource::is_claimed_volume);
        let is_a_group = !seen.records.is_empty() || seen.owns_anything() || has_released_volume;
        let is_left_alone = plan.verdict.is_healthy() && !request.lists_in_any_case(&seen.id);
        if *part == Part::Expiry {
            plan.expiries = expiry_steps(seen, rules, moment);
        } else if is_a_group && !is_left_alone {
            let terms = Terms {
                seen,
                verdict: &plan.verdict,
                awaits_warm_up: moment.warming_up
                    && judge(seen, policy, Moment { warming_up: false, ..moment }).is_finished(),
                authority,
                awaits_agent: memory.awaits_agent(&seen.id, now),
                released: &released,
                today,
                pauses: &pauses,
                keep_order: orders.keep_hold(&seen.id, now),
                wait: wait.as_ref(),
                reviewed: request.reviewed.as_ref().map(|reviewed| reviewed.deletes_of(seen)),
                backoff: if request.unattended { &memory.backoff } else { &Backoff::default() },
                policy,
                now,
            };
            let mut all = steps(&terms);
            all.retain(|step| part.has(&step.resource.id));
            plan.steps = all;
        }
        plan
    }

    /// Adds the same group's plan in a later part, which has seen the group on one more server.
    pub(super) fn join(&mut self, later: &Self) {
        let seen = Arc::make_mut(&mut self.seen);
        later.steps.iter().for_each(|step| seen.learn(step.resource.clone()));
        let objects = std::mem::take(&mut seen.activity.filled_bucket);
        seen.activity.filled_bucket = objects.or(later.seen.activity.filled_bucket.clone());
        self.steps.extend_from_slice(&later.steps);
    }

    pub fn id(&self) -> &GroupId {
        &self.seen.id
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

    pub fn closings(&self) -> impl Iterator<Item = &Expiry> {
        self.expiries.iter().filter(|step| step.hold.is_none()).map(|step| &step.expiry)
    }

    pub fn has_writes(&self) -> bool {
        self.deletes().next().is_some() || self.closings().next().is_some()
    }

    /// Whether a delete is due only because nothing has been written to the group's buckets.
    pub fn rests_on_quiet_buckets(&self) -> bool {
        let goes =
            |step: &&Step| step.decision == Decision::Delete && step.resource.kind().is_in_minio();
        self.steps.iter().filter(goes).any(|step| step.has_a_wait)
    }

    /// Holds back every write until the pause ends, and so moves the deadlines too.
    pub(super) fn pause(&mut self, pause: &Reason) {
        self.hold(pause);
        for step in &mut self.steps {
            step.due_at = step.due_at.and_then(|due| deadline(due, [pause]));
        }
    }

    /// Holds back every write.
    pub(super) fn hold(&mut self, reason: &Reason) {
        for step in self.steps.iter_mut().filter(|step| step.decision == Decision::Delete) {
            step.decision = Decision::Keep(reason.clone());
        }
        for step in &mut self.expiries {
            step.hold.get_or_insert_with(|| reason.clone());
        }
    }
}

/// Each group's plan as if it were alone, in the order of their turns. Groups that failed before go
/// last, the longest ago first. Expiry puts groups with resources first, and then the most recent.
pub(super) fn drafts(snapshot: &Snapshot, part: &Part, rules: Rules<'_>) -> Vec<GroupPlan> {
    let Snapshot { stored, moment, .. } = snapshot;
    let draft = |seen: &Arc<Observed>| {
        GroupPlan::of(
            seen,
            part,
            stored.clock(&seen.id),
            snapshot.orders_about(&seen.id),
            rules,
            *moment,
        )
    };
    let mut groups: Vec<_> = snapshot.groups.values().map(draft).collect();
    groups.sort_by_cached_key(|group| {
        let latest = group.expiries.iter().map(|step| step.expiry.start).max();
        let is_bare = *part == Part::Expiry && !group.seen.owns_anything();
        (stored.last_failure(group.id()), is_bare, Reverse(latest))
    });
    groups
}

fn expiry_steps(seen: &Observed, rules: Rules<'_>, moment: Moment) -> Vec<ExpiryStep> {
    let (due, wait) = expiries(seen, rules.policy, moment);
    let step = |expiry: Expiry| {
        let reviewed = rules.request.reviewed.as_ref();
        let is_new = reviewed.is_some_and(|reviewed| !reviewed.has_expiry(&seen.id, &expiry));
        ExpiryStep { hold: wait.clone().or(is_new.then_some(Reason::NotInPlan)), expiry }
    };
    due.into_iter().map(step).collect()
}
