//! What a finished run waits for, given its clock: the end of its booked time, the end of its
//! activity, and then each resource's retention period.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::{Kind, Probe};
use crate::plan::{Clock, Observed, Pauses, Reason, Retention, Use, after};

/// Another instance may see resources that this one does not, so a clock outlasts its deadlines.
const KEPT_FOR: Duration = Duration::from_hours(24);

#[derive(Clone, Copy)]
pub struct Wait<'a> {
    clock: Clock,
    pub periods: Retention,
    pauses: &'a Pauses,
    now: Timestamp,
    is_released: bool,
}

impl<'a> Wait<'a> {
    pub fn new(clock: Clock, periods: Retention, pauses: &'a Pauses, now: Timestamp) -> Self {
        let periods = periods.at_least(clock.abandoned_for.unwrap_or_default());
        Self { clock, periods, pauses, now, is_released: false }
    }

    /// An unfinished pod counts as activity for as long as it protects the run, so all of that time
    /// is included.
    pub fn with_pods_of(mut self, seen: &Observed) -> Self {
        let until = self.pod_hold(seen).and_then(|hold| hold.until());
        self.clock.work.pod_unfinished = self.clock.work.pod_unfinished.max(until);
        self
    }

    /// The wait of a released resource: only the data's periods are left, with the same deadlines.
    pub fn for_data_only(self) -> Self {
        Self { is_released: true, ..self }
    }

    /// The retention period of a resource of that kind.
    pub fn period(&self, of: Kind) -> Duration {
        if self.is_released && !of.is_data() { Duration::ZERO } else { self.periods.of(of) }
    }

    /// The clock to store. It includes pod activity only up to now.
    pub fn clock(&self, mut earlier: Clock) -> Clock {
        let passed = self.clock.work.pod_unfinished.map(|until| until.min(self.now));
        earlier.work.pod_unfinished = earlier.work.pod_unfinished.max(passed);
        earlier
    }

    /// What protects the whole run, whatever its retention periods.
    pub fn group_holds(&self, seen: &Observed) -> impl Iterator<Item = Reason> + use<> {
        let booked = self.booked_end().map(|until| Reason::Booked { until });
        let dated =
            [self.pod_hold(seen), booked].map(|hold| hold.filter(|it| self.is_in_effect(it)));
        self.unread_pods(seen).into_iter().chain(dated.into_iter().flatten())
    }

    /// The retention period that a resource of this kind still has to wait for.
    pub fn retained(&self, of: Kind) -> Option<Reason> {
        let period = Some(self.period(of)).filter(|period| !period.is_zero());
        let downtime = self.clock.downtime_ended_at.filter(|_| !self.is_released || of.is_data());
        let until = (period.map(|period| self.after(self.idle_since(), period)))
            .max(downtime.map(|ended_at| self.after(ended_at, self.periods.namespace)))?;
        let hold = match self.late_work().filter(|_| !self.is_released) {
            Some(at) => Reason::InUse { by: Use::Activity(at), until },
            None => Reason::Retained { of, until, is_warning: false },
        };
        Some(hold).filter(|hold| self.is_in_effect(hold))
    }

    /// Whether the clock of a run that has no resources here may be dropped.
    pub fn is_long_over(&self) -> bool {
        let last = self.after(self.idle_since(), self.periods.longest());
        let last = last.max(self.after(self.clock.first_seen, self.periods.longest()));
        after(last, KEPT_FOR) <= self.now
    }

    fn idle_since(&self) -> Timestamp {
        let Clock { first_seen, backdate, work, .. } = self.clock;
        let start = backdate.map_or(first_seen, |backdate| backdate.to.min(first_seen));
        let made = (work.resource_made)
            .filter(|made| backdate.is_none_or(|backdate| backdate.given_at < *made));
        let later = [self.booked_end(), made, work.pod_made, work.pod_unfinished, work.output];
        later.into_iter().flatten().fold(start, Timestamp::max)
    }

    /// The limit is for a cancelled schedule with a year of bookings.
    fn booked_end(&self) -> Option<Timestamp> {
        let end = self.clock.booked_end.filter(|_| !self.periods.booked.is_zero())?;
        Some(end.min(self.after(self.clock.first_seen, self.periods.booked)))
    }

    /// The time after which activity is unexpected.
    fn expected_end(&self) -> Timestamp {
        self.booked_end().into_iter().fold(self.clock.first_seen, Timestamp::max)
    }

    /// A pod protects its run for a long time but not for ever, since a pod can also be forgotten.
    /// That time may have ended.
    fn pod_hold(&self, seen: &Observed) -> Option<Reason> {
        let pod = seen.pods_that_count().filter(|pod| pod.is_unfinished())?;
        let since = self.clock.work.pod_made.into_iter().fold(self.expected_end(), Timestamp::max);
        let until = self.after(since, self.periods.in_use);
        (!self.periods.in_use.is_zero()).then(|| Reason::InUse { by: Use::Pod(pod.clone()), until })
    }

    /// Activity that has continued for longer than a pod's may, such as a forgotten process that
    /// still writes.
    fn late_work(&self) -> Option<Timestamp> {
        let (work, in_use) = (self.clock.work, self.periods.in_use);
        let last = work.resource_made.max(work.pod_made).max(work.output)?;
        (!in_use.is_zero() && last > self.after(self.expected_end(), in_use)).then_some(last)
    }

    fn unread_pods(&self, seen: &Observed) -> Option<Reason> {
        let do_pods_matter = !self.periods.in_use.max(self.periods.longest()).is_zero();
        let cause = match &seen.activity.pod {
            Probe::Failed(cause) => cause,
            Probe::NotMade => "pods were not listed",
            Probe::Found(_) | Probe::Nothing => return None,
        };
        (do_pods_matter && seen.has_remaining_namespace())
            .then(|| Reason::LifeUnchecked(cause.to_owned()))
    }

    fn after(&self, start: Timestamp, period: Duration) -> Timestamp {
        self.pauses.after(start, period)
    }

    fn is_in_effect(&self, hold: &Reason) -> bool {
        hold.until().is_some_and(|until| self.now < until)
    }
}
