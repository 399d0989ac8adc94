//! A finished run's clock: since when its records are unchanged, and when it was last active.
//!
//! An idle run with wrong records looks just like one that is over, and only waiting shows the
//! difference. So the clock is stored, ends with any change to the records, and otherwise only ever
//! moves later.

use std::time::Duration;

use jiff::Timestamp;

use super::launch;
use crate::model::{Checksum, Records};
use crate::plan::{Moment, Observed, Reason, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    /// When the run was first seen finished with these records.
    pub first_seen: Timestamp,
    pub records: RecordsSeen,
    /// The latest expected end among its bookings.
    pub booked_end: Option<Timestamp>,
    /// For an abandoned run, its shortest retention. `first_seen` is then when it was first seen so.
    pub abandoned_for: Option<Duration>,
    pub backdate: Option<Backdate>,
    pub work: LastActivity,
    /// Set only by the migration of an old clock: nothing is due until `retention.namespace` after this.
    pub downtime_ended_at: Option<Timestamp>,
}

/// Enough of a run's records to detect that they have changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RecordsSeen {
    pub count: usize,
    pub latest_start: Option<Timestamp>,
    /// `None` in a clock of format 1, which gains it in the next applying scan.
    pub checksum: Option<Checksum>,
}

/// An operator's confirmation that the records' dates are true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backdate {
    pub given_at: Timestamp,
    /// The run's latest past start or expected end.
    pub to: Timestamp,
}

/// When each kind of activity was last seen. It has to be stored, since Argo removes pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LastActivity {
    /// A resource was created, after the run was first seen finished.
    pub resource_made: Option<Timestamp>,
    pub pod_made: Option<Timestamp>,
    /// The run had an unfinished pod.
    pub pod_unfinished: Option<Timestamp>,
    /// A pod ended, or a bucket was written.
    pub output: Option<Timestamp>,
    /// The latest date in the future that has been counted, so that it is not counted again.
    pub ahead: Option<Timestamp>,
}

impl Clock {
    /// The clock of a run that is finished or abandoned now: the `stored` one if that and its records
    /// are the same, or else a new one. Either takes in the activity that is `seen`.
    pub fn of(
        stored: Option<Self>,
        seen: &Observed,
        abandoned_for: Option<Duration>,
        now: Timestamp,
    ) -> Self {
        let records = RecordsSeen::of(&seen.records);
        let booked_end = seen.records.bookings.iter().filter_map(|booking| booking.end).max();
        let is_same = |it: &Self| {
            it.records.are(records) && it.abandoned_for.is_some() == abandoned_for.is_some()
        };
        let same = stored.filter(is_same).unwrap_or(Self::bare(now));
        let abandoned_for = abandoned_for.max(same.abandoned_for);
        let mut clock = Self { records, booked_end, abandoned_for, ..same };
        clock.note_work(seen, now);
        clock
    }

    /// One that knows of no records and no activity.
    pub(in crate::plan) fn bare(first_seen: Timestamp) -> Self {
        let (records, booked_end, backdate, work, downtime_ended_at) = Default::default();
        Self {
            first_seen,
            records,
            booked_end,
            abandoned_for: None,
            backdate,
            work,
            downtime_ended_at,
        }
    }

    fn note_work(&mut self, seen: &Observed, now: Timestamp) {
        let (work, activity) = (&mut self.work, &seen.activity);
        let counted_ahead = work.ahead.map(Timestamp::as_millisecond);
        // A date in the future counts as now, once. Stored times have whole milliseconds.
        let mut count = |date: Timestamp| match date <= now {
            true => Some(date),
            false if Some(date.as_millisecond()) <= counted_ahead => None,
            false => {
                work.ahead = work.ahead.max(Some(date));
                Some(now)
            }
        };
        let owned = seen.resources.iter().filter(|resource| resource.owned);
        let made = owned.filter_map(|resource| count(resource.created_at?)).max();
        let pod = seen.pods_that_count();
        let pod_made = pod.and_then(|pod| count(pod.newest));
        let written = activity.writes.found().into_iter().flat_map(|writes| writes.dates());
        let output = written.chain(pod.and_then(|pod| pod.last_end)).filter_map(count).max();

        work.resource_made = work.resource_made.max(made.filter(|made| *made > self.first_seen));
        work.pod_made = work.pod_made.max(pod_made);
        work.output = work.output.max(output);
    }

    /// The first backdate stays in effect, since the records that it is about cannot have changed.
    pub(in crate::plan) fn backdate(&mut self, records: &Records, now: Timestamp) {
        let backdate = records.last_date(now).map(|to| Backdate { given_at: now, to });
        self.backdate = self.backdate.or(backdate);
    }

    /// Whether a run that is not finished now has ended this clock. One whose records are the
    /// same, and that only cannot be judged just now, has not: or each restart would end it.
    pub(in crate::plan) fn is_ended_by(
        &self,
        seen: &Observed,
        verdict: &Verdict,
        moment: Moment,
    ) -> bool {
        let is_in_doubt = matches!(verdict, Verdict::Live { stale: true, .. })
            && matches!(
                launch::doubt(seen, moment),
                Some(Reason::WarmingUp | Reason::LifeUnchecked(_))
            );
        !(is_in_doubt && self.records.are(RecordsSeen::of(&seen.records)))
    }
}

impl RecordsSeen {
    fn of(records: &Records) -> Self {
        Self {
            count: records.len(),
            latest_start: records.iter().filter_map(|record| record.start).max(),
            checksum: Some(records.checksum()),
        }
    }

    fn are(self, now: Self) -> bool {
        Self { checksum: self.checksum.or(now.checksum), ..self } == now
    }
}
