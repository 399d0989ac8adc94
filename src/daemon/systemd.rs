//! systemd's notify protocol. Outside systemd there is no socket, and all of this does nothing.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sd_notify::NotifyState;
use tokio_util::sync::CancellationToken;

use super::board::Board;
use crate::model::text::printable;
use crate::scan::lock;

const STATUS_EVERY: Duration = Duration::from_secs(2);

/// Ready means that the daemon is running, not that its backends are: those it waits for itself.
pub(super) fn ready() {
    notify(NotifyState::Ready);
}

/// Keeps the status line current, and pings the watchdog for as long as no worker is wedged.
pub(super) async fn supervise(board: Arc<Mutex<Board>>, stop: CancellationToken) {
    if std::env::var_os("NOTIFY_SOCKET").is_none() {
        return;
    }
    let watchdog = sd_notify::watchdog_enabled();
    let period = watchdog.map_or(STATUS_EVERY, |timeout| (timeout / 3).min(STATUS_EVERY));
    let mut shown = String::new();
    while stop.run_until_cancelled(tokio::time::sleep(period)).await.is_some() {
        let (is_wedged, headline) = {
            let board = lock(&board);
            (board.is_wedged(), board.headline())
        };
        if watchdog.is_some() && !is_wedged {
            notify(NotifyState::Watchdog);
        }
        if headline != shown {
            notify(NotifyState::Status(&printable(&headline)));
            shown = headline;
        }
    }
}

pub(super) fn stopping() {
    notify(NotifyState::Stopping);
}

fn notify(state: NotifyState<'_>) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::debug!(%error, "cannot notify systemd");
    }
}
