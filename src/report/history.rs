//! Journal entries and orders, oldest first.

use console::Style;
use serde::Serialize;

use super::Text;
use crate::model::Order;
use crate::model::journal::{Authority, Cause, Entry, Outcome};
use crate::model::text::{counted, size, time};

#[derive(Debug, Default, Serialize)]
pub struct History {
    pub entries: Vec<Entry>,
    pub orders: Vec<Order>,
    /// Whether the limit left earlier entries or orders out.
    pub more: bool,
    /// The pauses in force.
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

    /// Entries that one decision made are shown together, under its reason and records.
    pub(super) fn rows(&self, text: &mut Text, indent: &str) {
        if self.entries.is_empty() && self.orders.is_empty() {
            text.dim(&format!("{indent}Nothing in the journal."));
        }
        let mut orders = self.orders.iter().peekable();
        for decision in self.entries.chunk_by(is_one_decision) {
            while let Some(order) = orders.next_if(|order| order.at <= decision[0].at) {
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

fn order_rows(order: &Order, text: &mut Text, indent: &str) {
    text.line([
        (Style::new(), &*format!("{indent}{}  ", time(order.at))),
        (Style::new().magenta().bold(), &order.directive.to_string()),
        (Style::new(), &format!("  by {}", order.by)),
    ]);
    order.why.iter().for_each(|why| text.dim(&format!("{indent}  because    {why}")));
    order.ended.iter().for_each(|ending| text.dim(&format!("{indent}  now        {ending}")));
}

fn decision_rows(decision: &[Entry], text: &mut Text, indent: &str) {
    let Entry { at, intent, .. } = &decision[0];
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
            .then(|| "some of its objects went".to_owned());
        let remarks = [entry.intent.bytes.map(size), attempts, emptied, entry.detail.clone()];
        let remarks: Vec<_> = remarks.into_iter().flatten().collect();
        text.line([
            (style, &*format!("{indent}  {:<10} ", entry.outcome)),
            (Style::new(), &format!("{}  ", entry.intent.action)),
            (Style::new().dim(), &remarks.join("; ")),
        ]);
    }
}

/// One scan records a group's Kubernetes and MinIO deletes some seconds apart.
fn is_one_decision(a: &Entry, b: &Entry) -> bool {
    let (first, second) = (&a.intent, &b.intent);
    (&first.group, &first.instance, &first.why, &first.records)
        == (&second.group, &second.instance, &second.why, &second.records)
        && b.at.duration_since(a.at).as_secs() < 30
}
