//! A step that fails waits a minute, then twice as long each time, up to an hour.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::model::ResourceId;
use crate::plan::{Reason, after};

const FIRST: Duration = Duration::from_secs(60);
const LONGEST: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, Default)]
pub struct Backoff(HashMap<ResourceId, Delay>);

#[derive(Clone, Debug)]
struct Delay {
    length: Duration,
    until: Timestamp,
    cause: Reason,
}

impl Backoff {
    pub fn failed(&mut self, resource: &ResourceId, cause: &Reason, now: Timestamp) {
        let length = self.0.get(resource).map_or(FIRST, |last| (last.length * 2).min(LONGEST));
        self.0.insert(
            resource.clone(),
            Delay { length, until: after(now, length), cause: cause.clone() },
        );
    }

    pub fn hold(&self, resource: &ResourceId, now: Timestamp) -> Option<Reason> {
        let delay = self.0.get(resource).filter(|delay| now < delay.until)?;
        Some(match &delay.cause {
            // No delete has failed. Only the listing is not repeated.
            Reason::TooLarge => Reason::TooLarge,
            cause => Reason::BackingOff { until: delay.until, cause: cause.to_string() },
        })
    }

    /// Forgets what has not failed again for an hour since it was let through, which bounds the map.
    pub fn prune(&mut self, now: Timestamp) {
        self.0.retain(|_, delay| now < after(delay.until, LONGEST));
    }
}
