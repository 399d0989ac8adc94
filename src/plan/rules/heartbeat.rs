//! A warning counts only while the watchdog is running. So each applying scan stores when it read
//! each backend, and after unusual downtime that backend's stored deadlines no longer count. A
//! restore of an old backup looks like such downtime.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::model::Location;
use crate::plan::{Policy, Stored, elapsed};

/// A gap is longer than this, and than two intervals of the infra scan.
const SHORTEST_GAP: Duration = Duration::from_hours(1);
/// A gap is regular downtime if a similar one ended at most this long before it began.
const REGULAR_WITHIN: Duration = Duration::from_hours(48);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heartbeat {
    /// When an applying scan last read the backend. `None` if none has.
    pub read_at: Option<Timestamp>,
    /// Deadlines that were stored before this do not count.
    pub warned_from: Timestamp,
    /// The recent gaps.
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    pub from: Timestamp,
    pub to: Timestamp,
}

impl Heartbeat {
    /// The `stored` one, with any gap that ends `now`. `known` is a `read_at` that this process has
    /// seen stored. If the stored one is older, the database was restored.
    fn checked(
        stored: Option<Self>,
        known: Option<Timestamp>,
        policy: &Policy,
        now: Timestamp,
    ) -> Self {
        let mut heartbeat =
            stored.unwrap_or(Self { read_at: None, warned_from: now, gaps: Vec::new() });
        let from = heartbeat.read_at.unwrap_or(now);
        let length = elapsed(from, now);
        heartbeat.gaps.retain(|gap| elapsed(gap.to, from) <= REGULAR_WITHIN);
        let is_gap = length > SHORTEST_GAP.max(policy.infra_interval.saturating_mul(2));
        let is_regular = (heartbeat.gaps.iter())
            .any(|gap| (length / 2..=length * 2).contains(&elapsed(gap.from, gap.to)));
        // A time in the future means that MongoDB's clock was wrong, and would void every new deadline.
        if (is_gap && !is_regular) || heartbeat.read_at < known || heartbeat.warned_from > now {
            heartbeat.warned_from = now;
        }
        heartbeat.gaps.extend(is_gap.then_some(Gap { from, to: now }));
        heartbeat
    }
}

impl Stored {
    /// Looks for a gap at each of these backends, and voids the deadlines that no longer count.
    /// A release is an explicit order, so what it has made due stays due.
    pub fn check_heartbeats<'a>(
        &mut self,
        locations: impl Iterator<Item = &'a Location>,
        known: &BTreeMap<Location, Timestamp>,
        policy: &Policy,
        now: Timestamp,
    ) {
        for location in locations {
            let stored = self.heartbeats.remove(location);
            let heartbeat = Heartbeat::checked(stored, known.get(location).copied(), policy, now);
            self.heartbeats.insert(location.clone(), heartbeat);
        }
        for deadline in self.timers.values_mut().flat_map(|timers| &mut timers.deadlines) {
            let heartbeat = self.heartbeats.get(&deadline.location);
            let counts = heartbeat.is_some_and(|it| it.warned_from <= deadline.stored_at);
            let is_released = |due| deadline.released_at.is_some() && due <= deadline.stored_at;
            deadline.due_at.take_if(|due| !counts && !is_released(*due));
        }
    }
}
