//! An overdue booking is closed, unless something suggests that its run is under way after all.

use jiff::Timestamp;

use super::{Case, Moment, Policy, Reason, Verdict, judge, life};
use crate::model::{RecordId, State};

/// The closing of one booking. `from` and `start` are what the update is conditional on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Expiry {
    pub booking: RecordId,
    pub start: Timestamp,
    pub from: State,
    pub to: State,
}

/// The group's overdue bookings, and why they must wait, if they must.
pub fn expiries(case: &Case, policy: &Policy, moment: Moment) -> (Vec<Expiry>, Option<Reason>) {
    let mut due: Vec<_> = (case.records.bookings.iter())
        .filter(|booking| policy.is_overdue(&(*booking).into(), moment.now))
        .filter_map(|booking| {
            let (start, to) = (booking.start?, closed_form(booking.state)?);
            Some(Expiry { booking: booking.id.clone(), start, from: booking.state, to })
        })
        .collect();
    due.sort_unstable();
    let wait = match judge(case, policy, moment) {
        Verdict::Unknown(reason) => Some(reason),
        Verdict::Live { .. } => life::doubt(case, moment),
        Verdict::Finished(_) => moment.warming_up.then_some(Reason::WarmingUp),
    };
    (due, wait)
}

fn closed_form(state: State) -> Option<State> {
    match state {
        State::Draft | State::Delayed => Some(State::Forgotten),
        State::Scheduled => Some(State::Failure),
        State::Started | State::InPreparation => None,
        State::Failure | State::Success | State::Forgotten | State::Cancelled => None,
    }
}
