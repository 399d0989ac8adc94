//! Random histories of a peer. Times are whole minutes, so that boundaries are often hit exactly.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;

pub const GROUPS: usize = 2;

#[derive(Clone, Debug)]
pub struct History {
    pub settings: Settings,
    pub events: Vec<Event>,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub retention: Retention,
    pub failed_retention: Retention,
    pub teardowns_per_scan: usize,
    pub knows_peer: bool,
    /// Stale and unclaimed runs have deadlines, Retain volumes are erased, and there is a rule.
    pub is_unattended: bool,
    /// A provider holds bookings and no executions.
    pub is_provider: [bool; GROUPS],
}

#[derive(Clone, Debug)]
pub enum Event {
    Group(usize, Change),
    /// That many minutes pass, and Kubernetes finishes the deletes that it accepted.
    Wait(i64),
    Restart,
    Scan(Scan, Faults),
}

#[derive(Clone, Debug)]
pub enum Change {
    /// A run is booked to start in `lead` minutes, and its resources are provisioned.
    Book { lead: i64, state: State, storage: Storage },
    /// The first run that is still waiting launches.
    Launch { state: State, missed: Missed },
    /// The first run that is not over ends, whether or not it launched.
    End { state: State, missed: Missed },
    /// The resource at that index is marked for that many minutes, or forever.
    Mark { index: usize, lasting: Option<i64> },
    /// Every marker is removed.
    Unmark,
    /// An object is written to the bucket, whatever the records say.
    Write,
    /// A run that is under way puts its results in a snapshot.
    Snapshot,
    /// A run that is under way gives its volume the reclaim policy Delete.
    DeletePolicy,
    /// Another volume begins or ceases to name the same disk.
    ToggleSharing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Unbooked,
    Here,
    Elsewhere,
}

/// The records that an event never reaches.
#[derive(Clone, Copy, Debug)]
pub struct Missed {
    pub execution: bool,
    pub bookings: bool,
}

/// What goes wrong during one scan.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    pub read: Option<FailedRead>,
    /// Deletes of this kind are refused.
    pub delete: Option<Kind>,
    /// Every bucket is written after the runs were decided, just before the deletes.
    pub late_write: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum FailedRead {
    Pods,
    Objects,
    Peer,
    /// The look for writes to a bucket.
    Writes,
    /// The listings of the MinIO server.
    Server,
    /// The record at that index.
    Record(usize),
    /// Every resource of that kind.
    Resource(Kind),
}

pub const DELETED_KINDS: &[Kind] = &[
    Kind::Secret,
    Kind::Target,
    Kind::Source,
    Kind::Namespace,
    Kind::Binding,
    Kind::Node,
    Kind::Volume,
    Kind::Account,
    Kind::Bucket,
];

pub fn failed_reads() -> Vec<FailedRead> {
    let mut reads = vec![FailedRead::Pods, FailedRead::Objects, FailedRead::Peer];
    reads.extend([FailedRead::Writes, FailedRead::Server]);
    reads.extend((0..3).map(FailedRead::Record));
    // These two are read one by one. When a list fails, the scan plans nothing.
    reads.extend([Kind::Secret, Kind::Bucket].map(FailedRead::Resource));
    reads
}

pub fn histories() -> impl Strategy<Value = History> {
    let periods = [[0, 0, 0], [0, 0, 0], [30, 0, 0], [0, 30, 0], [2, 30, 90], [1, 1, 1]];
    let periods = periods.map(|[namespace, volume, bucket]| retention(namespace, volume, bucket));
    let retention = || select(periods.to_vec());
    let settings = (retention(), retention(), 1..=GROUPS, any::<[bool; GROUPS]>()).prop_map(
        |(retention, failed_retention, teardowns_per_scan, is_provider)| Settings {
            retention,
            failed_retention,
            teardowns_per_scan,
            knows_peer: true,
            is_unattended: false,
            is_provider,
        },
    );
    (settings, vec(events(), 0..50)).prop_map(|(settings, events)| History { settings, events })
}

fn events() -> impl Strategy<Value = Event> {
    let read = prop::option::weighted(0.3, select(failed_reads()));
    let delete = prop::option::weighted(0.4, select(DELETED_KINDS));
    let scan = select(vec![Scan::Bookings, Scan::Infra, Scan::Command]);
    prop_oneof![
        9 => (0..GROUPS, changes()).prop_map(|(group, change)| Event::Group(group, change)),
        5 => select(vec![1, 1, 2, 30, 60, 2 * DAY]).prop_map(Event::Wait),
        1 => Just(Event::Restart),
        6 => (scan, read, delete)
            .prop_map(|(scan, read, delete)| Event::Scan(scan, Faults { read, delete, late_write: false })),
    ]
}

fn changes() -> impl Strategy<Value = Change> {
    let missed = || {
        (prop::bool::weighted(0.3), prop::bool::weighted(0.4))
            .prop_map(|(execution, bookings)| Missed { execution, bookings })
    };
    let storage = select(vec![Storage::Unbooked, Storage::Here, Storage::Here, Storage::Elsewhere]);
    prop_oneof![
        3 => (select(vec![0, 0, 1, 30]), select(WAITING.to_vec()), storage)
            .prop_map(|(lead, state, storage)| Change::Book { lead, state, storage }),
        3 => (select(RUNNING.to_vec()), missed())
            .prop_map(|(state, missed)| Change::Launch { state, missed }),
        4 => (select(CLOSED.to_vec()), missed())
            .prop_map(|(state, missed)| Change::End { state, missed }),
        1 => (0..16_usize, prop::option::of(select(vec![2, 60])))
            .prop_map(|(index, lasting)| Change::Mark { index, lasting }),
        1 => select(vec![Change::Unmark, Change::Write]),
    ]
}
