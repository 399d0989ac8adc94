//! One run in full, for `explain` and `release`.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::json::GroupJson;
use super::{Group, History, Report, Status, Text, table};
use crate::model::journal::Action;
use crate::model::text::{in_words, time};
use crate::model::{About, Disk, GroupId, Kind, RecordRef, Records, ResourceId};
use crate::plan::{Choice, Hosting, Verdict};

/// More than this many records are only counted in the table; the JSON has them all.
const LISTED_RECORDS: usize = 40;

pub struct Explanation {
    pub id: GroupId,
    pub records: Records,
    pub hosting: Hosting,
    pub about: About,
    /// By the current records, before any expiry in the plan.
    pub verdict: Verdict,
    /// Whether it shows that it has started. `None` when that is not known.
    pub is_alive: Option<bool>,
    /// What was seen of its pods and objects.
    pub activity: Option<String>,
    pub retention: Vec<Period>,
    pub now: Timestamp,
    pub report: Report,
    pub history: Option<History>,
}

/// One of a run's retention periods under today's settings.
#[derive(Serialize)]
pub struct Period {
    pub kind: Kind,
    pub seconds: u64,
    /// The key of the setting that gives it.
    pub setting: String,
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let length = in_words(Duration::from_secs(self.seconds));
        write!(f, "{}: {length}, by {}", self.kind, self.setting)
    }
}

impl Explanation {
    /// The volumes that were deleted and whose data still exists, each with where it is.
    pub fn disks_left(&self) -> impl Iterator<Item = (&ResourceId, &Disk)> {
        let entries = self.history.iter().flat_map(|history| &history.entries);
        entries.filter_map(|entry| match &entry.intent.action {
            Action::Delete { resource } => Some((resource, entry.disk.as_ref()?)),
            Action::Expire { .. } => None,
        })
    }

    pub fn table(&self) -> Text {
        let mut text = Text::under(self.report.pauses.as_deref().unwrap_or_default());
        table::heading(
            &mut text,
            &self.id,
            Some(&self.verdict).filter(|_| !self.is_only_in_the_journal()),
        );
        table::about(&mut text, &self.about, None);
        if self.history.is_some() {
            text.gap();
            self.about_results(false).iter().for_each(|sentence| text.plain(sentence));
        }
        self.records(&mut text);
        text.heading("Activity");
        text.plain(&format!("  {}", self.activity()));
        if !self.has_nothing() {
            text.heading("Retention periods in today's settings");
            self.retention.iter().for_each(|period| text.plain(&format!("  {period}")));
        }
        self.plan(&mut text);
        if self.disks_left().next().is_some() {
            text.heading("Data that still exists, although its volume was deleted");
            self.disks_left().for_each(|(volume, disk)| text.plain(&format!("  {volume}: {disk}")));
        }
        if let Some(history) = &self.history {
            text.heading("History");
            history.rows(&mut text, "  ");
        }
        if self.history.is_none() {
            text.gap();
            self.report.totals(&mut text);
        }
        text
    }

    fn records(&self, text: &mut Text) {
        text.heading("Records");
        let records = &self.records;
        let mut readable: Vec<_> = records.iter().collect();
        readable.sort_by_key(|record| (std::cmp::Reverse(record.start), record.kind));
        let lines =
            records.unreadable.iter().map(ToString::to_string).chain(readable.iter().map(describe));
        lines.take(LISTED_RECORDS).for_each(|line| text.plain(&format!("  {line}")));
        match records.len() {
            0 => text.plain("  none"),
            count if count > LISTED_RECORDS => {
                text.dim(&format!("  and {} earlier ones", count - LISTED_RECORDS))
            }
            _ => {}
        }
        if self.hosting == Hosting::Here {
            text.dim("  This peer hosts its storage.");
        }
    }

    pub fn activity(&self) -> String {
        self.activity.clone().unwrap_or_else(|| "none".to_owned())
    }

    /// Whether it is certain to have neither records nor resources.
    fn has_nothing(&self) -> bool {
        self.records.is_empty()
            && self.group().is_none_or(|it| it.resources.is_empty())
            && self.report.succeeded()
    }

    pub fn is_only_in_the_journal(&self) -> bool {
        self.has_nothing() && self.history.as_ref().is_some_and(|it| !it.entries.is_empty())
    }

    /// Whether nothing at all is known under its id.
    pub fn is_void(&self) -> bool {
        self.has_nothing()
            && self.history.as_ref().is_some_and(|it| it.entries.is_empty() && it.orders.is_empty())
    }

    fn plan(&self, text: &mut Text) {
        text.heading(match (self.report.applied, &self.history) {
            (true, _) => "Result",
            (false, Some(_)) => "What the next scan does",
            (false, None) => "What a release does",
        });
        let Some(group) =
            self.group().filter(|group| !group.resources.is_empty() || !group.expiries.is_empty())
        else {
            return text.plain(if self.report.complete {
                "  Nothing: it has no resources here."
            } else {
                "  Not known: the scan failed."
            });
        };
        group.rows(text);
        if self.history.is_some()
            && !self.verdict.is_healthy()
            && group.resources.iter().any(|line| line.status == Status::Kept)
            && group.resources.iter().any(|line| line.due_at.is_none())
            && group.verdict.as_ref().is_some_and(|verdict| !verdict.is_finished())
        {
            text.dim(&format!(
                "  If the run is over, `oc-watchdog release {}` shows what can be deleted.",
                self.id
            ));
        }
        let markers =
            group.reasons().into_iter().filter(|it| it.is_keep() && self.history.is_some());
        for Choice { label, command } in markers.flat_map(|reason| reason.choices(&self.id)) {
            text.dim(&format!("  {label}: `{command}`"));
        }
        for line in group.resources.iter().filter(|line| !line.blockers.is_empty()) {
            text.heading(&format!("What blocks {}", line.id));
            for blocker in &line.blockers {
                text.plain(&format!("  {blocker}"));
                text.dim(&format!("    To clear it: {}.", blocker.remedy(&line.id.name)));
            }
        }
    }

    pub fn group(&self) -> Option<&Group> {
        self.report.groups.get(&self.id).map(Box::as_ref)
    }
}

fn describe(record: &RecordRef) -> String {
    let start = record
        .start
        .map_or_else(|| "no start date".to_owned(), |start| format!("from {}", time(start)));
    let end = record.end.map(|end| format!(" to {}", time(end))).unwrap_or_default();
    format!("{:<9}  {}  {:<14}  {start}{end}", record.kind, record.id, record.state)
}

impl Serialize for Explanation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let nothing = Group::default();

        let json = json!({
            "id": self.id,
            "verdict": self.verdict.label(),
            "why": self.verdict.to_string(),
            "workflow": self.about.workflow,
            "creator": self.about.creator,
            "creator_name": self.about.creator_name,
            "ended_at": self.about.ended_at,
            "retention": self.retention,
            "records": self.records.iter().collect::<Vec<_>>(),
            "unreadable_records": self.records.unreadable,
            "storage_host": self.hosting,
            "alive": self.is_alive,
            "signs_of_life": self.activity(),
            "applied": self.report.applied,
            "plan": GroupJson::new(&self.id, self.group().unwrap_or(&nothing)),
            "history": self.history.as_ref().map(|history| &history.entries),
            "orders": self.history.as_ref().map(|history| &history.orders),
            "bytes": self.report.bytes(),
            "pauses": self.report.pauses,
            "warnings": self.report.warnings,
            "errors": self.report.errors,
        });
        json.serialize(serializer)
    }
}
