//! What a release allows. It ends every retention period except the data's, and with `--now` that
//! one too. It applies to the run as the operator saw it, so any sign that the run is in use again
//! ends it.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::{DataWait, Kind, Order, Place, Release, Resource, ResourceId};
use crate::plan::{Clock, Observed, Orders, Retention, after};

/// A write that is dated further ahead than this is no sign of anything.
pub const PLAUSIBLY_AHEAD: Duration = Duration::from_hours(24);

/// A release that has not been given yet.
#[derive(Clone, Copy, Debug, Default)]
pub struct Preview {
    /// Whether it takes in the Retain volumes that were provisioned for the runs.
    pub with_volumes: bool,
    /// Whether the data is deleted without waiting for its retention period.
    pub now: bool,
}

/// One release of a run that is in effect, or the preview of one.
#[derive(Clone, Copy, Debug)]
pub struct Released<'a> {
    covers: Cover<'a>,
    pub at: Timestamp,
    pub now: bool,
    pub erases_retained: bool,
    wait: DataWait,
}

#[derive(Clone, Copy, Debug)]
enum Cover<'a> {
    These(&'a [ResourceId]),
    Everything { with_volumes: bool },
}

impl<'a> Released<'a> {
    /// Those with `--now` first, and then the oldest, so that giving one again starts no wait again.
    pub fn all(
        seen: &Observed,
        orders: &'a Orders,
        preview: Option<Preview>,
        now: Timestamp,
    ) -> Vec<Self> {
        let given = orders
            .releases(&seen.id)
            .filter(|(order, release)| !has_lapsed(order, release, seen, now));
        let given = given.map(|(order, release)| Self {
            covers: Cover::These(&release.resources),
            at: order.at,
            erases_retained: release.erases_retained,
            now: release.now,
            wait: release.wait,
        });
        let previewed = preview.map(|preview| Self {
            covers: Cover::Everything { with_volumes: preview.with_volumes },
            at: now,
            erases_retained: true,
            now: preview.now,
            wait: DataWait::default(),
        });
        let mut all: Vec<_> = given.chain(previewed).collect();
        all.sort_by_key(|released| !released.now);
        all
    }

    pub fn covers(&self, resource: &Resource, seen: &Observed) -> bool {
        match self.covers {
            Cover::These(covered) => is_among(resource, seen, covered),
            Cover::Everything { with_volumes } => resource.owned || with_volumes,
        }
    }

    /// The clock and the periods of a released run that is not finished, and so has no clock.
    pub fn clock(&self, today: Retention) -> (Clock, Retention) {
        let period = |seconds: i64| Duration::from_secs(seconds.unsigned_abs());
        let periods = Retention {
            volume: today.volume.max(period(self.wait.volume_seconds)),
            bucket: today.bucket.max(period(self.wait.bucket_seconds)),
            ..today
        };
        (Clock::bare(self.at), periods)
    }
}

impl From<Retention> for DataWait {
    fn from(periods: Retention) -> Self {
        let seconds = |period: Duration| period.as_secs().try_into().unwrap_or(i64::MAX);
        Self { volume_seconds: seconds(periods.volume), bucket_seconds: seconds(periods.bucket) }
    }
}

/// Whoever chose the namespace chose all that is in it.
pub fn is_among(resource: &Resource, seen: &Observed, chosen: &[ResourceId]) -> bool {
    let is_inside = resource.kind().place() == Place::Namespace;
    chosen.contains(&resource.id)
        || (is_inside && seen.namespace().is_some_and(|namespace| chosen.contains(&namespace.id)))
}

/// The records have changed, a pod or the namespace has been created, or a bucket written.
pub fn has_lapsed(order: &Order, release: &Release, seen: &Observed, now: Timestamp) -> bool {
    let (activity, is_since) =
        (&seen.activity, |date: Timestamp| order.at < date && date < after(now, PLAUSIBLY_AHEAD));
    let is_new =
        |it: &Resource| !release.resources.contains(&it.id) && it.created_at.is_some_and(is_since);
    activity.pod.found().map(|pod| pod.newest) > release.newest_pod
        || activity.writes.found().is_some_and(|writes| writes.dates().any(is_since))
        || seen.own(Kind::Namespace).any(is_new)
        || !release.is_about(&seen.records)
}
