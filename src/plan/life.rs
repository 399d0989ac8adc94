//! Signs of life: the evidence that a run launched although its "started" event was missed.

use std::fmt;

use jiff::Timestamp;

use super::{Case, Moment, Reason};
use crate::model::{Phase, PodSighting, Probe};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sign {
    ActivePod(PodSighting),
    Pod(String),
    Objects(String),
}

impl fmt::Display for Sign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ActivePod(pod) => pod.fmt(f),
            Self::Pod(pod) => write!(f, "pod {pod} exists and the booking has not ended"),
            Self::Objects(bucket) => {
                write!(f, "bucket {bucket} holds objects and the booking has not ended")
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Life {
    Quiet,
    Alive(Sign),
    Unchecked(String),
}

impl Life {
    pub fn of(case: &Case, now: Timestamp) -> Self {
        let pods = read(&case.activity.pod, |pod| match pod.is_active() {
            true => Some(Sign::ActivePod(pod.clone())),
            false => case.is_booked(now).then(|| Sign::Pod(pod.name.clone())),
        });
        if pods != Self::Quiet || !case.bucket_shows_life(now) {
            return pods;
        }
        read(&case.activity.filled_bucket, |bucket| Some(Sign::Objects(bucket.clone())))
    }
}

fn read<T>(probe: &Probe<T>, sign: impl FnOnce(&T) -> Option<Sign>) -> Life {
    match probe {
        Probe::NotMade => Life::Unchecked("they were not looked for".to_owned()),
        Probe::Failed(cause) => Life::Unchecked(cause.clone()),
        Probe::Nothing => Life::Quiet,
        Probe::Found(found) => sign(found).map_or(Life::Quiet, Life::Alive),
    }
}

/// Why a record that is overdue cannot yet be taken for one that will never start.
pub(super) fn doubt(case: &Case, moment: Moment) -> Option<Reason> {
    let running = case.records.iter().filter(|record| record.state.phase() == Phase::Running);
    if let Some(record) = running.min() {
        return Some(Reason::Overrunning(record));
    }
    match Life::of(case, moment.now) {
        Life::Alive(sign) => Some(Reason::SignsOfLife(sign)),
        Life::Unchecked(cause) => Some(Reason::LifeUnchecked(cause)),
        Life::Quiet => moment.warming_up.then_some(Reason::WarmingUp),
    }
}
