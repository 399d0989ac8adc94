//! What stands on the site, as the last whole scan of each kind found it.
//!
//! A bookings scan corrects what the last infra scan found, but adds no group to it. So this never
//! holds more than two scans' findings, however long either kind of scan goes on failing.

use std::collections::{BTreeMap, BTreeSet};

use super::scan_kind::ScanKind;
use crate::model::GroupId;
use crate::model::journal::Deleted;
use crate::report::{Group, Line, Report, Status};

#[derive(Default)]
pub struct Findings {
    infra: Found,
    /// The groups that only the bookings scan knows of.
    bookings: Found,
    /// Overdue bookings that the last bookings scan only counted.
    pub deferred_bookings: usize,
}

#[derive(Default)]
struct Found {
    groups: BTreeMap<GroupId, Box<Group>>,
    live: BTreeSet<GroupId>,
}

impl Findings {
    pub fn groups(&self) -> impl Iterator<Item = (&GroupId, &Group)> {
        self.infra.groups.iter().chain(&self.bookings.groups).map(|(id, group)| (id, &**group))
    }

    /// Whether the group had resources or a record to speak of.
    pub fn has(&self, group: &GroupId) -> bool {
        [&self.infra, &self.bookings]
            .iter()
            .any(|found| found.groups.contains_key(group) || found.live.contains(group))
    }

    /// How many groups are healthy and Live.
    pub fn live(&self) -> usize {
        self.infra.live.len() + self.bookings.live.len()
    }

    /// `report` has to be complete, since what it does not list is forgotten.
    pub fn update(&mut self, kind: ScanKind, report: Report) {
        let mut found = Found { groups: report.groups, live: report.live };
        found.groups.extend(self.bookings.groups.extract_if(.., |id, _| report.idle.contains(id)));
        match kind {
            ScanKind::Bookings => {
                self.deferred_bookings = report.deferred_bookings;
                self.replace_bookings(found);
            }
            ScanKind::Infra => self.replace_infra(found),
        }
        self.drop_the_gone();
    }

    /// Takes in what commands and other instances have deleted since the last scan.
    pub fn note_deleted(&mut self, deleted: &[Deleted]) {
        for Deleted { group, resource, .. } in deleted {
            let groups = [&mut self.infra, &mut self.bookings]
                .into_iter()
                .filter_map(|it| it.groups.get_mut(group));
            let lines =
                groups.flat_map(|group| &mut group.resources).filter(|line| line.id == *resource);
            lines.for_each(|line| line.status = Status::Gone);
        }
        self.drop_the_gone();
    }

    fn drop_the_gone(&mut self) {
        for found in [&mut self.infra, &mut self.bookings] {
            found.groups.retain(|_, group| {
                let had_resources = !group.resources.is_empty();
                group.resources.retain(|line| line.status != Status::Gone);
                !(had_resources && group.resources.is_empty() && group.expiries.is_empty())
            });
        }
    }

    fn replace_bookings(&mut self, mut newer: Found) {
        let infra = &mut self.infra;
        infra.groups.retain(|id, group| {
            let newer_group = newer.groups.remove(id);
            group.expiries.clear();
            if let Some(newer_group) = newer_group {
                correct(group, *newer_group);
                return true;
            }
            !group.resources.is_empty() && !newer.live.contains(id)
        });
        infra.live.retain(|id| !newer.groups.contains_key(id));
        newer.live.retain(|id| !infra.live.contains(id));
        self.bookings = newer;
    }

    /// Only the bookings scan sees what is overdue, and groups without resources, so those stay.
    fn replace_infra(&mut self, newer: Found) {
        let older_infra = std::mem::replace(&mut self.infra, newer).groups.into_iter();
        let older_bookings = std::mem::take(&mut self.bookings).groups.into_iter();
        let carried = older_infra.filter(|(_, group)| !group.expiries.is_empty()).chain(
            older_bookings
                .filter(|(_, group)| !group.expiries.is_empty() || group.resources.is_empty()),
        );
        for (id, mut older) in carried {
            if let Some(group) = self.infra.groups.get_mut(&id) {
                // In a dry run only the bookings scan knows what an expiry would lead to.
                if older.expiries.iter().any(|line| line.status == Status::Planned) {
                    *group = older;
                } else {
                    group.expiries = older.expiries;
                }
            } else {
                older.resources.clear();
                self.infra.live.remove(&id);
                self.bookings.groups.insert(id, older);
            }
        }
    }
}

/// A scan lists all of a group's resources of a kind or none, apart from those that it saw go. So
/// the newer lines replace the older ones kind by kind.
fn correct(group: &mut Group, newer: Group) {
    let older = std::mem::replace(group, newer);
    let is_replaced = |line: &Line| {
        let mut newer = group.resources.iter().filter(|newer| newer.id.kind == line.id.kind);
        newer.any(|newer| newer.id == line.id || newer.status != Status::Gone)
    };
    let unseen: Vec<_> = older.resources.into_iter().filter(|line| !is_replaced(line)).collect();
    group.resources.extend(unseen);
    group.resources.sort_by_key(|line| line.id.kind);
    if group.verdict.is_none() {
        (group.verdict, group.notes) = (older.verdict, older.notes);
        group.about = older.about;
    }
}
