//! The small reads that keep the daemon's state true between scans.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::FutureExt;
use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::{debug, error, info};

use super::scheduler::Scheduler;
use crate::daemon::announce::announcer::Announcer;
use crate::daemon::announce::pauses;
use crate::daemon::status::activity::CHARTED;
use crate::daemon::status::state::State;
use crate::daemon::web::Metrics;
use crate::scan::{Engine, lock};

/// How often the backends are pinged, when they are up and when they are not.
const PING_WHILE_UP: Duration = Duration::from_secs(10);
const PING_WHILE_DOWN: Duration = Duration::from_secs(2);
/// The orders are read at the first interval, or up to the second on a site that has many.
const ORDERS_EVERY: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(10));
/// The time is stored at the second interval, or down to the first on a site with short waits.
const ATTEND_EVERY: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(120));
/// The journal is counted after a scan that wrote to it, but not more often than the first interval.
/// At the second it is counted anyway, for what commands and other instances have done.
const COUNT_EVERY: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(300));

/// Keeps readiness and the warm-up true, and has both scans run at once after an outage.
pub async fn ping_backends(
    engine: impl Fn() -> Arc<Engine>,
    state: &Mutex<State>,
    metrics: &Metrics,
    scheduler: &Scheduler,
) {
    let mut was_down = false;
    loop {
        if let Some(errors) = surviving(engine().ping()).await {
            match (was_down, errors.first()) {
                (false, Some(error)) => {
                    error!(backend = error.backend.label(), %error, "backend is down");
                }
                (true, None) => {
                    info!("backends are back");
                    scheduler.wake_all();
                }
                (false, None) | (true, Some(_)) => {}
            }
            was_down = !errors.is_empty();
            metrics.count_errors(&errors);
            lock(state).pinged(errors);
        }
        sleep(if was_down { PING_WHILE_DOWN } else { PING_WHILE_UP }).await;
    }
}

/// Makes a pause or its end known within seconds, and has both scans show what it changes.
pub async fn watch_pauses(
    engine: impl Fn() -> Arc<Engine>,
    state: &Mutex<State>,
    announcer: &Announcer,
    scheduler: &Scheduler,
    due: &Notify,
) {
    let apply = lock(state).apply;
    let mut is_first = true;
    loop {
        let (engine, started) = (engine(), Instant::now());
        match surviving(engine.orders(apply)).await {
            Some(Ok((orders, now))) => {
                let standing = orders.pauses(now).cloned().collect();
                let earlier = std::mem::replace(&mut lock(state).pauses, standing);
                let changes = pauses::changes(&earlier, &orders, now);
                changes.iter().for_each(|change| announcer.announce(change, &engine.settings));
                if !std::mem::take(&mut is_first) && !changes.is_empty() {
                    scheduler.wake_all();
                }
            }
            // The pauses stay as last read. Pings and scans are what report a failing MongoDB.
            Some(Err(error)) => debug!(%error, "cannot read the orders"),
            None => {}
        }
        drop(engine);
        let rest = (started.elapsed() * 100).clamp(ORDERS_EVERY.0, ORDERS_EVERY.1);
        let _ = timeout(rest, due.notified()).await;
    }
}

/// Stores the time beside the clocks, whatever the scans' schedule. A restore of a backup that is
/// younger than the interval goes unnoticed, so short waits get a shorter one.
pub async fn attend(engine: impl Fn() -> Arc<Engine>) {
    loop {
        let wait = engine().settings.policy.retention.namespace;
        sleep(if wait.is_zero() {
            ATTEND_EVERY.1
        } else {
            (wait / 100).clamp(ATTEND_EVERY.0, ATTEND_EVERY.1)
        })
        .await;
        if let Some(Err(error)) = surviving(engine().attend()).await {
            debug!(%error, "cannot store the time");
        }
    }
}

/// Keeps the chart current. It comes from the journal, so it outlasts a restart.
pub async fn count_journal(engine: impl Fn() -> Arc<Engine>, state: &Mutex<State>, due: &Notify) {
    loop {
        let count = async {
            engine().connections.store().await?.hourly_counts(Timestamp::now() - CHARTED).await
        };
        match surviving(count).await {
            Some(Ok(counts)) => lock(state).activity.counts = counts,
            Some(Err(error)) => debug!(%error, "cannot count the journal"),
            None => {}
        }
        sleep(COUNT_EVERY.0).await;
        let _ = timeout(COUNT_EVERY.1, due.notified()).await;
    }
}

/// A bug that crashes the scans may crash a poll too, and must not end the daemon.
async fn surviving<T>(read: impl Future<Output = T>) -> Option<T> {
    AssertUnwindSafe(read).catch_unwind().await.ok()
}
