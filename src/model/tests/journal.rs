use super::*;
use crate::model::journal::Action;

fn expire() -> Action {
    let (start, from, to) = (timestamp("2026-06-01T12:00:00Z"), State::Scheduled, State::Failure);
    Action::Expire { booking: "b1".to_owned(), start, from, to }
}

fn delete(kind: Kind, uid: Option<&str>) -> Action {
    Action::Delete { resource: resource_id(kind, "x", Some("main"), uid) }
}

/// Keys are stored, so two versions of the watchdog have to agree on them.
#[test]
fn key_names_exactly_what_is_acted_on() {
    assert_eq!(expire().key(&group()), "booking/b1/SCHEDULED/1780315200000");
    assert_eq!(delete(Kind::Bucket, Some("7")).key(&group()), format!("bucket/{ID}/main/x/7"));
    assert_eq!(delete(Kind::Account, None).key(&group()), format!("account/{ID}/main/x/-"));
}

#[test]
fn expiry_sorts_before_every_delete() {
    assert!(expire().kind() < delete(Kind::Secret, None).kind());
}

#[test]
fn action_reads_as_an_order() {
    assert_eq!(expire().to_string(), "expire booking b1 (SCHEDULED to FAILURE)");
    assert_eq!(delete(Kind::Bucket, None).to_string(), "delete bucket x on main");
}
