//! `oc-watchdog release`

use super::output::{Output, conclude};
use super::scan::Application;
use super::{Failure, stop_on_signal};
use crate::model::GroupId;
use crate::model::journal::Authority;
use crate::report::Explanation;
use crate::scan::{Engine, Progress, Scope};

/// Tear down one stale or unknown group on your own word; a dry run without --apply
#[derive(clap::Args)]
#[command(after_help = "\
Keep markers still hold, no OpenCloud record is changed, and the journal names it as your decision.

Examples:
  oc-watchdog release 6f1c0b0e-8a3d-4c57-9d3e-2b7a51e0c9aa
  oc-watchdog release 6f1c0b0e-8a3d-4c57-9d3e-2b7a51e0c9aa --apply --wait 2m")]
pub(super) struct Args {
    /// The group's id
    #[arg(value_parser = group_id)]
    id: GroupId,

    #[command(flatten)]
    application: Application,

    #[command(flatten)]
    output: Output,
}

fn group_id(text: &str) -> Result<GroupId, &'static str> {
    GroupId::parse(text.trim()).ok_or(
        "a group's id is a lower-case UUID; `oc-watchdog explain` finds it from a resource's name",
    )
}

impl Args {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let id = &self.id;
        if let Some(group) =
            engine.find_in_database(id.as_str()).await?.into_iter().find(|group| group != id)
        {
            return Err(Failure::Usage(vec![format!(
                "{id} is a record of group {group}; give the group's id"
            )]));
        }
        let signals = stop_on_signal()?;
        let mut scan = engine.prepare(
            Scope::Release(id.clone()),
            self.application.apply,
            signals.stop.clone(),
            Progress::on_terminal(),
        );
        let mut explanation = engine.examine(&scan, id).await?;
        if Authority::Operator.refusal(&explanation.verdict).is_some() {
            return Err(Failure::Site(vec![format!(
                "{id} is live and not stale, so it is not released: {}",
                explanation.verdict
            )]));
        }
        explanation.report = self.application.see_through(engine, &mut scan).await;
        self.output.print(&explanation, Explanation::table)?;
        conclude(&explanation.report)
    }
}
