//! One worker for each scan, so that a scan never overlaps itself, and the chores beside them.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, debug, error, info, info_span};

use super::changes::ChangeDetector;
use super::events::Events;
use super::scan_kind::ScanKind;
use super::scheduler::Scheduler;
use super::state::State;
use super::web::Metrics;
use super::{Error, memory};
use crate::plan::{Request, Selection};
use crate::report::Report;
use crate::scan::{self, Engine, Progress, lock};

/// A MinIO server can hang, and after a restart it has minutes of policies to be read. The bookings
/// scan leaves a server that takes longer than this to the infra scan, and keeps its own pace.
const PROMPT_LISTING: Duration = Duration::from_secs(5);

/// How often the backends are pinged, when they are up and when they are not.
const PING_WHILE_UP: Duration = Duration::from_secs(10);
const PING_WHILE_DOWN: Duration = Duration::from_secs(2);

pub(super) struct Workers<'a> {
    /// The engine for the next scan. A reload replaces it.
    engine: Mutex<Arc<Engine>>,
    scheduler: Scheduler,
    apply: bool,
    stop: &'a CancellationToken,
    state: &'a Mutex<State>,
    metrics: &'a Metrics,
    detector: Mutex<ChangeDetector>,
    events: Events,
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
            events: Events::new(),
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
    pub async fn run(&self) {
        let [bookings, infra] = ScanKind::ALL.map(|kind| self.scan_when_due(kind));
        let chores =
            async { tokio::join!(self.ping_backends(), self.events.publish(|| self.engine())) };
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
        for change in lock(&self.detector).changes(kind, &report) {
            change.log();
            if self.apply {
                self.events.queue(&change);
            }
        }
        // Both under one lock, so that no reader sees the scan counted but not its findings.
        let mut state = lock(self.state);
        self.metrics.count_scan(kind, &report, took);
        state.scan_ended(kind, report, took, panicked);
    }

    /// Keeps readiness and the warm-up true between scans, and scans at once after an outage.
    async fn ping_backends(&self) {
        let mut was_down = false;
        loop {
            // A bug that crashes the scans may crash this too, and must not end the daemon.
            let ping = AssertUnwindSafe(async { self.engine().ping().await }).catch_unwind();
            if let Ok(errors) = ping.await {
                match (was_down, errors.first()) {
                    (false, Some(error)) => {
                        error!(backend = error.backend.label(), %error, "backend is down");
                    }
                    (true, None) => {
                        info!("backends are back");
                        self.scheduler.wake_all();
                    }
                    (false, None) | (true, Some(_)) => {}
                }
                was_down = !errors.is_empty();
                self.metrics.count_errors(&errors);
                lock(self.state).pinged(errors);
            }
            tokio::time::sleep(if was_down { PING_WHILE_DOWN } else { PING_WHILE_UP }).await;
        }
    }
}
