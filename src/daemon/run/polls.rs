//! The small reads that keep the daemon's state up to date between scans.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use tokio::time::sleep;
use tracing::{error, info};

use super::scheduler::Scheduler;
use crate::daemon::status::metrics::Metrics;
use crate::daemon::status::state::DaemonState;
use crate::scan::{Engine, lock};

/// How often the backends are pinged, when they are up and when they are not.
const PING_WHILE_UP: Duration = Duration::from_secs(10);
const PING_WHILE_DOWN: Duration = Duration::from_secs(2);

/// Keeps readiness and the warm-up true, and has both scans run at once after an outage.
pub async fn ping_backends(
    engine: impl Fn() -> Arc<Engine>,
    state: &Mutex<DaemonState>,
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

/// The same for MinIO, which readiness does not depend on.
pub async fn ping_servers(
    engine: impl Fn() -> Arc<Engine>,
    state: &Mutex<DaemonState>,
    scheduler: &Scheduler,
) {
    loop {
        sleep(PING_WHILE_UP).await;
        let Some(errors) = surviving(engine().ping_servers()).await else { continue };
        let is_up = errors.is_empty();
        let earlier = std::mem::replace(&mut lock(state).server_errors, errors);
        if is_up && !earlier.is_empty() {
            scheduler.wake_all();
        }
    }
}

/// A bug that crashes the scans may crash a poll too, and must not end the daemon.
pub(super) async fn surviving<T>(read: impl Future<Output = T>) -> Option<T> {
    AssertUnwindSafe(read).catch_unwind().await.ok()
}
