//! How long a finished run's resources are retained, and the one deadline of each.

use crate::plan::tests::*;

#[test]
fn each_kind_is_retained_for_its_own_period() {
    let world = finished().retaining(retention(10, 20, 30));
    let world = world.with([namespace(), retain_volume("scratch-<id>"), bucket()]).scanned();
    for (kind, until) in [(Kind::Namespace, at(10)), (Kind::Volume, at(20)), (Kind::Bucket, at(30))]
    {
        let retained = Some(Reason::Retained { of: kind, until, is_warning: false });
        assert_eq!(world.clone().at(until - TICK).reason_for(kind), retained);
        assert_eq!(world.clone().at(until).reason_for(kind), None);
    }
}

#[test]
fn retained_namespace_keeps_its_admiralty_link() {
    let world = finished().retaining(retention(10, 0, 0));
    world.with([namespace(), target("peer"), binding(), dead_node(), bucket()]).plans(&[
        "keep target peer: retained",
        "keep namespace <id>: retained",
        "keep binding admiralty-source-<id>-peer: retained",
        "keep node admiralty-<id>-peer: retained",
        "delete bucket <id>",
    ]);
}

#[test]
fn account_is_revoked_while_its_bucket_is_retained() {
    let world = finished().retaining(retention(0, 0, 10)).with([account(), bucket()]);
    world.plans(&["delete account key", "keep bucket <id>: retained"]);
}

#[test]
fn no_retention_holds_nothing_even_when_the_clock_steps_back() {
    let world = finished().retaining(retention(0, 0, 10)).with([namespace()]);
    world.at(at(-1)).plans(&["delete namespace <id>"]);
}

#[test]
fn any_failure_selects_the_failed_retention() {
    let plans = |world: World, expected| {
        let mut world = world.with([namespace()]);
        world.policy.retention_rules.failed = periods(retention(10, 0, 0));
        world.plans(expected);
    };
    plans(finished().booking(Cancelled).booking(Forgotten), &["delete namespace <id>"]);
    plans(finished().execution(Failure), &["keep namespace <id>: retained"]);
    plans(finished().booking(Failure), &["keep namespace <id>: retained"]);
    plans(world().booking(Scheduled), &["expire b1 to FAILURE", "keep namespace <id>: retained"]);
}

#[test]
fn volume_retention_holds_the_namespace_only_if_data_would_go_with_it() {
    let hold = |storage: &[Resource]| {
        let world = finished().retaining(retention(0, 20, 0)).with([namespace()]);
        world.with(storage.to_vec()).reason_for(Kind::Namespace)
    };
    let retained = Some(Reason::Retained { of: Kind::Volume, until: at(20), is_warning: false });
    assert_eq!(hold(&[claim("pv"), dynamic_volume("pv").foreign()]), retained);
    assert_eq!(hold(&[claim("unseen"), retain_volume("pv")]), retained);
    assert_eq!(hold(&[claim("pv"), retain_volume("pv")]), None);
    assert_eq!(hold(&[unbound_claim()]), None);
    assert_eq!(hold(&[]), None);
}

#[test]
fn namespace_reports_the_retention_that_ends_last() {
    for (periods, of) in
        [(retention(10, 20, 0), Kind::Volume), (retention(20, 10, 0), Kind::Namespace)]
    {
        let world = finished().retaining(periods).with([namespace(), claim("pv")]);
        assert_eq!(
            world.reason_for(Kind::Namespace),
            Some(Reason::Retained { of, until: at(20), is_warning: false })
        );
    }
}

#[test]
fn absurd_retention_lasts_until_the_end_of_time() {
    let world = finished().retaining(Retention { bucket: Duration::MAX, ..Retention::default() });
    let retained = Reason::Retained { of: Kind::Bucket, until: Timestamp::MAX, is_warning: false };
    assert_eq!(world.with([bucket()]).reason_for(Kind::Bucket), Some(retained));
}

