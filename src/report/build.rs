//! Turns each part's plan and attempts into lines of the report.

use jiff::Timestamp;

use super::{ExpiryLine, Group, Line, Report, Status};
use crate::model::journal::{Action, Conclusion};
use crate::model::text::counted;
use crate::model::{Detail, Kind, Probe};
use crate::plan::{Attempt, Attempts, Decision, Effect, GroupPlan, Plan, Reason, Step, Verdict};

/// A group's entry names at most this many of its records that have no date.
const NOTED_RECORDS: usize = 5;

/// What became of one part of a scan.
pub struct PartResult {
    pub plan: Plan,
    pub attempts: Attempts,
    /// The journal entries that this scan was the first to mark done, and so is the one to count.
    pub done: Vec<Conclusion>,
    /// How many clocks it started, or in a dry run would have.
    pub marked: usize,
}

impl Report {
    pub fn add(&mut self, result: &PartResult) {
        let PartResult { plan, attempts, done, marked } = result;
        self.begins_waits |= *marked > 0;
        self.live.extend(plan.healthy.iter().filter(|id| !self.groups.contains_key(*id)).cloned());
        self.deferred_bookings += plan.deferred_bookings;
        for group in &plan.groups {
            self.add_group(group, plan, attempts);
            self.warnings.extend(stranding(group, attempts));
            if self.applied && group.has_lapsed(attempts) {
                self.lapsed.insert(group.id().clone());
            }
        }
        for Conclusion { group, action, bytes, .. } in done {
            let Action::Delete { resource } = action else { continue };
            self.live.remove(group);
            let group = self.groups.entry(group.clone()).or_default();
            let seen = group
                .resources
                .iter()
                .find(|line| line.id == *resource && line.status == Status::Gone);
            let line = seen
                .cloned()
                .unwrap_or_else(|| Line { bytes: *bytes, ..Line::gone(resource.clone()) });
            group.set(Line { is_news: true, ..line });
        }
    }

    fn add_group(&mut self, planned: &GroupPlan, plan: &Plan, attempts: &Attempts) {
        let (id, case) = (planned.id(), &planned.seen.case);
        let notes: Vec<_> =
            case.records.undated().take(NOTED_RECORDS).map(Reason::NoStartDate).collect();
        let is_worth_listing =
            !(planned.steps.is_empty() && planned.expiries.is_empty() && notes.is_empty())
                || matches!(planned.verdict, Verdict::Unknown(Reason::UnreadableRecord(_)))
                || self.groups.contains_key(id);
        if !is_worth_listing {
            match planned.verdict.is_healthy() {
                true => self.live.insert(id.clone()),
                false => self.live.remove(id),
            };
            return;
        }
        self.live.remove(id);
        let group = self.groups.entry(id.clone()).or_default();
        (group.verdict, group.notes) = (Some(planned.verdict.clone()), notes);
        group.labels = case.records.labels.clone();
        group.ended_at =
            case.records.last_date(plan.moment.now).filter(|_| !planned.verdict.is_healthy());
        group.activity.pod = case.activity.pod.clone();
        if group.activity.filled_bucket.found().is_none()
            && case.activity.filled_bucket != Probe::NotMade
        {
            group.activity.filled_bucket = case.activity.filled_bucket.clone();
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

        let mut lines: Vec<_> = planned
            .steps
            .iter()
            .map(|step| Line { due_at: due_at(step, attempts), ..line(step, attempts) })
            .collect();
        // A claim or a volume that waits for the namespace is on its way out only if the namespace's
        // delete was accepted, so it takes its status from the namespace's line.
        let namespace =
            planned.steps.iter().zip(&lines).find(|(step, _)| step.resource.is(Kind::Namespace));
        let following = match namespace.map(|(_, line)| line.status) {
            None | Some(Status::Gone | Status::Pending) => Status::Pending,
            Some(status @ (Status::Planned | Status::Deferred)) => status,
            Some(
                Status::Expired
                | Status::Kept
                | Status::Blocked
                | Status::Superseded
                | Status::Failed,
            ) => Status::Kept,
        };
        for (step, line) in planned.steps.iter().zip(&mut lines) {
            if matches!(
                step.decision,
                Decision::Wait(Reason::WithNamespace | Reason::ClaimRemains(_))
            ) {
                line.status = following;
            }
        }
        lines.into_iter().for_each(|line| self.set(line));
    }
}

fn stranding(group: &GroupPlan, attempts: &Attempts) -> Option<String> {
    let pods = group.stranding(attempts);
    let first = pods.first()?;
    let cause = match first.detail {
        Detail::ProxyPod { may_delete: false } => "deploy/rbac-proxy-pods.yaml lets them go first",
        _ => "Admiralty's agent did not remove them first",
    };
    Some(format!(
        "group {}: the delegates of {}, such as {}, may be left in the other cluster; {cause}",
        group.id(),
        counted(pods.len(), "proxy pod"),
        first.id.name
    ))
}

/// A delete that was sent has no deadline any more, and the next scan gives one that was withdrawn its own.
fn due_at(step: &Step, attempts: &Attempts) -> Option<Timestamp> {
    let is_due = |attempt: &Attempt| attempt.reason().is_some_and(|it| it.effect() != Effect::Kept);
    step.due_at.filter(|_| attempts.deletes.get(&step.resource.id).is_none_or(is_due))
}

fn line(Step { resource, decision, .. }: &Step, attempts: &Attempts) -> Line {
    let attempt = match (decision, attempts.deletes.get(&resource.id)) {
        (Decision::Keep(reason), _) => return Line::held(resource, reason.clone()),
        (Decision::Wait(reason), _) => {
            return Line::new(resource, Status::Pending, Some(reason.clone()));
        }
        (Decision::Delete, None) => return Line::new(resource, Status::Planned, None),
        (Decision::Delete, Some(attempt)) => attempt,
    };
    let line = match attempt.reason() {
        Some(reason) => Line::held(resource, reason.clone()),
        None if *attempt == Attempt::Done => Line::new(resource, Status::Gone, None),
        None => Line::new(resource, Status::Pending, None),
    };
    let was_tried = *attempt != Attempt::NotSent(Reason::InProgress);
    Line { was_tried, is_news: was_tried && line.status != Status::Gone, ..line }
}
