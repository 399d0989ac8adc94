//! The plan for one part of a scan: each group's own plan, then what bears on groups together. That
//! is the pause, whose turn it is, and the caps.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::group::drafts;
use super::questions::about_resources;
use super::rules::breaker::is_held_by_a_started_pod;
use super::rules::expiry::assume_closed;
use super::{
    Caps, Coverage, Decision, Detailing, GroupPlan, Listing, Moment, Part, Reason, Request,
    Reviewed, Rules, Snapshot, Step, Stored,
};
use crate::model::{GroupId, Kind};

/// Of one group's bookings that the cap defers, this many are listed and the rest are counted.
const LISTED_DEFERRALS: usize = 20;

#[derive(Clone, Debug)]
pub struct Plan {
    pub part: Part,
    pub moment: Moment,
    pub coverage: Coverage,
    /// In the order of their turns.
    pub groups: Vec<GroupPlan>,
    /// The groups that own something, and whose plans have been [dropped](Self::drop_the_idle).
    pub idle: Vec<GroupId>,
    /// Overdue bookings that wait for a later scan, and have no step of their own.
    pub deferred_bookings: usize,
}

impl Plan {
    /// Drops the plans that nothing will ask for once they are reported, which on a large site is
    /// nearly all of them.
    pub fn drop_the_idle(&mut self, stored: &Stored, request: &Request) {
        if request.detailing == Detailing::Full || request.backdate {
            return;
        }
        let awaited: BTreeSet<_> = stored.awaited().collect();
        let is_idle = |group: &mut GroupPlan| {
            group.expiries.is_empty()
                && group.steps.iter().all(|step| matches!(step.decision, Decision::Keep(_)))
                && !is_held_by_a_started_pod(group)
                && !awaited.contains(group.id())
        };
        let owners = self.groups.extract_if(.., is_idle).filter(|it| it.seen.owns_anything());
        self.idle.extend(owners.map(|group| group.id().clone()));
        self.groups.shrink_to_fit();
    }

    /// Each group's teardown as one plan, with the steps of every part.
    pub fn by_group(plans: &[Self]) -> BTreeMap<GroupId, GroupPlan> {
        let mut all = BTreeMap::<_, GroupPlan>::new();
        for group in plans.iter().filter(|it| it.part != Part::Expiry).flat_map(|it| &it.groups) {
            match all.entry(group.id().clone()) {
                Entry::Vacant(place) => drop(place.insert(group.clone())),
                Entry::Occupied(earlier) => earlier.into_mut().join(group),
            }
        }
        all
    }
}

pub fn plan(snapshot: &Snapshot, part: &Part, rules: Rules<'_>, caps: &mut Caps) -> Plan {
    let Snapshot { moment, coverage, .. } = snapshot;
    let (pause, mut groups) = (rules.memory.pause_hold(moment.now), drafts(snapshot, part, rules));
    for group in &mut groups {
        match part {
            Part::Expiry => admit_expiries(group, caps),
            Part::Cluster | Part::Server(_) => admit_teardown(group, snapshot, part, rules, caps),
        }
        pause.iter().for_each(|pause| group.pause(pause));
    }
    let deferred_bookings =
        if *part == Part::Expiry { count_backlog(&mut groups, snapshot) } else { 0 };
    let (part, coverage) = (part.clone(), coverage.clone());
    Plan { part, moment: *moment, coverage, groups, idle: Vec::new(), deferred_bookings }
}

fn admit_expiries(group: &mut GroupPlan, caps: &mut Caps) {
    for step in group.expiries.iter_mut().filter(|step| step.hold.is_none()) {
        if !caps.admit_expiry(&group.seen.id, &step.expiry.booking) {
            step.hold = Some(Reason::CapReached);
        }
    }
}

/// A group with nothing to delete does not use up the cap.
fn admit_teardown(
    group: &mut GroupPlan,
    snapshot: &Snapshot,
    part: &Part,
    rules: Rules<'_>,
    caps: &mut Caps,
) {
    if !group.has_writes() {
        return;
    }
    let questions = about_resources(group, snapshot, rules);
    let knows_volumes = *part != Part::Cluster || snapshot.coverage.leftovers == Listing::Listed;
    let was_examined =
        knows_volumes && questions.iter().all(|question| snapshot.answered.contains(question));
    let is_retry = snapshot.stored.last_failure(group.id()).is_some();
    if let Some(reason) = snapshot.halted.get(group.id()) {
        group.hold(reason);
    } else if !(was_examined && caps.admit_teardown(group.id(), part, is_retry)) {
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
    /// Lets the rest of a dry run see the planned bookings as closed.
    pub fn assume_expiries(&mut self, planned: &[GroupPlan]) {
        for group in planned {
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
                    Decision::Delete | Decision::Wait(Reason::ProxyPodRemains(_)) => true,
                    Decision::Wait(
                        Reason::ClaimRemains(_)
                        | Reason::TargetRemains(_)
                        | Reason::AgentRestarting,
                    ) => !namespace_stays,
                    Decision::Wait(_) | Decision::Keep(_) => false,
                };
                let deletes: Vec<_> =
                    group.steps.iter().filter(goes).map(|step| &step.resource).collect();
                let is_backdated = backdate && group.clock.is_some() && !group.steps.is_empty();
                if !group.has_writes() && deletes.is_empty() && !is_backdated {
                    continue;
                }
                let records = (plan.part != Part::Expiry).then(|| group.seen.records.fingerprint());
                all.add(group, &deletes, records);
            }
        }
        all
    }
}
