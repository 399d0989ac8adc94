//! The circuit breaker: when running pods contradict the records of many runs, the other records
//! may be wrong too, so the daemon pauses the site.
//!
//! A run is **contradicted** when it still has an active pod, `breaker.after` after it was first
//! seen finished. The count comes from one scan and the clocks, so it is the same after a restart,
//! for a slow write, and in every instance.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::markers::is_deleted_with_namespace;
use crate::model::text::counted;
use crate::model::{Directive, Ending, GroupId, Kind, Order, OrderId, Resource};
use crate::plan::{
    Clock, Coverage, Decision, GroupPlan, Observed, Orders, Policy, Reason, Rules, Selection,
    Settlement, Use, Verdict, after, expiries,
};

/// What the runs of one scan mean for the breaker.
#[derive(Default)]
pub struct BreakerCount {
    /// The runs that a started pod has protected for `breaker.after`, each with when it was first
    /// seen finished.
    in_use: BTreeMap<GroupId, Timestamp>,
    /// The runs that tripped it and have been repaired or deleted since.
    cleared: BTreeSet<GroupId>,
}

impl BreakerCount {
    pub fn add(&mut self, groups: &[GroupPlan], orders: &Orders, policy: &Policy) {
        let tripped_by = BTreeSet::from_iter(orders.tripped_by());
        for group in groups {
            let has_lasted =
                |it: &Clock| after(it.first_seen, policy.breaker.after) <= group.moment.now;
            let clock =
                group.clock().filter(has_lasted).filter(|_| is_held_by_a_started_pod(group));
            self.in_use.extend(clock.map(|clock| (group.id().clone(), clock.first_seen)));
            if tripped_by.contains(group.id()) && !keeps_the_pause(group, policy) {
                self.cleared.insert(group.id().clone());
            }
        }
    }

    /// The pause to begin and those to lift, once a scan has found so many `healthy` runs.
    pub fn settle(
        &self,
        healthy: usize,
        coverage: &Coverage,
        orders: &Orders,
        rules: Rules<'_>,
        now: Timestamp,
    ) -> Settlement {
        // A share of some runs says nothing about the site. A server that is down does not stop the
        // count, but it may hide the resources that keep a pause in effect.
        let has_counted_all =
            matches!(rules.request.selection, Selection::Unhealthy | Selection::All);
        let is_lifted = |pause: &&Order| {
            let groups = pause.tripped_by();
            coverage.is_whole()
                && !groups.is_empty()
                && groups.iter().all(|it| self.cleared.contains(it))
        };
        Settlement {
            trip: self.trip(healthy, orders, rules.policy, now).filter(|_| has_counted_all),
            orders_ended: (orders.pauses(now).filter(is_lifted))
                .map(|pause| (pause.id.clone(), Ending::Lifted))
                .collect(),
            ..Settlement::default()
        }
    }

    fn trip(
        &self,
        healthy: usize,
        orders: &Orders,
        policy: &Policy,
        now: Timestamp,
    ) -> Option<Order> {
        let (breaker, accepted) = (policy.breaker, orders.accepted());
        let already_paused_for: BTreeSet<_> = orders.tripped_by().collect();
        let contradicted: BTreeMap<_, _> = (self.in_use.iter())
            .filter(|(id, first_seen)| accepted.get(id) < Some(first_seen))
            .filter(|(id, _)| !already_paused_for.contains(id))
            .collect();
        let (first, first_seen) = contradicted.iter().min_by_key(|(_, first_seen)| **first_seen)?;
        let (count, all) = (contradicted.len(), contradicted.len() + healthy);
        let trips =
            (1..=count).contains(&breaker.min_groups) && count * 100 >= breaker.percent * all;
        trips.then(|| Order {
            // Two scans or two instances that count the same runs give one pause.
            id: OrderId::new(&format!("breaker-{first}-{}", first_seen.as_millisecond())),
            at: now,
            by: Order::BREAKER.to_owned(),
            why: Some(format!(
                "pods are still running in {} whose records say that they have ended; {healthy} other runs are live",
                counted(count, "run"),
            )),
            directive: Directive::Pause {
                until: None,
                tripped_by: contradicted.keys().copied().cloned().collect(),
            },
            ended: None,
            ended_at: None,
        })
    }
}

/// A keep or a marker takes the place of that reason, and a release ends it, so those runs are left out.
fn is_held_by_a_started_pod(group: &GroupPlan) -> bool {
    group.steps.iter().any(|step| {
        step.resource.is(Kind::Namespace)
            && matches!(&step.decision, Decision::Keep(Reason::InUse { by: Use::Pod(pod), .. }) if pod.is_working())
    })
}

/// Whether a run that tripped the breaker is still a cause for the pause. A run that cannot be
/// judged is one, since records appear and disappear during a restore.
fn keeps_the_pause(group: &GroupPlan, policy: &Policy) -> bool {
    let (GroupPlan { seen, verdict, .. }, moment) = (group, group.moment);
    let is_alive = matches!(
        expiries(seen, policy, moment).1,
        Some(Reason::SignsOfLife(_) | Reason::Overrunning(_))
    );
    let is_live_by_its_records = matches!(verdict, Verdict::Live { .. })
        && seen.records.open().any(|record| !policy.is_overdue(&record, moment));
    has_remaining_resources(seen) && !is_alive && !is_live_by_its_records
}

fn has_remaining_resources(seen: &Observed) -> bool {
    let is_terminating = |resource: &Resource| resource.deleting_since.is_some();
    let namespace_is_going = seen.namespace().is_some_and(is_terminating);
    seen.resources.iter().any(|resource| {
        resource.owned
            && !is_terminating(resource)
            && !(namespace_is_going && is_deleted_with_namespace(resource))
    })
}
