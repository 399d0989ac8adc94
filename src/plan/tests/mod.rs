//! The rules, tested with plain values. A [`World`] is one group, and its plan is a list of lines
//! such as `keep bucket <id>: live`, so that a test states all that went and all that stayed.
//!
//! Unless a test says otherwise, records were due ten minutes ago, bookings last an hour and are
//! for compute on this peer, and the settings are the defaults.

mod brakes;
mod clearance;
mod expiry;
mod guard;
mod hosting;
mod properties;
mod reasons;
mod resources;
mod retention;
mod scenarios;
mod steps;
mod verdict;

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use self::resources::*;
use super::*;
use crate::model::State::*;
use crate::model::journal::Authority;
use crate::model::*;

const ID: &str = "0a1b2c3d-0000-4000-8000-00000000000a";
const OTHER_ID: &str = "0a1b2c3d-0000-4000-8000-00000000000b";

/// 2026-06-01T12:00:00Z.
const NOW: Timestamp = Timestamp::constant(1_780_315_200, 0);
/// The smallest step past a boundary.
const TICK: SignedDuration = SignedDuration::from_nanos(1);
const DAY: i64 = 24 * 60;

const WAITING: [State; 3] = [Draft, Scheduled, Delayed];
const RUNNING: [State; 2] = [Started, InPreparation];
const CLOSED: [State; 4] = [Failure, Success, Forgotten, Cancelled];

const COMPUTE: i64 = 1;
const STORAGE: i64 = 3;

/// That many minutes from [`NOW`].
fn at(minutes: i64) -> Timestamp {
    NOW + SignedDuration::from_mins(minutes)
}

fn minutes(count: u64) -> Duration {
    Duration::from_mins(count)
}

fn retention(namespace: u64, volume: u64, bucket: u64) -> Retention {
    Retention { namespace: minutes(namespace), volume: minutes(volume), bucket: minutes(bucket) }
}

#[derive(Clone, Debug)]
struct World {
    id: GroupId,
    records: Records,
    resources: Vec<Resource>,
    /// What a look for signs of life would find.
    activity: Activity,
    site: Site,
    policy: Policy,
    moment: Moment,
    authority: Authority,
    backoff: Backoff,
    clock: Option<Clock>,
}

fn world() -> World {
    World {
        id: GroupId::of_record(ID),
        records: Records::default(),
        resources: Vec::new(),
        activity: Activity { pod: Probe::Nothing, filled_bucket: Probe::Nothing },
        site: Site {
            local_peer: Some(PeerId::new("here")),
            storage_types: vec![STORAGE],
            ..Site::default()
        },
        policy: Policy {
            start_grace: minutes(1),
            stale_after: minutes(24 * 60),
            stuck_after: minutes(5),
            unstick_after: None,
            retention: Retention::default(),
            failed_retention: Retention::default(),
            in_use: minutes(24 * 60),
            breaker: Breaker { min_groups: 10, percent: 30 },
        },
        moment: Moment { now: NOW, warming_up: false },
        authority: Authority::Verdict,
        backoff: Backoff::default(),
        clock: None,
    }
}

/// A group that ran to its end and has its storage on this peer.
fn finished() -> World {
    world().execution(Success).storage(Success)
}

/// Building. Bookings are named `b1`, `b2` and so on, and executions `e1`, `e2`.
impl World {
    fn execution(self, state: State) -> Self {
        self.execution_at(state, Some(at(-10)))
    }

    fn execution_at(mut self, state: State, start: Option<Timestamp>) -> Self {
        let id = RecordId::text(&format!("e{}", self.records.executions.len() + 1));
        self.records.executions.push(Execution { id, state, start });
        self
    }

    fn booking(self, state: State) -> Self {
        self.booking_at(state, Some(at(-10)))
    }

    fn booking_at(mut self, state: State, start: Option<Timestamp>) -> Self {
        self.records.bookings.push(Booking {
            id: RecordId::text(&format!("b{}", self.records.bookings.len() + 1)),
            state,
            start,
            end: start.map(|start| after(start, minutes(60))),
            resource_type: Some(COMPUTE),
            resource_id: None,
            destination: Some(PeerId::new("here")),
        });
        self
    }

    fn storage(self, state: State) -> Self {
        self.booking(state).amend(|booking| booking.resource_type = Some(STORAGE))
    }

    fn on_another_peer(self) -> Self {
        self.amend(|booking| booking.destination = Some(PeerId::new("elsewhere")))
    }

    fn ending(self, end: Option<Timestamp>) -> Self {
        self.amend(|booking| booking.end = end)
    }

    /// Changes the booking that was added last.
    fn amend(mut self, change: impl FnOnce(&mut Booking)) -> Self {
        change(self.records.bookings.last_mut().expect("a booking"));
        self
    }

