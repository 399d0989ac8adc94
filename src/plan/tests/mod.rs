//! The rules, tested with plain values. A [`World`] is one run, and its plan is a list of lines
//! such as `keep bucket <id>: live`, so that a test states all that went and all that stayed.
//!
//! Unless a test says otherwise, records were due ten minutes ago, bookings last an hour and are
//! for compute on this peer, and nothing waits unless a pod holds it.

mod asking;
mod clearance;
mod data;
mod expiry;
mod freshness;
mod guard;
mod hosting;
mod look;
mod operator;
mod properties;
mod reasons;
mod resources;
mod retry;
mod scenarios;
mod selection;
mod steps;
mod time;
mod triage;
mod turns;
mod verdict;

use std::slice::from_ref;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use self::resources::*;
use super::*;
use crate::model::State::*;
use crate::model::journal::{Action, Outcome, Unsettled};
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

const SERVER: &str = "main";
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
    let [namespace, volume, bucket] = [namespace, volume, bucket].map(minutes);
    Retention { namespace, volume, bucket, in_use: minutes(24 * 60), ..Retention::default() }
}

/// A rule that sets every period.
fn periods(Retention { namespace, account, volume, bucket, .. }: Retention) -> Periods {
    let [namespace, account, volume, bucket] = [namespace, account, volume, bucket].map(Some);
    Periods { namespace, account, volume, bucket }
}

/// The program's own.
fn default_waits() -> Retention {
    let (day, week) = (24 * 60, 7 * 24 * 60);
    Retention { account: minutes(day), booked: minutes(week), ..retention(day, week, week) }
}

fn server() -> Location {
    Location::Server(ServerName::new(SERVER))
}

/// An applying scan of every run that is not healthy.
fn applying(teardowns: usize) -> Request {
    Request { apply: true, ..Request::everything(Caps::new(teardowns, 1000, 2)) }
}

/// The cluster was listed, and the MinIO server as given.
fn coverage(of_server: Completeness) -> Coverage {
    let listings = [(Location::Cluster, Completeness::Complete), (server(), of_server)].into();
    Coverage { listings, ..Coverage::default() }
}

/// What is stored about a whole site. The worlds must have ids of their own, and the first one's
/// orders apply to all.
fn stored_of(worlds: &[World]) -> Stored {
    let timers = |world: &World| Some((world.id.clone(), world.timers.clone()?.into()));
    let with_entries = worlds.iter().filter(|world| !world.unsettled.is_empty());
    Stored {
        orders: worlds[0].orders.iter().cloned().collect(),
        timers: worlds.iter().filter_map(timers).collect(),
        unsettled: with_entries.map(|world| (world.id.clone(), world.unsettled.clone())).collect(),
        ..Stored::default()
    }
}

/// What the breaker makes of one scan of these runs, beside so many healthy ones.
fn breaker(
    worlds: &[World],
    healthy: usize,
    selection: Selection,
    server: Completeness,
) -> Settlement {
    let (stored, request) = (stored_of(worlds), Request { selection, ..applying(200) });
    let rules = Rules { request: &request, policy: &worlds[0].policy };
    let decide = |world: &World| GroupPlan::decide(world.seen(), &stored, rules, world.moment);
    let mut count = BreakerCount::default();
    count.add(&Vec::from_iter(worlds.iter().map(decide)), &stored.orders, rules.policy);
    count.settle(healthy, &coverage(server), &stored.orders, rules, worlds[0].moment.now)
}

fn endings(settlement: Settlement) -> Vec<Ending> {
    settlement.orders_ended.into_iter().map(|(_, ending)| ending).collect()
}

fn keep(group: &str, until: Option<Timestamp>) -> Directive {
    let (group, chosen_by) = (GroupId::of_record(group), ChosenBy::Id);
    Directive::Keep { group, until, ends: Vec::new(), chosen_by }
}

fn pause(until: Option<Timestamp>) -> Directive {
    Directive::Pause { until, tripped_by: Vec::new() }
}

/// So many runs like `world`, numbered from `first`, each with ids of its own.
fn many(first: usize, count: usize, world: &World) -> Vec<World> {
    let numbered = |number: usize| {
        let mut world =
            World { id: GroupId::of_record(&format!("{}{number:04}", &ID[..32])), ..world.clone() };
        world.resources.iter_mut().for_each(|resource| resource.id.uid = Some(number.to_string()));
        for booking in &mut world.records.bookings {
            booking.id = RecordId::text(&format!("{}-{number}", booking.id));
        }
        world
    };
    (first..first + count).map(numbered).collect()
}

