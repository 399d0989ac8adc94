//! The release of several groups: a report, and the groups that were left out of it.

use serde::Serialize;

use super::{Report, Status, Text};
use crate::model::GroupId;
use crate::model::text::counted;

#[derive(Debug, Serialize)]
pub struct BulkRelease {
    #[serde(flatten)]
    pub report: Report,
    pub skipped: Vec<Skipped>,
}

#[derive(Debug, Serialize)]
pub struct Skipped {
    pub id: GroupId,
    pub why: String,
}

impl BulkRelease {
    pub fn table(&self) -> Text {
        let mut text = self.report.listing();
        if !self.skipped.is_empty() {
            text.heading(&format!(
                "Skipped {}; name each to release it",
                counted(self.skipped.len(), "group")
            ));
            self.skipped
                .iter()
                .for_each(|Skipped { id, why }| text.plain(&format!("  {id}  {why}")));
        }
        self.report.summary(&mut text, "this command with --apply");
        text.gap();
        self.report.totals(&mut text);
        let groups = self.report.groups.values();
        match groups
            .filter(|group| group.resources.iter().any(|line| line.status == Status::Deferred))
            .count()
        {
            0 => {}
            left => text.plain(&format!(
                "The cap leaves {} unreleased. Run this again for them.",
                counted(left, "group")
            )),
        }
        text
    }
}
