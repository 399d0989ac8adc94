//! What a scan found and did, and its forms: a table for people and JSON for programs.
//! It is built last, from the plans and the attempts, and no rule reads it.

mod build;
mod bulk;
mod columns;
mod disks;
mod explanation;
mod history;
mod json;
mod line;
mod list;
mod receipt;
mod results;
mod summary;
mod table;
mod text;
mod usage;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

pub use bulk::{BulkRelease, LoneRelease, Skipped, what_becomes_of_the_data, where_the_space_is};
pub use columns::csv;
pub use disks::{DiskRow, Disks};
pub use explanation::{Explanation, Period};
pub use history::History;
pub use line::{ExpiryLine, LastWrite, Line};
pub use list::{List, Row, Sort};
pub use receipt::{Kept, Receipt};
pub use text::{Text, with_flags};
pub use usage::{Freed, Usage};

use crate::backend;
use crate::model::journal::Deleted;
use crate::model::{About, GroupId, Order};
pub use crate::plan::Status;
use crate::plan::{Coverage, Reason, Verdict};

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// False for a plan, which wrote nothing.
    pub applied: bool,
    /// False when the scan was cut short, so that what it does not list may still exist.
    pub complete: bool,
    pub groups: BTreeMap<GroupId, Box<Group>>,
    /// The runs that were read and have nothing to report.
    pub unlisted: BTreeMap<GroupId, Box<Group>>,
    /// When the scan began, by MongoDB's clock.
    pub started_at: Timestamp,
    pub coverage: Coverage,
    /// Healthy live runs, which are counted rather than listed.
    pub live: BTreeSet<GroupId>,
    /// Runs of which nothing is due, and that a bookings scan has only counted.
    pub idle: BTreeSet<GroupId>,
    /// Overdue bookings of a backlog, which wait for later scans and are counted rather than listed.
    pub deferred_bookings: usize,
    /// Whether some run's clock was started, or in a dry run would have been.
    pub begins_waits: bool,
    /// The runs whose last release was found to have lapsed.
    pub lapsed: BTreeSet<GroupId>,
    /// The deletes that this scan was the first to mark done, and so is the one to count.
    pub deleted: Vec<Deleted>,
    /// The pauses in effect. `None` when the orders could not be read.
    pub pauses: Option<Vec<Order>>,
    pub warnings: BTreeSet<String>,
    pub errors: Vec<backend::Error>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Group {
    /// `None` when nothing is left of it, so that its records were not read.
    pub verdict: Option<Verdict>,
    pub about: About,
    pub signs_of_life: Option<String>,
    pub notes: Vec<Reason>,
    /// Why the verdict protects its resources, unless it is finished.
    pub verdict_hold: Option<Reason>,
    /// Set when only its expiry was decided, so that its resources are not known.
    pub is_partial: bool,
    pub expiries: Vec<ExpiryLine>,
    pub resources: Vec<Line>,
}

impl Report {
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
        let unlisted = if status == Status::Deferred { self.deferred_bookings } else { 0 };
        statuses.filter(|other| *other == status).count() + unlisted
    }

    pub fn succeeded(&self) -> bool {
        self.complete && self.errors.is_empty() && self.count(Status::Failed) == 0
    }

    /// Merges a later report into this one. With `saw_everything`, a resource that the later one
    /// does not list no longer exists.
    pub fn absorb(&mut self, later: Self, saw_everything: bool) {
        for (id, group) in &mut self.groups {
            if later.live.contains(id) {
                group.resources.retain(|line| line.status == Status::Gone);
            } else if saw_everything && !later.idle.contains(id) {
                group
                    .resources
                    .retain(|line| matches!(line.status, Status::Gone | Status::Pending));
                group.resources.iter_mut().for_each(Line::seen_gone);
            }
        }
        self.groups.retain(|_, group| group.has_content());
        for (id, newer) in later.groups {
            self.live.remove(&id);
            let group = self.groups.entry(id).or_default();
            if newer.verdict.is_some() {
                (group.verdict, group.notes) = (newer.verdict, newer.notes);
                group.verdict_hold = newer.verdict_hold;
                (group.about, group.signs_of_life) = (newer.about, newer.signs_of_life);
            }
            let superseded: BTreeSet<_> = newer.expiries.iter().map(|line| &line.booking).collect();
            group.expiries.retain(|line| !superseded.contains(&line.booking));
            group.expiries.extend(newer.expiries);
            newer.resources.into_iter().for_each(|line| group.set(line));
        }
        self.live.extend(later.live.into_iter().filter(|id| !self.groups.contains_key(id)));
        self.idle = later.idle;
        self.idle.retain(|id| !self.groups.contains_key(id));
        self.warnings.extend(later.warnings);
        self.lapsed.extend(later.lapsed);
        self.deleted.extend(later.deleted);
        self.pauses = later.pauses.or(self.pauses.take());
        (self.complete, self.errors, self.deferred_bookings) =
            (later.complete, later.errors, later.deferred_bookings);
    }
}

impl Group {
    pub fn has_content(&self) -> bool {
        !(self.resources.is_empty() && self.expiries.is_empty() && self.notes.is_empty())
            || matches!(self.verdict, Some(Verdict::Unknown(Reason::UnreadableRecord(_))))
    }

    /// Adds the line, or replaces the one about the same resource.
    pub fn set(&mut self, line: Line) {
        match self.resources.iter_mut().find(|other| other.id == line.id) {
            Some(other) => *other = line,
            None => {
                let after = self.resources.iter().rposition(|other| other.id.kind <= line.id.kind);
                self.resources.reserve_exact(1);
                self.resources.insert(after.map_or(0, |index| index + 1), line);
            }
        }
    }

    /// The leftovers that take up space. The resources of a healthy run are in use, and are not
    /// counted.
    pub fn held(&self) -> impl Iterator<Item = &Line> {
        let is_healthy = self.verdict.as_ref().is_some_and(Verdict::is_healthy);
        self.resources.iter().filter(move |line| !is_healthy && line.status != Status::Gone)
    }

    /// The first deadline among the resources that are kept for this reason.
    pub fn due_at(&self, reason: &Reason) -> Option<Timestamp> {
        let held = self.resources.iter().filter(|line| line.reason.as_ref() == Some(reason));
        held.filter_map(Line::kept_until).min()
    }

    /// Every reason given in this run, once each.
    pub fn reasons(&self) -> Vec<Reason> {
        let of_lines = self
            .resources
            .iter()
            .map(|line| &line.reason)
            .chain(self.expiries.iter().map(|line| &line.reason));
        // A run that an operator has released or kept has the same verdict, which is then no longer
        // the reason.
        let holds = |verdict: &Reason| {
            self.resources.is_empty()
                || !self.expiries.is_empty()
                || self.resources.iter().any(|line| line.reason.as_ref() == Some(verdict))
        };
        let of_verdict = self.verdict_hold.clone().filter(holds);
        let mut reasons = Vec::new();
        for reason in of_verdict.iter().chain(&self.notes).chain(of_lines.flatten()) {
            if !reasons.contains(reason) {
                reasons.push(reason.clone());
            }
        }
        reasons
    }
}
