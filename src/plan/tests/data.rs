//! What else counts as data: snapshots, and disks that something else also uses.

use super::*;

const AT_ONCE: Preview = Preview { with_volumes: true, now: true };

fn waiting(resources: impl IntoIterator<Item = Resource>) -> World {
    finished().ending(None).setting(default_waits()).with(resources).scanned()
}

#[test]
fn namespace_that_has_or_may_hide_a_snapshot_waits_as_a_volume_does_also_after_a_plain_release() {
    let detail = Detail::Namespace { blockers: Vec::new(), may_hide_snapshots: true };
    for world in [waiting([namespace(), snapshot()]), waiting([Resource { detail, ..namespace() }])]
    {
        assert_eq!(world.due(Kind::Namespace), Some(7 * DAY));
        assert_eq!(
            world.clone().with_release(Preview::default()).due(Kind::Namespace),
            Some(7 * DAY)
        );
        assert_eq!(world.with_release(AT_ONCE).due(Kind::Namespace), Some(0));
    }
}

#[test]
fn snapshot_is_deleted_with_its_namespace_and_its_marker_protects_that() {
    let world = finished().with([namespace(), snapshot()]);
    world.plans(&["delete namespace <id>", "await snapshot results: with_namespace"]);
    let marked = world.clone().marking(Kind::Snapshot, "true");
    marked.plans(&["keep namespace <id>: keep_marker", "keep snapshot results: keep_marker"]);
    assert_eq!(world.refusal(&namespace(), &marked), Some("keep_marker"));
}

#[test]
fn snapshot_that_is_taken_just_before_the_delete_stops_it() {
    let planned = waiting([namespace()]).at(at(DAY));
    assert_eq!(planned.refusal(&namespace(), &planned), None);
    assert_eq!(
        planned.refusal(&namespace(), &planned.clone().with([snapshot()])),
        Some("retained")
    );
}

#[test]
fn shared_disk_keeps_its_volume_and_the_namespace_too_if_that_would_erase_it() {
    let world = |volume: Resource| finished().with([namespace(), claim("pv"), volume.shared()]);
    world(retain_volume("pv")).plans(&[
        "delete namespace <id>",
        "await claim data: with_namespace",
        "keep volume pv: shared_disk",
    ]);
    for volume in [dynamic_volume("pv"), provisioned_volume(false, None)] {
        world(volume).plans(&[
            "keep namespace <id>: shared_disk",
            "keep claim data: shared_disk",
            "keep volume pv: shared_disk",
        ]);
    }
    assert_eq!(
        world(dynamic_volume("pv")).reason_for(Kind::Namespace).unwrap().to_string(),
        "volume pv has the same disk as volume other"
    );
}

#[test]
fn no_release_overrules_a_shared_disk() {
    let world = waiting([namespace(), claim("pv"), dynamic_volume("pv"), bucket()]);
    let mut released = world.with_release(AT_ONCE);
    released.resources[2] = dynamic_volume("pv").shared();
    released.plans(&[
        "keep namespace <id>: shared_disk",
        "keep claim data: shared_disk",
        "keep volume pv: shared_disk",
        "delete bucket <id>",
    ]);
}

#[test]
fn disk_that_is_no_longer_shared_gets_a_warning() {
    let resources = |volume| vec![namespace(), claim("pv"), volume];
    let shared = waiting(resources(dynamic_volume("pv").shared())).at(at(10 * DAY));
    let world = World { resources: resources(dynamic_volume("pv")), ..shared };
    assert_eq!([Kind::Namespace, Kind::Volume].map(|kind| world.due(kind)), [Some(11 * DAY); 2]);
}
