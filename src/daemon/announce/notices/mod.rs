//! Posts notifications to `notify.url`, for a site without Prometheus.
//!
//! One task computes the [`PendingNotices`] from the daemon's state, sends them as one message, and stores
//! what was sent. Scans only wake that task, so a webhook that is down can neither delay a scan nor
//! fill the memory.

mod message;
mod notice;
mod pending;
mod sent;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::{debug, info, warn};
use uuid::Uuid;

use self::message::Message;
use self::notice::Digest;
use self::pending::{OngoingProblems, PendingNotices, Timing};
use self::sent::SentNotices;
use crate::backend::mongo::Store;
use crate::backend::{self, webhook};
use crate::config::{Reporting, Secret, Settings};
use crate::daemon::status::metrics::Metrics;
use crate::daemon::status::state::DaemonState;
use crate::plan::after;
use crate::query;
use crate::scan::{Engine, lock};

/// Long enough for the two scans, which often start together, to share a message.
const GATHER_FOR: Duration = Duration::from_secs(2);
/// With nothing to wake it, the task looks this often for what time alone brings.
const LOOK_EVERY: Duration = Duration::from_secs(10);
/// The delay between retries starts at a second, and doubles up to the first of these. A webhook
/// that asks for a longer delay gets up to the second.
const LONGEST_WAITS: (Duration, Duration) = (Duration::from_mins(5), Duration::from_hours(1));
/// A message counts as dropped at once if the hook refuses it, and after this many failures if it is down.
const PATIENCE: u32 = 10;

pub struct Notices {
    state: Arc<Mutex<DaemonState>>,
    metrics: Arc<Metrics>,
    ongoing: Mutex<OngoingProblems>,
    sender: tokio::sync::Mutex<Sender>,
    changed: Notify,
}

struct Sender {
    /// Tells this process from other instances, which may have the same name.
    process: String,
    sent: SentNotices,
    has_read_the_journal: bool,
    /// How many posts in a row have failed.
    failures: u32,
}

/// The destination and the sender of a message.
struct Hook<'a> {
    url: &'a Secret,
    instance: &'a str,
    timeout: Duration,
}

impl Timing {
    fn of(settings: &Settings) -> Self {
        // After a failure of MongoDB, an expiry is not tried again until the warm-up is over.
        let alert_delay = settings
            .policy
            .infra_interval
            .saturating_mul(2)
            .saturating_add(settings.policy.start_grace);
        let ahead = settings.notify.as_ref().map_or(Duration::ZERO, |notify| notify.ahead);
        Self { ahead, alert_delay: alert_delay.clamp(LOOK_EVERY, Duration::from_hours(1)) }
    }
}

impl Notices {
    pub fn new(state: Arc<Mutex<DaemonState>>, metrics: Arc<Metrics>) -> Self {
        let process = Uuid::new_v4().to_string();
        let sender = Sender {
            process,
            sent: SentNotices::default(),
            has_read_the_journal: false,
            failures: 0,
        };
        Self {
            state,
            metrics,
            ongoing: Mutex::default(),
            sender: sender.into(),
            changed: Notify::new(),
        }
    }

    pub fn wake(&self) {
        self.changed.notify_one();
    }

    pub fn scan_ended(&self, state: &DaemonState, failed: bool, settings: &Settings) {
        lock(&self.ongoing).note(
            state,
            failed,
            Timing::of(settings).alert_delay,
            state.site_time(),
        );
        self.wake();
    }

    /// Tells, forever, under whichever settings are in effect.
    pub async fn send(&self, engine: impl Fn() -> Arc<Engine>) {
        let mut sender = self.sender.lock().await;
        loop {
            let _ = timeout(LOOK_EVERY, self.changed.notified()).await;
            sleep(GATHER_FOR).await;
            while let Some(wait) = self.round(&mut sender, &engine()).await {
                sleep(wait).await;
            }
        }
    }

    /// The same while the settings are wrong, if they say that much about the hook.
    pub async fn send_while_idle(
        &self,
        reporting: impl Fn() -> Reporting,
    ) -> std::convert::Infallible {
        let (mut sender, timing) = (
            self.sender.lock().await,
            Timing { ahead: Duration::ZERO, alert_delay: LOOK_EVERY * 2 },
        );
        loop {
            sleep(GATHER_FOR).await;
            let (pending, Reporting { hook, instance, call_timeout, .. }) =
                (self.pending(&mut sender.sent, timing), reporting());
            if let Some(url) = hook.as_ref().filter(|_| !pending.is_empty()) {
                let hook = Hook { url, instance: &instance, timeout: call_timeout };
                sleep(self.post(&mut sender, pending, None, hook).await.unwrap_or_default()).await;
            }
        }
    }

