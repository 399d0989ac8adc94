//! Detects a scan worker that hangs. A backend that is down cannot cause that, since every call has
//! a timeout. So a hang is a fault in this process, and a restart fixes it.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::config::{Limits, Schedule};
use crate::plan::elapsed;

/// How long a scan may take to wind down after its deadline, and how late a tick may come.
const SLACK: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub struct Liveness {
    schedule: Schedule,
    limits: Limits,
    phase: Phase,
}

#[derive(Debug)]
enum Phase {
    Scanning { since: Instant, allowed: Duration },
    Idle { due: Option<Timestamp> },
}

impl Liveness {
    pub fn new(schedule: Schedule, limits: Limits, now: Instant) -> Self {
        Self {
            schedule,
            limits,
            phase: Phase::Scanning { since: now, allowed: longest_scan(limits) },
        }
    }

    /// A scan that is running keeps the deadline that it began with.
    pub fn reschedule(&mut self, schedule: Schedule, limits: Limits) {
        (self.schedule, self.limits) = (schedule, limits);
    }

    pub fn began(&mut self, now: Instant) {
        self.phase = Phase::Scanning { since: now, allowed: longest_scan(self.limits) };
    }

    pub fn ended(&mut self, now: Timestamp) {
        self.phase = Phase::Idle { due: self.schedule.next_after(now) };
    }

    pub fn is_scanning(&self) -> bool {
        matches!(self.phase, Phase::Scanning { .. })
    }

    pub fn next_scan(&self, now: Timestamp) -> Option<Timestamp> {
        self.schedule.next_after(now)
    }

    pub fn is_hung(&self, monotonic: Instant, wall: Timestamp) -> bool {
        match self.phase {
            Phase::Scanning { since, allowed } => {
                monotonic.saturating_duration_since(since) > allowed
            }
            Phase::Idle { due } => due.is_some_and(|due| elapsed(due, wall) > SLACK),
        }
    }
}

/// Connecting comes before the scan's own deadline starts, and takes up to two calls.
fn longest_scan(limits: Limits) -> Duration {
    let connecting = limits.call_timeout.saturating_mul(2);
    limits.scan_timeout.saturating_add(connecting).saturating_add(SLACK)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn liveness(now: Instant) -> Liveness {
        let limits = Limits {
            teardowns_per_scan: 1,
            expiries_per_scan: 1,
            call_timeout: 20 * SECOND,
            scan_timeout: 600 * SECOND,
        };
        Liveness::new("*/5 * * * *".parse().unwrap(), limits, now)
    }

    #[test]
    fn a_slow_scan_is_hung_only_past_every_deadline() {
        let start = Instant::now();
        assert!(!liveness(start).is_hung(start + 650 * SECOND, Timestamp::UNIX_EPOCH));
        assert!(liveness(start).is_hung(start + 651 * SECOND, Timestamp::UNIX_EPOCH));
    }

    #[test]
    fn an_idle_worker_is_hung_once_it_misses_its_tick() {
        let start = Instant::now();
        let mut liveness = liveness(start);
        liveness.ended("2030-01-01T00:01:00Z".parse().unwrap());
        assert!(!liveness.is_hung(start, "2030-01-01T00:05:10Z".parse().unwrap()));
        assert!(liveness.is_hung(start, "2030-01-01T00:05:11Z".parse().unwrap()));
    }
}