#[derive(Clone, Debug)]
struct World {
    id: GroupId,
    records: Records,
    resources: Vec<Resource>,
    /// What a look for activity would find.
    activity: Activity,
    site: Site,
    policy: Policy,
    moment: Moment,
    preview: Option<Preview>,
    timers: Option<Timers>,
    unsettled: Vec<Unsettled>,
    orders: Vec<Order>,
}

fn world() -> World {
    World {
        id: GroupId::of_record(ID),
        records: Records::default(),
        resources: Vec::new(),
        activity: Activity {
            pod: Probe::Nothing,
            filled_bucket: Probe::Nothing,
            writes: Probe::NotMade,
        },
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
            infra_interval: minutes(15),
            retention: retention(0, 0, 0),
            retention_rules: RetentionRules::default(),
            exclusive_servers: Default::default(),
            erases_retained: false,
            breaker: Breaker { min_groups: 10, percent: 30, after: minutes(10) },
        },
        moment: Moment { now: NOW, host_now: NOW, warming_up: false },
        preview: None,
        timers: None,
        unsettled: Vec::new(),
        orders: Vec::new(),
    }
}

/// A run that ran to its end and has its storage on this peer.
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
        (self.moment.now, self.moment.host_now) = (now, now);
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

    /// An operator gives the order now.
    fn ordered(mut self, directive: Directive) -> Self {
        let (id, at) = (OrderId::new(&format!("o{}", self.orders.len() + 1)), self.moment.now);
        self.orders.push(Order {
            id,
            at,
            by: "ops".to_owned(),
            why: None,
            directive,
            ended: None,
            ended_at: None,
        });
        self
    }

    /// The preview of a release.
    fn released(mut self) -> Self {
        self.preview = Some(Preview::default());
        self
    }

    /// A pause over these minutes from [`NOW`], which a `resume` has ended.
    fn paused(self, from: i64, to: i64) -> Self {
        let mut world = self.ordered(pause(None));
        let pause = world.orders.last_mut().expect("the pause");
        (pause.at, pause.ended, pause.ended_at) =
            (at(from), Some(Ending::Countermanded), Some(at(to)));
        world
    }

    /// A look into its bucket finds an object of that date.
    fn written(mut self, date: Timestamp) -> Self {
        let mut writes = self.activity.writes.found().copied().unwrap_or_default();
        writes.add(date, self.moment.now);
        self.activity.writes = Probe::Found(writes);
        self
    }

    fn setting(mut self, retention: Retention) -> Self {
        self.policy.retention = retention;
        self
    }

    /// As if the run, with the records that it has so far, was first seen finished at [`NOW`].
    /// No deadline is stored until it is [`scanned`](Self::scanned).
    fn retaining(self, periods: Retention) -> Self {
        let clock = Some(Clock::of(None, &self.seen(), None, NOW));
        Self {
            timers: Some(Timers { clock, periods, ..Timers::default() }),
            ..self.setting(periods)
        }
    }

    /// After an applying scan at this moment that has deleted nothing.
    fn scanned(self) -> Self {
        Self { timers: self.group_plan().timers, ..self }
    }

    /// After the same scan with `--backdate`.
    fn backdated(self) -> Self {
        Self { timers: self.plan_for(&Request { backdate: true, ..applying(1) }).timers, ..self }
    }

    /// An operator ends every order that is in effect.
    fn cleared(mut self) -> Self {
        for order in self.orders.iter_mut().filter(|order| order.is_in_effect(self.moment.now)) {
            (order.ended, order.ended_at) = (Some(Ending::Countermanded), Some(self.moment.now));
        }
        self
    }

    /// The resources of that kind get a marker with this value, where `false` is none.
    fn marking(mut self, kind: Kind, value: &str) -> Self {
        let of_kind = self.resources.iter_mut().filter(|resource| resource.kind() == kind);
        of_kind.for_each(|resource| resource.marker = Marker::parse(value));
        self
    }

    /// The journal has a delete of that resource, which was tried now and ended so.
    fn tried(mut self, resource: &Resource, outcome: Outcome) -> Self {
        let action = Action::Delete { resource: resource.id.clone() };
        let step = self.steps().into_iter().find(|step| step.resource.id == resource.id);
        let earlier = self.unsettled.extract_if(.., |entry| entry.action == action).next();
        self.unsettled.push(Unsettled {
            was_refused: false,
            action,
            outcome,
            updated_at: self.moment.now,
            emptying_began: false,
            attempts: earlier.map_or(1, |entry| entry.attempts + 1),
            detail: Some("refused".to_owned()),
            retry_at: step.map(|step| step.retry.next_at),
        });
        self
    }
}
