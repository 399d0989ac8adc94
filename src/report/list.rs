//! One line for each run, for `list`, `resume` and the page's search.

use std::cmp::Reverse;

use console::{Style, truncate_str};
use jiff::Timestamp;
use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::columns::{cell, widths};
use super::{Group, Line, Report, Text};
use crate::model::text::{counted, printable, size, time};
use crate::model::{About, GroupId, Kind, Space};
use crate::plan::{Reason, Verdict};

const HEADINGS: [&str; 8] =
    ["ID", "WORKFLOW", "CREATOR", "VERDICT", "SIZE", "REASON", "FIRST DUE", "DATA DUE"];
/// On a narrow terminal an id is cut to this length, which every command still takes.
const SHORT_ID: usize = 8;
/// And then a time is cut to its date.
const DATE: usize = "2027-01-31".len();
const SHORTEST_NAME: usize = 8;

#[derive(Clone, Debug, serde::Serialize)]
pub struct Row {
    pub id: GroupId,
    #[serde(flatten)]
    pub about: About,
    /// The verdict, or `gone` for a run that is over and has nothing left here.
    pub verdict: &'static str,
    pub kinds: Vec<Kind>,
    #[serde(flatten)]
    pub space: Space,
    /// The most important one. `None` when nothing protects the run.
    pub reason: Option<Reason>,
    /// The first of its resources' deadlines, and the first of its volumes' and buckets'.
    pub due_at: Option<Timestamp>,
    pub data_due_at: Option<Timestamp>,
    /// When it ended, or else when its first resource was made.
    #[serde(skip)]
    dates_from: Option<Timestamp>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Sort {
    /// Soonest first
    Due,
    /// Largest first
    Size,
    /// Oldest first
    Age,
}

pub struct List {
    pub groups: Vec<Row>,
    /// The scan's result, without its runs.
    pub scan: Report,
}

impl Row {
    /// With a `code`, `None` unless the run has that reason. `saw_everything` is whether resources
    /// that the scan did not list are absent.
    pub fn of(
        id: GroupId,
        group: &Group,
        saw_everything: bool,
        code: Option<&str>,
    ) -> Option<Self> {
        let lines = || group.resources.iter();
        let is_over = matches!(
            group.verdict,
            None | Some(
                Verdict::Finished(_)
                    | Verdict::Live { stale: true, .. }
                    | Verdict::Unknown(Reason::Unclaimed)
            )
        );
        let is_gone = is_over && saw_everything && group.resources.is_empty();
        let mut reasons = group.reasons().into_iter().filter(|_| !is_gone);
        let reason = match code {
            Some(code) => Some(reasons.find(|reason| reason.code() == code)?),
            None => reasons.min_by_key(|reason| (!reason.needs_attention(), reason.is_passing())),
        };
        let due_at = |line: &Line| line.due_at;
        Some(Self {
            id,
            about: group.about.clone(),
            verdict: group.verdict.as_ref().filter(|_| !is_gone).map_or("gone", Verdict::label),
            kinds: lines().map(|line| line.id.kind).collect(),
            space: lines().map(Line::space).sum(),
            reason,
            due_at: lines().filter_map(due_at).min(),
            data_due_at: lines().filter(|line| line.id.kind.is_data()).filter_map(due_at).min(),
            dates_from: group.about.ended_at.or(lines().filter_map(|line| line.created_at).min()),
        })
    }

    /// The reason's code, or `due` for a run that the next scan tears down.
    pub fn code(&self) -> Option<&'static str> {
        self.reason.as_ref().map(Reason::code).or(self.due_at.map(|_| "due"))
    }

    fn cells(&self) -> [String; 8] {
        let or_dash = |text: Option<String>| {
            text.map_or_else(|| "-".to_owned(), |it| printable(&it).into_owned())
        };
        [
            self.id.to_string(),
            or_dash(self.about.workflow.clone()),
            or_dash(self.about.owner().map(str::to_owned)),
            self.verdict.to_owned(),
            or_dash(self.space.bytes.map(size)),
            or_dash(self.code().map(str::to_owned)),
            or_dash(self.due_at.map(time)),
            or_dash(self.data_due_at.map(time)),
        ]
    }

