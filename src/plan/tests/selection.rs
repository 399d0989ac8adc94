//! Which runs each scan takes.

use super::*;

/// What becomes of the run in a scan with that selection, if a listing names it.
fn taken(world: &World, selection: Selection) -> &'static str {
    let (request, stored) = (Request { selection, ..applying(1) }, world.stored());
    let (id, now) = (&world.id, world.moment.now);
    let mut selected = Selected::new(&request, &stored, now);
    if !world.resources.is_empty() {
        let triage = triage(id.clone(), summary(&world.records), &world.policy, world.moment);
        selected.add(id.clone(), triage, world.seen().owns_anything(), &request, &stored, now);
    }
    let recorded = selected.if_recorded.iter().filter(|_| !world.records.is_empty());
    selected.add_recorded(recorded.map(|(id, _)| id.clone()).collect());
    let sets =
        [(&selected.groups, "read"), (&selected.healthy, "healthy"), (&selected.idle, "idle")];
    sets.into_iter().find(|(set, _)| set.contains(id)).map_or("ignored", |(_, name)| name)
}

/// By the bookings scan, the infra scan and `list`.
fn taken_by_each(world: World) -> [&'static str; 3] {
    [Selection::Due, Selection::Unhealthy, Selection::All].map(|it| taken(&world, it))
}

/// Its namespace is due at minute 10.
fn waiting() -> World {
    finished().setting(retention(10, 0, 60)).with([namespace(), bucket()]).scanned()
}

#[test]
fn healthy_run_is_read_only_to_list_it() {
    let running = world().execution(Started).with([namespace()]);
    assert_eq!(taken_by_each(running), ["healthy", "healthy", "read"]);
}

#[test]
fn newly_finished_run_is_read_by_every_scan() {
    assert_eq!(taken_by_each(finished().with([namespace()])), ["read"; 3]);
    assert_eq!(taken_by_each(world().booking(Success).with([namespace()])), ["read"; 3]);
}

#[test]
fn run_that_only_waits_or_needs_attention_is_left_to_the_infra_scan() {
    let stale = world().execution_at(Started, Some(at(-3 * DAY))).with([namespace()]);
    let kept = waiting().ordered(keep(ID, None)).scanned().at(at(DAY));
    let kept_without_retention = finished().with([namespace().marked("true")]).scanned();
    for world in [waiting(), stale, kept, kept_without_retention, world().with([namespace()])] {
        assert_eq!(taken_by_each(world), ["idle", "read", "read"]);
    }
}

#[test]
fn bookings_scan_takes_a_run_at_its_first_deadline_as_pauses_have_moved_it() {
    let taken_at = |world: World, now| taken(&world.at(now), Selection::Due);
    assert_eq!([at(10) - TICK, at(10)].map(|now| taken_at(waiting(), now)), ["idle", "read"]);
    let paused = || waiting().paused(2, 7);
    assert_eq!([at(15) - TICK, at(15)].map(|now| taken_at(paused(), now)), ["idle", "read"]);
}

#[test]
fn bookings_scan_waits_for_a_retry_time_and_follows_a_teardown_that_is_under_way() {
    for world in [waiting().at(at(10)), finished().with([namespace()]).at(at(10))] {
        let failed = world.tried(&namespace(), Outcome::Failed);
        assert_eq!(taken(&failed, Selection::Due), "idle");
        assert_eq!(taken(&failed.at(at(11)), Selection::Due), "read");
    }
    let gone = World { resources: Vec::new(), ..waiting().tried(&namespace(), Outcome::Accepted) };
    assert_eq!(taken_by_each(gone), ["read"; 3]);
}

#[test]
fn id_that_owns_nothing_is_a_run_only_if_it_has_a_record() {
    let mention = || [bucket().called("backup-<id>").foreign()];
    assert_eq!(taken_by_each(world().with(mention())), ["ignored"; 3]);
    let recorded = world().booking(Success).with(mention());
    assert_eq!(taken_by_each(recorded), ["ignored", "read", "read"]);
}

#[test]
fn command_about_some_runs_takes_no_other() {
    let (world, other) = (waiting().at(at(10)), GroupId::of_record(OTHER_ID));
    let selected =
        Selected::new(&applying(1).about([other.clone()].into()), &world.stored(), at(10));
    assert_eq!(Vec::from_iter(selected.groups), [other]);
}
