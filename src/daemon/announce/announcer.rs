//! Tells each change to whoever listens for it: the log, Kubernetes Events and the webhook.

use super::changes::Change;
use super::events::Events;
use super::notices::Notices;
use crate::config::Settings;

pub struct Announcer {
    apply: bool,
    pub events: Events,
    pub notices: Notices,
}

impl Announcer {
    pub fn new(apply: bool) -> Self {
        Self { apply, events: Events::new(), notices: Notices::default() }
    }

    /// Never waits: Events and notices are only queued.
    pub fn announce(&self, change: &Change<'_>, settings: &Settings) {
        change.log();
        if self.apply && settings.kubernetes.as_ref().is_some_and(|kubernetes| kubernetes.events) {
            self.events.queue(change);
        }
        if settings.notify.is_some() {
            self.notices.queue(change);
        }
    }
}
