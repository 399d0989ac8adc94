//! Tells each change to the log and to Kubernetes Events.

use super::changes::Change;
use super::events::Events;
use crate::config::Settings;

pub struct Announcer {
    apply: bool,
    pub events: Events,
}

impl Announcer {
    pub fn new(apply: bool) -> Self {
        Self { apply, events: Events::new() }
    }

    /// Never waits: Events are only queued.
    pub fn announce(&self, change: &Change<'_>, settings: &Settings) {
        change.log();
        if self.apply && settings.kubernetes.as_ref().is_some_and(|kubernetes| kubernetes.events) {
            self.events.queue(change);
        }
    }
}
