//! What a scan found and did, and its forms: a table for people and JSON for programs.

mod explanation;
mod history;
mod json;
mod line;
mod table;
mod text;

use std::collections::{BTreeMap, BTreeSet};

pub use explanation::Explanation;
pub use history::History;
pub use line::{ExpiryLine, Line, Status};
pub use text::Text;

use crate::backend;
use crate::model::{GroupId, Phase, Records};
use crate::plan::{Reason, Verdict};

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// False for a plan, which wrote nothing.
    pub applied: bool,
    /// False when the scan was cut short, so that what it does not list may still exist.
    pub complete: bool,
    pub groups: BTreeMap<GroupId, Group>,
    /// Healthy Live groups, which are counted rather than listed.
    pub live: BTreeSet<GroupId>,
    pub warnings: BTreeSet<String>,
    pub errors: Vec<backend::Error>,
}

#[derive(Clone, Debug, Default)]
pub struct Group {
    /// `None` when nothing is left of it, so that its records were not read.
    pub verdict: Option<Verdict>,
    pub notes: Vec<Reason>,
    pub expiries: Vec<ExpiryLine>,
    pub resources: Vec<Line>,
}

impl Report {
    /// The group's entry, with its latest verdict.
    pub fn judged(&mut self, id: &GroupId, verdict: &Verdict, records: &Records) -> &mut Group {
        self.live.remove(id);
        let group = self.groups.entry(id.clone()).or_default();
        group.verdict = Some(verdict.clone());
        group.notes = undated(records).take(5).collect();
        group
    }

    /// Counts a healthy Live group, unless there is something to say about it.
    pub fn healthy(&mut self, id: &GroupId, verdict: &Verdict, records: &Records) {
        if self.groups.contains_key(id) || undated(records).next().is_some() {
            self.judged(id, verdict, records);
        } else {
            self.live.insert(id.clone());
        }
    }

    pub fn error(&mut self, error: backend::Error) {
        if !self.errors.contains(&error) {
            self.errors.push(error);
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = (&GroupId, &Line)> {
        self.groups
            .iter()
            .flat_map(|(id, group)| group.resources.iter().map(move |line| (id, line)))
    }

    pub fn expiries(&self) -> impl Iterator<Item = (&GroupId, &ExpiryLine)> {
        self.groups.iter().flat_map(|(id, group)| group.expiries.iter().map(move |line| (id, line)))
    }

    /// How many resources and bookings have this status.
    pub fn count(&self, status: Status) -> usize {
        let statuses = self
            .lines()
            .map(|(_, line)| line.status)
            .chain(self.expiries().map(|(_, line)| line.status));
        statuses.filter(|other| *other == status).count()
    }

    pub fn succeeded(&self) -> bool {
        self.complete && self.errors.is_empty() && self.count(Status::Failed) == 0
    }

    /// Lays a later report over this one. With `saw_everything`, a resource that the later one does
    /// not list has gone.
    pub fn absorb(&mut self, later: Self, saw_everything: bool) {
        for (id, group) in &mut self.groups {
            if later.live.contains(id) {
                group.resources.retain(|line| line.status == Status::Gone);
            } else if saw_everything {
                group
                    .resources
                    .retain(|line| matches!(line.status, Status::Gone | Status::Pending));
                group.resources.iter_mut().for_each(Line::seen_gone);
            }
        }
        self.groups.retain(|_, group| {
            !(group.resources.is_empty() && group.expiries.is_empty() && group.notes.is_empty())
        });
        for (id, newer) in later.groups {
            self.live.remove(&id);
            let group = self.groups.entry(id).or_default();
            if newer.verdict.is_some() {
                (group.verdict, group.notes) = (newer.verdict, newer.notes);
            }
            let superseded: BTreeSet<_> = newer.expiries.iter().map(|line| &line.booking).collect();
            group.expiries.retain(|line| !superseded.contains(&line.booking));
            group.expiries.extend(newer.expiries);
            newer.resources.into_iter().for_each(|line| group.set(line));
        }
        self.live.extend(later.live.into_iter().filter(|id| !self.groups.contains_key(id)));
        self.warnings.extend(later.warnings);
        (self.complete, self.errors) = (later.complete, later.errors);
    }
}

impl Group {
    /// Adds the line, or replaces the one about the same resource.
    pub fn set(&mut self, line: Line) {
        match self.resources.iter_mut().find(|other| other.id == line.id) {
            Some(other) => *other = line,
            None => {
                let after = self.resources.iter().rposition(|other| other.id.kind <= line.id.kind);
                self.resources.insert(after.map_or(0, |index| index + 1), line);
            }
        }
    }

    /// Every reason given in this group, once each.
    pub fn reasons(&self) -> Vec<Reason> {
        let of_lines = self
            .resources
            .iter()
            .map(|line| &line.reason)
            .chain(self.expiries.iter().map(|line| &line.reason));
        // A group that an operator has released keeps its verdict, which then holds nothing.
        let is_gone = self.expiries.is_empty()
            && !self.resources.is_empty()
            && self.resources.iter().all(|line| line.status == Status::Gone);
        let of_verdict = self.verdict.as_ref().and_then(Verdict::hold).filter(|_| !is_gone);
        let mut reasons = Vec::new();
        for reason in of_verdict.iter().chain(&self.notes).chain(of_lines.flatten()) {
            if !reasons.contains(reason) {
                reasons.push(reason.clone());
            }
        }
        reasons
    }
}

fn undated(records: &Records) -> impl Iterator<Item = Reason> {
    records
        .iter()
        .filter(|record| record.state.phase() == Phase::Waiting && record.start.is_none())
        .map(Reason::NoStartDate)
}
