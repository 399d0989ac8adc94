//! `oc-watchdog scan`

use std::time::{Duration, Instant};

use super::output::{Output, conclude};
use super::{Failure, stop_on_signal};
use crate::config::duration;
use crate::report::{Report, Status};
use crate::scan::{Engine, Progress, Scan, Scope};

const BETWEEN_PASSES: Duration = Duration::from_secs(1);

/// Make one pass and print the plan; with --apply, carry it out
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  oc-watchdog scan                        Show the plan, and change nothing
  oc-watchdog scan --apply --wait 2m      Carry it out, and wait for namespaces to go
  oc-watchdog scan --output json | jq .totals")]
pub(super) struct Args {
    /// Run one of the daemon's two scans [default: expiry, then the infra scan]
    #[arg(long, value_enum, value_name = "SCAN")]
    only: Option<Only>,

    #[command(flatten)]
    application: Application,

    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Only {
    Bookings,
    Infra,
}

#[derive(clap::Args)]
pub(super) struct Application {
    /// Carry the plan out
    #[arg(long)]
    pub apply: bool,

    /// Repeat until nothing is pending, for at most this long
    #[arg(long, requires = "apply", value_name = "DURATION", value_parser = duration)]
    wait: Option<Duration>,
}

impl Args {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let scope = match self.only {
            Some(Only::Bookings) => Scope::Bookings,
            Some(Only::Infra) => Scope::Infra,
            None => Scope::Both,
        };
        let signals = stop_on_signal()?;
        let mut scan = engine.prepare(
            scope,
            self.application.apply,
            signals.stop.clone(),
            Progress::on_terminal(),
        );
        let report = self.application.see_through(engine, &mut scan).await;
        self.output.print(&report, Report::table)?;
        conclude(&report)
    }
}

impl Application {
    /// One pass, or with `--wait` as many as it takes, as one report.
    pub async fn see_through(&self, engine: &Engine, scan: &mut Scan) -> Report {
        let started = Instant::now();
        let mut report = engine.scan(scan).await;
        while report.complete
            && report.count(Status::Pending) > 0
            && self.wait.is_some_and(|wait| started.elapsed() < wait)
        {
            let spinner = scan
                .progress
                .spinner(format!("Waiting for {} to go", report.count(Status::Pending)));
            if scan.stop.run_until_cancelled(tokio::time::sleep(BETWEEN_PASSES)).await.is_none() {
                break;
            }
            scan.follow(report.groups.keys());
            let later = engine.scan(scan).await;
            let saw_everything = later.complete && later.errors.is_empty();
            report.absorb(later, saw_everything);
            drop(spinner);
        }
        report
    }
}
