//! Settles what no part of a scan can tell alone: the breaker's pause, and the end of releases,
//! pauses and old clocks.

use std::collections::BTreeSet;

use crate::model::{Ending, GroupId, OrderId, ResourceId};
use crate::plan::rules::breaker::{keeps_the_pause, trip};
use crate::plan::rules::released::has_lapsed;
use crate::plan::rules::wait::Wait;
use crate::plan::snapshot::Presence;
use crate::plan::{GroupPlan, Part, Plan, Rules, Selection, Settlement, Stored};

/// `plans` are all of one scan's, and `healthy` is how many groups it found so.
pub fn settle_site(
    plans: &[Plan],
    healthy: usize,
    stored: &Stored,
    rules: Rules<'_>,
) -> Settlement {
    let teardowns = plans.iter().filter(|plan| plan.part != Part::Expiry);
    let groups: Vec<_> =
        teardowns.flat_map(|plan| plan.groups.iter().map(move |group| (plan, group))).collect();
    let mut settlement =
        Settlement { orders_ended: ended_releases(&groups, stored), ..Settlement::default() };

    let Some(now) = plans.first().map(|plan| plan.moment.now) else { return settlement };
    let is_whole = plans.iter().all(|plan| plan.coverage.is_whole(&plan.part));
    // A share of some groups says nothing about the site. A server that is down does not stop the count.
    if rules.request.groups == Selection::All {
        settlement.trip = trip(plans, healthy, &stored.orders, rules.policy, now);
    }
    // The rest concludes from what is absent, and a listing that is missing could hide anything.
    if !is_whole {
        return settlement;
    }
    if rules.request.groups == Selection::All {
        let owners = groups.iter().filter(|(_, group)| group.seen.owns_anything());
        let idle = plans.iter().flat_map(|plan| &plan.idle);
        let owners: BTreeSet<_> = owners.map(|(_, group)| group.id()).chain(idle).collect();
        let (today, pauses) = (rules.policy.longest_retention(), stored.orders.paused_time(now));
        let over = stored.clocks.iter().filter(|(group, clock)| {
            !owners.contains(group) && Wait::new(***clock, today, &pauses, now).is_long_over()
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
