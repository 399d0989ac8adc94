//! The breaker: when running pods contradict the records of many groups, the other records may be
//! wrong too, so the daemon pauses the site.
//!
//! A group is **contradicted** when a pod that has started still holds it as in use,
//! `breaker.after` after it was first seen Finished. The count comes from one scan and the clocks,
//! so it is the same after a restart, for a slow write, and in every instance.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::markers::goes_with_namespace;
use crate::model::text::counted;
use crate::model::{Directive, GroupId, Kind, Order, OrderId, Resource};
use crate::plan::{
    Decision, GroupPlan, Observed, Orders, Plan, Policy, Reason, Use, Verdict, after, expiries,
};

/// The pause that these plans, of a scan of the whole site, call for, beside so many `healthy` groups.
pub fn trip(
    plans: &[Plan],
    healthy: usize,
    orders: &Orders,
    policy: &Policy,
    now: Timestamp,
) -> Option<Order> {
    let (breaker, accepted) = (policy.breaker, orders.accepted());
    let already_paused_for: BTreeSet<_> = orders.tripped_by().collect();
    let contradicted: BTreeMap<&GroupId, Timestamp> = (plans.iter().flat_map(|plan| &plan.groups))
        .filter(|group| is_held_by_a_started_pod(group))
        .filter_map(|group| Some((group.id(), group.clock?.first_seen)))
        .filter(|(_, first_seen)| after(*first_seen, breaker.after) <= now)
        .filter(|(id, first_seen)| accepted.get(id) < Some(first_seen))
        .filter(|(id, _)| !already_paused_for.contains(id))
        .collect();
    let (first, first_seen) = contradicted.iter().min_by_key(|(_, first_seen)| **first_seen)?;

    let (count, all) = (contradicted.len(), contradicted.len() + healthy);
    let trips = (1..=count).contains(&breaker.min_groups) && count * 100 >= breaker.percent * all;
    trips.then(|| Order {
        // Two scans or two instances that count the same groups give one pause.
        id: OrderId::new(&format!("breaker-{first}-{}", first_seen.as_millisecond())),
        at: now,
        by: Order::BREAKER.to_owned(),
        why: Some(format!(
            "pods still run in {} whose records are closed, beside {healthy} live",
            counted(count, "group"),
        )),
        directive: Directive::Pause {
            until: None,
            tripped_by: contradicted.keys().copied().cloned().collect(),
        },
        ended: None,
        ended_at: None,
    })
}

/// A keep or a marker outranks that reason, and a release ends it, so those groups are left out.
pub fn is_held_by_a_started_pod(group: &GroupPlan) -> bool {
    group.steps.iter().any(|step| {
        step.resource.is(Kind::Namespace)
            && matches!(&step.decision, Decision::Keep(Reason::InUse { by: Use::Pod(pod), .. }) if pod.is_active())
    })
}

/// Whether a group that tripped the breaker still gives cause for its pause. A group that cannot be
/// judged does, since records come and go in the middle of a restore.
pub fn keeps_the_pause(group: &GroupPlan, plan: &Plan, policy: &Policy) -> bool {
    let (GroupPlan { seen, verdict, .. }, moment) = (group, plan.moment);
    let is_alive = matches!(
        expiries(seen, policy, moment).1,
        Some(Reason::SignsOfLife(_) | Reason::Overrunning(_))
    );
    let is_live_by_its_records = matches!(verdict, Verdict::Live { .. })
        && seen.records.open().any(|record| !policy.is_overdue(&record, moment));
    (has_standing_resources(seen) || plan.coverage.lacks_costly_listing(&plan.part))
        && !is_alive
        && !is_live_by_its_records
}

fn has_standing_resources(seen: &Observed) -> bool {
    let is_terminating = |resource: &Resource| resource.deleting_since.is_some();
    let namespace_is_going = seen.namespace().is_some_and(is_terminating);
    seen.resources.iter().any(|resource| {
        resource.owned
            && !is_terminating(resource)
            && !(namespace_is_going && goes_with_namespace(resource))
    })
}
