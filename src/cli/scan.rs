//! `oc-watchdog scan`

use std::path::PathBuf;

use super::apply::Application;
use super::output::{Output, conclude};
use super::plan_file::PlanFile;
use super::{Failure, argument, stop_on_signal};
use crate::plan::{Request, Reviewed, Selection};
use crate::scan::Engine;

/// Scan once and show what is due to be deleted; with --apply, delete it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  oc-watchdog scan                                Show the plan, and change nothing
  oc-watchdog scan --save plan.json               The same, and save it
  oc-watchdog scan --apply --plan plan.json       Delete what is in the file and is still due
  oc-watchdog scan --apply --wait 2m              Delete all that is due, and wait until it is gone
  oc-watchdog scan --output json | jq .totals")]
pub(super) struct Args {
    /// Do only one of the daemon's two scans [default: expire bookings, then do the infra scan]
    #[arg(long, value_enum, value_name = "SCAN")]
    only: Option<Only>,

    /// Also write the plan to this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["apply", "plan"])]
    save: Option<PathBuf>,

    /// Do only what is in this saved plan and is still due
    #[arg(long, value_name = "FILE", conflicts_with_all = ["only", "backdate"])]
    plan: Option<PathBuf>,

    /// For a first clean-up: count retention from the end date in each run's records, instead of from when the
    /// watchdog first saw the run finished. Old runs are then deleted without a warning period
    #[arg(long)]
    backdate: bool,

    #[command(flatten)]
    application: Application,

    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Only {
    /// The quick scan: expire overdue bookings, and delete what has passed its stored deadline
    Bookings,
    /// The full scan: check every run that has resources and delete what is due, but expire no booking
    Infra,
}

impl Args {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let request = Request {
            backdate: self.backdate,
            returns_plans: self.save.is_some(),
            ..engine.request()
        };
        let request = match (&self.plan, self.only) {
            (Some(path), _) => {
                let PlanFile { backdate, groups, .. } = PlanFile::load(path, engine).await?;
                Request { backdate, reviewed: Some(groups), ..request }
            }
            (None, Some(Only::Bookings)) => Request { selection: Selection::Due, ..request },
            (None, Some(Only::Infra)) => Request { expire: false, ..request },
            (None, None) => request,
        };
        self.save.as_deref().map(PlanFile::may_replace).transpose()?;
        let signals = stop_on_signal()?;
        let scanned = self.application.see_through(engine, request, &signals.stop).await;
        let to_apply = match &self.save {
            Some(path) => format!("oc-watchdog scan --apply --plan {}", argument(path)),
            None => "this command with --apply".to_owned(),
        };
        self.output.print(&scanned.report, |report| report.table(&to_apply))?;
        // A scan that failed shows only some of what is due, which must not pass for all of it.
        conclude(&scanned.report)?;
        match &self.save {
            Some(path) => {
                PlanFile::save(
                    path,
                    engine,
                    Reviewed::of(scanned.expiry_plans.iter().chain(&scanned.plans), self.backdate),
                    self.backdate,
                )
                .await?;
                self.output.remark(&format!("Saved. `{to_apply}` does this and nothing more."))
            }
            None => Ok(()),
        }
    }
}
