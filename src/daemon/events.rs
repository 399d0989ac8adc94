//! Publishes Kubernetes Events one at a time, behind a bounded queue that no scan waits for.

use tokio::sync::mpsc;
use tracing::warn;

use crate::backend::kubernetes::Notice;
use crate::scan::Engine;

pub(super) fn queue() -> (mpsc::Sender<Notice>, mpsc::Receiver<Notice>) {
    mpsc::channel(512)
}

pub(super) async fn publish(engine: &Engine, mut notices: mpsc::Receiver<Notice>) {
    let mut was_failing = false;
    while let Some(notice) = notices.recv().await {
        let sent = match engine.connections.cluster().await {
            Ok(Some(cluster)) => cluster.publish(notice, &engine.settings.journal.instance).await,
            other => other.map(drop),
        };
        if let (Err(error), false) = (&sent, was_failing) {
            warn!(%error, "Events are being dropped");
        }
        was_failing = sent.is_err();
    }
}
