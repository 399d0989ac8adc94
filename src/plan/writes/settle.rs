//! What a scan leaves behind it: journal outcomes, clocks, back-off, the end of orders, and
//! the breaker's pause.
//!
//! An entry that a crash or a slow delete left unsettled is settled by a later scan, from what that
//! scan sees. A delete is done when its resource is seen absent, and not before.

use std::collections::BTreeSet;

use crate::model::journal::{Action, Authority, Conclusion, Outcome, Unsettled};
use crate::model::{Ending, GroupId, Order, OrderId, Probe, Resource, ResourceId};
use crate::plan::rules::breaker::{keeps_the_pause, trip};
use crate::plan::rules::released::has_lapsed;
use crate::plan::rules::wait::Wait;
use crate::plan::snapshot::Presence;
use crate::plan::{
    Attempt, Attempts, Attendance, Clock, Decision, GroupPlan, Part, Plan, Reason, Rules,
    Selection, Status, Step, Stored, Tally,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settlement {
    pub conclusions: Vec<Conclusion>,
    pub attendance: Option<Attendance>,
    pub clocks_started: Vec<(GroupId, Clock)>,
    /// Stored clocks that have seen more work, or have been backdated.
    pub clocks_moved: Vec<(GroupId, Clock)>,
    pub clocks_dropped: Vec<GroupId>,
    /// The deletes that must back off.
    pub failures: Vec<(ResourceId, Reason)>,
    pub orders_ended: Vec<(OrderId, Ending)>,
    /// The breaker's pause, if the scan has tripped it.
    pub trip: Option<Order>,
}

impl Plan {
    /// The resources that are on their way out, which a later scan will settle.
    pub fn pending<'a>(&'a self, attempts: &'a Attempts) -> impl Iterator<Item = &'a Resource> {
        self.groups.iter().flat_map(move |group| {
            let is_pending = move |step: &&Step| group.outcome(step, attempts).0 == Status::Pending;
            group.steps.iter().filter(is_pending).map(|step| &step.resource)
        })
    }
}

/// Settles one part.
pub fn settle(
    plan: &Plan,
    attempts: &Attempts,
    stored: &Stored,
    rules: Rules<'_>,
    tally: &mut Tally,
) -> Settlement {
    let mut settlement = Settlement::default();
    for group in &plan.groups {
        settlement.conclusions.extend(conclusions(group, plan, attempts, stored));
        for resource in group.deletes() {
            match attempts.deletes.get(&resource.id) {
                Some(Attempt::Failed(cause) | Attempt::Blocked(cause)) => {
                    settlement.failures.push((resource.id.clone(), cause.clone()));
                }
                Some(Attempt::NotSent(Reason::InProgress)) => {
                    tally.halted.insert(group.id().clone(), Reason::InProgress);
                }
                _ => {}
            }
        }
        // Listing such a bucket takes minutes, which is not worth it in every scan.
        let was_listed = group.seen.activity.writes != Probe::NotMade;
        let too_large = group
            .steps
            .iter()
            .filter(|step| was_listed && step.decision == Decision::Keep(Reason::TooLarge));
        settlement
            .failures
            .extend(too_large.map(|step| (step.resource.id.clone(), Reason::TooLarge)));
        // What showed it may be gone by the next scan, so the lapse is stored now.
        if plan.part != Part::Expiry && group.has_lapsed(attempts) {
            let releases = stored.orders.releases(group.id());
            settlement
                .orders_ended
                .extend(releases.map(|(order, _)| (order.id.clone(), Ending::Lapsed)));
            tally.halted.insert(group.id().clone(), Reason::ReleaseLapsed);
        }
        if let Some(reason) = attempts.namespace_conflict(group) {
            tally.halted.insert(group.id().clone(), reason.clone());
        }
    }
    if plan.part != Part::Expiry {
        set_clocks(&mut settlement, plan, stored, rules);
    }
    settlement
}

fn conclusions(
    group: &GroupPlan,
    plan: &Plan,
    attempts: &Attempts,
    stored: &Stored,
) -> Vec<Conclusion> {
    let earlier = stored.unsettled_of(group.id());
    let conclude = |action: Action, outcome, reason: Option<&Reason>, bytes| {
        let had_begun = earlier.iter().any(|entry| entry.emptying_began && entry.action == action);
        let is_harmless = matches!(outcome, Outcome::Withdrawn | Outcome::Superseded);
        let outcome = if had_begun && is_harmless { Outcome::Partial } else { outcome };
        Conclusion {
            group: group.id().clone(),
            action,
            outcome,
            detail: reason.map(ToString::to_string),
            bytes,
        }
    };
    let closings = group
        .closings()
        .map(|expiry| (expiry.action(), attempts.expiries.get(&expiry.booking), None));
    let deletes = group.deletes().map(|resource| {
        (
            Action::Delete { resource: resource.id.clone() },
            attempts.deletes.get(&resource.id),
            resource.bytes,
        )
    });
    let mut all: Vec<_> = (closings.chain(deletes))
        .filter_map(|(action, attempt, bytes)| {
            // The scan that has the group owns its entries, and this one never recorded any.
            let attempt =
                attempt.filter(|attempt| **attempt != Attempt::NotSent(Reason::InProgress))?;
            Some(conclude(action, attempt.outcome(), attempt.reason(), bytes))
        })
        .collect();
    for entry in earlier {
        let was_tried = all.iter().any(|conclusion| conclusion.action == entry.action);
        if let Some(outcome) = found_outcome(entry, group, plan, stored).filter(|_| !was_tried) {
            all.push(conclude(entry.action.clone(), outcome, None, entry.bytes));
        }
    }
    all
}

/// What the site shows to have become of an entry from an earlier scan.
fn found_outcome(
    entry: &Unsettled,
    group: &GroupPlan,
    plan: &Plan,
    stored: &Stored,
) -> Option<Outcome> {
    // What only waits for room will be tried again, so its entry stays as it is.
    let is_held = |reason: &Reason| reason.status() == Status::Kept;
    let is_open = entry.outcome == Outcome::Open;
    match &entry.action {
        Action::Expire { .. } if plan.part != Part::Expiry => None,
        Action::Expire { booking, to, .. } => {
            let mut seen = group.seen.records.bookings.iter();
            if stored.awaited_bookings.get(booking) == Some(to)
                || seen.any(|now| now.state == *to && now.id.to_string() == *booking)
            {
                return Some(Outcome::Done);
            }
            let step = group.expiries.iter().find(|step| step.expiry.action() == entry.action);
            let is_off = step.is_none_or(|step| step.hold.as_ref().is_some_and(is_held));
            (is_open && is_off).then_some(Outcome::Withdrawn)
        }
        Action::Delete { resource } if !plan.part.has(resource) => None,
        Action::Delete { resource } => match plan.coverage.presence(&group.seen, resource) {
            Presence::Absent => Some(Outcome::Done),
            Presence::Terminating => matches!(entry.outcome, Outcome::Open | Outcome::Failed)
                .then_some(Outcome::Accepted),
            Presence::Present => {
                let step = group.steps.iter().find(|step| step.resource.id == *resource);
                let is_off = step.is_none_or(
                    |step| matches!(&step.decision, Decision::Keep(reason) if is_held(reason)),
                );
                (is_open && is_off).then_some(Outcome::Withdrawn)
            }
            Presence::NotKnown => None,
        },
    }
}

/// A clock is stored only where a hold counts from it, so a site without waits pays for none.
fn set_clocks(settlement: &mut Settlement, plan: &Plan, stored: &Stored, rules: Rules<'_>) {
    let has_clocks = rules.policy.longest_retention().has_waits() || !stored.clocks.is_empty();
    settlement.attendance =
        stored.new_attendance.filter(|_| has_clocks && plan.part == Part::Cluster);
    let healthy = stored.clocks.keys().filter(|group| plan.healthy.contains(*group));
    settlement.clocks_dropped.extend(healthy.cloned());
    for group in &plan.groups {
        let (id, before) = (group.id().clone(), stored.clocks.get(group.id()));
        let may_go = |it: &Resource| {
            it.owned || (group.authority == Authority::Operator && it.is_claimed_volume())
        };
        let is_needed = |clock: Clock| {
            (group.periods.has_waits() || clock.work.pod_unfinished.is_some())
                && group.steps.iter().any(|step| may_go(&step.resource))
        };
        match (before, group.clock) {
            (Some(before), Some(clock)) if *before == clock => {}
            (Some(before), Some(clock))
                if (before.first_seen, before.records) == (clock.first_seen, clock.records) =>
            {
                settlement.clocks_moved.push((id, clock));
            }
            (_, Some(clock)) if before.is_some() || is_needed(clock) => {
                settlement.clocks_started.push((id, clock))
            }
            (Some(before), None)
                if before.is_ended_by(&group.seen, &group.verdict, plan.moment) =>
            {
                settlement.clocks_dropped.push(id);
            }
            (_, Some(_) | None) => {}
        }
    }
}

/// Settles what no part can tell alone, from all the plans of a scan.
pub fn settle_site(plans: &[&Plan], stored: &Stored, rules: Rules<'_>) -> Settlement {
    let teardowns = plans.iter().filter(|plan| plan.part != Part::Expiry);
    let groups: Vec<_> =
        teardowns.flat_map(|plan| plan.groups.iter().map(move |group| (*plan, group))).collect();
    let mut settlement =
        Settlement { orders_ended: ended_releases(&groups, stored), ..Settlement::default() };

    let Some(now) = plans.first().map(|plan| plan.moment.now) else { return settlement };
    let is_whole = plans.iter().all(|plan| plan.coverage.is_whole(&plan.part));
    // A share of some groups says nothing about the site. Only a scan that has given every server
    // its full time counts without one, so that a server which is down does not disable the breaker.
    let may_count = match rules.request.groups {
        Selection::All => true,
        Selection::Likely(_) => is_whole,
        Selection::Only(_) => false,
    };
    if may_count {
        settlement.trip = trip(plans, &stored.orders, rules.policy, now);
    }

    // The rest concludes from what is absent, and a listing that is missing could hide anything.
    if !is_whole {
        return settlement;
    }
    if rules.request.groups == Selection::All {
        let owners = groups.iter().filter(|(_, group)| group.seen.owns_anything());
        let owners: BTreeSet<_> = owners.map(|(_, group)| group.id()).collect();
        let (today, pauses) = (rules.policy.longest_retention(), stored.orders.paused_time(now));
        let over = stored.clocks.iter().filter(|(group, clock)| {
            !owners.contains(group) && Wait::new(**clock, today, &pauses, now).is_long_over()
        });
        settlement.clocks_dropped.extend(over.map(|(group, _)| group.clone()));
    }

    let causes = groups.iter().filter(|(plan, group)| keeps_the_pause(group, plan, rules.policy));
    let causes: BTreeSet<_> = causes.map(|(_, group)| group.id()).collect();
    let is_cleared =
        |group: &GroupId| rules.request.groups.allows(group) && !causes.contains(group);
    for pause in stored.orders.pauses(now) {
        if !pause.tripped_by().is_empty() && pause.tripped_by().iter().all(is_cleared) {
            settlement.orders_ended.push((pause.id.clone(), Ending::Lifted));
        }
    }
    settlement
}

/// The releases whose resources have all been seen gone, and those that have lapsed.
fn ended_releases(groups: &[(&Plan, &GroupPlan)], stored: &Stored) -> Vec<(OrderId, Ending)> {
    let (mut absent, mut releases) = (BTreeSet::new(), Vec::new());
    for (plan, group) in groups {
        for (order, release) in stored.orders.releases(group.id()) {
            let is_absent = |id: &&ResourceId| {
                plan.part.has(id) && plan.coverage.presence(&group.seen, id) == Presence::Absent
            };
            absent.extend(release.resources.iter().filter(is_absent));
            releases.push((
                order,
                release,
                has_lapsed(order, release, &group.seen, plan.moment.now),
            ));
        }
    }
    let ended = releases.into_iter().filter_map(|(order, release, has_lapsed)| {
        let is_done = release.resources.iter().all(|id| absent.contains(id));
        let ending = is_done.then_some(Ending::Done).or(has_lapsed.then_some(Ending::Lapsed))?;
        Some((order.id.clone(), ending))
    });
    BTreeSet::from_iter(ended).into_iter().collect()
}
