//! The settings that the rules depend on, and the moment at which they are applied.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::RetentionRules;
use crate::model::{Kind, Phase, RecordRef, ServerName};

#[derive(Clone, Debug)]
pub struct Policy {
    pub start_grace: Duration,
    pub stale_after: Duration,
    pub stuck_after: Duration,
    pub unstick_after: Option<Duration>,
    /// The time between two infra scans.
    pub infra_interval: Duration,
    pub retention: Retention,
    pub retention_rules: RetentionRules,
    /// The MinIO servers that no other peer uses.
    pub exclusive_servers: BTreeSet<ServerName>,
    /// Whether the disks of provisioned Retain volumes are erased.
    pub erases_retained: bool,
    pub breaker: Breaker,
}

#[derive(Clone, Copy, Debug)]
pub struct Breaker {
    pub min_groups: usize,
    pub percent: usize,
    /// How long pods may outlive their records before they contradict them.
    pub after: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    pub namespace: Duration,
    pub account: Duration,
    pub volume: Duration,
    pub bucket: Duration,
    /// The longest time for which a booking's end date protects a finished run.
    pub booked: Duration,
    /// The longest that a pod which never ends does.
    pub in_use: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// By MongoDB's clock, which every instance shares.
    pub now: Timestamp,
    /// By this host's clock.
    pub host_now: Timestamp,
    /// The daemon has had MongoDB for less than the start grace.
    pub warming_up: bool,
}

impl Moment {
    /// Whether a record's date has passed. OpenCloud uses neither clock, so both have to agree.
    pub fn is_past(self, date: Timestamp) -> bool {
        date < self.now.min(self.host_now)
    }
}

impl Policy {
    pub fn is_overdue(&self, record: &RecordRef, moment: Moment) -> bool {
        record.state.phase() == Phase::Waiting
            && record.start.is_some_and(|start| moment.is_past(after(start, self.start_grace)))
    }
}

impl Retention {
    /// The retention period of a resource of that kind.
    pub fn of(&self, kind: Kind) -> Duration {
        match kind {
            Kind::Secret | Kind::Target | Kind::Source | Kind::Namespace | Kind::Claim => {
                self.namespace
            }
            Kind::Binding | Kind::Finalizer | Kind::Pod | Kind::Node => self.namespace,
            Kind::Account => self.account,
            Kind::Snapshot | Kind::Volume => self.volume,
            Kind::Bucket => self.bucket,
        }
    }

    /// The longest wait of any kind of resource.
    pub fn longest(&self) -> Duration {
        self.namespace.max(self.account).max(self.volume).max(self.bucket)
    }

    /// Whether a run without an unfinished pod can be made to wait at all.
    pub fn has_waits(&self) -> bool {
        !self.longest().max(self.booked).is_zero()
    }

    /// The same with no resource's period shorter than `shortest`.
    pub fn at_least(self, shortest: Duration) -> Self {
        let [namespace, account, volume, bucket] = [shortest; 4];
        self.longer(Self { namespace, account, volume, bucket, ..self })
    }

    /// Each period at the longer of the two.
    pub fn longer(self, other: Self) -> Self {
        Self {
            namespace: self.namespace.max(other.namespace),
            account: self.account.max(other.account),
            volume: self.volume.max(other.volume),
            bucket: self.bucket.max(other.bucket),
            booked: self.booked.max(other.booked),
            in_use: self.in_use.max(other.in_use),
        }
    }
}

/// `start + duration`, or the end of time: dates come from outside and may be absurd.
pub fn after(start: Timestamp, duration: Duration) -> Timestamp {
    start.checked_add(duration).unwrap_or(Timestamp::MAX)
}

/// `end - duration`, or the beginning of time.
pub fn before(end: Timestamp, duration: Duration) -> Timestamp {
    end.checked_sub(duration).unwrap_or(Timestamp::MIN)
}

/// How long ago `since` was; zero if it is still ahead.
pub fn elapsed(since: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(since).try_into().unwrap_or_default()
}
