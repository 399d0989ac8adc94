//! Wakes each scan's worker at the times that its schedule gives. A worker that is busy is woken
//! once when it next waits, so however many ticks it misses come to one more scan.

use std::sync::Arc;

use tokio::sync::{Mutex, Notify};
use tokio_cron_scheduler::{Job, JobScheduler, JobSchedulerError};
use uuid::Uuid;

use crate::config::Settings;
use crate::daemon::status::scan_kind::ScanKind;

pub struct Scheduler {
    cron: JobScheduler,
    jobs: Mutex<Vec<Uuid>>,
    bookings: Arc<Notify>,
    infra: Arc<Notify>,
}

impl Scheduler {
    pub async fn start(settings: &Settings) -> Result<Self, JobSchedulerError> {
        let cron = JobScheduler::new().await?;
        let scheduler =
            Self { cron, jobs: Mutex::default(), bookings: Arc::default(), infra: Arc::default() };
        scheduler.follow(settings).await?;
        scheduler.cron.start().await?;
        Ok(scheduler)
    }

    /// Replaces the schedules with those in `settings`.
    pub async fn follow(&self, settings: &Settings) -> Result<(), JobSchedulerError> {
        let mut jobs = self.jobs.lock().await;
        let earlier = jobs.len();
        for kind in ScanKind::ALL {
            let waker = Arc::clone(self.waker(kind));
            // Cron jobs only: the crate's repeating jobs stop for good after a stall.
            let job =
                Job::new(kind.schedule(settings).expression(), move |_, _| waker.notify_one());
            jobs.push(self.cron.add(job?).await?);
        }
        for job in jobs.drain(..earlier) {
            self.cron.remove(&job).await?;
        }
        Ok(())
    }

    pub async fn until_due(&self, kind: ScanKind) {
        self.waker(kind).notified().await;
    }

    /// Makes both scans due now.
    pub fn wake_all(&self) {
        ScanKind::ALL.into_iter().for_each(|kind| self.waker(kind).notify_one());
    }

    fn waker(&self, kind: ScanKind) -> &Arc<Notify> {
        match kind {
            ScanKind::Bookings => &self.bookings,
            ScanKind::Infra => &self.infra,
        }
    }
}
