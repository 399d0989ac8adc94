//! The plan for one part of a scan: each group's own plan, then what bears on groups together. That
//! is the pause, whose turn it is, and the caps.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::group::drafts;
use super::questions::{about_resources, waits_for_minio};
use super::rules::expiry::assume_closed;
use super::{
    Coverage, Decision, GroupPlan, Listing, Moment, Part, Reason, Reviewed, Rules, Snapshot, Step,
    Tally,
};
use crate::model::journal::Authority;
use crate::model::{GroupId, Kind};

/// Of one group's bookings that the cap defers, this many are listed and the rest are counted.
const LISTED_DEFERRALS: usize = 20;

#[derive(Clone, Debug)]
pub struct Plan {
    pub part: Part,
    pub moment: Moment,
    pub coverage: Coverage,
    pub healthy: Arc<BTreeSet<GroupId>>,
    /// In the order of their turns.
    pub groups: Vec<GroupPlan>,
    /// Overdue bookings that wait for a later scan, and have no step of their own.
    pub deferred_bookings: usize,
}

impl Plan {
    pub fn group_ids(&self) -> impl Iterator<Item = &GroupId> {
        self.groups.iter().map(GroupPlan::id)
    }
}

pub fn plan(snapshot: &Snapshot, part: &Part, rules: Rules<'_>, tally: &mut Tally) -> Plan {
    let pause = rules.memory.pause_hold(snapshot.moment.now);
    let mut groups = drafts(snapshot, part, rules, tally);
    if !tally.is_last_round() {
        put_off(&mut groups, snapshot, part, rules, tally);
    }
    for group in &mut groups {
        match part {
            Part::Expiry => admit_expiries(group, tally),
            Part::Cluster | Part::Server(_) => admit_teardown(group, snapshot, rules, tally),
        }
        pause.iter().for_each(|pause| group.pause(pause));
    }
    let deferred_bookings =
        if *part == Part::Expiry { count_backlog(&mut groups, snapshot) } else { 0 };
    let (coverage, healthy) = (snapshot.coverage.clone(), Arc::clone(&snapshot.healthy));
    Plan {
        part: part.clone(),
        moment: snapshot.moment,
        coverage,
        healthy,
        groups,
        deferred_bookings,
    }
}

/// Takes out the groups that the first round leaves to the last.
fn put_off(
    groups: &mut Vec<GroupPlan>,
    snapshot: &Snapshot,
    part: &Part,
    rules: Rules<'_>,
    tally: &mut Tally,
) {
    groups.retain(|group| {
        // A group's storage never goes before its namespace has been tried.
        let waits = waits_for_minio(group, snapshot, rules)
            || tally.was_put_off(&Part::Cluster, group.id());
        if waits {
            tally.put_off(part, group.id());
        }
        !waits
    });
    if *part == Part::Expiry {
        return;
    }

    let last_failure = |group: &GroupPlan| snapshot.stored.last_failure(group.id());
    let cap = &tally.caps;
    let contenders =
        groups.iter().filter(|group| group.has_writes() && !cap.has_admitted(group.id()));
    let (retries, fresh): (Vec<_>, Vec<_>) =
        contenders.partition(|group| last_failure(group).is_some());
    // Retries may take half of what this part leaves. More could starve a part that comes later.
    if retries.len() * 2 > cap.teardowns_left().saturating_sub(fresh.len()) {
        for group in retries {
            last_failure(group)
                .into_iter()
                .for_each(|at| tally.put_off_retry(part, group.id(), at));
        }
        groups.retain(|group| !tally.was_put_off(part, group.id()));
    }

    // A server can show a group that the cluster's part never heard of, and it may have a node too.
    let is_due = |group: &&GroupPlan| {
        let is_new = group.clock.is_some() && !snapshot.stored.clocks.contains_key(group.id());
        is_new || group.has_writes() || group.authority == Authority::Operator
    };
    for group in groups
        .iter()
        .filter(is_due)
        .filter(|group| snapshot.unknown_to_cluster.contains(group.id()))
    {
        tally.put_off(&Part::Cluster, group.id());
    }
}

