//! Lets a page request wait for a read of the journal that began after the request, so that a page
//! agrees with a command that has just ended.

use std::time::{Duration, Instant};

use tokio::sync::{Notify, watch};

#[derive(Default)]
pub struct CatchUp {
    wanted: Notify,
    /// When the last read that has ended began.
    read_from: watch::Sender<Option<Instant>>,
}

/// A read. Dropping it wakes the waiting requests, whether it succeeded or not.
pub struct Read<'a>(&'a CatchUp, Instant);

impl CatchUp {
    /// Has the next read begin ahead of its time.
    pub fn read_soon(&self) {
        self.wanted.notify_one();
    }

    pub async fn until_read(&self) {
        let asked_at = Some(Instant::now());
        self.read_soon();
        // The sender is a field of `self`, so it cannot have been dropped.
        let _ = self.read_from.subscribe().wait_for(|began| *began >= asked_at).await;
    }

    pub async fn until_wanted(&self, at_most: Duration) {
        let _ = tokio::time::timeout(at_most, self.wanted.notified()).await;
    }

    pub fn begin(&self) -> Read<'_> {
        Read(self, Instant::now())
    }
}

impl Drop for Read<'_> {
    fn drop(&mut self) {
        self.0.read_from.send_replace(Some(self.1));
    }
}
