//! Turns each part's plan and attempts into lines of the report.

use super::{ExpiryLine, Group, Line, Report, Status};
use crate::model::journal::Deleted;
use crate::model::text::counted;
use crate::model::{Detail, Kind, Probe};
use crate::plan::{Attempt, Attempts, GroupPlan, Plan, Reason, Step, Verdict};

/// A group's entry names at most this many of its records that have no date.
const NOTED_RECORDS: usize = 5;

impl Report {
    /// With `lists_all`, a group gets an entry even if there is nothing to say of it.
    pub fn add(&mut self, plan: &Plan, attempts: &Attempts, done: Vec<Deleted>, lists_all: bool) {
        self.deferred_bookings += plan.deferred_bookings;
        for group in &plan.groups {
            self.add_group(group, attempts, lists_all);
            self.warnings.extend(stranding(group, attempts));
            if self.applied && group.has_lapsed(attempts) {
                self.lapsed.insert(group.id().clone());
            }
        }
        for deleted in &done {
            self.live.remove(&deleted.group);
            let group = self.groups.entry(deleted.group.clone()).or_default();
            group.about.fill_from(deleted.about.clone());
            let seen = group
                .resources
                .iter()
                .find(|it| it.id == deleted.resource && it.status == Status::Gone);
            let line = seen.cloned().unwrap_or_else(|| Line {
                bytes: deleted.bytes,
                holds_data: deleted.resource.kind == Kind::Bucket || deleted.erased_bytes.is_some(),
                ..Line::gone(deleted.resource.clone())
            });
            group.set(Line { is_news: true, ..line });
        }
        self.deleted.extend(done);
    }

    fn add_group(&mut self, planned: &GroupPlan, attempts: &Attempts, lists_all: bool) {
        let (id, seen) = (planned.id(), &planned.seen);
        let notes: Vec<_> =
            seen.records.undated().take(NOTED_RECORDS).map(Reason::NoStartDate).collect();
        let is_worth_listing =
            !(planned.steps.is_empty() && planned.expiries.is_empty() && notes.is_empty())
                || matches!(planned.verdict, Verdict::Unknown(Reason::UnreadableRecord(_)))
                || self.groups.contains_key(id);
        if !is_worth_listing && !lists_all {
            match planned.verdict.is_healthy() {
                true => self.live.insert(id.clone()),
                false => self.live.remove(id),
            };
            return;
        }
        self.live.remove(id);
        let group = self.groups.entry(id.clone()).or_default();
        (group.verdict, group.notes) = (Some(planned.verdict.clone()), notes);
        group.awaits_expiry = planned.awaits_expiry;
        group.about = planned.about();
        // One server's empty bucket must not hide another's full one.
        if group.signs_of_life.is_none()
            || !matches!(seen.activity.filled_bucket, Probe::NotMade | Probe::Nothing)
        {
            group.signs_of_life = seen.activity.describe();
        }
        group.add_lines(planned, attempts);
    }
}

impl Group {
    fn add_lines(&mut self, planned: &GroupPlan, attempts: &Attempts) {
        let held = planned
            .expiries
            .iter()
            .filter_map(|step| Some(ExpiryLine::held(&step.expiry, step.hold.clone()?)));
        let closings = planned.closings().map(|expiry| {
            match attempts.expiries.get(&expiry.booking).map(Attempt::reason) {
                None => ExpiryLine::new(expiry, Status::Planned, None),
                Some(None) => ExpiryLine::new(expiry, Status::Expired, None),
                Some(Some(reason)) => ExpiryLine::held(expiry, reason.clone()),
            }
        });
        self.expiries.extend(held.chain(closings));

        planned.steps.iter().for_each(|step| self.set(line(planned, step, attempts)));
    }
}

fn stranding(group: &GroupPlan, attempts: &Attempts) -> Option<String> {
    let pods = group.stranding(attempts);
    let first = pods.first()?;
    let cause = match first.detail {
        Detail::ProxyPod { may_delete: false, .. } => {
            "the role in deploy/rbac.yaml lets them go first"
        }
        Detail::ProxyPod { is_replaced: true, .. } => {
            "they cannot go first, since they would be replaced"
        }
        _ => "Admiralty's agent did not remove them first",
    };
    Some(format!(
        "group {}: the delegates of {}, such as {}, may be left in the other cluster; {cause}",
        group.id(),
        counted(pods.len(), "proxy pod"),
        first.id.name
    ))
}

fn line(group: &GroupPlan, step: &Step, attempts: &Attempts) -> Line {
    let (status, reason) = group.outcome(step, attempts);
    let attempt = attempts.deletes.get(&step.resource.id);
    let was_tried = attempt.is_some_and(|it| *it != Attempt::NotSent(Reason::InProgress));
    // A delete that was sent has no deadline any more, and the next scan gives one that was withdrawn its own.
    let is_due = attempt.is_none() || (reason.is_some() && status != Status::Kept);
    Line {
        due_at: step.due_at.filter(|_| is_due),
        was_tried,
        is_news: was_tried && status != Status::Gone,
        ..Line::new(&step.resource, status, reason.cloned())
    }
}
