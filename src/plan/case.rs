//! All that is known about one group, other than its resources.

use jiff::Timestamp;

use super::{Hosting, Moment, Policy, Verdict, judge};
use crate::model::{Activity, GroupId, Phase, Records};

#[derive(Clone, Debug)]
pub struct Case {
    pub id: GroupId,
    pub records: Records,
    pub hosting: Hosting,
    pub activity: Activity,
}

impl Case {
    /// Whether signs of life could change the verdict or an expiry. They cost a call per group,
    /// so they are looked for only then.
    pub fn turns_on_activity(&self, policy: &Policy, moment: Moment) -> bool {
        let records = &self.records;
        records.iter().any(|record| policy.is_overdue(&record, moment.now))
            && !records.iter().any(|record| record.state.phase() == Phase::Running)
            && matches!(judge(self, policy, moment), Verdict::Live { .. })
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
