//! The daemon: two scan workers on a schedule, and the status that shows whether they work.
//!
//! Only a signal ends it. A scan that fails or panics is reported, and the next one starts again.
//!
//! `run` runs the scans, and passes each report to two modules:
//!
//! - `status` keeps the current status, for `web` and systemd to show;
//! - `announce` finds what is new, and reports it.

mod announce;
mod memory;
mod run;
mod status;
#[cfg(test)]
mod tests;
mod web;

use std::sync::{Arc, Mutex};

use tokio_util::task::AbortOnDropHandle;
use tracing::{error, info};

pub use run::logging::stderr_is_the_journal;
pub use run::reload::request_reload;
pub use run::signals::Signals;

use self::announce::notices::Notices;
use self::run::reload::Requests;
use self::run::settings::Loader;
use self::run::workers::Workers;
use self::run::{logging, settings, systemd};
use self::status::metrics::Metrics;
use self::status::state::DaemonState;
use self::web::{Server, Shared};
use crate::config::{self, Sources};
use crate::scan::lock;

pub struct Options {
    pub apply: bool,
    /// Stay up and idle while the settings are wrong, instead of exiting.
    pub wait_for_settings: bool,
    /// The flags that chose the settings, for the commands on the page.
    pub site_flags: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Settings(#[from] config::Error),
    #[error(transparent)]
    Listen(#[from] web::ListenError),
    #[error("cannot listen for signals: {0}")]
    Signals(std::io::Error),
    #[error("cannot schedule the scans: {0}")]
    Scheduler(#[from] tokio_cron_scheduler::JobSchedulerError),
}

/// `find_sources` is called for each try at starting, since a missing file may have appeared.
pub async fn run(find_sources: impl Fn() -> Sources, options: Options) -> Result<(), Error> {
    // First, so that it is dropped last, and can still end a flush of the log that hangs.
    let signals = Signals::listen(0).map_err(Error::Signals)?;
    let log_settings = config::Reporting::read(&find_sources()).log;
    let log = logging::init(log_settings);
    let mut requests = Requests::listen().map_err(Error::Signals)?;
    let shared = Shared::new(
        DaemonState::new(options.apply, options.site_flags),
        Metrics::new(log.dropped.clone()),
    );
    let state = Arc::clone(&shared.state);
    let notices = Notices::new(Arc::clone(&state), Arc::clone(&shared.metrics));

    // The server and the supervisor are tasks apart from the scans, so that they keep working when a scan hangs.
    let mut server = Server::new(web::routes(shared.clone()));
    let supervisor = systemd::supervise(Arc::clone(&state), signals.stop.clone());
    let _supervisor = AbortOnDropHandle::new(tokio::spawn(supervisor));

    let start = async {
        if options.wait_for_settings {
            tokio::select! {
                started = settings::wait(&find_sources, &mut server, &state, &mut requests) => Ok(started),
                never = notices.send_while_idle(|| config::Reporting::read(&find_sources())) => match never {},
            }
        } else {
            settings::start(find_sources(), &mut server).await
        }
    };
    let Some(started) = signals.stop.run_until_cancelled(start).await else {
        systemd::stopping();
        info!("stopped");
        return Ok(());
    };
    let (mut loader, engine) = started?;
    // The log began before the settings were known to be right.
    loader.log = log_settings;
    loader.report_in_force(&engine.settings, &state);

    let workers = Workers::start(engine, &shared, &notices, &signals.stop).await?;
    let (version, http) = (env!("CARGO_PKG_VERSION"), server.address());
    info!(version, dry_run = !options.apply, http, "started");
    systemd::ready();
    let reload_until_stopped = async {
        let reloads = async {
            loop {
                let request = requests.next().await;
                reload(&mut loader, &workers, &state).await;
                let problems = lock(&state).wrong_settings.clone();
                request.answer(&problems).await;
            }
        };
        signals.stop.run_until_cancelled(reloads).await;
        systemd::stopping();
    };
    tokio::join!(reload_until_stopped, workers.run());
    info!("stopped");
    Ok(())
}

/// A scan that is running ends under the settings that it began with.
async fn reload(loader: &mut Loader, workers: &Workers<'_>, state: &Mutex<DaemonState>) {
    systemd::reloading();
    let reloaded = async {
        let (engine, listing) = loader.reload(&workers.engine()).await?;
        workers.switch_to(engine).await.map(|()| listing)
    };
    match reloaded.await {
        Ok(listing) => {
            loader.reloaded(listing);
            info!("reloaded the settings");
            loader.report_in_force(&workers.engine().settings, state);
        }
        Err(error) => {
            let problems = settings::problems(error);
            for problem in &problems {
                error!(%problem, "the new settings are wrong, so the old ones stay in use");
            }
            lock(state).wrong_settings = problems;
        }
    }
    systemd::ready();
}
