//! No deletion without warning: the formula, pauses, the ways to skip the warning, and failed reads.

use crate::plan::tests::*;

const PLAIN: Preview = Preview { with_volumes: false, now: false };
const AT_ONCE: Preview = Preview { with_volumes: false, now: true };

/// First seen at [`NOW`], so its namespace is due on day 1 and its bucket on day 7.
fn waiting() -> World {
    let old = world().storage(Success).amend(|it| (it.start, it.end) = (Some(at(-30 * DAY)), None));
    old.setting(default_waits()).with([namespace(), bucket()]).scanned()
}

/// On day 10, after a keep that has just been cleared.
fn cleared() -> World {
    waiting().ordered(keep(ID, None)).scanned().at(at(10 * DAY)).cleared()
}

fn deadlines(world: &World) -> [Option<i64>; 2] {
    [Kind::Namespace, Kind::Bucket].map(|kind| world.due(kind))
}

#[test]
fn whatever_ends_a_protection_gives_a_days_warning() {
    let later = |world: World| world.scanned().at(at(10 * DAY));
    for world in [
        cleared(),
        later(waiting().ordered(keep(ID, Some(at(30 * DAY))))).cleared(),
        later(waiting().marking(Kind::Bucket, "true")).marking(Kind::Bucket, "false"),
        later(waiting().marking(Kind::Namespace, "yes")).marking(Kind::Namespace, "false"),
        World { site: waiting().site, ..later(waiting().peer_unknown()) },
        World { resources: vec![bucket().recreated()], ..later(waiting()) },
    ] {
        let warning = Reason::Retained { of: Kind::Bucket, until: at(11 * DAY), is_warning: true };
        assert_eq!(world.reason_for(Kind::Bucket), Some(warning.clone()));
        let world = world.scanned().at(at(11 * DAY) - TICK).scanned();
        assert_eq!(world.reason_for(Kind::Bucket), Some(warning));
        assert_eq!(world.at(at(11 * DAY)).reason_for(Kind::Bucket), None);
    }
}

#[test]
fn warning_begins_only_when_an_applying_scan_stores_it() {
    assert_eq!(deadlines(&cleared().at(at(20 * DAY))), [Some(21 * DAY); 2]);
}

#[test]
fn warning_period_is_the_retention_if_that_is_shorter() {
    let world = finished().setting(retention(0, 0, 30)).with([namespace(), bucket()]);
    let world = world.ordered(keep(ID, None)).scanned().at(at(DAY)).cleared();
    assert_eq!(deadlines(&world), [Some(DAY), Some(DAY + 30)]);
}

#[test]
fn deadline_that_comes_closer_stops_at_the_stored_one_a_day_from_now_or_the_rules() {
    let cleared_at = |minute| {
        let kept = waiting().ordered(keep(ID, Some(at(10 * DAY)))).scanned();
        kept.at(at(minute)).cleared().due(Kind::Bucket)
    };
    assert_eq!([DAY, 8 * DAY, 10 * DAY - 60].map(cleared_at), [7, 9, 10].map(|it| Some(it * DAY)));
}

#[test]
fn what_is_inside_the_namespace_shares_its_deadline() {
    let world = cleared().scanned().at(at(10 * DAY + 60)).with([target("new"), source()]);
    assert_eq!([Kind::Target, Kind::Source].map(|kind| world.due(kind)), [Some(11 * DAY); 2]);
}

#[test]
fn run_keeps_the_longest_retention_that_a_scan_has_used() {
    let days = |count: u64| retention(0, 0, count * 24 * 60);
    let world = waiting().setting(days(30)).scanned().at(at(10 * DAY)).setting(days(9));
    assert_eq!(world.scanned().due(Kind::Bucket), Some(30 * DAY));
}

#[test]
fn pause_moves_a_warning_by_its_length_however_often_it_is_scanned() {
    for until in [None, Some(at(13 * DAY)), Some(at(20 * DAY))] {
        for scans in [&[][..], &[11 * DAY, 12 * DAY]] {
            let paused = cleared().scanned().at(at(10 * DAY + 60)).ordered(pause(until));
            let paused = scans.iter().fold(paused, |world, minute| world.at(at(*minute)).scanned());
            let resumed = paused.at(at(13 * DAY)).cleared();
            assert_eq!(deadlines(&resumed), [Some(14 * DAY - 60); 2], "{until:?} {scans:?}");
        }
    }
}

#[test]
fn warning_that_begins_in_a_pause_counts_from_its_end() {
    for until in [None, Some(at(20 * DAY))] {
        let resumed = cleared().ordered(pause(until)).scanned().at(at(13 * DAY)).cleared();
        assert_eq!(deadlines(&resumed), [Some(14 * DAY); 2]);
    }
}

