//! When the daemon reads its settings: at start-up, while it waits for right ones, and on request.
//!
//! A working daemon never reads them unasked, since a half-written file could end before its
//! `[retention]` and still be valid.

use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tracing::{error, info, warn};

use super::reload::{Request, Requests};
use super::systemd;
use crate::config::{self, Listing, Log, Reporting, Settings, Sources, read_text};
use crate::daemon::Error;
use crate::daemon::status::state::DaemonState;
use crate::daemon::web::Server;
use crate::scan::{Engine, lock};

const RETRY_EVERY: Duration = Duration::from_secs(2);
/// An idle daemon repeats why, so that the end of its log always says so.
const REMIND_EVERY: Duration = Duration::from_secs(300);

/// Reads the settings once, and listens where they say.
pub async fn start(sources: Sources, server: &mut Server) -> Result<(Loader, Engine), Error> {
    let (settings, listing) = config::load_and_list(&sources)?;
    let engine = checked(Engine::new(settings)).await?;
    server.listen_on(engine.settings.listen).await?;
    let Settings { listen, log, .. } = *engine.settings;
    Ok((Loader { sources, in_force: listing, listen, log }, engine))
}

/// Tries to start until the settings allow it. Meanwhile the server answers, and says what is wrong.
pub async fn wait(
    find_sources: impl Fn() -> Sources,
    server: &mut Server,
    state: &Mutex<DaemonState>,
    reloads: &mut Requests,
) -> (Loader, Engine) {
    let (mut logged_at, mut request) = (None, Request::default());
    loop {
        let mut wrong = match start(find_sources(), server).await {
            Ok(started) => {
                request.answer(&[]).await;
                return started;
            }
            Err(error) => problems(error),
        };
        if let Err(error) = server.listen_on(Reporting::read(&find_sources()).listen).await {
            wrong.push(error.to_string());
            wrong.dedup();
        }
        let earlier = std::mem::replace(&mut lock(state).wrong_settings, wrong.clone());
        if earlier != wrong || logged_at.is_none_or(|at: Instant| at.elapsed() > REMIND_EVERY) {
            for problem in &wrong {
                error!(%problem, http = server.address(), "idle until the settings are corrected");
            }
            logged_at = Some(Instant::now());
        }
        systemd::ready();
        request.answer(&wrong).await;
        request = tokio::select! {
            () = until_file_is_still(&find_sources) => Request::default(),
            request = reloads.next() => {
                systemd::reloading();
                request
            }
        };
    }
}

/// Returns once the settings file has read the same twice running, so that one which somebody is
/// in the middle of writing is not taken for whole.
async fn until_file_is_still(find_sources: impl Fn() -> Sources) {
    let read = || find_sources().file.map(|path| read_text(&path));
    let mut earlier = read();
    loop {
        tokio::time::sleep(RETRY_EVERY).await;
        let text = read();
        if text == earlier {
            return;
        }
        earlier = text;
    }
}

/// Reads the settings again from where they were first found.
pub struct Loader {
    sources: Sources,
    in_force: Listing,
    /// These two stay as they were at start-up.
    listen: Option<SocketAddr>,
    pub log: Log,
}

impl Loader {
    /// An engine with the new settings, and all that `current` remembers.
    pub async fn reload(&self, current: &Engine) -> Result<(Engine, Listing), config::Error> {
        let (settings, listing) = config::load_and_list(&self.sources)?;
        Ok((checked(current.with_settings(settings)).await?, listing))
    }

    /// Logs each setting that the reload has changed.
    pub fn reloaded(&mut self, listing: Listing) {
        for (setting, [old, new]) in self.in_force.changes(&listing) {
            info!(setting, old, new, "a setting has changed");
        }
        self.in_force = listing;
    }

    /// Notes that `settings` were accepted, and which of them only a restart would apply.
    pub fn report_in_force(&self, settings: &Settings, state: &Mutex<DaemonState>) {
        let differences = [
            ("http.listen", settings.listen != self.listen),
            ("log.format", settings.log.format != self.log.format),
            ("log.level", settings.log.level != self.log.level),
        ];
        let keys: Vec<_> =
            differences.into_iter().filter_map(|(key, differs)| differs.then_some(key)).collect();
        if !keys.is_empty() {
            warn!(settings = keys.join(", "), "a restart is needed for these to take effect");
        }
        let mut state = lock(state);
        (state.wrong_settings, state.restart_needed_for) = (Vec::new(), keys);
    }
}

/// Refuses what only a client can tell is wrong: a URL, a kubeconfig, a missing credential.
async fn checked(engine: Engine) -> Result<Engine, config::Error> {
    let problems: Vec<_> =
        engine.connections.bad_settings().await.iter().map(ToString::to_string).collect();
    if problems.is_empty() { Ok(engine) } else { Err(config::Error(problems)) }
}

/// One line for each thing that is wrong.
pub fn problems(error: Error) -> Vec<String> {
    match error {
        Error::Settings(config::Error(problems)) => problems,
        Error::Listen(_) | Error::Signals(_) | Error::Scheduler(_) => vec![error.to_string()],
    }
}
