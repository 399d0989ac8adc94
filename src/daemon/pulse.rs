//! Whether a scan worker is wedged. A backend that is down does not wedge one, since every call
//! has a deadline; so a wedge is a fault in this process, and a restart is the cure.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::config::{Limits, Schedule};
use crate::plan::elapsed;

/// What a scan needs to wind down after its deadline, and a tick to arrive after its time.
const SLACK: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct Pulse {
    schedule: Schedule,
    longest_scan: Duration,
    state: State,
}

#[derive(Debug)]
enum State {
    Scanning { since: Instant },
    Idle { due: Option<Timestamp> },
}

impl Pulse {
    pub fn new(schedule: Schedule, limits: Limits, now: Instant) -> Self {
        // Connecting comes before the scan's own deadline starts, and takes up to two calls.
        let longest_scan = limits
            .scan_timeout
            .saturating_add(limits.call_timeout.saturating_mul(2))
            .saturating_add(SLACK);
        Self { schedule, longest_scan, state: State::Scanning { since: now } }
    }

    pub fn began(&mut self, now: Instant) {
        self.state = State::Scanning { since: now };
    }

    pub fn ended(&mut self, now: Timestamp) {
        self.state = State::Idle { due: self.schedule.next_after(now) };
    }

    pub fn is_scanning(&self) -> bool {
        matches!(self.state, State::Scanning { .. })
    }

    pub fn next_scan(&self, now: Timestamp) -> Option<Timestamp> {
        self.schedule.next_after(now)
    }

    pub fn is_wedged(&self, monotonic: Instant, wall: Timestamp) -> bool {
        match self.state {
            State::Scanning { since } => {
                monotonic.saturating_duration_since(since) > self.longest_scan
            }
            State::Idle { due } => due.is_some_and(|due| elapsed(due, wall) > SLACK),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn pulse(now: Instant) -> Pulse {
        let limits = Limits {
            teardowns_per_scan: 1,
            expiries_per_scan: 1,
            call_timeout: 20 * SECOND,
            scan_timeout: 600 * SECOND,
        };
        Pulse::new("*/5 * * * *".parse().unwrap(), limits, now)
    }

    #[test]
    fn a_slow_scan_is_wedged_only_past_every_deadline() {
        let start = Instant::now();
        assert!(!pulse(start).is_wedged(start + 650 * SECOND, Timestamp::UNIX_EPOCH));
        assert!(pulse(start).is_wedged(start + 651 * SECOND, Timestamp::UNIX_EPOCH));
    }

    #[test]
    fn an_idle_worker_is_wedged_once_it_misses_its_tick() {
        let start = Instant::now();
        let mut pulse = pulse(start);
        pulse.ended("2030-01-01T00:01:00Z".parse().unwrap());
        assert!(!pulse.is_wedged(start, "2030-01-01T00:05:10Z".parse().unwrap()));
        assert!(pulse.is_wedged(start, "2030-01-01T00:05:11Z".parse().unwrap()));
    }
}
