//! The breaker: when many groups turn at once, the records are more likely wrong than the runs over,
//! so the daemon pauses the site before its first write.
//!
//! A group has **turned** when it is Finished, or would be after this scan's expiries; has resources
//! that are not on their way out; and was last known Live, or is found in use for the first time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::expiry::assume_closed;
use super::markers::goes_with_namespace;
use super::{
    Case, Clock, GroupPlan, Listing, Moment, Observed, Plan, Policy, Reason, Rules, Selection,
    Snapshot, Verdict, after, expiries, in_use, judge,
};
use crate::model::text::counted;
use crate::model::{Directive, GroupId, Order, OrderId, Resource};

/// A group that no scan has met for this long has lost its resources, and is forgotten.
const FORGOTTEN_AFTER: Duration = Duration::from_hours(24);

/// What the breaker remembers of groups from one scan to the next.
#[derive(Clone, Debug, Default)]
pub(super) struct Sightings(BTreeMap<GroupId, Sighting>);

#[derive(Clone, Copy, Debug)]
struct Sighting {
    /// When it was last Live through a record that was not overdue. `None` once it has turned.
    live_at: Option<Timestamp>,
    met_at: Timestamp,
}

/// One scan's count, for the whole site.
#[derive(Debug)]
pub(super) struct Count {
    live: BTreeSet<GroupId>,
    turned: BTreeSet<GroupId>,
    /// Groups that would count as turned if a `resume` had not accepted them.
    accepted: BTreeSet<GroupId>,
    pause_id: OrderId,
    pause: Option<Order>,
}

impl Count {
    pub fn new(pause_id: OrderId) -> Self {
        let [live, turned, accepted] = Default::default();
        Self { live, turned, accepted, pause_id, pause: None }
    }

    /// Adds the snapshot's groups, and returns the pause if they are what trips the breaker.
    pub fn count(&mut self, snapshot: &Snapshot, rules: Rules<'_>) -> Option<Order> {
        let (breaker, moment) = (rules.policy.breaker, snapshot.moment);
        // A share of some chosen groups says nothing about the site.
        let is_sample = matches!(rules.request.groups, Selection::Only(_));
        if breaker.min_groups == 0 || is_sample || self.pause.is_some() {
            return None;
        }
        self.live.extend(snapshot.healthy.iter().cloned());
        let orders = &snapshot.stored.orders;
        let (accepted, mut tripped) = (orders.accepted(), rules.memory.tripped());
        // A `resume` since this scan began has left the memory, and is not yet among `accepted`.
        tripped.extend(orders.pauses(moment.now).flat_map(Order::tripped_by));
        for (id, seen) in
            snapshot.groups.iter().filter(|(_, seen)| has_resources(seen, snapshot, rules))
        {
            match verdict_after_expiry(&seen.case, rules.request.expire, rules.policy, moment) {
                Verdict::Live { .. } => drop(self.live.insert(id.clone())),
                Verdict::Unknown(_) => {}
                Verdict::Finished(_) => {
                    self.live.remove(id);
                    let since =
                        turned_since(seen, snapshot, rules).filter(|_| !tripped.contains(id));
                    match (since, accepted.get(id)) {
                        (None, _) => {}
                        (Some(since), Some(at)) if since <= *at => {
                            self.accepted.extend([id.clone()])
                        }
                        (Some(_), _) => drop(self.turned.insert(id.clone())),
                    }
                }
            }
        }

        let (turned, all) = (self.turned.len(), self.turned.len() + self.live.len());
        if turned >= breaker.min_groups && turned * 100 >= breaker.percent * all {
            self.pause = Some(Order {
                id: self.pause_id.clone(),
                at: moment.now,
                by: Order::BREAKER.to_owned(),
                why: Some(format!(
                    "{turned} of {} became Finished at once",
                    counted(all, "live group")
                )),
                directive: Directive::Pause {
                    until: None,
                    tripped_by: self.turned.iter().cloned().collect(),
                },
                ended: None,
            });
        }
        self.pause.clone()
    }

    pub fn hold(&self) -> Option<Reason> {
        self.pause.as_ref().map(|pause| Reason::Paused(pause.signature()))
    }
}

