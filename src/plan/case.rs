//! All that is known about one group, other than its resources.

use jiff::Timestamp;

use super::{Hosting, Life, Moment, Policy, Verdict, judge};
use crate::model::{Activity, GroupId, Phase, Probe, Records};

#[derive(Clone, Debug)]
pub struct Case {
    pub id: GroupId,
    pub records: Records,
    pub hosting: Hosting,
    pub activity: Activity,
}

impl Case {
    /// Whether signs of life could change the verdict or an expiry.
    pub fn needs_activity(&self, policy: &Policy, moment: Moment) -> bool {
        let records = &self.records;
        records.iter().any(|record| policy.is_overdue(&record, moment))
            && !records.iter().any(|record| record.state.phase() == Phase::Running)
            && matches!(judge(self, policy, moment), Verdict::Live { .. })
    }

    /// Whether signs of life had a say in the verdict or an expiry, whatever they showed.
    pub fn rested_on_activity(&self, policy: &Policy, moment: Moment) -> bool {
        Self { activity: Activity::default(), ..self.clone() }.needs_activity(policy, moment)
    }

    /// Whether the verdict or an expiry waits for a look into the group's buckets.
    pub fn needs_objects(&self, policy: &Policy, moment: Moment) -> bool {
        let pods_are_quiet = || {
            let activity = Activity { filled_bucket: Probe::Nothing, ..self.activity.clone() };
            Life::of(&Self { activity, ..self.clone() }, moment.now) == Life::Quiet
        };
        self.activity.filled_bucket == Probe::NotMade
            && self.bucket_shows_life(moment.now)
            && self.needs_activity(policy, moment)
            && pods_are_quiet()
    }

    /// Whether one of its bookings has an expected end still ahead.
    pub fn is_booked(&self, now: Timestamp) -> bool {
        self.records.bookings.iter().any(|booking| booking.end.is_some_and(|end| now < end))
    }

    /// Whether an object in its bucket would be a sign of life.
    pub fn bucket_shows_life(&self, now: Timestamp) -> bool {
        self.hosting != Hosting::NotHere && self.is_booked(now)
    }
}
