//! The latest status of each run that is not healthy. A scan replaces the status of each run that it
//! has read. What it could not read stays as it was last seen.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::scan_kind::ScanKind;
use crate::model::GroupId;
use crate::model::journal::Deleted;
use crate::plan::{Reason, Verdict};
use crate::query::lookup::WithResources;
use crate::report::{Group, Line, Report, Status};

#[derive(Default)]
pub struct Runs {
    statuses: BTreeMap<GroupId, RunStatus>,
    /// The healthy runs, as each scan last found them.
    healthy: BTreeMap<ScanKind, BTreeSet<GroupId>>,
    /// Overdue bookings that the last scan only counted.
    pub deferred_bookings: usize,
}

pub struct RunStatus {
    pub group: Box<Group>,
    /// When the last scan began that read all of it.
    pub read_at: Timestamp,
}

impl Runs {
    pub fn groups(&self) -> impl Iterator<Item = (&GroupId, &Group)> {
        self.statuses.iter().map(|(id, status)| (id, &*status.group))
    }

    pub fn status(&self, group: &GroupId) -> Option<&RunStatus> {
        self.statuses.get(group)
    }

    pub fn was_healthy(&self, group: &GroupId) -> bool {
        self.healthy.values().any(|groups| groups.contains(group))
    }

    pub fn count_healthy(&self) -> usize {
        BTreeSet::from_iter(self.healthy.values().flatten()).len()
    }

    /// The runs whose ids start with `text`, and those that have a resource of that name.
    pub fn matching(&self, text: &str) -> WithResources {
        let (lower, all) =
            (text.to_lowercase(), self.statuses.keys().chain(self.healthy.values().flatten()));
        let has_it =
            |group: &Group| group.resources.iter().any(|it| it.id.name.eq_ignore_ascii_case(text));
        WithResources {
            by_prefix: all.filter(|id| id.as_str().starts_with(&lower)).cloned().collect(),
            by_resource_name: self
                .groups()
                .filter(|it| has_it(it.1))
                .map(|it| it.0.clone())
                .collect(),
        }
    }

    pub fn update(&mut self, kind: ScanKind, mut report: Report) {
        let mut read = std::mem::take(&mut report.groups);
        read.append(&mut report.unlisted);
        // Both scans read every run that only has overdue bookings. An infra scan reads all others too.
        for (id, status) in &self.statuses {
            let would_be_listed = kind == ScanKind::Infra || status.group.resources.is_empty();
            let is_gone = report.complete && would_be_listed && !report.idle.contains(id);
            if (is_gone || report.live.contains(id)) && !read.contains_key(id) {
                read.insert(id.clone(), Box::default());
            }
        }
        for groups in self.healthy.values_mut() {
            groups.retain(|id| !read.contains_key(id) && !report.idle.contains(id));
        }
        read.into_iter().for_each(|(id, group)| self.replace(id, group, &report));
        if report.complete {
            self.deferred_bookings = report.deferred_bookings;
            let healthy = self.healthy.entry(kind).or_default();
            healthy.retain(|id| report.live.contains(id));
            healthy.extend(report.live);
        }
    }

    fn replace(&mut self, id: GroupId, mut group: Box<Group>, report: &Report) {
        let (last, mut read_at) = (self.statuses.get(&id), report.started_at);
        if last.is_some_and(|last| last.read_at > read_at) {
            return;
        }
        group.resources.iter_mut().for_each(Line::await_retry);
        let is_healthy =
            report.live.contains(&id) || group.verdict.as_ref().is_some_and(Verdict::is_healthy);
        if let Some(last) = last.filter(|_| !is_healthy) {
            let is_unread = |line: &&Line| match group.resources.iter().find(|it| it.id == line.id)
            {
                Some(new) => matches!(new.reason, Some(Reason::Interrupted | Reason::InProgress)),
                None => group.is_partial || report.coverage.misses(&line.id.backend()),
            };
            for line in Vec::from_iter(last.group.resources.iter().filter(is_unread)) {
                if group.verdict.is_none() {
                    *group = Group {
                        resources: std::mem::take(&mut group.resources),
                        ..(*last.group).clone()
                    };
                }
                group.set(line.clone());
                read_at = last.read_at;
            }
        }
        match (remove_gone(&mut group), self.statuses.get_mut(&id)) {
            (false, _) => drop(self.statuses.remove(&id)),
            // Keeping the older copy frees the scan's memory in whole pages, which the system takes back.
            (true, Some(last)) if last.group == group => last.read_at = read_at,
            (true, _) => drop(self.statuses.insert(id, RunStatus { group, read_at })),
        }
    }

    /// Takes in what commands and other instances have deleted since the last scan.
    pub fn note_deleted(&mut self, deleted: &[Deleted]) {
        for Deleted { at, group: id, resource, .. } in deleted {
            // An account has no UID, so one that was read later is another account.
            let Some(status) =
                self.statuses.get_mut(id).filter(|it| resource.uid.is_some() || it.read_at <= *at)
            else {
                continue;
            };
            let lines = status.group.resources.iter_mut().filter(|line| line.id == *resource);
            lines.for_each(|line| line.status = Status::Gone);
            if !remove_gone(&mut status.group) {
                self.statuses.remove(id);
            }
        }
    }
}

/// Removes what is deleted or expired, and says whether anything is left to show.
fn remove_gone(group: &mut Group) -> bool {
    group.resources.retain(|line| line.status != Status::Gone);
    group.expiries.retain(|line| line.status != Status::Expired);
    group.has_content()
}
