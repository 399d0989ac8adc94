//! What a report comes to: sizes, and for a long one, its groups by outcome and reason.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use console::Style;
use serde::Serialize;

use super::table::style;
use super::{Line, Report, Status, Text};
use crate::model::text::{counted, size};
use crate::model::{GroupId, Kind};
use crate::plan::Reason;

/// A report with more groups than this ends with a summary.
const LONG: usize = 8;
const LARGEST: usize = 3;

/// Sums of the sizes that are known. `None` when there is something to measure and none is known.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Bytes {
    pub to_free: Option<u64>,
    pub freed: Option<u64>,
    pub held: Option<u64>,
}

/// The groups that have one outcome for one reason.
#[derive(Default)]
struct Row<'a> {
    reason: Option<&'a Reason>,
    bytes: BTreeMap<&'a GroupId, u64>,
}

impl Line {
    /// Whether it has a size that counts as its group's.
    pub fn takes_space(&self) -> bool {
        matches!(self.id.kind, Kind::Bucket | Kind::Volume)
            && self.reason != Some(Reason::LookAlike)
    }
}

impl Report {
    pub fn bytes(&self) -> Bytes {
        let sum = |statuses: &[Status]| {
            let lines = self.lines().map(|(_, line)| line);
            let mut sizes = lines
                .filter(|line| line.takes_space() && statuses.contains(&line.status))
                // A Retain volume's disk stays when its object goes.
                .filter(|line| {
                    line.holds_data
                        || !matches!(line.status, Status::Planned | Status::Pending | Status::Gone)
                })
                .peekable();
            match sizes.peek() {
                Some(_) => sizes.filter_map(|line| line.bytes).reduce(u64::saturating_add),
                None => Some(0),
            }
        };
        Bytes {
            to_free: sum(&[Status::Planned, Status::Pending]),
            freed: sum(&[Status::Gone]),
            held: sum(&[
                Status::Kept,
                Status::Deferred,
                Status::Blocked,
                Status::Superseded,
                Status::Failed,
            ]),
        }
    }

    pub(super) fn sizes(&self, text: &mut Text) {
        let Bytes { to_free, freed, held } = self.bytes();
        let going = if self.applied { "on its way out" } else { "would be freed" };
        let parts = [(freed, "freed"), (to_free, going), (held, "held")].into_iter();
        let known = parts.filter_map(|(bytes, what)| {
            Some(format!("{} {what}", size(bytes.filter(|bytes| *bytes > 0)?)))
        });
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
            let total = row.bytes.values().fold(0_u64, |total, bytes| total.saturating_add(*bytes));
            let word = if status == Status::Planned { "due" } else { status.into() };
            let total = if total > 0 { size(total) } else { String::new() };
            text.line([
                (style(status), &*format!("  {word:<10} ")),
                (
                    Style::new(),
                    &format!(
                        "{:<19} {:>11} {total:>10}",
                        code.replace('_', " "),
                        counted(row.bytes.len(), "group")
                    ),
                ),
            ]);
            let mut largest: Vec<_> = row.bytes.iter().filter(|(_, bytes)| **bytes > 0).collect();
            largest.sort_by_key(|(_, bytes)| Reverse(**bytes));
            for (id, bytes) in largest.into_iter().take(LARGEST) {
                let name = self.groups[*id].about.workflow.as_deref().unwrap_or_default();
                text.dim(&format!("{:13}{:>10}  {id}  {name}", "", size(*bytes)));
            }
            let to_apply = (status == Status::Planned).then(|| to_apply.to_owned());
            let remedy =
                row.reason.zip(row.bytes.keys().next()).and_then(|(why, id)| why.remedy(id, true));
            if let Some(command) = remedy.or(to_apply) {
                text.plain(&format!("{:13}→ {command}", ""));
            }
        }
        text.gap();
    }

    fn rows_by_outcome(&self) -> BTreeMap<(Status, &'static str), Row<'_>> {
        let resources = self.lines().map(|(id, line)| {
            (id, line.status, &line.reason, line.bytes.filter(|_| line.takes_space()))
        });
        let bookings = self.expiries().map(|(id, line)| (id, line.status, &line.reason, None));
        let mut rows = BTreeMap::<_, Row<'_>>::new();
        for (id, status, reason, bytes) in resources.chain(bookings) {
            // What merely follows its namespace is counted with it.
            let reason = reason.as_ref().filter(|reason| !reason.is_passing());
            let row = rows.entry((status, reason.map_or("", Reason::code))).or_default();
            row.reason = reason;
            let total = row.bytes.entry(id).or_default();
            *total = total.saturating_add(bytes.unwrap_or(0));
        }
        rows
    }
}
