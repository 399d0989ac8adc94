//! Evidence that a run has launched, although its "started" event was missed.

use jiff::Timestamp;

use crate::model::{Phase, Probe};
use crate::plan::{Moment, Observed, Reason, Sign};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LaunchCheck {
    Idle,
    Active(Sign),
    NotLookedFor,
    /// With the error.
    Unchecked(String),
}

impl LaunchCheck {
    pub fn of(seen: &Observed, now: Timestamp) -> Self {
        match Self::of_pods(seen, now) {
            Self::Idle if seen.bucket_counts_as_activity(now) => {
                read(&seen.activity.filled_bucket, |bucket| Some(Sign::Objects(bucket.clone())))
            }
            of_pods => of_pods,
        }
    }

    pub(in crate::plan) fn of_pods(seen: &Observed, now: Timestamp) -> Self {
        read(&seen.activity.pod, |pod| match pod.is_active() {
            true => Some(Sign::ActivePod(pod.clone())),
            false => seen.is_booked(now).then(|| Sign::Pod(pod.name.clone())),
        })
    }
}

fn read<T>(probe: &Probe<T>, sign: impl FnOnce(&T) -> Option<Sign>) -> LaunchCheck {
    match probe {
        Probe::NotMade => LaunchCheck::NotLookedFor,
        Probe::Failed(cause) => LaunchCheck::Unchecked(cause.clone()),
        Probe::Nothing => LaunchCheck::Idle,
        Probe::Found(found) => sign(found).map_or(LaunchCheck::Idle, LaunchCheck::Active),
    }
}

/// Why a record that is overdue cannot yet be taken for one that will never start.
pub fn doubt(seen: &Observed, moment: Moment) -> Option<Reason> {
    let running = seen.records.iter().filter(|record| record.state.phase() == Phase::Running);
    if let Some(record) = running.min() {
        return Some(Reason::Overrunning(record));
    }
    match LaunchCheck::of(seen, moment.now) {
        LaunchCheck::Active(sign) => Some(Reason::SignsOfLife(sign)),
        LaunchCheck::Unchecked(cause) => Some(Reason::LifeUnchecked(cause)),
        LaunchCheck::NotLookedFor => {
            Some(Reason::LifeUnchecked("they were not looked for".to_owned()))
        }
        LaunchCheck::Idle => moment.warming_up.then_some(Reason::WarmingUp),
    }
}
