//! One worker for each scan. The scheduler only rings its bell, so a scan never overlaps itself,
//! and however many ticks it misses come to one more scan.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::sync::{Notify, mpsc};
use tokio_cron_scheduler::{Job, JobScheduler, JobSchedulerError};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, debug, error, info, info_span};

use super::board::{Board, ScanKind};
use super::news::News;
use super::{events, memory};
use crate::backend::kubernetes::Notice;
use crate::report::Report;
use crate::scan::{Engine, Progress, Scope, lock};

/// How often the backends are checked between scans, when they are up and when they are not.
const PING_WHILE_UP: Duration = Duration::from_secs(10);
const PING_WHILE_DOWN: Duration = Duration::from_secs(2);

pub(super) struct Daemon {
    engine: Engine,
    apply: bool,
    board: Arc<Mutex<Board>>,
    stop: CancellationToken,
    bells: [(ScanKind, Arc<Notify>); 2],
    news: Mutex<News>,
}

impl Daemon {
    pub fn new(
        engine: Engine,
        apply: bool,
        board: Arc<Mutex<Board>>,
        stop: CancellationToken,
    ) -> (Self, mpsc::Receiver<Notice>) {
        let (sender, notices) = events::queue();
        let publishes = apply
            && engine.settings.kubernetes.as_ref().is_some_and(|kubernetes| kubernetes.events);
        let bells = [ScanKind::Bookings, ScanKind::Infra].map(|kind| (kind, Arc::default()));
        (
            Self {
                engine,
                apply,
                board,
                stop,
                bells,
                news: News::new(publishes.then_some(sender)).into(),
            },
            notices,
        )
    }

    /// Cron jobs only: the scheduler's repeating jobs stop for good after a stall.
    pub async fn schedule(&self) -> Result<JobScheduler, JobSchedulerError> {
        let scheduler = JobScheduler::new().await?;
        for (kind, bell) in &self.bells {
            let bell = Arc::clone(bell);
            scheduler
                .add(Job::new(kind.schedule(&self.engine.settings).expression(), move |_, _| {
                    bell.notify_one()
                })?)
                .await?;
        }
        scheduler.start().await?;
        Ok(scheduler)
    }

    /// Returns once stopped and drained.
    pub async fn work(&self, notices: mpsc::Receiver<Notice>) {
        let [bookings, infra] =
            self.bells.each_ref().map(|(kind, bell)| self.scan_when_rung(*kind, bell));
        let chores =
            async { tokio::join!(self.watch_backends(), events::publish(&self.engine, notices)) };
        tokio::join!(bookings, infra, self.stop.run_until_cancelled(chores));
    }

    async fn scan_when_rung(&self, kind: ScanKind, bell: &Notify) {
        while !self.stop.is_cancelled() {
            self.scan(kind).instrument(info_span!("scan", scan = %kind)).await;
            self.stop.run_until_cancelled(bell.notified()).await;
        }
    }

    async fn scan(&self, kind: ScanKind) {
        let scope = if kind == ScanKind::Bookings { Scope::Bookings } else { Scope::Infra };
        let scan = self.engine.prepare(scope, self.apply, self.stop.clone(), Progress::hidden());
        let started = Instant::now();
        lock(&self.board).began(kind);
        let report = surviving(Box::pin(self.engine.scan(&scan))).await;
        debug!(
            seconds = started.elapsed().as_secs_f64(),
            live = report.live.len(),
            listed = report.groups.len(),
            "scanned"
        );
        lock(&self.news).tell(kind, &report);
        lock(&self.board).ended(kind, report, started.elapsed());
        memory::give_back();
    }

    /// Keeps readiness and the warm-up true between scans, and scans at once after an outage.
    async fn watch_backends(&self) {
        let mut was_down = false;
        loop {
            let errors = self.engine.ping().await;
            let is_down = !errors.is_empty();
            match (was_down, errors.first()) {
                (false, Some(error)) => {
                    error!(backend = error.backend.label(), %error, "backend is down")
                }
                (true, None) => {
                    info!("backends are back");
                    self.bells.iter().for_each(|(_, bell)| bell.notify_one());
                }
                _ => {}
            }
            was_down = is_down;
            lock(&self.board).pinged(errors);
            tokio::time::sleep(if is_down { PING_WHILE_DOWN } else { PING_WHILE_UP }).await;
        }
    }
}

/// The scan's report, or an incomplete one if it panicked.
async fn surviving(scan: impl Future<Output = Report>) -> Report {
    AssertUnwindSafe(scan).catch_unwind().await.unwrap_or_else(|_| {
        error!("the scan panicked; the next one starts afresh");
        Report::default()
    })
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn a_panicking_scan_becomes_a_failed_one() {
        assert!(!super::surviving(async { panic!("a bug") }).await.succeeded());
    }
}
