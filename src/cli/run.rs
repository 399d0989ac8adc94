//! `oc-watchdog run`

use super::Failure;
use crate::config::Sources;
use crate::daemon::{self, Error, Options};

/// Start the daemon, which scans on a schedule and deletes what is due
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  oc-watchdog run --dry-run                       Log what would be done
  OC_WATCHDOG_LOG__FORMAT=json oc-watchdog run    Really delete, and log as JSON

SIGHUP reloads the settings. A change to http.listen or [log] needs a restart.")]
pub(super) struct Args {
    /// Scan and report, but change nothing
    #[arg(long)]
    dry_run: bool,

    /// While the settings are wrong or missing, stay up and idle instead of exiting
    #[arg(long)]
    wait_for_settings: bool,
}

impl Args {
    pub async fn execute(
        self,
        sources: impl Fn() -> Sources,
        site_flags: String,
    ) -> Result<(), Failure> {
        let options =
            Options { apply: !self.dry_run, wait_for_settings: self.wait_for_settings, site_flags };
        daemon::run(sources, options).await.map_err(|error| match error {
            Error::Settings(wrong) => Failure::Usage(wrong.0),
            Error::Listen(_) | Error::Signals(_) | Error::Scheduler(_) => {
                Failure::Site(vec![error.to_string()])
            }
        })
    }
}
