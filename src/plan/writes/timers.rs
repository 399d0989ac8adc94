//! What to store before the deletes: each run's clock, retention periods and deadlines.

use jiff::Timestamp;

use crate::model::journal::Authority;
use crate::model::{GroupId, Location};
use crate::plan::rules::wait::Wait;
use crate::plan::{
    Coverage, Decision, GroupPlan, Reason, Rules, Selected, Selection, Step, Stored, Timers,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TimerChanges {
    pub updated: Vec<TimersUpdate>,
    pub dropped: Vec<GroupId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimersUpdate {
    pub group: GroupId,
    pub timers: Timers,
    /// If true, the update applies only while that clock is still stored.
    pub has_same_clock: bool,
    /// The backends whose deadlines are replaced. The others' stay as they are.
    pub locations: Vec<Location>,
}

impl TimerChanges {
    pub fn of(groups: &[GroupPlan], stored: &Stored, coverage: &Coverage) -> Self {
        let mut changes = Self::default();
        for group in groups {
            match (stored.timers_of(group.id()), &group.timers) {
                (Some(_), None) => changes.dropped.push(group.id().clone()),
                (before, Some(timers)) if before.is_some() || needs_timers(group, timers) => {
                    let before = before.cloned().unwrap_or_default();
                    changes.updated.extend(update(group.id(), &before, timers, coverage));
                }
                (None, Some(_) | None) | (Some(_), Some(_)) => {}
            }
        }
        changes
    }

    /// Drops the timers of the runs that are healthy again, and of those that have had no resources
    /// for long. Only a scan that has listed the whole site can know the second.
    pub fn of_unselected(
        selected: &Selected,
        stored: &Stored,
        coverage: &Coverage,
        rules: Rules<'_>,
        now: Timestamp,
    ) -> Self {
        let has_listed_all = coverage.is_whole()
            && matches!(rules.request.selection, Selection::Unhealthy | Selection::All);
        let (today, pauses) = (rules.policy.longest_retention(), stored.orders.paused_time(now));
        let is_long_over = |timers: &Timers| {
            let wait = |clock| Wait::new(clock, timers.periods.longer(today), &pauses, now);
            timers.clock.is_none_or(|clock| wait(clock).is_long_over())
        };
        let dropped = stored.timers.iter().filter(|(group, timers)| {
            selected.healthy.contains(*group)
                || (has_listed_all && !selected.groups.contains(*group) && is_long_over(timers))
        });
        let dropped = dropped.map(|(group, _)| group).chain(&stored.damaged);
        Self { dropped: dropped.cloned().collect(), ..Self::default() }
    }
}

/// A run that has no retention and that nothing protects is deleted at once, and needs none.
fn needs_timers(group: &GroupPlan, timers: &Timers) -> bool {
    let may_be_deleted = |Step { resource, due_at, .. }: &&Step| {
        let is_adopted = group.authority == Authority::Operator || due_at.is_some();
        resource.owned || (is_adopted && resource.is_claimed_volume())
    };
    let is_held =
        |step: &Step| matches!(&step.decision, Decision::Keep(why) if *why != Reason::CapReached);
    group
        .steps
        .iter()
        .filter(may_be_deleted)
        .any(|step| timers.periods.has_waits() || is_held(step))
}

fn update(
    group: &GroupId,
    before: &Timers,
    timers: &Timers,
    coverage: &Coverage,
) -> Option<TimersUpdate> {
    let has_changed = |location: &&Location| {
        let [before, now] =
            [before, timers].map(|it| it.deadlines.iter().filter(|it| it.location == **location));
        !before.eq(now)
    };
    let locations = Vec::from_iter(coverage.listed().filter(has_changed).cloned());
    let rest = |it: &Timers| (it.clock, it.periods, it.look_again_at, it.restarts, it.has_returned);
    let start = |it: &Timers| {
        it.clock.map(|clock| (clock.first_seen, clock.records, clock.abandoned_for.is_some()))
    };
    (!locations.is_empty() || rest(before) != rest(timers)).then(|| TimersUpdate {
        group: group.clone(),
        timers: timers.clone(),
        has_same_clock: timers.clock.is_some() && start(before) == start(timers),
        locations,
    })
}
