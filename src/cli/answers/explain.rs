//! `oc-watchdog explain`

use crate::cli::Failure;
use crate::cli::groups::{find, name, the_one, unknown};
use crate::cli::output::{Output, conclude};
use crate::query;
use crate::report::Explanation;
use crate::scan::{Engine, Progress};

/// Show one run in full: what happens to it and when, its records, and its history
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  oc-watchdog explain 6f1c0b0e
  oc-watchdog explain nightly-training
  oc-watchdog explain scratch-6f1c0b0e-8a3d-4c57-9d3e-2b7a51e0c9aa")]
pub struct Args {
    /// A run's id or its beginning, a resource's name, or part of a workflow's or a creator's name
    #[arg(value_parser = name)]
    name: String,

    #[command(flatten)]
    output: Output,
}

impl Args {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let group = the_one(engine, &self.name, &find(engine, &self.name).await?).await?;
        let explanation = query::explain(engine, &group, &Progress::on_terminal()).await?;
        if explanation.is_void() {
            return Err(Failure::Usage(vec![unknown(&self.name)]));
        }
        self.output.print(&explanation, Explanation::table)?;
        conclude(&explanation.report)
    }
}
