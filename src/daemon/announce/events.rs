//! Kubernetes Events. They are published one at a time, from a bounded queue that no scan waits for.

use std::sync::Arc;

use tokio::sync::{Mutex, mpsc};
use tracing::warn;

use super::changes::{Change, is_failure, was_sent};
use crate::backend::kubernetes::NewEvent;
use crate::config::Settings;
use crate::model::{GroupId, Kind};
use crate::plan::Reason;
use crate::report::Group;
use crate::scan::Engine;

const QUEUED: usize = 512;
const RESERVED: usize = 8;

pub struct Events {
    apply: bool,
    sender: mpsc::Sender<NewEvent>,
    receiver: Mutex<mpsc::Receiver<NewEvent>>,
}

impl Events {
    pub fn new(apply: bool) -> Self {
        let (sender, receiver) = mpsc::channel(QUEUED);
        Self { apply, sender, receiver: receiver.into() }
    }

    /// Logs the change, and queues its Event if it has one and there is room. When the breaker trips, there
    /// may be more runs in use than the queue holds, so its last places are kept for the pause.
    pub fn announce(&self, change: &Change<'_>, settings: &Settings) {
        change.log();
        let is_on = self.apply && settings.kubernetes.as_ref().is_some_and(|it| it.events);
        let has_room =
            |event: &NewEvent| event.group.is_none() || self.sender.capacity() > RESERVED;
        if let Some(event) = is_on.then(|| event(change)).flatten().filter(has_room) {
            let _ = self.sender.try_send(event);
        }
    }

    /// Publishes what is queued, forever, with whichever engine is in effect.
    pub async fn publish(&self, engine: impl Fn() -> Arc<Engine>) {
        let mut receiver = self.receiver.lock().await;
        let mut was_failing = false;
        while let Some(event) = receiver.recv().await {
            let engine = engine();
            let instance = &engine.settings.journal.instance;
            let sent = match engine.connections.cluster().await {
                Ok(Some(cluster)) if engine.is_at_home() => cluster.publish(event, instance).await,
                other => other.map(drop),
            };
            if let (Err(error), false) = (&sent, was_failing) {
                warn!(%error, "Events are being dropped");
            }
            was_failing = sent.is_err();
        }
    }
}

fn event(change: &Change<'_>) -> Option<NewEvent> {
    match change {
        Change::Held { id, group, reason } => {
            let name = match reason {
                Reason::Stuck { .. } => "TeardownStuck",
                Reason::InUse { .. } => "InUse",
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
        Change::Paused(pause) => {
            Some(about_site("Paused", true, format!("Paused {}", pause.signature())))
        }
        Change::Resumed { by: Some(resume), .. } => {
            Some(about_site("Resumed", false, format!("Resumed by {}", resume.by)))
        }
        Change::Resumed { by: None, why } => {
            Some(about_site("Resumed", false, format!("Resumed: {why}")))
        }
        Change::Warning(_)
        | Change::WouldExpire { .. }
        | Change::WouldDelete { .. }
        | Change::Deferred { .. } => None,
    }
}

fn about_site(reason: &'static str, warning: bool, note: String) -> NewEvent {
    NewEvent { group: None, namespace_uid: None, reason, warning, note }
}

fn about_group(
    id: &GroupId,
    group: &Group,
    reason: &'static str,
    warning: bool,
    note: String,
) -> Option<NewEvent> {
    let mut resources = group.resources.iter().map(|line| &line.id);
    let namespace =
        resources.find(|resource| resource.kind == Kind::Namespace && resource.name == id.as_str());
    let namespace_uid = namespace.and_then(|namespace| namespace.uid.clone());
    id.can_own_resources().then(|| NewEvent {
        group: Some(id.clone()),
        namespace_uid,
        reason,
        warning,
        note,
    })
}
