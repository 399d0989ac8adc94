//! One witness is not enough: whatever is done to the records, running work survives its hold.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;

/// What a bad migration, a restore or a bug can do, in any order and to every group at once.
#[derive(Clone, Debug)]
enum Damage {
    SetStates(Option<RecordKind>, State),
    SetOneState(usize, State),
    ShiftDates(i64),
    DropRecords(Option<RecordKind>),
    AddRecord(RecordKind, State, i64),
    /// A restore brings back a clock that was started this many minutes ago.
    OldClock(i64),
    Restart,
}

fn damages() -> impl Strategy<Value = Damage> {
    let state = || prop_oneof![3 => select(CLOSED.to_vec()), 1 => select([&WAITING[..], &RUNNING].concat())];
    let kind = || select(vec![RecordKind::Booking, RecordKind::Execution]);
    let minutes = || select(vec![-30 * DAY, -2 * DAY, -90, 0, 90]);
    prop_oneof![
        4 => (prop::option::of(kind()), state()).prop_map(|(kind, state)| Damage::SetStates(kind, state)),
        1 => (0..4_usize, state()).prop_map(|(row, state)| Damage::SetOneState(row, state)),
        1 => minutes().prop_map(Damage::ShiftDates),
        1 => prop::option::of(kind()).prop_map(Damage::DropRecords),
        1 => (kind(), state(), minutes()).prop_map(|(kind, state, start)| Damage::AddRecord(kind, state, start)),
        2 => minutes().prop_map(Damage::OldClock),
        1 => Just(Damage::Restart),
    ]
}

fn inflict(peer: &mut Peer, damage: &Damage) {
    let now = peer.now;
    let is_hit = |row: &Row, kind: Option<RecordKind>| kind.is_none_or(|kind| row.kind == kind);
    for group in &mut peer.groups {
        let rows = &mut group.rows;
        match *damage {
            Damage::SetStates(kind, state) => {
                rows.iter_mut().filter(|row| is_hit(row, kind)).for_each(|row| row.state = state)
            }
            Damage::SetOneState(row, state) => {
                rows.iter_mut().skip(row).take(1).for_each(|row| row.state = state)
            }
            Damage::ShiftDates(by) => rows.iter_mut().for_each(|row| row.start += by),
            Damage::DropRecords(kind) => rows.retain(|row| !is_hit(row, kind)),
            Damage::AddRecord(kind, state, start) => {
                rows.push(Row { kind, state, start: now + start, storage: Storage::Here, run: 0 })
            }
            Damage::OldClock(since) => {
                group.clock = Some(Clock {
                    since: at(now + since),
                    records: usize::MAX,
                    latest_start: Some(Timestamp::MAX),
                });
            }
            Damage::Restart => peer.memory = Memory::default(),
        }
    }
}

#[test]
fn no_rewriting_of_records_deletes_anything_of_a_group_with_an_active_pod_inside_its_hold() {
    let failure = prop::option::weighted(0.2, select(failed_reads()));
    let script = vec((damages(), select(vec![0, 2, 200, 700]), failure), 1..10);
    let met = RefCell::new(Situations::default());
    let outcome = TestRunner::new(seeded(400)).run(&(histories(), script), |(history, script)| {
        let mut peer = Peer::play(&history, |_, _| {});
        let (missed, launched) = (Missed { execution: false, bookings: false }, peer.now);
        for group in &mut peer.groups {
            group.change(
                &Change::Book { lead: 0, state: Scheduled, storage: Storage::Here },
                false,
                launched,
            );
            group.change(&Change::Launch { state: Started, missed }, false, launched);
        }
        for (damage, wait, read) in script {
            inflict(&mut peer, &damage);
            peer.wait(wait);
            let is_finished = peer.read(&peer.groups[0], read).expired().verdict().is_finished();
            let written = peer.scan(Faults { read, delete: None });
            let deleted: Vec<_> = written.iter().flat_map(|group| &group.deleted).collect();
            if peer.now < launched + DAY {
                assert!(deleted.is_empty(), "{deleted:?} went after {damage:?}");
                met.borrow_mut().add(if is_finished {
                    "held by its pod alone"
                } else {
                    "held by its records"
                });
            } else if !deleted.is_empty() {
                met.borrow_mut().add("torn down after its hold");
            }
        }
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    met.into_inner().assert_reached(&[
        "held by its pod alone",
        "held by its records",
        "torn down after its hold",
    ]);
}
