//! What holds back a finished run: keep markers and the cap.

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
    let admitted = ["a", "a", "b", "c", "a", "b", "c"].map(|id| {
        caps.admit_teardown(&GroupId::of_record(id), Location::Cluster, &Stored::default())
    });
    assert_eq!(admitted, [true, true, true, false, true, true, false]);
    assert!(!caps.admit_expiry(&RecordId::text("a")));
}