/// If the Finished group has turned, the time after which it did.
fn turned_since(seen: &Observed, snapshot: &Snapshot, rules: Rules<'_>) -> Option<Timestamp> {
    if let Some(sighting) = rules.memory.sightings.0.get(&seen.case.id) {
        return sighting.live_at;
    }
    let (stored, now, pod) =
        (&snapshot.stored, snapshot.moment.now, seen.case.activity.pod.found()?);
    let before = stored.clocks.get(&seen.case.id).copied();
    let clock = Clock::of_finished(before, &seen.case.records, now);
    // The clock outlives a restart, and shows that an earlier scan has already met this pod.
    let was_met = before == Some(clock) && pod.created <= clock.since;
    let hold = in_use::hold(seen, clock.since, &stored.orders, rules.policy, now);
    (matches!(hold, Some(Reason::InUse { .. })) && !was_met).then_some(pod.created)
}

/// A server that has not answered yet is taken to hold what it last held.
fn has_resources(seen: &Observed, snapshot: &Snapshot, rules: Rules<'_>) -> bool {
    has_standing_resources(seen)
        || rules.memory.has_bucket(&seen.case.id)
        || (matches!(snapshot.coverage.cluster, Listing::Failed(_))
            && rules.memory.sightings.0.contains_key(&seen.case.id))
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

fn verdict_after_expiry(case: &Case, expires: bool, policy: &Policy, moment: Moment) -> Verdict {
    match expiries(case, policy, moment) {
        (due, None) if expires && !due.is_empty() => {
            let mut case = case.clone();
            assume_closed(&mut case.records, due.iter());
            judge(&case, policy, moment)
        }
        _ => judge(case, policy, moment),
    }
}

fn is_live_by_its_records(case: &Case, verdict: &Verdict, policy: &Policy, now: Timestamp) -> bool {
    matches!(verdict, Verdict::Live { .. })
        && case.records.open().any(|record| !policy.is_overdue(&record, now))
}

/// Whether a group that tripped the breaker still gives cause for its pause. A group that cannot be
/// judged does, since records come and go in the middle of a restore.
pub(super) fn still_gives_cause(group: &GroupPlan, plan: &Plan, policy: &Policy) -> bool {
    let (GroupPlan { seen, verdict, .. }, moment) = (group, plan.moment);
    let is_alive = matches!(
        expiries(&seen.case, policy, moment).1,
        Some(Reason::SignsOfLife(_) | Reason::Overrunning(_))
    );
    (has_standing_resources(seen) || plan.coverage.has_put_off_listing(&plan.part))
        && !is_alive
        && !is_live_by_its_records(&seen.case, verdict, policy, moment.now)
}

impl Sightings {
    pub fn groups(&self) -> impl Iterator<Item = &GroupId> {
        self.0.keys()
    }

    /// Notes which of the plan's groups are Live. Nothing but turning erases that.
    pub fn observe(&mut self, plan: &Plan, policy: &Policy) {
        let now = plan.moment.now;
        let live = Sighting { live_at: Some(now), met_at: now };
        self.0.extend(plan.healthy.iter().map(|group| (group.clone(), live)));
        for group in plan.groups.iter().filter(|group| group.seen.owns_anything()) {
            if is_live_by_its_records(&group.seen.case, &group.verdict, policy, now) {
                self.0.insert(group.id().clone(), live);
            } else if let Some(sighting) = self.0.get_mut(group.id()) {
                sighting.met_at = now;
            }
        }
    }

    /// Ends a scan. Groups that turned without tripping the breaker are ordinary churn, and never
    /// count again. Those that tripped it are kept as they are, in case the pause was not stored.
    pub fn conclude(&mut self, count: &Count, saw_everything: bool, now: Timestamp) {
        let churn = count.turned.iter().filter(|_| count.pause.is_none());
        let over = Sighting { live_at: None, met_at: now };
        self.0.extend(churn.chain(&count.accepted).map(|group| (group.clone(), over)));
        if saw_everything {
            self.0.retain(|_, sighting| now < after(sighting.met_at, FORGOTTEN_AFTER));
        }
    }
}
