//! `oc-watchdog doctor`

use super::Failure;
use super::output::Output;
use crate::doctor::{self, Findings, Level};
use crate::model::text::counted;
use crate::scan::Engine;

/// Check the site and the settings against each other; run this first
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  oc-watchdog --config watchdog.toml doctor
  oc-watchdog doctor --create-indexes")]
pub(super) struct Args {
    /// Create the missing MongoDB indexes, which is the only write that doctor makes
    #[arg(long)]
    create_indexes: bool,

    #[command(flatten)]
    output: Output,
}

impl Args {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let findings = doctor::examine(engine, self.create_indexes).await;
        self.output.print(&findings, Findings::table)?;
        match findings.count(Level::Failure) {
            0 => Ok(()),
            failures => Err(Failure::Site(vec![format!("{} failed", counted(failures, "check"))])),
        }
    }
}
