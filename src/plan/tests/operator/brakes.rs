//! What holds back a Finished group: keep markers, the cap and back-off.

use crate::plan::tests::*;

#[test]
fn marker_on_the_namespace_keeps_the_whole_group() {
    finished()
        .with([namespace().marked("true"), target("peer"), binding(), dead_node()])
        .with([retain_volume("scratch-<id>"), account(), bucket()])
        .plans(&[
            "keep target peer: keep_marker",
            "keep namespace <id>: keep_marker",
            "keep binding admiralty-source-<id>-peer: keep_marker",
            "keep node admiralty-<id>-peer: keep_marker",
            "keep volume scratch-<id>: keep_marker",
            "keep account key: keep_marker",
            "keep bucket <id>: keep_marker",
        ]);
}

#[test]
fn marker_on_anything_that_would_go_with_the_namespace_keeps_the_namespace() {
    let shared = retain_volume("shared").foreign();
    let own = retain_volume("scratch-<id>");
    for inside in [secret("peer"), target("peer"), source(), unbound_claim(), own, shared] {
        let (on, name) = (inside.kind(), inside.id.name.clone());
        let world = finished().with([namespace(), binding(), bucket(), inside.marked("true")]);
        let marker = Some(Reason::KeepMarker { on, name, until: None });
        assert_eq!(world.reason_for(on), marker);
        assert_eq!(world.reason_for(Kind::Namespace), marker);
        assert_eq!(world.reason_for(Kind::Binding), marker);
        assert_eq!(world.reason_for(Kind::Bucket), None);
    }
}

#[test]
fn secret_that_cannot_be_read_may_be_marked_so_it_keeps_the_namespace() {
    finished().with([secret("peer").unread(), target("peer"), namespace(), bucket()]).plans(&[
        "keep secret kube-peer: read_failed",
        "keep target peer: read_failed",
        "keep namespace <id>: read_failed",
        "delete bucket <id>",
    ]);
}

#[test]
fn marker_outside_the_namespace_keeps_only_what_carries_it() {
    let marked = [binding(), dead_node(), bucket()].map(|resource| resource.marked("true"));
    finished().with([namespace(), account()]).with(marked).plans(&[
        "delete namespace <id>",
        "keep binding admiralty-source-<id>-peer: keep_marker",
        "keep node admiralty-<id>-peer: keep_marker",
        "delete account key",
        "keep bucket <id>: keep_marker",
    ]);
}

#[test]
fn marker_on_a_look_alike_holds_nothing_of_the_group() {
    let copy = namespace().called("<id>-copy").foreign().marked("true");
    finished().with([namespace(), copy, unrelated_volume("old-<id>").marked("true")]).plans(&[
        "delete namespace <id>",
        "keep namespace <id>-copy: look_alike",
        "keep volume old-<id>: look_alike",
    ]);
}

#[test]
fn claim_and_volume_stay_for_as_long_as_their_namespace_does() {
    finished()
        .with([namespace(), source().marked("true")])
        .with([claim("scratch-<id>"), retain_volume("scratch-<id>")])
        .plans(&[
            "keep source peer: keep_marker",
            "keep namespace <id>: keep_marker",
            "keep claim data: keep_marker",
            "keep volume scratch-<id>: keep_marker",
        ]);
}

#[test]
fn dated_marker_keeps_through_its_whole_day() {
    let midnight = at(12 * 60);
    let world = finished().with([namespace().marked("2026-06-01")]).at(midnight - TICK);
    world.plans(&["keep namespace <id>: keep_marker"]);
    assert_eq!(world.reason_for(Kind::Namespace).and_then(|why| why.until()), Some(midnight));
    world.at(midnight).plans(&["delete namespace <id>"]);
}

#[test]
fn marker_that_cannot_be_understood_keeps_and_false_does_not() {
    finished().with([bucket().marked("no")]).plans(&["keep bucket <id>: malformed_marker"]);
    finished().with([bucket().marked("false")]).plans(&["delete bucket <id>"]);
}

#[test]
fn marker_does_not_stop_expiry() {
    let world = world().booking(Scheduled).with([namespace().marked("true")]);
    world.plans(&["expire b1 to FAILURE", "keep namespace <id>: keep_marker"]);
}

#[test]
fn caps_admit_up_to_their_size_and_count_each_item_once() {
    let mut caps = Caps::new(2, 0, 1);
    let admitted = ["a", "a", "b", "c", "a", "b", "c"]
        .map(|id| caps.admit_teardown(&GroupId::of_record(id), &Part::Cluster, false));
    assert_eq!(admitted, [true, true, true, false, true, true, false]);
    assert!(!caps.admit_expiry(&world().id, &RecordId::text("a")));
}

/// Fails the bucket at `now`, and says when it may be tried again.
fn fail(backoff: &mut Backoff, now: Timestamp) -> Timestamp {
    backoff.prune(now);
    backoff.failed(&bucket().id, &Reason::Failed("refused".to_owned()), now);
    backoff.hold(&bucket().id, now).and_then(|reason| reason.until()).expect("a pause")
}

#[test]
fn back_off_doubles_from_a_minute_to_an_hour() {
    let (mut backoff, mut now) = (Backoff::default(), NOW);
    for pause in [1, 2, 4, 8, 16, 32, 60, 60] {
        let next = fail(&mut backoff, now);
        assert_eq!(elapsed(now, next), minutes(pause));
        now = next;
    }
}

#[test]
fn back_off_is_forgotten_an_hour_after_it_ran_out() {
    for (second_failure, pause) in [(at(61) - TICK, 2), (at(61), 1)] {
        let mut backoff = Backoff::default();
        fail(&mut backoff, NOW);
        assert_eq!(elapsed(second_failure, fail(&mut backoff, second_failure)), minutes(pause));
    }
}

#[test]
fn back_off_holds_only_the_step_that_failed_and_only_until_it_runs_out() {
    let mut world = finished().with([namespace(), bucket()]).at(at(1) - TICK);
    fail(&mut world.backoff, NOW);
    world.plans(&["delete namespace <id>", "keep bucket <id>: backing_off"]);
    assert_eq!(
        world.reason_for(Kind::Bucket),
        Some(Reason::BackingOff { until: at(1), cause: "refused".to_owned() })
    );
    world.at(at(1)).plans(&["delete namespace <id>", "delete bucket <id>"]);
}

#[test]
fn recreated_resource_does_not_inherit_a_back_off() {
    let mut world = finished().with([bucket().recreated()]);
    fail(&mut world.backoff, NOW);
    world.plans(&["delete bucket <id>"]);
}

#[test]
fn bucket_that_was_too_large_to_list_is_not_shown_as_a_failed_delete() {
    let mut world = finished().with([bucket()]);
    world.backoff.failed(&bucket().id, &Reason::TooLarge, NOW);
    world.plans(&["keep bucket <id>: too_large"]);
}
