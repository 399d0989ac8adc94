//! `oc-watchdog explain`

use std::collections::BTreeSet;

use tokio_util::sync::CancellationToken;

use super::Failure;
use super::output::{Output, conclude};
use crate::backend::mongo::HistoryFilter;
use crate::model::GroupId;
use crate::report::{Explanation, History};
use crate::scan::{Engine, Progress, Scope};

/// Show one group: its records, the verdict, what happens next or blocks it, and its history
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  oc-watchdog explain 6f1c0b0e-8a3d-4c57-9d3e-2b7a51e0c9aa
  oc-watchdog explain scratch-6f1c0b0e-8a3d-4c57-9d3e-2b7a51e0c9aa")]
pub(super) struct Args {
    /// A group id, a booking or execution id, or a resource's name
    id: String,

    #[command(flatten)]
    output: Output,
}

impl Args {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let id = self.id.trim();
        let mut groups = engine.find_in_database(id).await?;
        if groups.is_empty() {
            groups = engine.find_by_resource(id).await?;
        }
        let group = the_one(id, groups)?;

        let scan = engine.prepare(
            Scope::Group(group.clone()),
            false,
            CancellationToken::new(),
            Progress::on_terminal(),
        );
        let mut explanation = engine.examine(&scan, &group).await?;
        explanation.report = engine.scan(&scan).await;
        let wanted = HistoryFilter { group: Some(group), since: None, limit: 200 };
        let history = History::new(engine.connections.store().await?.history(&wanted).await?);
        explanation.report.warnings.extend(history.warnings.iter().cloned());
        explanation.history = Some(history);
        self.output.print(&explanation, Explanation::table)?;
        conclude(&explanation.report)
    }
}

pub(super) fn the_one(id: &str, mut groups: BTreeSet<GroupId>) -> Result<GroupId, Failure> {
    let count = groups.len();
    let problem = match groups.pop_first() {
        Some(group) if count == 1 => return Ok(group),
        Some(group) => {
            format!("{id} is a name in {count} groups, such as {group}; give the group's id")
        }
        None => format!("no group, record or resource is known as {id}"),
    };
    Err(Failure::Usage(vec![problem]))
}
