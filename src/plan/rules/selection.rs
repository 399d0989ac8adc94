//! Which runs a scan takes. This is the only difference between the two scans. A scan should cost
//! what there is to do, so a healthy run is recognised from its open records alone, and a run that
//! only waits from its stored deadlines.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::model::journal::{Outcome, Unsettled};
use crate::model::{GroupId, Phase, RecordKind, Records};
use crate::plan::{
    Hosting, Moment, Observed, Policy, Reason, Request, Selection, Stored, Verdict, judge,
};

/// What a run's summary shows: its open and unreadable records, and whether it has executions. The
/// closed records that this leaves out can change any verdict but a healthy one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Triage {
    pub is_healthy: bool,
    may_be_finished: bool,
    may_lack_records: bool,
    /// It has a booking that is overdue, or an open record with no date.
    pub needs_expiry: bool,
    /// A running record blocks its expiry, whatever its pods show.
    pub is_running: bool,
}

pub fn triage(id: GroupId, summary: Records, policy: &Policy, moment: Moment) -> Triage {
    let seen = Observed::new(id, summary, Hosting::NotHere);
    let (records, verdict) = (&seen.records, judge(&seen, policy, moment));
    let overdue = || records.iter().filter(|record| policy.is_overdue(record, moment));
    let may_lack_records = verdict == Verdict::Unknown(Reason::Unclaimed);
    Triage {
        is_healthy: verdict.is_healthy(),
        may_be_finished: verdict.is_finished() || may_lack_records || overdue().next().is_some(),
        may_lack_records,
        needs_expiry: overdue().any(|it| it.kind == RecordKind::Booking)
            || (!verdict.is_finished() && records.undated().next().is_some()),
        is_running: records.iter().any(|record| record.state.phase() == Phase::Running),
    }
}

/// The runs that have resources, or that are selected for another reason.
#[derive(Debug, Default)]
pub struct Selected {
    /// These are read whole and decided.
    pub groups: BTreeSet<GroupId>,
    pub healthy: BTreeSet<GroupId>,
    /// Not healthy, but with nothing to do now.
    pub idle: BTreeSet<GroupId>,
    /// Selected only if they turn out to have a record, each with whether it may own a resource.
    pub if_recorded: Vec<(GroupId, bool)>,
}

impl Selected {
    /// Starts with the runs that are selected whatever exists.
    pub fn new(request: &Request, stored: &Stored, now: Timestamp) -> Self {
        let mut groups = request.named.clone();
        groups.extend(request.reviewed.iter().flat_map(|it| it.groups()).cloned());
        let with_deadlines = stored.timers.iter().filter(|(_, it)| !it.deadlines.is_empty());
        let known = with_deadlines.map(|(group, _)| group).chain(stored.unsettled.keys());
        match request.selection {
            Selection::Due => {
                let is_due = stored.is_due(now);
                groups.extend(
                    known.filter(|it| is_due(it)).chain(stored.orders.tripped_by()).cloned(),
                );
            }
            Selection::Unhealthy | Selection::All => {
                groups.extend(known.chain(stored.orders.awaited()).cloned());
            }
            Selection::NamedOnly => {}
        }
        Self { groups, ..Self::default() }
    }

    /// Takes in a run that some listed name belongs to (`may_own`) or only mentions.
    pub fn add(
        &mut self,
        group: GroupId,
        triage: Triage,
        may_own: bool,
        request: &Request,
        stored: &Stored,
        now: Timestamp,
    ) {
        let only_due = request.selection == Selection::Due;
        let is_newly_finished = triage.may_be_finished
            && stored.timers_of(&group).is_none()
            && !stored.waits_for_retry(&group, now);
        if triage.is_healthy {
            self.groups.extend((request.selection == Selection::All).then(|| group.clone()));
            self.healthy.insert(group);
        } else if only_due && !(is_newly_finished && may_own) {
            self.idle.extend(may_own.then_some(group));
        } else if triage.may_lack_records && (only_due || !may_own) {
            self.if_recorded.push((group, may_own));
        } else {
            self.groups.insert(group);
        }
    }

    pub fn has(&self, group: &GroupId) -> bool {
        [&self.groups, &self.healthy, &self.idle].iter().any(|groups| groups.contains(group))
    }

    /// Takes in those of `if_recorded` that have a record. An id that has none and
    /// owns nothing is no run at all, as in `pvc-<uid>`.
    pub fn add_recorded(&mut self, recorded: BTreeSet<GroupId>) {
        self.groups.extend(recorded);
        let owners = std::mem::take(&mut self.if_recorded).into_iter().filter(|(_, owns)| *owns);
        self.idle.extend(owners.map(|(group, _)| group));
    }
}

impl Stored {
    /// Whether a run's teardown is under way, or a stored deadline and its retry times have passed.
    fn is_due(&self, now: Timestamp) -> impl Fn(&GroupId) -> bool {
        let pauses = self.orders.paused_time(now);
        move |group| {
            let is_under_way =
                |entry: &Unsettled| matches!(entry.outcome, Outcome::Open | Outcome::Accepted);
            let (entries, timers) = (self.unsettled_of(group), self.timers_of(group));
            let has_passed = timers.map_or(!entries.is_empty(), |timers| {
                timers.deadlines.iter().filter_map(|it| it.current(&pauses)).any(|due| due <= now)
            });
            entries.iter().any(is_under_way) || (has_passed && !self.waits_for_retry(group, now))
        }
    }

    fn waits_for_retry(&self, group: &GroupId, now: Timestamp) -> bool {
        let retries = self.unsettled_of(group).iter().filter(|it| it.has_failed());
        let look_again_at = self.timers_of(group).and_then(|timers| timers.look_again_at);
        retries.filter_map(|entry| entry.retry_at).chain(look_again_at).any(|at| now < at)
    }
}
