//! Kubernetes Events. They are published one at a time, from a bounded queue that no scan waits for.

use std::sync::Arc;

use tokio::sync::{Mutex, mpsc};
use tracing::warn;

use super::changes::{Change, is_failure, was_sent};
use crate::backend::kubernetes::Notice;
use crate::model::{GroupId, Kind};
use crate::plan::Reason;
use crate::report::Group;
use crate::scan::Engine;

const QUEUED: usize = 512;

pub(super) struct Events {
    sender: mpsc::Sender<Notice>,
    receiver: Mutex<mpsc::Receiver<Notice>>,
}

impl Events {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::channel(QUEUED);
        Self { sender, receiver: receiver.into() }
    }

    /// Queues the change's Event, if it has one and there is room.
    pub fn queue(&self, change: &Change<'_>) {
        if let Some(event) = event(change) {
            let _ = self.sender.try_send(event);
        }
    }

    /// Publishes what is queued, for ever, with whichever engine is in force.
    pub async fn publish(&self, engine: impl Fn() -> Arc<Engine>) {
        let mut receiver = self.receiver.lock().await;
        let mut was_failing = false;
        while let Some(event) = receiver.recv().await {
            let engine = engine();
            if !engine.settings.kubernetes.as_ref().is_some_and(|kubernetes| kubernetes.events) {
                continue;
            }
            let instance = &engine.settings.journal.instance;
            let sent = match engine.connections.cluster().await {
                Ok(Some(cluster)) => cluster.publish(event, instance).await,
                other => other.map(drop),
            };
            if let (Err(error), false) = (&sent, was_failing) {
                warn!(%error, "Events are being dropped");
            }
            was_failing = sent.is_err();
        }
    }
}

fn event(change: &Change<'_>) -> Option<Notice> {
    match change {
        Change::Held { id, group, reason } => {
            let name = match reason {
                Reason::Stuck { .. } => "TeardownStuck",
                _ if is_failure(reason) => "TeardownFailed",
                _ => return None,
            };
            about_group(id, group, name, true, reason.to_string())
        }
        Change::TearingDown { id, group } => {
            let sent = group.resources.iter().filter(|line| was_sent(line));
            let sent: Vec<_> = sent.map(|line| line.id.to_string()).collect();
            let note = format!("Deleting {}, since {}", sent.join(", "), group.verdict.as_ref()?);
            about_group(id, group, "TearingDown", false, note)
        }
        Change::Warning(_)
        | Change::WouldExpire { .. }
        | Change::WouldDelete { .. }
        | Change::Deferred { .. } => None,
    }
}

fn about_group(
    id: &GroupId,
    group: &Group,
    reason: &'static str,
    warning: bool,
    note: String,
) -> Option<Notice> {
    let mut resources = group.resources.iter().map(|line| &line.id);
    let namespace =
        resources.find(|resource| resource.kind == Kind::Namespace && resource.name == id.as_str());
    let namespace_uid = namespace.and_then(|namespace| namespace.uid.clone());
    id.can_own_resources().then(|| Notice {
        group: id.clone(),
        namespace_uid,
        reason,
        warning,
        note,
    })
}
