//! Journal entries and orders, oldest first.

use console::Style;
use serde::Serialize;

use super::Text;
use super::columns::cell;
use crate::model::journal::{Action, Authority, Cause, Entry, Outcome};
use crate::model::text::{counted, size, time};
use crate::model::{Directive, Order};

#[derive(Debug, Default, Serialize)]
pub struct History {
    pub entries: Vec<Entry>,
    pub orders: Vec<Order>,
    /// Whether the limit left earlier entries or orders out.
    pub more: bool,
    /// The pauses in effect.
    pub pauses: Vec<Order>,
    pub warnings: Vec<String>,
}

impl History {
    /// Keeps the newest `limit` of each. They come newest first, with a warning for each entry that
    /// could not be read.
    pub fn new(
        (mut entries, mut warnings): (Vec<Entry>, Vec<String>),
        mut orders: Vec<Order>,
        limit: usize,
    ) -> Self {
        let more = entries.len() + warnings.len() > limit || orders.len() > limit;
        entries.truncate(limit);
        entries.sort_by_cached_key(|entry| {
            (entry.at, entry.intent.group.clone(), entry.intent.action.kind())
        });
        orders.truncate(limit);
        orders.sort_by_key(|order| order.at);
        warnings.extend(
            orders.iter().filter(|order| order.is_unreadable()).filter_map(|it| it.why.clone()),
        );
        Self { entries, orders, more, pauses: Vec::new(), warnings }
    }

    pub fn table(&self) -> Text {
        let mut text = Text::under(&self.pauses);
        self.rows(&mut text, "");
        text
    }

    /// One row for each entry and each order, oldest first.
    pub fn csv(&self) -> impl Iterator<Item = Vec<String>> {
        let entries = self.entries.iter().map(|it| (it.updated_at, Ok(it)));
        let mut all = Vec::from_iter(self.orders.iter().map(|it| (it.at, Err(it))).chain(entries));
        all.sort_by_key(|(at, _)| *at);
        let rows = all.into_iter().map(|(at, row)| {
            let cells = row.map_or_else(order_cells, entry_cells);
            [time(at)].into_iter().chain(cells).collect()
        });
        [CSV_HEADINGS.split(' ').map(str::to_owned).collect()].into_iter().chain(rows)
    }

    /// Entries that one decision made are shown together, under its reason and records.
    pub(super) fn rows(&self, text: &mut Text, indent: &str) {
        if self.entries.is_empty() && self.orders.is_empty() {
            text.dim(&format!("{indent}Nothing in the journal."));
        }
        let mut orders = self.orders.iter().peekable();
        let mut entries = Vec::from_iter(&self.entries);
        entries.sort_by_key(|entry| entry.updated_at.as_second());
        for decision in entries.chunk_by(|one, next| is_one_decision(one, next)) {
            while let Some(order) = orders.next_if(|order| order.at <= decision[0].updated_at) {
                order_rows(order, text, indent);
            }
            decision_rows(decision, text, indent);
        }
        orders.for_each(|order| order_rows(order, text, indent));
        if self.more {
            let limit = 10 * self.entries.len().max(self.orders.len()).max(1);
            text.dim(&format!("{indent}Only the latest are shown; `oc-watchdog history --limit {limit}` shows more."));
        }
    }
}

const CSV_HEADINGS: &str =
    "at action outcome group workflow creator kind name location by why detail bytes freed_bytes";

fn entry_cells(entry: &Entry) -> [String; 13] {
    let intent = &entry.intent;
    let (action, kind, name, location) = match &intent.action {
        Action::Expire { booking, .. } => ("expire", "booking", booking, None),
        Action::Delete { resource: it } => {
            ("delete", it.kind.into(), &it.name, it.location.as_ref())
        }
    };
    let why = match intent.authority {
        Authority::Verdict => intent.why.clone(),
        Authority::Operator => format!("released by an operator; {}", intent.why),
    };
    let disk = entry.disk.as_ref().map(|disk| format!("its data still exists: {disk}"));
    [
        action.to_owned(),
        entry.outcome.to_string(),
        intent.group.to_string(),
        cell(intent.about.workflow.as_ref()),
        cell(intent.about.creator.as_ref()),
        kind.to_owned(),
        name.clone(),
        cell(location),
        intent.instance.clone(),
        why,
        cell(entry.detail.clone().or(disk)),
        cell(intent.bytes),
        cell(entry.deleted().and_then(|it| it.freed().bytes)),
    ]
}

