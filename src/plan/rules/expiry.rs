//! An overdue booking is closed, unless something suggests that its run is under way after all.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::launch;
use crate::model::journal::Action;
use crate::model::{RecordId, Records, State};
use crate::plan::{Moment, Observed, Policy, Reason, Verdict, judge};

/// The closing of one booking. `from` and `start` are what the update is conditional on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Expiry {
    pub booking: RecordId,
    pub start: Timestamp,
    pub from: State,
    pub to: State,
}

impl Expiry {
    pub fn action(&self) -> Action {
        let Self { booking, start, from, to } = self;
        Action::Expire { booking: booking.to_string(), start: *start, from: *from, to: *to }
    }
}

/// Shows the records as they will be once these bookings are closed.
pub fn assume_closed<'a>(records: &mut Records, closed: impl Iterator<Item = &'a Expiry>) {
    let states: BTreeMap<_, _> = closed.map(|expiry| (&expiry.booking, expiry.to)).collect();
    for booking in &mut records.bookings {
        booking.state = states.get(&booking.id).copied().unwrap_or(booking.state);
    }
    records.compact();
    records.sort();
}

/// The run's overdue bookings, and why they must wait, if they must.
pub fn expiries(seen: &Observed, policy: &Policy, moment: Moment) -> (Vec<Expiry>, Option<Reason>) {
    let mut due: Vec<_> = (seen.records.bookings.iter())
        .filter(|booking| policy.is_overdue(&(*booking).into(), moment))
        .filter_map(|booking| {
            let (start, to) = (booking.start?, closed_form(booking.state)?);
            Some(Expiry { booking: booking.id.clone(), start, from: booking.state, to })
        })
        .collect();
    due.sort_unstable();
    let wait = match judge(seen, policy, moment) {
        Verdict::Unknown(reason) => Some(reason),
        Verdict::Live { .. } => launch::doubt(seen, moment),
        Verdict::Finished(_) => None,
    };
    (due, wait)
}

/// Why the verdict protects the run's resources. A run that only waits for an expiry, which will come
/// without anybody's help, is not reported as stale.
pub fn verdict_hold(
    seen: &Observed,
    verdict: &Verdict,
    policy: &Policy,
    moment: Moment,
) -> Option<Reason> {
    if !matches!(verdict, Verdict::Live { stale: true, .. }) {
        return verdict.hold();
    }
    let warmed_up = Moment { warming_up: false, ..moment };
    let (overdue, wait) = expiries(seen, policy, warmed_up);
    let will_finish =
        (!overdue.is_empty() && wait.is_none()) || judge(seen, policy, warmed_up).is_finished();
    match will_finish {
        true if moment.warming_up => Some(Reason::WarmingUp),
        true => Some(Reason::AwaitingExpiry),
        false => verdict.hold(),
    }
}

fn closed_form(state: State) -> Option<State> {
    match state {
        State::Draft | State::Delayed => Some(State::Forgotten),
        State::Scheduled => Some(State::Failure),
        State::Started | State::InPreparation => None,
        State::Failure | State::Success | State::Forgotten | State::Cancelled => None,
    }
}
