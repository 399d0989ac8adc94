//! The JSON of `/status`, which is also all that the status page shows.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use crate::daemon::status::activity::{Period, Teardown};
use crate::daemon::status::backlog::Backlog;
use crate::daemon::status::problems::{Problem, headline, problems};
use crate::daemon::status::scan_kind::ScanKind;
use crate::daemon::status::state::{DaemonState, LastScan, Worker};
use crate::model::{Order, Signature};

#[derive(Serialize)]
pub(super) struct Summary {
    pub version: &'static str,
    pub instance: String,
    pub dry_run: bool,
    pub now: Timestamp,
    pub started_at: Timestamp,
    pub healthy: bool,
    pub ready: bool,
    pub headline: String,
    #[serde(skip)]
    pub site_flags: String,
    /// MongoDB's time, which every deadline uses.
    #[serde(skip)]
    pub site_time: Timestamp,
    /// Whether an order has been given that the last scans do not show yet.
    pub rescanning: bool,
    /// Until the first infra scan ends, the figures count only some of the runs.
    pub first_scan_running: bool,
    /// Whether a backend cannot be read, so that the figures are the last known ones.
    pub out_of_date: bool,
    /// When the last infra scan began that read everything.
    pub read_at: Option<Timestamp>,
    /// False when a pause has begun or ended, and no scan has shown the new deadlines yet.
    pub outlook_known: bool,
    pub paused: bool,
    pub pauses: Vec<Pause>,
    pub problems: Vec<Problem>,
    pub restart_needed_for: Vec<&'static str>,
    pub scans: Vec<Scan>,
    #[serde(flatten)]
    pub backlog: Arc<Backlog>,
    pub recent_teardowns: Vec<Teardown>,
    pub activity: Vec<Period>,
    pub activity_by_day: Vec<Period>,
}

#[derive(Serialize)]
pub(super) struct Pause {
    pub by: String,
    pub why: Option<String>,
    pub at: Timestamp,
    pub until: Option<Timestamp>,
    /// How many runs tripped the breaker. Zero for a person's pause.
    pub tripped_by: usize,
}

#[derive(Serialize)]
pub(super) struct Scan {
    pub name: ScanKind,
    pub running: bool,
    pub next_at: Option<Timestamp>,
    pub last_success_at: Option<Timestamp>,
    pub last: Option<LastScan>,
}

impl Summary {
    pub fn of(state: &DaemonState, now: Timestamp) -> Self {
        let scan = |(kind, worker): (&ScanKind, &Worker)| Scan {
            name: *kind,
            running: worker.liveness.is_scanning(),
            next_at: worker.liveness.next_scan(now),
            last_success_at: worker.last_success,
            last: worker.last.clone(),
        };
        let pause = |order: &Order| {
            let Signature { by, why, at, until } = order.signature();
            Pause { by, why, at, until, tripped_by: order.tripped_by().len() }
        };
        let pauses: Vec<_> = state.pauses.iter().map(pause).collect();
        Self {
            version: env!("CARGO_PKG_VERSION"),
            instance: state.instance.clone(),
            dry_run: !state.apply,
            now,
            started_at: state.started_at,
            healthy: !state.is_hung(),
            ready: state.unready().is_none(),
            headline: headline(state),
            site_flags: state.site_flags.clone(),
            site_time: state.site_time(),
            rescanning: state.ordered_at.is_some(),
            first_scan_running: !state.has_totals(),
            out_of_date: state.is_out_of_date(),
            read_at: state.read_at,
            outlook_known: state.knows_deadlines(),
            paused: !pauses.is_empty(),
            pauses,
            problems: problems(state),
            restart_needed_for: state.restart_needed_for.clone(),
            scans: state.workers.iter().map(scan).collect(),
            backlog: Arc::clone(&state.backlog),
            recent_teardowns: state.activity.teardowns.clone(),
            activity: state.activity.hours(state.site_time()),
            activity_by_day: state.activity.days(state.site_time()),
        }
    }
}
