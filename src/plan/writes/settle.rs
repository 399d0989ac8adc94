//! What a scan leaves behind it: journal outcomes, clocks and back-off.
//!
//! An entry that a crash or a slow delete left unsettled is settled by a later scan, from what that
//! scan sees. A delete is done when its resource is seen absent, and not before.

use std::collections::BTreeSet;

use crate::model::journal::{Action, Authority, Conclusion, Outcome, Unsettled};
use crate::model::{Ending, GroupId, Order, OrderId, Probe, Resource, ResourceId};
use crate::plan::snapshot::Presence;
use crate::plan::{
    Attempt, Attempts, Attendance, Clock, Decision, GroupPlan, Part, Plan, Reason, Rules, Status,
    Step, Stored,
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
    /// Groups that lose nothing more in this scan.
    pub halted: Vec<(GroupId, Reason)>,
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
pub fn settle(plan: &Plan, attempts: &Attempts, stored: &Stored) -> Settlement {
    let mut settlement = Settlement::default();
    for group in &plan.groups {
        settlement.conclusions.extend(conclusions(group, plan, attempts, stored));
        for resource in group.deletes() {
            match attempts.deletes.get(&resource.id) {
                Some(Attempt::Failed(cause) | Attempt::Blocked(cause)) => {
                    settlement.failures.push((resource.id.clone(), cause.clone()));
                }
                Some(Attempt::NotSent(Reason::InProgress)) => {
                    settlement.halted.push((group.id().clone(), Reason::InProgress));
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
            settlement.halted.push((group.id().clone(), Reason::ReleaseLapsed));
        }
        if let Some(reason) = attempts.namespace_conflict(group) {
            settlement.halted.push((group.id().clone(), reason.clone()));
        }
    }
    if plan.part != Part::Expiry {
        set_clocks(&mut settlement, plan, stored);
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
    let conclude = |action: Action, outcome, reason: Option<&Reason>| {
        let had_begun = earlier.iter().any(|entry| entry.emptying_began && entry.action == action);
        let is_harmless = matches!(outcome, Outcome::Withdrawn | Outcome::Superseded);
        let outcome = if had_begun && is_harmless { Outcome::Partial } else { outcome };
        Conclusion {
            group: group.id().clone(),
            action,
            outcome,
            detail: reason.map(ToString::to_string),
        }
    };
    let closings =
        group.closings().map(|expiry| (expiry.action(), attempts.expiries.get(&expiry.booking)));
    let deletes = group.deletes().map(|resource| {
        (Action::Delete { resource: resource.id.clone() }, attempts.deletes.get(&resource.id))
    });
    let mut all: Vec<_> = (closings.chain(deletes))
        .filter_map(|(action, attempt)| {
            // The scan that has the group owns its entries, and this one never recorded any.
            let attempt =
                attempt.filter(|attempt| **attempt != Attempt::NotSent(Reason::InProgress))?;
            Some(conclude(action, attempt.outcome(), attempt.reason()))
        })
        .collect();
    for entry in earlier {
        let was_tried = all.iter().any(|conclusion| conclusion.action == entry.action);
        if let Some(outcome) = found_outcome(entry, group, plan, stored).filter(|_| !was_tried) {
            all.push(conclude(entry.action.clone(), outcome, None));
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

/// Settles what needs no plan: the daemon's attendance, and the clocks of groups that are Live again.
pub fn settle_census(healthy: &BTreeSet<GroupId>, stored: &Stored, rules: Rules<'_>) -> Settlement {
    let has_clocks = rules.policy.longest_retention().has_waits() || !stored.clocks.is_empty();
    let revived = stored.clocks.keys().filter(|group| healthy.contains(*group));
    Settlement {
        attendance: stored.new_attendance.filter(|_| has_clocks),
        clocks_dropped: revived.cloned().collect(),
        ..Settlement::default()
    }
}

/// A clock is stored only where a hold counts from it, so a site without waits pays for none.
fn set_clocks(settlement: &mut Settlement, plan: &Plan, stored: &Stored) {
    for group in &plan.groups {
        let (id, before) = (group.id().clone(), stored.clock(group.id()));
        let may_go = |it: &Resource| {
            it.owned || (group.authority == Authority::Operator && it.is_claimed_volume())
        };
        let is_needed = |clock: Clock| {
            (group.periods.has_waits() || clock.work.pod_unfinished.is_some())
                && group.steps.iter().any(|step| may_go(&step.resource))
        };
        match (before, group.clock) {
            (Some(before), Some(clock)) if before == clock => {}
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
