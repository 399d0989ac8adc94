//! How reasons read, and which of them call for a person.

use serde_json::json;

use super::*;

#[test]
fn reason_is_serialized_with_its_code_message_and_end() {
    assert_eq!(
        json!(Reason::Retained { of: Kind::Bucket, until: at(30), is_warning: false }),
        json!({
            "code": "retained",
            "message": "waiting for the bucket retention period to end",
            "until": "2026-06-01T12:30:00Z",
        })
    );
    assert_eq!(
        json!(Reason::PeerUnknown),
        json!({
            "code": "peer_unknown",
            "message": "the local peer is not known; set peer.id",
            "until": null,
        })
    );
}

#[test]
fn marker_reason_names_what_carries_the_marker() {
    let why = |value| {
        let world = finished().with([namespace(), unbound_claim().marked(value)]);
        world.reason_for(Kind::Namespace).expect("a hold").to_string()
    };
    assert_eq!(why("true"), "keep marker on claim data");
    assert_eq!(why("2026-06-01"), "keep marker on claim data until 2026-06-02T00:00:00Z");
    assert_eq!(
        why("yes"),
        "keep marker on claim data is \"yes\", which is not true, false, a date or a time"
    );
}

#[test]
fn stuck_reason_lists_every_blocker() {
    let blockers = vec![
        Blocker::ApiService { message: "metrics.k8s.io".to_owned() },
        Blocker::Pod { name: "step".to_owned(), node: "worker-1".to_owned() },
    ];
    assert_eq!(
        Reason::Stuck { since: NOW, blockers }.to_string(),
        "stuck terminating since 2026-06-01T12:00:00Z; \
         an APIService does not answer: metrics.k8s.io; \
         pod step is waiting for node worker-1 to confirm that it has stopped"
    );
}

#[test]
fn reason_is_passing_or_needs_attention_or_was_asked_for() {
    let hold = |world: World| world.verdict().hold().expect("a hold");
    for (reason, is_passing, needs_attention) in [
        (hold(world().booking(Started)), true, false),
        (Reason::Terminating { since: NOW }, true, false),
        (Reason::Retained { of: Kind::Bucket, until: NOW, is_warning: false }, false, false),
        (Reason::CapReached, false, false),
        (hold(world().booking(Scheduled)), false, true),
        (Reason::Unclaimed, false, true),
        (Reason::Stuck { since: NOW, blockers: Vec::new() }, false, true),
    ] {
        let actual = (reason.is_passing(), reason.needs_attention());
        assert_eq!(actual, (is_passing, needs_attention), "{reason}");
    }
}

#[test]
fn runbook_has_one_entry_for_each_reason_and_no_other() {
    let rows = include_str!("../../../docs/runbook.md").lines();
    let mut listed: Vec<_> =
        rows.filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    let mut codes = <Reason as strum::VariantNames>::VARIANTS.to_vec();
    listed.sort_unstable();
    codes.sort_unstable();
    assert_eq!(listed, codes);
}

#[test]
fn remedy_never_holds_an_id_that_a_shell_could_run() {
    let remedy = |id| Reason::Unclaimed.remedy(&GroupId::of_record(id), false).unwrap();
    assert!(remedy(ID).ends_with(&format!("release {ID}")));
    assert!(remedy("x; reboot").ends_with("release 'x; reboot'"));
}
