//! Notices, for a site without Prometheus: what a person should hear of is posted to `notify.url`.
//!
//! Scans only add to a bounded queue. Whatever has gathered there goes out as one message, and a
//! hook that is down is tried again for a while, so it can neither delay a scan nor fill the memory.

mod message;
mod notice;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::Notify;
use tracing::{error, warn};

use self::message::Batch;
use self::notice::Notice;
use super::changes::Change;
use crate::backend::webhook;
use crate::daemon::web::Metrics;
use crate::scan::{Engine, lock};

/// Long enough for the two scans, which often start together, to share a message.
const GATHER_FOR: Duration = Duration::from_secs(2);
/// The waits between tries start at a second and double, which comes to 17 minutes in all.
const RETRIES: u32 = 10;

#[derive(Default)]
pub struct Notices {
    queued: Mutex<Batch>,
    any_queued: Notify,
}

impl Notices {
    /// Queues the change's notice, if it has one.
    pub fn queue(&self, change: &Change<'_>) {
        if let Some(notice) = Notice::of(change) {
            lock(&self.queued).add(notice);
            self.any_queued.notify_one();
        }
    }

    /// Posts what is queued, for ever, under whichever settings are in force.
    pub async fn send(&self, engine: impl Fn() -> Arc<Engine>, apply: bool, metrics: &Metrics) {
        loop {
            self.any_queued.notified().await;
            tokio::time::sleep(GATHER_FOR).await;
            let batch = std::mem::take(&mut *lock(&self.queued));
            if batch.is_empty() {
                continue;
            }
            let json = Bytes::from(batch.json(&engine().settings.journal.instance, apply));
            let post = async || {
                let settings = Arc::clone(&engine().settings);
                let Some(notify) = &settings.notify else {
                    return Err(webhook::Error::Setting("is no longer set".to_owned()));
                };
                webhook::post(&notify.url, json.clone(), settings.limits.call_timeout).await
            };
            let sent = with_retries(post).await;
            if let Err(error) = &sent {
                error!(%error, "a message of notices was dropped");
            }
            metrics.count_message(sent.is_ok());
        }
    }
}

async fn with_retries(
    post: impl AsyncFn() -> Result<(), webhook::Error>,
) -> Result<(), webhook::Error> {
    for retry in 0..RETRIES {
        match post().await {
            Err(error) if error.may_pass() => {
                if retry == 0 {
                    warn!(%error, "a message of notices will be tried again");
                }
                tokio::time::sleep(Duration::from_secs(1 << retry)).await;
            }
            ended => return ended,
        }
    }
    post().await
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use http::StatusCode;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_hook_that_stays_down_is_given_up_on_and_one_that_refuses_is_not_tried_again() {
        for (status, tries, minutes) in [(503, 11, 17), (429, 11, 17), (404, 1, 0)] {
            let (posts, began) = (Cell::new(0), tokio::time::Instant::now());
            let post = async || {
                posts.set(posts.get() + 1);
                Err(webhook::Error::Status(StatusCode::from_u16(status).unwrap()))
            };
            assert!(with_retries(post).await.is_err());
            assert_eq!((posts.get(), began.elapsed().as_secs() / 60), (tries, minutes));
        }
    }
}
