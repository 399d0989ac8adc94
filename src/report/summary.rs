//! A report's totals: sizes, and for a long report, its runs by outcome and reason.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use console::Style;
use serde::Serialize;

use super::table::style;
use super::{Line, Report, Status, Text};
use crate::model::journal::Deleted;
use crate::model::text::{counted, size};
use crate::model::{GroupId, Space};
use crate::plan::Reason;

/// A report with more runs than this ends with a summary.
pub(super) const LONG: usize = 8;
const LARGEST: usize = 3;

/// Sums of the sizes that are known. `None` when there is something to measure and none is known.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Bytes {
    pub to_free: Option<u64>,
    pub freed: Option<u64>,
    pub held: Option<u64>,
}

/// The runs that have one outcome for one reason.
#[derive(Default)]
struct Row<'a> {
    reason: Option<&'a Reason>,
    spaces: BTreeMap<&'a GroupId, Space>,
}

impl Report {
    pub fn bytes(&self) -> Bytes {
        let [freed, to_free, held] =
            self.spaces().map(|(space, has_any)| space.bytes.or((!has_any).then_some(0)));
        Bytes { to_free, freed, held }
    }

    /// What was freed, what is about to be, and what is held, each with whether it counts anything.
    fn spaces(&self) -> [(Space, bool); 3] {
        let sum = |is_counted: fn(&Line) -> bool| {
            let lines =
                || self.lines().map(|it| it.1).filter(|it| it.takes_space() && is_counted(it));
            (lines().map(Line::space).sum(), lines().next().is_some())
        };
        let has_freed =
            self.deleted.iter().any(|it| it.resource.kind.is_data() && !it.left_a_disk());
        [
            (self.deleted.iter().map(Deleted::freed).sum(), has_freed),
            sum(|line| line.is_erased && line.is_going()),
            sum(|line| !line.is_going() && line.status != Status::Gone),
        ]
    }

    pub(super) fn sizes(&self, text: &mut Text) {
        let [freed, to_free, held] = self.spaces().map(|(space, _)| space);
        let going = if self.applied { "being freed" } else { "would be freed" };
        let parts = [(freed, "freed"), (to_free, going), (held, "held")].into_iter();
        let known = parts
            .filter(|(space, _)| space.bytes > Some(0))
            .map(|(space, what)| format!("{space} {what}"));
        if let Some(known) = known.reduce(|all, one| format!("{all}, {one}")) {
            let unknown =
                self.lines().filter(|(_, line)| line.takes_space() && line.bytes.is_none()).count();
            let unknown =
                (unknown > 0).then(|| format!("; {} not known", counted(unknown, "size")));
            text.plain(&format!("Space: {known}{}.", unknown.unwrap_or_default()));
        }
    }

    /// `to_apply` is the command that would carry out what is due.
    pub(super) fn summary(&self, text: &mut Text, to_apply: &str) {
        if self.groups.len() <= LONG {
            return;
        }
        text.heading("Summary");
        for ((status, code), row) in self.rows_by_outcome() {
            let total: Space = row.spaces.values().copied().sum();
            let word = if status == Status::Planned { "due" } else { status.into() };
            let total = if total.bytes > Some(0) { total.to_string() } else { String::new() };
            text.line([
                (style(status), &*format!("  {word:<10} ")),
                (
                    Style::new(),
                    &format!(
                        "{:<19} {:>11} {total:>10}",
                        code.replace('_', " "),
                        counted(row.spaces.len(), "run")
                    ),
                ),
            ]);
            let mut largest: Vec<_> =
                row.spaces.iter().filter(|(_, it)| it.bytes > Some(0)).collect();
            largest.sort_by_key(|(_, space)| Reverse(space.bytes));
            for (id, space) in largest.into_iter().take(LARGEST) {
                let name = self.groups[*id].about.workflow.as_deref().unwrap_or_default();
                text.dim(&format!("{:13}{:>10}  {id}  {name}", "", size(space.bytes.unwrap_or(0))));
            }
            let to_apply = (status == Status::Planned).then(|| to_apply.to_owned());
            let remedy =
                row.reason.zip(row.spaces.keys().next()).and_then(|(why, id)| why.remedy(id, true));
            if let Some(command) = remedy.or(to_apply) {
                text.plain(&format!("{:13}→ {command}", ""));
            }
        }
        text.gap();
    }

    fn rows_by_outcome(&self) -> BTreeMap<(Status, &'static str), Row<'_>> {
        let resources =
            self.lines().map(|(id, line)| (id, line.status, &line.reason, line.space()));
        let bookings =
            self.expiries().map(|(id, line)| (id, line.status, &line.reason, Space::default()));
        let mut rows = BTreeMap::<_, Row<'_>>::new();
        for (id, status, reason, space) in resources.chain(bookings) {
            // What merely follows its namespace is counted with it.
            let reason = reason.as_ref().filter(|reason| !reason.is_passing());
            let row = rows.entry((status, reason.map_or("", Reason::code))).or_default();
            row.reason = reason;
            let total = row.spaces.entry(id).or_default();
            *total = total.and(space);
        }
        rows
    }
}