#[test]
fn keep_that_ends_in_a_pause_leaves_the_time_that_it_had_left_up_to_a_day() {
    for (left, after_resume) in [(60, 60), (3 * DAY, DAY)] {
        let kept = waiting().ordered(keep(ID, Some(at(10 * DAY + left)))).scanned();
        let paused = kept.at(at(10 * DAY)).ordered(pause(None)).scanned();
        let resumed = paused.at(at(20 * DAY)).cleared();
        assert_eq!(deadlines(&resumed), [Some(20 * DAY + after_resume); 2]);
    }
}

#[test]
fn release_now_and_backdate_skip_the_warning_and_a_plain_release_all_but_the_datas() {
    let (now, warned) = (Some(10 * DAY), Some(11 * DAY));
    assert_eq!(deadlines(&cleared().with_release(AT_ONCE)), [now, now]);
    assert_eq!(deadlines(&cleared().with_release(PLAIN)), [now, warned]);
    // The scan that finds room under the cap is an ordinary one.
    assert_eq!(deadlines(&cleared().backdated()), [now, now]);
}

#[test]
fn nothing_skips_the_warning_of_what_a_keep_or_a_marker_protects_at_that_moment() {
    let end = "2026-06-11T13:00:00Z";
    let marked = cleared().marking(Kind::Bucket, end);
    let kept = cleared().ordered(keep(ID, end.parse().ok()));
    for world in
        [marked.clone().backdated(), kept.backdated(), marked.with_release(AT_ONCE).scanned()]
    {
        assert_eq!(world.at(at(10 * DAY + 60)).due(Kind::Bucket), Some(11 * DAY));
    }
}

#[test]
fn marker_that_comes_and_goes_after_a_release_gives_a_warning() {
    let released = cleared().with_release(AT_ONCE).scanned();
    let marked = released.marking(Kind::Bucket, "true").scanned().at(at(12 * DAY));
    assert_eq!(marked.marking(Kind::Bucket, "false").due(Kind::Bucket), Some(13 * DAY));
}

#[test]
fn backdate_with_a_saved_plan_skips_only_the_warning_of_what_the_plan_lists() {
    let request = Request { backdate: true, ..applying(1) };
    let planned = cleared().marking(Kind::Bucket, "true").plan_for(&request);
    let reviewed = Some(Reviewed::of([&planned], true));
    let timers = cleared().plan_for(&Request { reviewed, ..request }).timers;
    assert_eq!(deadlines(&World { timers, ..cleared() }), [Some(10 * DAY), Some(11 * DAY)]);
}

#[test]
fn failed_read_or_delete_leaves_a_stored_deadline_as_it_is() {
    let due = || waiting().at(at(7 * DAY));
    let mut unlooked = due();
    unlooked.activity.writes = timed_out();
    for world in [
        due().pod(timed_out()),
        World { resources: vec![namespace(), bucket().unread()], ..due() },
        unlooked,
        due().tried(&bucket(), Outcome::Failed),
    ] {
        assert!(world.reason_for(Kind::Bucket).is_some());
        assert_eq!(world.scanned().timers, waiting().timers);
    }
}

#[test]
fn what_cannot_be_read_may_be_marked_so_its_warning_does_not_begin() {
    let unread = World { resources: vec![bucket().unread()], ..cleared() };
    unread.plans(&["keep bucket <id>: read_failed"]);
    let read = World { resources: vec![bucket()], ..unread.scanned().at(at(12 * DAY)) };
    assert_eq!(read.due(Kind::Bucket), Some(13 * DAY));
}

#[test]
fn dated_keep_moves_the_stored_deadline_of_what_cannot_be_read() {
    let kept = waiting().pod(timed_out()).ordered(keep(ID, Some(at(30 * DAY)))).scanned();
    let cleared = kept.at(at(10 * DAY)).cleared().pod(Probe::Nothing);
    assert_eq!(deadlines(&cleared), [Some(11 * DAY); 2]);
}

#[test]
fn scan_replaces_only_the_deadlines_that_changed_at_backends_that_it_has_listed() {
    let replaced = |world: World, server| {
        let changes = TimerChanges::of(&[world.group_plan()], &world.stored(), &coverage(server));
        Vec::from_iter(changes.updated.into_iter().flat_map(|update| update.locations))
    };
    assert_eq!(replaced(waiting().at(at(30 * DAY)), Completeness::Complete), []);
    assert_eq!(replaced(cleared(), Completeness::Complete), [Location::Cluster, server()]);
    let without_minio = World { resources: vec![namespace()], ..cleared() };
    assert_eq!(replaced(without_minio, Completeness::Incomplete), [Location::Cluster]);
}
