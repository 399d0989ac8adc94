//! One kind of evidence, read again as it ages. However many writes are asking, one read serves all.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::backend::Result;
use crate::plan::Asked;
use crate::scan::locks::lock;

pub(super) struct FreshRead<T> {
    /// A failure stays, so that the remaining writes are refused at once instead of timing out.
    latest: tokio::sync::Mutex<Option<Result<Reading<T>>>>,
    took: Mutex<Duration>,
}

struct Reading<T> {
    value: Arc<T>,
    asked: Asked,
    answered: Instant,
}

impl<T> Default for FreshRead<T> {
    fn default() -> Self {
        Self { latest: None.into(), took: Mutex::default() }
    }
}

impl<T> FreshRead<T> {
    /// The latest value if it is young enough, or else that of `read`.
    pub async fn get(&self, read: impl Future<Output = Result<T>>) -> Result<(Arc<T>, Asked)> {
        let mut latest = self.latest.lock().await;
        latest.take_if(|latest| {
            latest
                .as_ref()
                .is_ok_and(|reading| !reading.asked.may_be_shared(reading.answered, Instant::now()))
        });
        let latest = match &mut *latest {
            Some(latest) => latest,
            none => {
                let asked = Asked { at: Instant::now(), last_took: self.took() };
                let value = Box::pin(read).await;
                *lock(&self.took) = asked.at.elapsed();
                none.insert(value.map(|value| Reading {
                    value: Arc::new(value),
                    asked,
                    answered: Instant::now(),
                }))
            }
        };
        latest
            .as_ref()
            .map(|reading| (Arc::clone(&reading.value), reading.asked))
            .map_err(Clone::clone)
    }

    /// Makes the next `get` read again, unless the last read failed.
    pub async fn forget(&self) {
        self.latest.lock().await.take_if(|latest| latest.is_ok());
    }

    /// How long the last read took.
    pub fn took(&self) -> Duration {
        *lock(&self.took)
    }
}
