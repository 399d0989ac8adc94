//! The daemon: two scan workers on a schedule, and what shows that they are well.
//!
//! Only a signal ends it. A scan that fails or panics is reported, and the next one starts afresh.

mod board;
mod events;
mod http;
mod logging;
mod memory;
mod metrics;
mod news;
mod page;
mod pulse;
mod signals;
mod status;
mod systemd;
mod worker;

use std::sync::{Arc, Mutex};

use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tracing::info;

pub use signals::Signals;

use self::board::Board;
use self::worker::Daemon;
use crate::scan::Engine;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {0} (http.listen): {1}")]
    Listen(std::net::SocketAddr, std::io::Error),
    #[error("cannot listen for signals: {0}")]
    Signals(std::io::Error),
    #[error("cannot start the scheduler: {0}")]
    Scheduler(#[from] tokio_cron_scheduler::JobSchedulerError),
}

pub async fn run(engine: Engine, apply: bool) -> Result<(), Error> {
    let settings = Arc::clone(&engine.settings);
    logging::init(settings.log);
    let signals = Signals::listen(0).map_err(Error::Signals)?;
    let board = Arc::new(Mutex::new(Board::new(&settings, apply)));

    // These run on other threads than the scans, so that they can tell when a scan is wedged.
    let mut observers = JoinSet::new();
    let mut address = None;
    if let Some(listen) = settings.listen {
        let listener =
            TcpListener::bind(listen).await.map_err(|error| Error::Listen(listen, error))?;
        address = listener.local_addr().ok().map(|address| address.to_string());
        observers.spawn(http::serve(listener, Arc::clone(&board)));
    }
    observers.spawn(systemd::supervise(Arc::clone(&board), signals.stop.clone()));

    let (daemon, notices) = Daemon::new(engine, apply, board, signals.stop.clone());
    let mut scheduler = daemon.schedule().await?;
    info!(version = env!("CARGO_PKG_VERSION"), dry_run = !apply, http = address, "started");
    systemd::ready();
    let announce_stop = async {
        signals.stop.cancelled().await;
        systemd::stopping();
    };
    tokio::join!(announce_stop, daemon.work(notices));
    scheduler.shutdown().await?;
    info!("stopped");
    Ok(())
}
