//! One kind of evidence, read again when it gets old. One read serves all writes, and the others
//! continue with the last answer while one of them fetches the next.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::backend::Result;
use crate::plan::Asked;
use crate::scan::locks::lock;

pub(super) struct FreshRead<T> {
    /// A failure stays, so that the remaining writes are refused at once instead of timing out.
    latest: Mutex<Option<Result<Reading<T>>>>,
    /// Held by the write that is reading.
    turn: tokio::sync::Mutex<()>,
    took: Mutex<Duration>,
}

struct Reading<T> {
    value: Arc<T>,
    asked: Asked,
    answered: Instant,
}

impl<T> Default for FreshRead<T> {
    fn default() -> Self {
        Self { latest: None.into(), turn: ().into(), took: Mutex::default() }
    }
}

impl<T> FreshRead<T> {
    /// The latest value if it leaves the write `margin` for its other reads, or else that of `read`.
    pub async fn get(
        &self,
        margin: Duration,
        read: impl Future<Output = Result<T>>,
    ) -> Result<(Arc<T>, Asked)> {
        let usable = |must_be_young: bool| match (lock(&self.latest).as_ref()?, Instant::now()) {
            (Err(error), _) => Some(Err(error.clone())),
            (Ok(Reading { value, asked, answered }), now) => {
                let is_usable = asked.may_be_shared(*answered, now, margin)
                    && !(must_be_young && asked.is_ageing(*answered, now));
                is_usable.then(|| Ok((Arc::clone(value), *asked)))
            }
        };
        let nobody_is_reading = self.turn.try_lock().is_ok();
        if let Some(answer) = usable(nobody_is_reading) {
            return answer;
        }
        let _turn = self.turn.lock().await;
        match usable(true) {
            Some(answer) => answer,
            None => self.afresh(read).await,
        }
    }

    /// The value of `read`, however young the latest is.
    pub async fn afresh(&self, read: impl Future<Output = Result<T>>) -> Result<(Arc<T>, Asked)> {
        let asked = Asked { at: Instant::now(), last_took: self.took() };
        let answer = Box::pin(read).await.map(Arc::new);
        *lock(&self.took) = asked.at.elapsed();
        let reading = |value| Reading { value, asked, answered: Instant::now() };
        *lock(&self.latest) = Some(answer.clone().map(reading));
        answer.map(|value| (value, asked))
    }

    /// Makes the next `get` read again, unless the last read failed.
    pub async fn forget(&self) {
        let _turn = self.turn.lock().await;
        lock(&self.latest).take_if(|latest| latest.is_ok());
    }

    /// How long the last read took.
    pub fn took(&self) -> Duration {
        *lock(&self.took)
    }
}
