//! One worker for each scan, so that a scan never overlaps itself, and the background tasks.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use futures::FutureExt;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, debug, error, info, info_span};

use super::follower::Follower;
use super::polls;
use super::scheduler::Scheduler;
use crate::daemon::announce::changes::{self, Change};
use crate::daemon::announce::events::Events;
use crate::daemon::announce::notices::Notices;
use crate::daemon::status::problems::scan_failure;
use crate::daemon::status::scan_kind::ScanKind;
use crate::daemon::web::Shared;
use crate::daemon::{Error, memory};

use crate::report::Report;
use crate::scan::{self, Engine, Progress, lock};

pub struct Workers<'a> {
    /// The engine for the next scan. A reload replaces it.
    engine: Mutex<Arc<Engine>>,
    scheduler: Scheduler,
    apply: bool,
    stop: &'a CancellationToken,
    shared: &'a Shared,

    events: Events,
    notices: &'a Notices,
}

impl<'a> Workers<'a> {
    pub async fn start(
        engine: Engine,
        shared: &'a Shared,
        notices: &'a Notices,
        stop: &'a CancellationToken,
    ) -> Result<Self, Error> {
        let scheduler = Scheduler::start(&engine.settings).await?;
        lock(&shared.state).use_settings(&engine.settings);
        let (engine, apply) = (Arc::new(engine), lock(&shared.state).apply);
        shared.answers.use_engine(&engine);
        Ok(Self {
            engine: engine.into(),
            scheduler,
            apply,
            stop,
            shared,

            events: Events::new(apply),
            notices,
        })
    }

    pub fn engine(&self) -> Arc<Engine> {
        Arc::clone(&lock(&self.engine))
    }

    /// Has every later scan use `engine` and its schedule, and starts one of each at once.
    pub async fn switch_to(&self, engine: Engine) -> Result<(), Error> {
        self.scheduler.follow(&engine.settings).await?;
        lock(&self.shared.state).use_settings(&engine.settings);
        *lock(&self.engine) = engine.into();
        self.shared.answers.use_engine(&self.engine());
        self.scheduler.wake_all();
        Ok(())
    }

    /// Returns once the daemon is stopped and its scans have drained.
    pub async fn run(&self) {
        let [bookings, infra] = ScanKind::ALL.map(|kind| self.scan_when_due(kind));
        let Self {
            scheduler,
            events,
            notices,
            shared: Shared { state, metrics, catch_up, .. },
            ..
        } = self;
        let (engine, follower) =
            (|| self.engine(), Follower { state, events, notices, scheduler, catch_up });
        let chores = Box::pin(async {
            tokio::join!(
                polls::ping_backends(engine, state, metrics, scheduler),
                polls::ping_servers(engine, state, scheduler),
                follower.follow(engine),
                events.publish(engine),
                notices.send(engine),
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
        scan::run(&engine, &kind.request(&engine, self.apply), self.stop, &Progress::hidden())
            .await
            .report
    }

    /// Runs a scan, and publishes its result. A scan that panics has failed, like any other.
    pub async fn record(&self, kind: ScanKind, scan: impl Future<Output = Report>) {
        let started = Instant::now();
        lock(&self.shared.state).scan_began(kind);
        let outcome = AssertUnwindSafe(scan).catch_unwind().await;
        let (took, panicked) = (started.elapsed(), outcome.is_err());
        let report = outcome.unwrap_or_default();

        debug!(seconds = took.as_secs_f64(), listed = report.groups.len(), "scanned");
        if panicked {
            error!(error = "it crashed; the next one runs as usual", "scan failed");
        } else if !report.complete && report.errors.is_empty() && !self.stop.is_cancelled() {
            error!(error = "it was stopped before its end", "scan failed");
        }
        for error in &report.errors {
            error!(backend = error.backend.label(), %error, "scan failed");
        }
        let settings = &self.engine().settings;
        // All under one lock, so that no reader sees the scan counted but not its statuses.
        let mut state = lock(&self.shared.state);
        let (announce, deferred) =
            (|change| self.events.announce(&change, settings), changes::deferred(&state));
        changes::in_report(&report, &state).into_iter().for_each(announce);
        if report.pauses.as_ref().is_some_and(|pauses| *pauses != state.pauses) {
            self.shared.catch_up.read_soon();
        }
        let (was_failing, has_failed) =
            (scan_failure(&state).is_some(), !report.complete || !report.errors.is_empty());
        self.shared.metrics.count_scan(kind, &report, took);
        state.scan_ended(kind, report, took, panicked);
        if let Some((groups, bookings)) =
            changes::deferred(&state).filter(|now| Some(*now) != deferred)
        {
            self.events.announce(&Change::Deferred { groups, bookings }, settings);
        }
        if was_failing && scan_failure(&state).is_none() {
            info!("scans are working again");
        }
        self.notices.scan_ended(&state, has_failed, settings);
    }
}
