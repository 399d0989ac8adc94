//! A pause stops the clocks. Paused time counts once, however pauses overlap, and starts nothing again.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::Order;
use crate::plan::{after, elapsed};

/// Each pause's start and end, sorted by start. A pause in effect without an end is taken to end
/// now.
#[derive(Clone, Debug, Default)]
pub struct Pauses(Vec<(Timestamp, Timestamp)>);

impl Pauses {
    /// `pauses` must be oldest first.
    pub(in crate::plan) fn of<'a>(pauses: impl Iterator<Item = &'a Order>, now: Timestamp) -> Self {
        let end = |pause: &Order| pause.ended_at.into_iter().chain(pause.until()).min();
        Self(pauses.map(|pause| (pause.at, end(pause).unwrap_or(now))).collect())
    }

    /// The time at which the site has run unpaused for `period` since `start`.
    pub(in crate::plan) fn after(&self, start: Timestamp, period: Duration) -> Timestamp {
        let (mut counted_to, mut end) = (start, after(start, period));
        for &(from, to) in &self.0 {
            let from = from.max(counted_to);
            if from < end && from < to {
                (counted_to, end) = (to, after(end, elapsed(from, to)));
            }
        }
        end
    }

    /// How long the site runs unpaused between these two times.
    pub(in crate::plan) fn unpaused(&self, start: Timestamp, end: Timestamp) -> Duration {
        let (mut counted_to, mut unpaused) = (start, Duration::ZERO);
        for &(from, to) in &self.0 {
            unpaused += elapsed(counted_to, from.min(end));
            counted_to = counted_to.max(from).max(to);
        }
        unpaused + elapsed(counted_to, end)
    }
}
