//! Requests to reload the settings: SIGHUP, or a connection to a socket in the service's runtime
//! directory.
//!
//! The unit uses the socket, because a signal has no answer. Only the daemon can say whether it
//! accepted the settings: since systemd 256, `ExecReload` cannot read the service's credentials.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing::warn;

/// Shorter than the 90 seconds after which systemd ends a reload.
const ANSWER_WITHIN: Duration = Duration::from_secs(60);
const MAX_ANSWER_BYTES: u64 = 16 << 20;

fn socket_path() -> Option<PathBuf> {
    let directory = std::env::var_os("RUNTIME_DIRECTORY")?;
    Some(Path::new(&directory).join("oc-watchdog.sock"))
}

pub struct Requests {
    hangups: Signal,
    socket: Option<UnixListener>,
}

impl Requests {
    pub fn listen() -> io::Result<Self> {
        let hangups = signal(SignalKind::hangup())?;
        let socket = socket_path().and_then(|path| {
            // A daemon that was killed leaves its socket behind.
            let _ = std::fs::remove_file(&path);
            UnixListener::bind(&path)
                .inspect_err(|error| warn!(%error, ?path, "only SIGHUP can reload the settings"))
                .ok()
        });
        Ok(Self { hangups, socket })
    }

    /// Any number of SIGHUPs that arrive while nobody waits count as one.
    pub async fn next(&mut self) -> Request {
        let connection = async { self.socket.as_ref()?.accept().await.ok() };
        tokio::select! {
            _ = self.hangups.recv() => Request(None),
            Some((caller, _)) = connection => Request(Some(caller)),
        }
    }
}

#[derive(Default)]
pub struct Request(Option<UnixStream>);

impl Request {
    /// Tells the caller what is wrong with the settings. An empty list means that they are in effect.
    pub async fn answer(self, problems: &[String]) {
        let Some(mut caller) = self.0 else { return };
        let answer = serde_json::json!(problems).to_string();
        // A caller that has left needs no answer.
        let _ = tokio::time::timeout(ANSWER_WITHIN, caller.write_all(answer.as_bytes())).await;
    }
}

/// Asks this service's daemon to reload, and returns what it found wrong with the settings.
pub async fn request_reload() -> io::Result<Vec<String>> {
    let path = socket_path().ok_or_else(|| {
        io::Error::other("RUNTIME_DIRECTORY is not set; use `systemctl reload` or send SIGHUP")
    })?;
    let exchange = async {
        let mut answer = Vec::new();
        UnixStream::connect(path).await?.take(MAX_ANSWER_BYTES).read_to_end(&mut answer).await?;
        serde_json::from_slice(&answer)
            .map_err(|_| io::Error::other("it stopped without an answer"))
    };
    tokio::time::timeout(ANSWER_WITHIN, exchange).await?
}