fn order_cells(order: &Order) -> [String; 13] {
    let action = match order.directive {
        Directive::Pause { .. } => "pause",
        Directive::Resume { .. } => "resume",
        Directive::Keep { .. } => "keep",
        Directive::ClearKeep { .. } => "clear_keep",
        Directive::Release(_) => "release",
    };
    let mut cells: [String; 13] = Default::default();
    (cells[0], cells[1]) = (action.to_owned(), cell(order.ended.map(<&str>::from)));
    (cells[2], cells[8]) = (cell(order.group()), order.by.clone());
    (cells[9], cells[10]) = (cell(order.why.as_ref()), order.directive.to_string());
    cells
}

fn order_rows(order: &Order, text: &mut Text, indent: &str) {
    text.line([
        (Style::new(), &*format!("{indent}{}  ", time(order.at))),
        (Style::new().magenta().bold(), &order.directive.to_string()),
        (Style::new(), &format!("  by {}", order.by)),
    ]);
    order.why.iter().for_each(|why| text.dim(&format!("{indent}  because    {why}")));
    order.ended.iter().for_each(|ending| text.dim(&format!("{indent}  now        {ending}")));
}

fn decision_rows(decision: &[&Entry], text: &mut Text, indent: &str) {
    let Entry { updated_at: at, intent, .. } = decision[0];
    let by = match intent.authority {
        Authority::Verdict => format!("  by {}", intent.instance),
        Authority::Operator => format!("  released by the operator on {}", intent.instance),
    };
    text.line([
        (Style::new(), &*format!("{indent}{}  ", time(*at))),
        (Style::new().bold(), intent.group.as_str()),
        (Style::new(), &by),
    ]);
    let records: Vec<_> = intent
        .records
        .iter()
        .map(|record| format!("{} {} {}", record.kind, record.id, record.state))
        .collect();
    let names = intent.about.names();
    if !names.is_empty() {
        text.plain(&format!("{indent}  run        {names}"));
    }
    text.dim(&format!("{indent}  because    {}", intent.why));
    if intent.cause != Cause::Unknown {
        text.dim(&format!("{indent}  cause      {}", <&str>::from(intent.cause)));
    }
    if !records.is_empty() {
        let more = (intent.record_count as usize).saturating_sub(records.len());
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        text.dim(&format!("{indent}  records    {}{more}", records.join(", ")));
    }
    for entry in decision {
        let style = match entry.outcome {
            Outcome::Done => Style::new().green(),
            Outcome::Failed => Style::new().red(),
            _ => Style::new().yellow(),
        };
        let attempts = (entry.attempts > 1).then(|| counted(entry.attempts as usize, "attempt"));
        let emptied = (entry.emptying_began && entry.outcome != Outcome::Done)
            .then(|| "some of its objects were deleted".to_owned());
        let disk = entry.disk.as_ref().map(|disk| format!("its data still exists: {disk}"));
        let remarks = [entry.intent.bytes.map(size), attempts, emptied, entry.detail.clone(), disk];
        let remarks: Vec<_> = remarks.into_iter().flatten().collect();
        text.line([
            (style, &*format!("{indent}  {:<10} ", entry.outcome)),
            (Style::new(), &format!("{}  ", entry.intent.action)),
            (Style::new().dim(), &remarks.join("; ")),
        ]);
    }
}

/// Entries share a heading only if its time is right for each of them.
fn is_one_decision(a: &Entry, b: &Entry) -> bool {
    let (first, second) = (&a.intent, &b.intent);
    (&first.group, &first.instance, &first.why, &first.records)
        == (&second.group, &second.instance, &second.why, &second.records)
        && a.updated_at.as_second() == b.updated_at.as_second()
}
