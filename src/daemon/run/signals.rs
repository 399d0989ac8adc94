//! After the first SIGTERM or SIGINT nothing new is started, and what is in flight may finish. A
//! second one exits at once.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// How long after the first signal the process exits regardless. Scans give up sooner than this.
const DRAIN: Duration = Duration::from_secs(9);

pub struct Signals {
    pub stop: CancellationToken,
    _listener: AbortOnDropHandle<()>,
}

impl Signals {
    /// `undrained` is the exit status for when the drain runs out. Exiting at any point is safe,
    /// since the next scan finishes whatever was begun.
    pub fn listen(undrained: i32) -> std::io::Result<Self> {
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let stop = CancellationToken::new();
        let stopper = stop.clone();
        let listener = tokio::spawn(async move {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
            stopper.cancel();
            let killed_by = |kind: SignalKind| 128 + kind.as_raw_value();
            std::process::exit(tokio::select! {
                _ = terminate.recv() => killed_by(SignalKind::terminate()),
                _ = interrupt.recv() => killed_by(SignalKind::interrupt()),
                () = tokio::time::sleep(DRAIN) => undrained,
            });
        });
        Ok(Self { stop, _listener: AbortOnDropHandle::new(listener) })
    }
}
