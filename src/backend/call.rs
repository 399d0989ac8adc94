//! Deadlines and retries, shared by the backends.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::{Backend, Error, Fault, Result};
use crate::model::text;

const MAX_RETRIES: u32 = 5;
/// For all of one call's retries together. A server that asks for more, as MinIO does without a
/// quorum, is left to the next scan.
const LONGEST_WAIT: Duration = Duration::from_secs(15);

pub(super) async fn within<T>(
    deadline: Duration,
    backend: &Backend,
    action: impl Display,
    call: impl Future<Output = Result<T>>,
) -> Result<T> {
    match tokio::time::timeout(deadline, call).await {
        Ok(result) => result,
        Err(_) => Err(no_answer(deadline, backend, action)),
    }
}

fn no_answer(deadline: Duration, backend: &Backend, action: impl Display) -> Error {
    backend.error(action, format!("no answer within {}", text::span(deadline)))
}

/// One server's deadline. When the server freezes in mid-scan, the calls that are queued behind
/// those that time out fail with them, instead of each waiting in turn.
#[derive(Clone)]
pub(super) struct Deadline {
    limit: Duration,
    /// How many calls have timed out since the last answer, and when the latest did.
    silence: Arc<Mutex<Option<(u32, Instant)>>>,
}

impl Deadline {
    /// Long enough to empty a scan's queue, and short enough to leave the next scan its own try.
    const GIVES_UP_FOR: Duration = Duration::from_secs(2);

    pub fn new(limit: Duration) -> Self {
        Self { limit, silence: Arc::default() }
    }

    pub async fn run<T>(
        &self,
        backend: &Backend,
        action: impl Display,
        call: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let silence = *self.silence.lock().await;
        if silence.is_some_and(|(calls, at)| calls > 1 && at.elapsed() < Self::GIVES_UP_FOR) {
            return Err(backend.error(
                action,
                format!(
                    "not tried, since other calls got no answer within {}",
                    text::span(self.limit)
                ),
            ));
        }
        let answer = tokio::time::timeout(self.limit, call).await;
        let mut silence = self.silence.lock().await;
        let timed_out = silence.map_or(0, |(calls, _)| calls).saturating_add(1);
        *silence = answer.is_err().then(|| (timed_out, Instant::now()));
        answer.unwrap_or_else(|_| Err(no_answer(self.limit, backend, action)))
    }
}

/// The wait that a 429, or a 503 with `Retry-After`, asks for.
pub(super) fn throttling(status: u16, retry_after: Option<&str>) -> Option<Fault> {
    let seconds = retry_after.and_then(|seconds| seconds.trim().parse().ok());
    match (status, seconds) {
        (429 | 503, Some(seconds)) => Some(Fault::Throttled(Duration::from_secs(seconds))),
        (429, None) => Some(Fault::Throttled(Duration::from_secs(1))),
        _ => None,
    }
}

/// A bounded number of retries. The SDKs' own are off, since they would outlive a clearance.
#[derive(Default)]
pub struct Retries {
    count: u32,
    waited: Duration,
}

impl Retries {
    /// Waits as long as the server asked, or gives the error back if a retry is not called for.
    pub async fn wait_after(&mut self, error: Error) -> Result<()> {
        self.count += 1;
        match error.fault {
            _ if self.count > MAX_RETRIES => return Err(error),
            Fault::Throttled(wait) if wait <= LONGEST_WAIT - self.waited => {
                self.waited += wait;
                tokio::time::sleep(wait).await;
            }
            Fault::Lapsed => {}
            Fault::Throttled(_)
            | Fault::Setting
            | Fault::Denied
            | Fault::Refused
            | Fault::TooLarge
            | Fault::Unbound
            | Fault::Other => {
                return Err(error);
            }
        }
        Ok(())
    }
}

pub(super) async fn patiently<T, Read: Future<Output = Result<T>>>(
    mut read: impl FnMut() -> Read,
) -> Result<T> {
    let mut retries = Retries::default();
    loop {
        match read().await {
            Ok(value) => return Ok(value),
            Err(error) => retries.wait_after(error).await?,
        }
    }
}