    fn unreadable(mut self, kind: RecordKind) -> Self {
        let id = format!("u{}", self.records.unreadable.len() + 1);
        self.records.unreadable.push(Unreadable { kind, id, problem: "state is 42".to_owned() });
        self
    }

    fn with(mut self, resources: impl IntoIterator<Item = Resource>) -> Self {
        self.resources.extend(resources);
        self
    }

    fn pod(mut self, probe: Probe<PodSighting>) -> Self {
        self.activity.pod = probe;
        self
    }

    fn objects(mut self, probe: Probe<String>) -> Self {
        self.activity.filled_bucket = probe;
        self
    }

    fn at(mut self, now: Timestamp) -> Self {
        self.moment.now = now;
        self
    }

    fn warming_up(mut self) -> Self {
        self.moment.warming_up = true;
        self
    }

    fn peer_unknown(mut self) -> Self {
        self.site.local_peer = None;
        self
    }

    fn released(mut self) -> Self {
        self.authority = Authority::Operator;
        self
    }

    /// As if the group, with the records that it has so far, was first seen Finished at [`NOW`].
    fn retaining(mut self, retention: Retention) -> Self {
        (self.policy.retention, self.policy.failed_retention) = (retention, retention);
        self.clock = Some(Clock::of_finished(None, &self.records, NOW));
        self
    }
}

/// Asking, the way that a scan does.
impl World {
    /// Signs of life are filled in only where the rules ask for them.
    fn case(&self) -> Case {
        let mut case = Case {
            id: self.id.clone(),
            records: self.records.clone(),
            hosting: self.site.hosting(&self.records),
            activity: Activity::default(),
        };
        if case.turns_on_activity(&self.policy, self.moment) {
            case.activity.pod = self.activity.pod.clone();
            if case.bucket_shows_life(self.moment.now) {
                case.activity.filled_bucket = self.activity.filled_bucket.clone();
            }
        }
        case
    }

    fn verdict(&self) -> Verdict {
        judge(&self.case(), &self.policy, self.moment)
    }

    fn label(&self) -> &'static str {
        self.verdict().label()
    }

    fn expiries(&self) -> (Vec<Expiry>, Option<Reason>) {
        expiries(&self.case(), &self.policy, self.moment)
    }

    /// The world once its overdue bookings are closed, if they may be.
    fn expired(&self) -> Self {
        let mut next = self.clone();
        if let (due, None) = self.expiries() {
            for booking in &mut next.records.bookings {
                let expiry = due.iter().find(|expiry| expiry.booking == booking.id);
                booking.state = expiry.map_or(booking.state, |expiry| expiry.to);
            }
        }
        next
    }

    /// The retention clock as a scan leaves it.
    fn next_clock(&self) -> Option<Clock> {
        let verdict = self.verdict();
        match verdict.is_finished() {
            true => Some(Clock::of_finished(self.clock, &self.records, self.moment.now)),
            false => self.clock.filter(|_| !has_revived(&self.case(), &verdict, self.moment)),
        }
    }

    fn steps(&self) -> Vec<Step> {
        let (case, verdict) = (self.case(), self.verdict());
        let clock = self.next_clock().filter(|_| verdict.is_finished());
        let terms = Terms {
            case: &case,
            verdict: &verdict,
            authority: self.authority,
            finished_since: clock.map(|clock| clock.since),
            backoff: &self.backoff,
            policy: &self.policy,
            now: self.moment.now,
        };
        super::steps(&self.resources, terms)
    }

    /// Why the first resource of that kind does not go.
    fn reason_for(&self, kind: Kind) -> Option<Reason> {
        let step = self.steps().into_iter().find(|step| step.resource.kind() == kind);
        match step.expect("a resource of that kind").decision {
            Decision::Delete => None,
            Decision::Wait(reason) | Decision::Keep(reason) => Some(reason),
        }
    }

    /// One whole scan: a line for each overdue booking, then one for each resource.
    fn plan(&self) -> Vec<String> {
        let (due, wait) = self.expiries();
        let expiries = due.iter().map(|Expiry { booking, to, .. }| match &wait {
            None => format!("expire {booking} to {to}"),
            Some(reason) => format!("leave {booking}: {}", reason.code()),
        });
        let steps = self.expired().steps().into_iter().map(|Step { resource, decision }| {
            let what = format!("{} {}", resource.kind(), resource.id.name.replace(ID, "<id>"));
            match decision {
                Decision::Delete => format!("delete {what}"),
                Decision::Wait(reason) => format!("await {what}: {}", reason.code()),
                Decision::Keep(reason) => format!("keep {what}: {}", reason.code()),
            }
        });
        expiries.chain(steps).collect()
    }

    #[track_caller]
    fn plans(&self, expected: &[&str]) {
        assert_eq!(self.plan(), expected, "for {:#?}", self.records);
    }
}
