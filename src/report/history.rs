//! Journal entries, oldest first.

use console::Style;
use serde::Serialize;

use super::Text;
use crate::model::journal::{Authority, Entry, Outcome};
use crate::model::text::{counted, time};

#[derive(Debug, Default, Serialize)]
pub struct History {
    pub entries: Vec<Entry>,
    pub warnings: Vec<String>,
}

impl History {
    pub fn new((mut entries, warnings): (Vec<Entry>, Vec<String>)) -> Self {
        entries.sort_by_cached_key(|entry| {
            (entry.at, entry.intent.group.clone(), entry.intent.action.kind())
        });
        Self { entries, warnings }
    }

    pub fn table(&self) -> Text {
        let mut text = Text::default();
        self.rows(&mut text, "");
        text
    }

    /// Entries that one decision made are shown together, under its reason and records.
    pub(super) fn rows(&self, text: &mut Text, indent: &str) {
        if self.entries.is_empty() {
            text.dim(&format!("{indent}Nothing in the journal."));
        }
        for decision in self.entries.chunk_by(is_one_decision) {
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
            text.dim(&format!("{indent}  because    {}", intent.why));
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
                let attempts =
                    (entry.attempts > 1).then(|| counted(entry.attempts as usize, "attempt"));
                let remarks: Vec<_> = attempts.into_iter().chain(entry.detail.clone()).collect();
                text.line([
                    (style, &*format!("{indent}  {:<10} ", entry.outcome)),
                    (Style::new(), &format!("{}  ", entry.intent.action)),
                    (Style::new().dim(), &remarks.join("; ")),
                ]);
            }
        }
    }
}

/// One scan records a group's Kubernetes and MinIO deletes a moment apart.
fn is_one_decision(a: &Entry, b: &Entry) -> bool {
    let (first, second) = (&a.intent, &b.intent);
    (&first.group, &first.instance, &first.why, &first.records)
        == (&second.group, &second.instance, &second.why, &second.records)
        && b.at.duration_since(a.at).as_secs() < 5
}
