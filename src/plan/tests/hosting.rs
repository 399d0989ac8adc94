//! Whether this peer hosts a run's storage.

use super::*;

fn hosting(world: World) -> Hosting {
    world.seen().hosting
}

#[test]
fn storage_is_hosted_here_only_by_a_storage_booking_addressed_to_this_peer() {
    assert_eq!(hosting(world().storage(Success)), Hosting::Here);
    assert_eq!(hosting(world().storage(Success).on_another_peer().storage(Draft)), Hosting::Here);
    assert_eq!(hosting(world().execution(Success)), Hosting::NotHere);
    assert_eq!(hosting(finished().on_another_peer().booking(Success)), Hosting::NotHere);
    assert_eq!(hosting(finished().amend(|booking| booking.destination = None)), Hosting::NotHere);
}

#[test]
fn booking_of_a_storage_document_is_for_storage_whatever_its_type() {
    let booked = |resource: &str, resource_type| {
        let mut world = world().booking(Success).amend(|booking| {
            booking.resource_id = Some(RecordId::text(resource));
            booking.resource_type = resource_type;
        });
        world.site.storage_resources.insert(RecordId::text("minio"));
        hosting(world)
    };
    assert_eq!(booked("minio", None), Hosting::Here);
    assert_eq!(booked("minio", Some(COMPUTE)), Hosting::Here);
    assert_eq!(booked("cluster", None), Hosting::NotHere);
}

#[test]
fn unknown_local_peer_keeps_the_storage_and_nothing_else() {
    finished().peer_unknown().with([namespace(), account(), bucket()]).plans(&[
        "delete namespace <id>",
        "keep account key: peer_unknown",
        "keep bucket <id>: peer_unknown",
    ]);
}

#[test]
fn unknown_local_peer_is_not_blamed_when_no_storage_was_booked() {
    assert_eq!(hosting(world().booking(Success).peer_unknown()), Hosting::NotHere);
}

#[test]
fn operator_stands_in_for_a_storage_booking_only_when_there_is_no_booking() {
    let (goes, stays) = (["delete bucket <id>"], ["keep bucket <id>: not_hosted_here"]);
    world().released().with([bucket()]).plans(&goes);
    world().execution(Success).released().with([bucket()]).plans(&goes);
    world().execution(Success).with([bucket()]).plans(&stays);
    world().unreadable(RecordKind::Booking).released().with([bucket()]).plans(&stays);
    finished().on_another_peer().released().with([bucket()]).plans(&stays);
}
