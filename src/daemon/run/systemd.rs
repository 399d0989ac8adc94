//! systemd's notify protocol. Outside systemd there is no socket, and all of this does nothing.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sd_notify::NotifyState;
use tokio_util::sync::CancellationToken;

use crate::daemon::status::problems::{headline, problems};
use crate::daemon::status::state::DaemonState;
use crate::model::text::{printable, shortened};
use crate::scan::lock;

const STATUS_EVERY: Duration = Duration::from_secs(2);

/// Ready means that the daemon is running, not that its backends are: those it waits for itself.
pub fn ready() {
    notify(&[NotifyState::Ready]);
}

/// `systemctl reload` then waits for the next [`ready`].
pub fn reloading() {
    if let Ok(now) = NotifyState::monotonic_usec_now() {
        notify(&[NotifyState::Reloading, now]);
    }
}

/// Keeps the status line current, and pings the watchdog for as long as no worker hangs.
pub async fn supervise(state: Arc<Mutex<DaemonState>>, stop: CancellationToken) {
    if std::env::var_os("NOTIFY_SOCKET").is_none() {
        return;
    }
    let watchdog = sd_notify::watchdog_enabled();
    let period = watchdog.map_or(STATUS_EVERY, |timeout| (timeout / 3).min(STATUS_EVERY));
    let mut shown = String::new();
    while stop.run_until_cancelled(tokio::time::sleep(period)).await.is_some() {
        let (is_hung, line) = {
            let state = lock(&state);
            (state.is_hung(), status_line(&state))
        };
        if watchdog.is_some() && !is_hung {
            notify(&[NotifyState::Watchdog]);
        }
        if line != shown {
            notify(&[NotifyState::Status(&line)]);
            shown = line;
        }
    }
}

/// The headline and the first error behind it, since `systemctl status` has no more to click on.
fn status_line(state: &DaemonState) -> String {
    let detail =
        problems(state).into_iter().next().and_then(|first| first.details.into_iter().next());
    let detail = detail.map(|detail| format!(" ({detail})")).unwrap_or_default();
    shortened(&printable(&format!("{}{detail}", headline(state))), 1000).into_owned()
}

pub fn stopping() {
    notify(&[NotifyState::Stopping]);
}

fn notify(states: &[NotifyState<'_>]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::debug!(%error, "cannot notify systemd");
    }
}
