//! `oc-watchdog explain`

use super::Failure;
use super::groups::the_one;
use super::output::{Output, conclude};
use crate::report::Explanation;
use crate::scan::{self, Engine, Progress, lookup};

/// Show one group: its records, the verdict, what happens next or blocks it, and its history
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  oc-watchdog explain 6f1c0b0e
  oc-watchdog explain nightly-training
  oc-watchdog explain scratch-6f1c0b0e-8a3d-4c57-9d3e-2b7a51e0c9aa")]
pub(super) struct Args {
    /// A group id or a prefix of one, a booking or execution id, or the name of a resource, a
    /// workflow or a creator
    id: String,

    #[command(flatten)]
    output: Output,
}

impl Args {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let id = self.id.trim();
        let group = the_one(engine, id, lookup::by_any_name(engine, id).await?).await?;
        let explanation = scan::explain(engine, &group, &Progress::on_terminal()).await?;
        self.output.print(&explanation, Explanation::table)?;
        conclude(&explanation.report)
    }
}
