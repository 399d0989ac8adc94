//! Turns the runs' plans and attempts into lines of the report.

use super::{ExpiryLine, Group, Line, Report, Status};
use crate::model::Detail;
use crate::model::journal::Deleted;
use crate::model::text::counted;
use crate::plan::{Attempt, Attempts, GroupPlan, Reason, Step};

impl Report {
    pub fn add_expiries(&mut self, groups: &[GroupPlan], attempts: &Attempts) {
        groups
            .iter()
            .for_each(|group| self.add_group(group, attempts, !group.verdict.is_healthy()));
    }

    /// `done` are the deletes that this scan was the first to mark so.
    pub fn add_teardowns(&mut self, groups: &[GroupPlan], attempts: &Attempts, done: Vec<Deleted>) {
        for group in groups {
            self.add_group(group, attempts, false);
            self.warnings.extend(stranding(group, attempts));
            if self.applied && group.has_lapsed(attempts) {
                self.lapsed.insert(group.id().clone());
            }
        }
        for deleted in &done {
            self.live.remove(&deleted.group);
            self.unlisted.remove(&deleted.group);
            let group = self.groups.entry(deleted.group.clone()).or_default();
            group.about.fill_from(deleted.about.clone());
            let seen = group
                .resources
                .iter()
                .find(|it| it.id == deleted.resource && it.status == Status::Gone);
            let line = seen.cloned().unwrap_or_else(|| Line {
                bytes: deleted.bytes,
                is_erased: deleted.resource.kind.is_data() && !deleted.left_a_disk(),
                ..Line::gone(deleted.resource.clone())
            });
            group.set(Line { is_news: true, ..line });
        }
        self.deleted.extend(done);
    }

    fn add_group(&mut self, planned: &GroupPlan, attempts: &Attempts, is_partial: bool) {
        let (id, seen) = (planned.id(), &planned.seen);
        let mut group =
            self.groups.remove(id).or_else(|| self.unlisted.remove(id)).unwrap_or_default();
        (group.verdict, group.verdict_hold) =
            (Some(planned.verdict.clone()), planned.verdict_hold.clone());
        group.notes.clone_from(&planned.notes);
        (group.about, group.is_partial) = (planned.about(), is_partial);
        group.signs_of_life = seen.activity.describe().or(group.signs_of_life.take());
        group.add_lines(planned, attempts);

        let is_listed = group.has_content();
        match planned.verdict.is_healthy() && !is_listed {
            true => self.live.insert(id.clone()),
            false => self.live.remove(id),
        };
        (if is_listed { &mut self.groups } else { &mut self.unlisted }).insert(id.clone(), group);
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
            "the role in deploy/rbac.yaml allows deleting them first"
        }
        Detail::ProxyPod { is_replaced: true, .. } => {
            "they cannot be deleted first, since they would be replaced"
        }
        _ => "Admiralty's agent did not remove them first",
    };
    Some(format!(
        "run {}: the delegates of {}, such as {}, may be left in the other cluster; {cause}",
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
    let has_failed =
        matches!(attempt, Some(Attempt::Failed(_) | Attempt::Refused(_) | Attempt::Blocked(_)));
    Line {
        due_at: if has_failed { Some(step.retry.next_at) } else { step.due_at.filter(|_| is_due) },
        was_tried,
        is_erased: step.is_erased,
        is_news: was_tried && status != Status::Gone,
        ..Line::new(&step.resource, status, reason.cloned())
    }
}