#[test]
fn last_date_is_not_known_when_cancelled_future_runs_have_pushed_it_out() {
    let old = world().execution_at(Success, Some(at(-90 * DAY)));
    let yesterday = old.execution_at(Cancelled, Some(at(-DAY)));
    let mut world =
        (1..=25).fold(yesterday, |world, day| world.execution_at(Cancelled, Some(at(day * DAY))));
    assert_eq!(world.records.last_date(NOW), Some(at(-DAY)));
    world.records.compact();
    assert_eq!(world.records.last_date(NOW), None);
}

/// First seen finished at [`NOW`] under the default waits, with a booking that ends at that minute.
fn marked(booked_end: i64) -> World {
    let resources = [namespace(), dead_node(), retain_volume("scratch-<id>"), account(), bucket()];
    finished().ending(Some(at(booked_end))).retaining(default_waits()).with(resources).scanned()
}

#[test]
fn default_deadlines_are_a_day_and_for_data_a_week() {
    let kinds = [Kind::Namespace, Kind::Node, Kind::Account, Kind::Volume, Kind::Bucket];
    assert_eq!(
        kinds.map(|kind| marked(-300).due(kind)),
        [1, 1, 1, 7, 7].map(|days| Some(days * DAY))
    );
}

#[test]
fn booked_time_comes_first_up_to_its_limit() {
    assert_eq!(marked(600).reason_for(Kind::Bucket), Some(Reason::Booked { until: at(600) }));
    assert_eq!(marked(600).due(Kind::Namespace), Some(DAY + 600));
    assert_eq!(marked(600).at(at(600)).reason_for(Kind::Bucket).unwrap().code(), "retained");
    assert_eq!(marked(300 * DAY).due(Kind::Namespace), Some(8 * DAY));
}

#[test]
fn deadline_is_the_latest_of_every_dated_hold_and_none_while_one_has_no_end() {
    let kept = |until| marked(-300).ordered(keep(ID, until));
    let deadlines =
        [Some(at(60)), Some(at(30 * DAY)), None].map(|until| kept(until).due(Kind::Bucket));
    assert_eq!(deadlines, [Some(7 * DAY), Some(30 * DAY), None]);

    let claims = [("a", "2026-06-03T12:00:00Z"), ("b", "2026-06-11T12:00:00Z")];
    let world =
        marked(-300).with(claims.map(|(name, date)| unbound_claim().called(name).marked(date)));
    assert_eq!([Kind::Namespace, Kind::Claim].map(|kind| world.due(kind)), [Some(10 * DAY); 2]);
    assert_eq!(world.with([target("peer")]).due(Kind::Node), Some(10 * DAY));
    assert_eq!(finished().with([bucket()]).due(Kind::Bucket), Some(0));
    assert_eq!(crate::plan::tests::world().with([bucket()]).due(Kind::Bucket), None);
}

#[test]
fn virtual_node_that_is_ready_needs_nobody_while_its_group_waits() {
    let world =
        finished().retaining(retention(10, 0, 0)).with([ready_node(), target("peer")]).scanned();
    assert_eq!(world.reason_for(Kind::Node).unwrap().code(), "retained");
    assert_eq!(world.at(at(10)).reason_for(Kind::Node).unwrap().code(), "target_remains");
}

#[test]
fn paused_time_is_added_once_however_pauses_overlap() {
    let world = || marked(-300).at(at(500));
    assert_eq!(world().paused(60, 120).due(Kind::Namespace), Some(DAY + 60));
    assert_eq!(
        world().paused(60, 180).paused(90, 100).paused(120, 240).due(Kind::Namespace),
        Some(DAY + 180)
    );
    assert_eq!(world().paused(-600, -500).paused(-30, 30).due(Kind::Namespace), Some(DAY + 30));
    let nightly = (0..30).fold(world(), |world, day| world.paused(day * DAY + 60, day * DAY + 120));
    assert_eq!(
        [Kind::Namespace, Kind::Bucket].map(|kind| nightly.due(kind)),
        [Some(DAY + 60), Some(7 * DAY + 480)]
    );
    assert_eq!(
        marked(300 * DAY).at(at(500)).paused(60, 120).due(Kind::Namespace),
        Some(8 * DAY + 60)
    );
}