    fn pending(&self, sent: &mut SentNotices, timing: Timing) -> PendingNotices {
        let state = lock(&self.state);
        let (ongoing, now) = (&mut lock(&self.ongoing), state.site_time());
        ongoing.note(&state, false, timing.alert_delay, now);
        PendingNotices::gather(&state, ongoing, sent, timing, now)
    }

    /// Sends what is new. Returns how long to wait if that has to be tried again.
    ///
    /// If the journal cannot be used, a duplicate notification is better than none.
    async fn round(&self, sender: &mut Sender, engine: &Engine) -> Option<Duration> {
        let (settings, timing) = (&engine.settings, Timing::of(&engine.settings));
        let (url, instance) = (&settings.notify.as_ref()?.url, &*settings.journal.instance);
        let hook = Hook { url, instance, timeout: settings.limits.call_timeout };
        let has_news = !self.pending(&mut sender.sent, timing).is_empty();
        if !has_news && sender.has_read_the_journal && sender.sent.unsaved().is_empty() {
            return None;
        }
        let may_write = lock(&self.state).apply && engine.may_store_notes();
        let store = match may_write {
            true => engine.connections.store().await.ok(),
            false => None,
        };
        let Some(store) = store else {
            let pending = self.pending(&mut sender.sent, timing);
            return self.post(sender, pending, None, hook).await;
        };

        let turn = hook.timeout.saturating_mul(3);
        if self.take_turn(sender, &store, turn).await == Ok(false) {
            return Some(GATHER_FOR);
        }
        if let Ok(stored) = store
            .sent_notices()
            .await
            .inspect_err(|error| debug!(%error, "cannot read which notices were sent"))
        {
            sender.sent.learn(stored);
            sender.has_read_the_journal = true;
        }
        let (pending, now) =
            (self.pending(&mut sender.sent, timing), lock(&self.state).site_time());
        let digest = match pending.digest_since {
            Some(since) => query::freed(engine, &(since..now))
                .await
                .ok()
                .and_then(|freed| Digest::of(since, freed)),
            None => None,
        };
        let retry = self.post(sender, pending, digest, hook).await;
        match store.store_sent_notices(&sender.sent.unsaved()).await {
            Ok(()) => sender.sent.saved(),
            Err(error) => debug!(%error, "cannot store which notices were sent"),
        }
        // If this fails, the turn ends by itself.
        let _ = self.take_turn(sender, &store, Duration::ZERO).await;
        retry
    }

    async fn take_turn(
        &self,
        sender: &Sender,
        store: &Store,
        length: Duration,
    ) -> backend::Result<bool> {
        let now = store.time().await?;
        store.take_turn(&sender.process, now, after(now, length)).await
    }

    /// Returns how long to wait if the hook did not take it.
    async fn post(
        &self,
        sender: &mut Sender,
        pending: PendingNotices,
        digest: Option<Digest>,
        hook: Hook<'_>,
    ) -> Option<Duration> {
        let message = Message::new(pending.notices, digest, hook.instance, lock(&self.state).apply);
        if !message.is_empty() {
            if let Err(error) = webhook::post(hook.url, message.json().into(), hook.timeout).await {
                if sender.failures == 0 {
                    warn!(%error, "the webhook did not accept the notices; they are sent again for as long as they are true");
                }
                let backoff =
                    Duration::from_secs(1 << sender.failures.min(PATIENCE)).min(LONGEST_WAITS.0);
                sender.failures = sender.failures.saturating_add(1);
                if !error.may_pass() || sender.failures > PATIENCE {
                    self.metrics.count_message(false);
                }
                return Some(
                    error.retry_after().unwrap_or_default().min(LONGEST_WAITS.1).max(backoff),
                );
            }
            self.metrics.count_message(true);
            if sender.failures > 0 {
                info!("the webhook accepts notices again");
            }
        }
        sender.failures = 0;
        sender.sent.mark(pending.marks);
        None
    }
}
