//! One worker for each scan, so that a scan never overlaps itself, and the chores beside them.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::FutureExt;
use jiff::Timestamp;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, debug, error, info_span};

use super::memory;
use super::polls;
use super::scheduler::Scheduler;
use crate::daemon::Error;
use crate::daemon::announce::announcer::Announcer;
use crate::daemon::announce::changes::{Change, ChangeDetector};
use crate::daemon::status::explainer::Explainer;
use crate::daemon::status::problems::scan_failure;
use crate::daemon::status::scan_kind::ScanKind;
use crate::daemon::status::state::State;
use crate::daemon::web::Metrics;
use crate::plan::after;
use crate::plan::{Request, Selection};
use crate::report::{Report, Status};
use crate::scan::{self, Engine, Progress, lock};

/// A MinIO server can hang, and after a restart it has minutes of policies to be read. The bookings
/// scan leaves a server that takes longer than this to the infra scan, and keeps its own pace.
const PROMPT_LISTING: Duration = Duration::from_secs(5);

pub struct Workers<'a> {
    /// The engine for the next scan. A reload replaces it.
    engine: Mutex<Arc<Engine>>,
    scheduler: Scheduler,
    apply: bool,
    stop: &'a CancellationToken,
    state: &'a Mutex<State>,
    metrics: &'a Metrics,
    detector: Mutex<ChangeDetector>,
    announcer: Announcer,
    /// These two have a poll run ahead of its time.
    orders_changed: Notify,
    journal_changed: Notify,
}

impl<'a> Workers<'a> {
    pub async fn start(
        engine: Engine,
        apply: bool,
        state: &'a Mutex<State>,
        metrics: &'a Metrics,
        stop: &'a CancellationToken,
    ) -> Result<Self, Error> {
        let scheduler = Scheduler::start(&engine.settings).await?;
        lock(state).use_settings(&engine.settings);
        Ok(Self {
            engine: Arc::new(engine).into(),
            scheduler,
            apply,
            stop,
            state,
            metrics,
            detector: Mutex::default(),
            announcer: Announcer::new(apply),
            orders_changed: Notify::new(),
            journal_changed: Notify::new(),
        })
    }

    pub fn engine(&self) -> Arc<Engine> {
        Arc::clone(&lock(&self.engine))
    }

    /// Has every later scan use `engine` and its schedule, and starts one of each at once.
    pub async fn switch_to(&self, engine: Engine) -> Result<(), Error> {
        self.scheduler.follow(&engine.settings).await?;
        lock(self.state).use_settings(&engine.settings);
        *lock(&self.engine) = engine.into();
        self.scheduler.wake_all();
        Ok(())
    }

    /// Returns once the daemon is stopped and its scans have drained.
    pub async fn run(&self, explainer: &Explainer) {
        let [bookings, infra] = ScanKind::ALL.map(|kind| self.scan_when_due(kind));
        let Self { state, metrics, scheduler, announcer, .. } = self;
        let engine = || self.engine();
        let chores = Box::pin(async {
            tokio::join!(
                polls::ping_backends(engine, state, metrics, scheduler),
                polls::watch_pauses(engine, state, announcer, scheduler, &self.orders_changed),
                polls::attend(engine),
                polls::count_journal(engine, state, &self.journal_changed),
                announcer.events.publish(engine),
                announcer.notices.send(engine, self.apply, metrics),
                explainer.serve(engine),
            )
        });
        tokio::join!(bookings, infra, self.stop.run_until_cancelled(chores));
    }

    async fn scan_when_due(&self, kind: ScanKind) {
        while !self.stop.is_cancelled() {
            let scan = Box::pin(self.scan(kind));
            self.record(kind, scan).instrument(info_span!("scan", scan = %kind)).await;
            memory::give_back();
            self.stop.run_until_cancelled(self.scheduler.until_due(kind)).await;
        }
    }

    async fn scan(&self, kind: ScanKind) -> Report {
        let engine = self.engine();
        let usual = Request { apply: self.apply, unattended: true, ..engine.request() };
        let request = match kind {
            ScanKind::Bookings => Request {
                groups: Selection::Likely([].into()),
                listing_time: PROMPT_LISTING,
                ..usual
            },
            ScanKind::Infra => Request { expire: false, ..usual },
        };
        scan::run(&engine, &request, self.stop, &Progress::hidden()).await.report
    }

    /// Runs a scan, and makes known how it went. One that panics has failed, like any other.
    pub async fn record(&self, kind: ScanKind, scan: impl Future<Output = Report>) {
        let started = Instant::now();
        lock(self.state).scan_began(kind);
        let outcome = AssertUnwindSafe(scan).catch_unwind().await;
        let (took, panicked) = (started.elapsed(), outcome.is_err());
        let report = outcome.unwrap_or_default();

        debug!(seconds = took.as_secs_f64(), listed = report.groups.len(), "scanned");
        if panicked {
            error!(error = "it crashed; the next one starts afresh", "scan failed");
        } else if !report.complete && report.errors.is_empty() && !self.stop.is_cancelled() {
            error!(error = "it was cut short", "scan failed");
        }
        for error in &report.errors {
            error!(backend = error.backend.label(), %error, "scan failed");
        }
        self.announce_changes(kind, &report);
        self.wake_polls(&report);

        // Both under one lock, so that no reader sees the scan counted but not its findings.
        let mut state = lock(self.state);
        let was_failing = scan_failure(&state).is_some();
        self.metrics.count_scan(kind, &report, took);
        state.scan_ended(kind, report, took, panicked);
        let change = match (was_failing, scan_failure(&state)) {
            (false, Some(cause)) if !self.stop.is_cancelled() => Change::ScansFailing(cause),
            (true, None) => Change::ScansRecovered,
            _ => return,
        };
        self.announcer.announce(&change, &self.engine().settings);
    }

    fn announce_changes(&self, kind: ScanKind, report: &Report) {
        let settings = &self.engine().settings;
        // A dry run starts no clock and deletes nothing, so none of its holds is about to end.
        let notify = settings.notify.as_ref().filter(|_| self.apply);
        let horizon = notify.map(|notify| after(Timestamp::now(), notify.ahead));
        for change in lock(&self.detector).changes(kind, report, horizon) {
            self.announcer.announce(&change, settings);
        }
    }

    fn wake_polls(&self, report: &Report) {
        if report.pauses.as_ref().is_some_and(|pauses| *pauses != lock(self.state).pauses) {
            self.orders_changed.notify_one();
        }
        let has_written = report.lines().any(|(_, line)| line.was_tried || line.is_news);
        if has_written || report.count(Status::Expired) > 0 {
            self.journal_changed.notify_one();
        }
    }
}