    /// The rows as a table. To fit in so many `columns`, ids, times and then names are shortened.
    pub(super) fn table(rows: &[Self], text: &mut Text, indent: &str, columns: usize) {
        let mut rows = Vec::from_iter(rows.iter().map(Self::cells));
        let mut widths = widths(HEADINGS, &rows);
        let is_too_wide =
            |widths: &[usize; 8]| indent.len() + widths.iter().sum::<usize>() + 2 * 7 > columns;
        if is_too_wide(&widths) {
            widths[0] = SHORT_ID;
        }
        if is_too_wide(&widths) {
            (widths[6], widths[7]) = (widths[6].min(DATE), widths[7].min(DATE));
        }
        while is_too_wide(&widths) && widths[1].max(widths[2]) > SHORTEST_NAME {
            widths[if widths[1] > widths[2] { 1 } else { 2 }] -= 1;
        }
        for row in &mut rows {
            for (column, tail) in [(0, ""), (1, "…"), (2, "…"), (6, ""), (7, "")] {
                if console::measure_text_width(&row[column]) > widths[column] {
                    row[column] = truncate_str(&row[column], widths[column], tail).into_owned();
                }
            }
        }
        text.columns(indent, HEADINGS, &rows);
    }
}

impl List {
    pub fn new(groups: Vec<Row>, scan: Report) -> Self {
        let mut list = Self { groups, scan };
        list.sort(Sort::Due);
        list
    }

    /// Runs that lack what is sorted by come last, and the last of those are the ones that are gone.
    pub fn sort(&mut self, by: Sort) {
        let or_last = |time: Option<Timestamp>| time.unwrap_or(Timestamp::MAX);
        match by {
            Sort::Due => self.groups.sort_by_key(|row| {
                (or_last(row.due_at), row.kinds.is_empty(), Reverse(row.dates_from))
            }),
            Sort::Size => self.groups.sort_by_key(|row| Reverse(row.space.bytes)),
            Sort::Age => self.groups.sort_by_key(|row| or_last(row.dates_from)),
        }
    }

    fn space(&self) -> Space {
        self.groups.iter().map(|row| row.space).sum()
    }

    pub fn table(&self, columns: usize) -> Text {
        let mut text = Text::under(self.scan.pauses.as_deref().unwrap_or_default());
        if !self.groups.is_empty() {
            Row::table(&self.groups, &mut text, "", columns);
            text.gap();
        }
        let label = if self.scan.complete { "" } else { "Stopped early: " };
        let bytes = cell(self.space().known().map(|space| format!(", {space}")));
        text.line([(
            Style::new().bold(),
            &*format!("{label}{}{bytes}.", counted(self.groups.len(), "run")),
        )]);
        text
    }

    pub fn csv(&self) -> impl Iterator<Item = Vec<String>> {
        let headings = [
            "id",
            "workflow",
            "creator",
            "verdict",
            "bytes",
            "reason",
            "due_at",
            "data_due_at",
            "ended_at",
            "creator_name",
        ];
        let row = |row: &Row| {
            let About { workflow, creator, creator_name, ended_at } = &row.about;
            let mut cells = vec![
                row.id.to_string(),
                cell(workflow.as_ref()),
                cell(creator.as_ref()),
                row.verdict.to_owned(),
                cell(row.space.bytes),
                cell(row.code()),
            ];
            cells.extend([row.due_at, row.data_due_at, *ended_at].map(|at| cell(at.map(time))));
            cells.push(cell(creator_name.as_ref()));
            cells
        };
        [headings.map(str::to_owned).to_vec()].into_iter().chain(self.groups.iter().map(row))
    }
}

impl Serialize for List {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Space { bytes, volume_capacity_bytes } = self.space();
        let mut list = serializer.serialize_struct("List", 6)?;
        list.serialize_field("complete", &self.scan.complete)?;
        list.serialize_field("groups", &self.groups)?;
        list.serialize_field(
            "totals",
            &serde_json::json!({ "groups": self.groups.len(), "bytes": bytes, "volume_capacity_bytes": volume_capacity_bytes }),
        )?;
        list.serialize_field("pauses", &self.scan.pauses)?;
        list.serialize_field("warnings", &self.scan.warnings)?;
        list.serialize_field("errors", &self.scan.errors)?;
        list.end()
    }
}