fn admit_expiries(group: &mut GroupPlan, tally: &mut Tally) {
    for step in group.expiries.iter_mut().filter(|step| step.hold.is_none()) {
        if !tally.caps.admit_expiry(&step.expiry.booking) {
            step.hold = Some(Reason::CapReached);
        }
    }
    if group.has_writes() {
        tally.expired.insert(group.id().clone());
    }
}

/// A group with nothing to delete does not use up the cap.
fn admit_teardown(group: &mut GroupPlan, snapshot: &Snapshot, rules: Rules<'_>, tally: &mut Tally) {
    if !group.has_writes() {
        return;
    }
    let questions = about_resources(group, snapshot, rules);
    let knows_volumes = snapshot.coverage.leftovers == Listing::Listed
        || group.deletes().all(|it| it.kind().is_in_minio());
    let was_examined =
        knows_volumes && questions.iter().all(|question| snapshot.answered.contains(question));
    if let Some(reason) = tally.halted.get(group.id()) {
        group.hold(reason);
    } else if !(was_examined && tally.caps.admit_teardown(group.id())) {
        group.hold(&Reason::CapReached);
    }
}

/// Turns a backlog's waiting bookings into one number, so that they do not bury today's work.
fn count_backlog(groups: &mut [GroupPlan], snapshot: &Snapshot) -> usize {
    let read = groups.iter().map(|group| group.expiries.len()).sum();
    let mut count = snapshot.backlog.map_or(0, |total| total.saturating_sub(read));
    for group in groups {
        let is_backlog = snapshot.backlog.is_some() && !group.seen.owns_anything();
        let (before, mut listed) = (group.expiries.len(), 0);
        group.expiries.retain(|step| {
            let waits = matches!(
                step.hold,
                Some(Reason::CapReached | Reason::Paused(_) | Reason::WarmingUp)
            );
            listed += usize::from(waits);
            !waits || (!is_backlog && listed <= LISTED_DEFERRALS)
        });
        count += before - group.expiries.len();
    }
    count
}

impl Snapshot {
    /// Lets the rest of a dry run see the plan's bookings as closed.
    pub fn assume_expiries(&mut self, plan: &Plan) {
        for group in plan.groups.iter().filter(|group| group.has_writes()) {
            if let Some(seen) = self.group_mut(group.id()) {
                assume_closed(&mut seen.records, group.closings());
            }
        }
    }
}

impl Reviewed {
    /// The writes of a dry run, with the volumes that follow their namespaces. With `backdate`, also
    /// the groups that have yet to wait, since their clocks will be set back.
    pub fn of<'a>(plans: impl IntoIterator<Item = &'a Plan>, backdate: bool) -> Self {
        let mut all = Self::default();
        for plan in plans {
            for group in &plan.groups {
                let is_held = |step: &Step| matches!(step.decision, Decision::Keep(_));
                let namespace_stays = group
                    .steps
                    .iter()
                    .any(|step| step.resource.is(Kind::Namespace) && is_held(step));
                let goes = |step: &&Step| match &step.decision {
                    Decision::Delete => true,
                    Decision::Wait(Reason::ClaimRemains(_) | Reason::TargetRemains(_)) => {
                        !namespace_stays
                    }
                    Decision::Wait(_) | Decision::Keep(_) => false,
                };
                let deletes: Vec<_> =
                    group.steps.iter().filter(goes).map(|step| step.resource.id.clone()).collect();
                let is_backdated = backdate && group.clock.is_some() && !group.steps.is_empty();
                if !group.has_writes() && deletes.is_empty() && !is_backdated {
                    continue;
                }
                let records = (plan.part != Part::Expiry).then(|| group.seen.records.fingerprint());
                all.add(group.id(), group.closings(), deletes, records);
            }
        }
        all
    }
}
