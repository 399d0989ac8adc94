//! The settings that the rules depend on, and the moment at which they are applied.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::{Phase, RecordRef};

#[derive(Clone, Debug)]
pub struct Policy {
    pub start_grace: Duration,
    pub stale_after: Duration,
    pub stuck_after: Duration,
    pub unstick_after: Option<Duration>,
    pub retention: Retention,
    /// For groups that have a FAILURE.
    pub failed_retention: Retention,
    pub in_use: Duration,
    pub breaker: Breaker,
}

#[derive(Clone, Copy, Debug)]
pub struct Breaker {
    pub min_groups: usize,
    pub percent: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    pub namespace: Duration,
    pub volume: Duration,
    pub bucket: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// The earlier of this host's clock and MongoDB's.
    pub now: Timestamp,
    /// The daemon has had MongoDB for less than the start grace.
    pub warming_up: bool,
}

impl Policy {
    pub fn is_overdue(&self, record: &RecordRef, now: Timestamp) -> bool {
        record.state.phase() == Phase::Waiting
            && record.start.is_some_and(|start| after(start, self.start_grace) < now)
    }

    pub fn retains_anything(&self) -> bool {
        [self.retention, self.failed_retention] != [Retention::default(); 2]
    }
}

/// `start + duration`, or the end of time: dates come from outside and may be absurd.
pub fn after(start: Timestamp, duration: Duration) -> Timestamp {
    start.checked_add(duration).unwrap_or(Timestamp::MAX)
}

/// How long ago `since` was; zero if it is still ahead.
pub fn elapsed(since: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(since).try_into().unwrap_or_default()
}