#[test]
fn pause_that_stands_moves_the_deadline_by_its_length_or_takes_it_away() {
    assert_eq!(marked(-300).ordered(pause(Some(at(240)))).due(Kind::Namespace), Some(DAY + 240));
    let paused = marked(-300).at(at(60)).ordered(pause(None)).at(at(30 * DAY));
    assert_eq!(paused.due(Kind::Namespace), None);
    assert_eq!(paused.reason_for(Kind::Namespace).unwrap().until(), Some(at(31 * DAY - 60)));
    let due_already = marked(-300).at(at(2 * DAY)).ordered(pause(Some(at(3 * DAY))));
    assert_eq!(due_already.due(Kind::Namespace), Some(3 * DAY));
}

#[test]
fn longer_of_the_clocks_periods_and_todays_applies() {
    assert_eq!(
        marked(-300).setting(Retention::default()).scanned().due(Kind::Bucket),
        Some(7 * DAY)
    );
    let month = retention(0, 0, 30 * 24 * 60);
    assert_eq!(marked(-300).setting(month).due(Kind::Bucket), Some(30 * DAY));
}

#[test]
fn look_that_fails_or_does_not_get_through_delays_all_that_has_a_retention_period() {
    let partial = |reach| Probe::Found(Writes { reach, ..Writes::default() });
    for (writes, code) in [
        (timed_out(), "read_failed"),
        (partial(Reach::CutShort), "interrupted"),
        (partial(Reach::TooLarge), "too_large"),
    ] {
        let mut world = finished()
            .retaining(retention(10, 0, 10))
            .with([namespace(), account(), bucket()])
            .scanned();
        world.activity.writes = writes;
        world.at(at(10)).plans(&[
            &format!("keep namespace <id>: {code}"),
            "delete account key",
            &format!("keep bucket <id>: {code}"),
        ]);
    }
}

#[test]
fn the_longest_matching_rule_replaces_the_default_and_unknown_names_get_the_longest_of_all() {
    let pattern = |text: Option<&str>| text.map(|text| WholeName::new(text).unwrap());
    let rule = |creator, workflow, bucket| RetentionRule {
        name: format!("of-{bucket}"),
        creator: pattern(creator),
        workflow: pattern(workflow),
        periods: Periods { bucket: Some(minutes(bucket)), ..Periods::default() },
    };
    let mut policy = world().setting(retention(5, 50, 50)).policy;
    policy.retention_rules.failed.bucket = Some(minutes(20));
    policy.retention_rules.named = vec![
        rule(Some("climate-lab"), None, 90),
        rule(None, Some("ci-.*"), 2),
        rule(Some("ada"), Some("etl|load"), 10),
    ];
    let lab = || PeerName::Known("climate-lab".into());
    for (state, workflow, creator, creator_name, expected) in [
        (Success, Some("tides"), Some("bob"), PeerName::None, 50),
        (Success, Some("ci-lint"), Some("bob"), PeerName::None, 2),
        (Success, Some("my-ci-lint"), Some("climate-lab2"), PeerName::None, 50),
        (Success, Some("ci-lint"), Some("climate-lab"), PeerName::None, 90),
        (Success, Some("etl"), Some("ada"), PeerName::None, 10),
        (Success, Some("etl-load"), Some("ada"), PeerName::None, 50),
        (Success, Some("tides"), Some("a-peers-id"), lab(), 90),
        (Success, Some("ci-lint"), Some("a-peers-id"), PeerName::Unreadable, 90),
        (Success, Some("ci-lint"), None, PeerName::None, 90),
        (Success, None, Some("bob"), PeerName::None, 50),
        (Failure, Some("ci-lint"), Some("bob"), PeerName::None, 20),
        (Failure, Some("tides"), Some("bob"), PeerName::None, 20),
    ] {
        let [workflow, creator] = [workflow, creator].map(|name| name.map(str::to_owned));
        let labels = Labels { source: None, workflow, creator, creator_name };
        let records = Records { labels, ..world().execution(state).records };
        assert_eq!(policy.retention_for(&records), retention(5, 50, expected), "{records:?}");
    }
    assert_eq!(policy.longest_retention(), retention(5, 50, 90));
}
