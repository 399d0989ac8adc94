//! A summary and a compacted history must say what the full records say, and a page is bounded.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::testing::seeded;

fn worlds(most_records: usize) -> impl Strategy<Value = World> {
    let state = prop_oneof![most_records as u32 / 2 => select(CLOSED.to_vec()), 2 => select([&WAITING[..], &RUNNING].concat())];
    let start = prop::option::weighted(0.97, select(vec![-3 * DAY, -DAY, -70, -10, 0, 30]));
    let pod = select(vec![Probe::Nothing, idle_pod(), running_pod()]);
    (vec((0..40_u8, state, start), 0..most_records), pod).prop_map(|(records, pod)| {
        records.into_iter().fold(world().pod(pod), |world, (shape, state, start)| match shape {
            0 if world.records.len() < 3 => world.unreadable(RecordKind::Booking),
            1 => world.storage(state),
            2 => world.storage(state).on_another_peer(),
            3 => world.booking_at(state, start.map(at)).ending(Some(at(DAY))),
            4..20 => world.execution_at(state, start.map(at)),
            _ => world.booking_at(state, start.map(at)),
        })
    })
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_summary_passes_exactly_the_groups_that_are_healthy_in_full(world in worlds(6)) {
        let triage = triage(world.id.clone(), summary(&world.records), &world.policy, world.moment);
        prop_assert_eq!(triage.is_healthy, world.verdict().is_healthy());
        let has_undated = world.records.undated().next().is_some();
        prop_assert_eq!(triage.needs_expiry, has_undated || !world.expiries().0.is_empty());
    }

    #[test]
    fn compacting_changes_no_answer_however_the_records_arrive(world in worlds(120), split in 0..60_usize) {
        let world = world.retaining(retention(0, 0, 10)).with([namespace(), account(), bucket()]);
        let mut compact = world.clone();
        compact.records.compact();
        compact.records.sort();
        prop_assert_eq!(compact.verdict(), world.verdict());
        prop_assert_eq!(compact.expiries(), world.expiries());
        prop_assert_eq!(compact.steps(), world.steps());
        prop_assert_eq!(compact.next_clock(), world.next_clock());
        prop_assert_eq!(compact.seen().is_booked(NOW), world.seen().is_booked(NOW));

        let mut streamed = world.records.clone();
        streamed.bookings.reverse();
        let late = streamed.bookings.split_off(split.min(streamed.bookings.len()));
        streamed.compact();
        streamed.bookings.extend(late);
        streamed.compact();
        streamed.sort();
        prop_assert_eq!(streamed, compact.records);
    }
}

#[test]
fn a_long_history_is_held_as_a_few_records_and_a_count() {
    let mut records =
        (0..5000).fold(world(), |world, age| world.booking_at(Success, Some(at(-age)))).records;
    records.compact();
    assert_eq!((records.bookings.len(), records.len()), (Records::LATEST, 5000));
}

#[test]
fn pages_are_full_and_cover_a_backlog_hour_by_hour() {
    let pages = (0..7).map(|hour| BacklogPage::first(100).of_backlog(1234, at(hour * 60)));
    let taken: BTreeSet<_> =
        pages.flat_map(|BacklogPage { skip, size }| skip..skip + size).collect();
    assert_eq!(taken, (0..1234).collect());
    assert_eq!(BacklogPage::first(0).of_backlog(0, NOW), BacklogPage { skip: 0, size: 100 });
}
