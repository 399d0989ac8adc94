//! What to store after the writes: journal outcomes, and the ends of releases.
//!
//! An entry that a crash or a slow delete left unsettled is settled by a later scan, from what that
//! scan sees. A delete is done when its resource is seen absent, and not before.

use jiff::Timestamp;

use crate::model::journal::{Action, Conclusion, Outcome, Unsettled};
use crate::model::{Ending, Order, OrderId, ResourceId};
use crate::plan::coverage::Presence;
use crate::plan::rules::released::has_lapsed;
use crate::plan::{Attempt, Attempts, Coverage, Decision, GroupPlan, Reason, Status, Stored};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settlement {
    pub conclusions: Vec<Conclusion>,
    pub orders_ended: Vec<(OrderId, Ending)>,
    /// The breaker's pause, if the scan has tripped it.
    pub trip: Option<Order>,
}

pub fn settle_expiries(groups: &[GroupPlan], attempts: &Attempts, stored: &Stored) -> Settlement {
    let conclusions = groups.iter().flat_map(|group| {
        let tried = (group.closings())
            .filter_map(|it| Some((it.action(), attempts.expiries.get(&it.booking)?, None)));
        conclusions(group, stored, tried, |entry| found_expiry(entry, group, stored))
    });
    Settlement { conclusions: conclusions.collect(), ..Settlement::default() }
}

pub fn settle_teardowns(
    groups: &[GroupPlan],
    attempts: &Attempts,
    stored: &Stored,
    coverage: &Coverage,
) -> Settlement {
    let mut settlement = Settlement::default();
    for group in groups {
        let tried = group.steps.iter().filter_map(|step| {
            let (resource, retry_at) = (&step.resource.id, Some(step.retry.next_at));
            let attempt =
                attempts.deletes.get(resource).filter(|_| step.decision == Decision::Delete)?;
            Some((Action::Delete { resource: resource.clone() }, attempt, retry_at))
        });
        let of_namespace = group.seen.namespace().and_then(|it| attempts.deletes.get(&it.id));
        let of_volumes = of_namespace.and_then(Attempt::for_erased_volumes);
        let followers = group.erased_with_namespace().filter_map(|step| {
            Some((
                Action::Delete { resource: step.resource.id.clone() },
                of_volumes.as_ref()?,
                None,
            ))
        });
        let found = |entry: &Unsettled| found_delete(entry, group, coverage);
        settlement.conclusions.extend(conclusions(group, stored, tried.chain(followers), found));

        for (order, release) in stored.orders.releases(group.id()) {
            let is_absent =
                |id: &ResourceId| coverage.presence(&group.seen, id) == Presence::Absent;
            // The cause of a lapse may no longer be visible in the next scan, so the lapse is
            // stored now.
            let lapsed = group.has_lapsed(attempts)
                || has_lapsed(order, release, &group.seen, group.moment.now);
            let ending = (release.resources.iter().all(is_absent).then_some(Ending::Done))
                .or(lapsed.then_some(Ending::Lapsed));
            settlement.orders_ended.extend(ending.map(|ending| (order.id.clone(), ending)));
        }
    }
    settlement
}

impl Attempt {
    /// What this attempt on a namespace means for the volumes that are erased with it. `None` leaves
    /// their entries open, for a later scan to settle.
    fn for_erased_volumes(&self) -> Option<Self> {
        match self {
            Self::Accepted | Self::Done => Some(Self::Accepted),
            Self::NotSent(reason) => Some(Self::NotSent(reason.clone())),
            _ => (!self.may_have_deleted()).then_some(Self::NotSent(Reason::WithNamespace)),
        }
    }
}

/// The outcomes of the writes that were `tried`, each with its retry time, and of the run's earlier
/// entries as they were `found`.
fn conclusions<'a>(
    group: &GroupPlan,
    stored: &Stored,
    tried: impl Iterator<Item = (Action, &'a Attempt, Option<Timestamp>)>,
    found: impl Fn(&Unsettled) -> Option<Outcome>,
) -> Vec<Conclusion> {
    let earlier = stored.unsettled_of(group.id());
    let conclude = |action: Action,
                    outcome,
                    attempt: Option<&Attempt>,
                    retry_at: Option<Timestamp>| {
        let had_begun = earlier.iter().any(|entry| entry.emptying_began && entry.action == action);
        let is_harmless = matches!(outcome, Outcome::Withdrawn | Outcome::Superseded);
        Conclusion {
            group: group.id().clone(),
            action,
            outcome: if had_begun && is_harmless { Outcome::Partial } else { outcome },
            detail: attempt.and_then(Attempt::reason).map(ToString::to_string),
            was_refused: attempt.is_some_and(|it| !it.may_have_deleted()),
            retry_at: retry_at.filter(|_| matches!(outcome, Outcome::Failed | Outcome::Blocked)),
        }
    };
    // The scan that has the run owns its entries, and this one never recorded any.
    let ours = tried.filter(|(_, attempt, _)| **attempt != Attempt::NotSent(Reason::InProgress));
    let mut all = Vec::from_iter(
        ours.map(|(action, it, retry_at)| conclude(action, it.outcome(), Some(it), retry_at)),
    );
    for entry in earlier {
        let was_tried = all.iter().any(|conclusion| conclusion.action == entry.action);
        if let Some(outcome) = found(entry).filter(|_| !was_tried) {
            all.push(conclude(entry.action.clone(), outcome, None, None));
        }
    }
    all
}

fn found_expiry(entry: &Unsettled, group: &GroupPlan, stored: &Stored) -> Option<Outcome> {
    let Action::Expire { booking, to, .. } = &entry.action else { return None };
    let mut seen = group.seen.records.bookings.iter();
    if stored.awaited_bookings.get(booking) == Some(to)
        || seen.any(|now| now.state == *to && now.id.to_string() == *booking)
    {
        return Some(Outcome::Done);
    }
    let step = group.expiries.iter().find(|step| step.expiry.action() == entry.action);
    withdrawn(entry, step.is_none_or(|step| step.hold.as_ref().is_some_and(is_held)))
}

fn found_delete(entry: &Unsettled, group: &GroupPlan, coverage: &Coverage) -> Option<Outcome> {
    let Action::Delete { resource } = &entry.action else { return None };
    match coverage.presence(&group.seen, resource) {
        Presence::Absent | Presence::Terminating if entry.was_refused => {
            Some(Outcome::RemovedByOther)
        }
        Presence::Absent => Some(Outcome::Done),
        Presence::Terminating => {
            matches!(entry.outcome, Outcome::Open | Outcome::Failed).then_some(Outcome::Accepted)
        }
        Presence::Present => {
            let step = group.steps.iter().find(|step| step.resource.id == *resource);
            withdrawn(
                entry,
                step.is_none_or(|it| matches!(&it.decision, Decision::Keep(why) if is_held(why))),
            )
        }
        Presence::NotKnown => None,
    }
}

/// What only waits for room will be tried again, so its entry stays as it is.
fn is_held(reason: &Reason) -> bool {
    reason.status() == Status::Kept
}

fn withdrawn(entry: &Unsettled, is_no_longer_planned: bool) -> Option<Outcome> {
    (entry.outcome == Outcome::Open && is_no_longer_planned).then_some(Outcome::Withdrawn)
}
