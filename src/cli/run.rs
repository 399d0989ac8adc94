//! `oc-watchdog run`

use super::Failure;
use crate::daemon;
use crate::scan::Engine;

/// Run as a daemon: expire bookings and tear down leftovers on the schedule
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  oc-watchdog run --dry-run                       Log what would be done
  OC_WATCHDOG_LOG__FORMAT=json oc-watchdog run    Go live, with JSON logs")]
pub(super) struct Args {
    /// Scan and report, but write nothing anywhere
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub async fn execute(self, engine: Engine) -> Result<(), Failure> {
        daemon::run(engine, !self.dry_run)
            .await
            .map_err(|error| Failure::Site(vec![error.to_string()]))
    }
}
