//! The order of teardown, what waits for what, and unsticking.

use super::*;

#[test]
fn kubeconfig_secret_goes_with_its_namespace_since_deleting_it_restarts_admiralty() {
    finished().with([namespace(), target("a"), secret("a").marked("2020-01-01")]).plans(&[
        "await secret kube-a: with_namespace",
        "delete target a",
        "delete namespace <id>",
    ]);
}

#[test]
fn proxy_pod_that_would_be_replaced_goes_just_after_its_namespace() {
    let detail = Detail::ProxyPod { may_delete: true, is_replaced: true };
    finished().with([namespace(), target("a"), Resource { detail, ..proxy_pod(true) }]).plans(&[
        "delete target a",
        "delete namespace <id>",
        "delete pod proxy",
    ]);
}

#[test]
fn ready_node_needs_a_person_only_once_its_target_and_namespace_are_gone() {
    let reason = |others: &[Resource]| {
        finished().with([ready_node()]).with(others.to_vec()).reason_for(Kind::Node).unwrap().code()
    };
    assert_eq!(reason(&[namespace(), target("a")]), "target_remains");
    assert_eq!(reason(&[namespace().terminating(NOW)]), "agent_restarting");
    assert_eq!(reason(&[]), "node_ready");
}

#[test]
fn proxy_pod_goes_first_if_it_may_and_never_without_its_namespace() {
    let world = |pod| finished().with([namespace(), target("a"), pod]);
    let rest = ["delete target a", "delete namespace <id>"];
    for (pod, step) in [
        (proxy_pod(true), "delete pod proxy"),
        (proxy_pod(false), "await pod proxy: with_namespace"),
        (proxy_pod(true).terminating(at(-5)), "await pod proxy: stuck"),
    ] {
        world(pod).plans(&[&[step][..], &rest].concat());
    }
    world(proxy_pod(true).terminating(at(-5) + TICK)).plans(&[
        "await pod proxy: terminating",
        "await target a: proxy_pod_remains",
        "await namespace <id>: proxy_pod_remains",
    ]);
    finished().with([namespace(), target("a").marked("true"), proxy_pod(true)]).plans(&[
        "keep pod proxy: keep_marker",
        "keep target a: keep_marker",
        "keep namespace <id>: keep_marker",
    ]);
}

#[test]
fn terminating_resource_is_not_deleted_again() {
    finished().with([namespace().terminating(at(-1)), unbound_claim(), binding()]).plans(&[
        "await namespace <id>: terminating",
        "await claim data: with_namespace",
        "delete binding admiralty-source-<id>-peer",
    ]);
}

#[test]
fn terminating_resource_is_stuck_once_stuck_after_is_reached() {
    let world = finished().with([retain_volume("scratch-<id>").terminating(NOW)]);
    world.clone().at(at(-60)).plans(&["await volume scratch-<id>: terminating"]);
    world.clone().at(at(5) - TICK).plans(&["await volume scratch-<id>: terminating"]);
    world.at(at(5)).plans(&["await volume scratch-<id>: stuck"]);
}

#[test]
fn stuck_namespace_names_what_blocks_it() {
    let blockers = vec![Blocker::NamespaceFinalizer { finalizer: "example.org/hold".to_owned() }];
    let detail = Detail::Namespace { blockers: blockers.clone(), may_hide_snapshots: false };
    let world = finished().with([Resource { detail, ..namespace().terminating(at(-10)) }]);
    assert_eq!(world.reason_for(Kind::Namespace), Some(Reason::Stuck { since: at(-10), blockers }));
}

#[test]
fn node_waits_for_a_terminating_target() {
    finished().with([target("a"), target("b").terminating(NOW), dead_node()]).plans(&[
        "delete target a",
        "await target b: terminating",
        "await node admiralty-<id>-peer: target_remains",
    ]);
}

#[test]
fn node_stays_while_a_target_stays() {
    let world = |target| finished().with([target, dead_node()]);
    world(target("peer").marked("true"))
        .plans(&["keep target peer: keep_marker", "keep node admiralty-<id>-peer: target_remains"]);
    world(target("peer").unread())
        .plans(&["keep target peer: read_failed", "keep node admiralty-<id>-peer: read_failed"]);
}

#[test]
fn volume_waits_only_for_its_own_claim() {
    let world = finished().with([unbound_claim().called("other"), retain_volume("scratch-<id>")]);
    world.plans(&["await claim other: with_namespace", "delete volume scratch-<id>"]);
}

#[test]
fn foreign_volume_is_left_to_its_reclaim_policy() {
    let world = || finished().with([namespace(), claim("pv")]);
    let (namespace, claim) = ("delete namespace <id>", "await claim data: with_namespace");
    let (follows, stays) = ("await volume pv: with_namespace", "keep volume pv: foreign_volume");
    world().with([dynamic_volume("pv").foreign()]).plans(&[namespace, claim, follows]);
    world().with([retain_volume("pv").foreign()]).plans(&[namespace, claim, stays]);
    finished().with([dynamic_volume("pv").foreign()]).plans(&[stays]);
}

#[test]
fn volume_named_for_the_group_but_claimed_elsewhere_is_a_look_alike() {
    let world = finished().with([unrelated_volume("scratch-<id>")]);
    world.plans(&["keep volume scratch-<id>: look_alike"]);
}

#[test]
fn node_or_volume_seen_without_its_details_is_kept() {
    let bare = |resource| Resource { detail: Detail::None, ..resource };
    finished().with([dead_node(), retain_volume("scratch-<id>")].map(bare)).plans(&[
        "keep node admiralty-<id>-peer: node_ready",
        "keep volume scratch-<id>: foreign_volume",
    ]);
}

#[test]
fn replicated_bucket_stays_and_its_account_goes() {
    let world = finished().with([account(), replicated_bucket()]);
    world.plans(&["delete account key", "keep bucket <id>: replicated"]);
}

#[test]
fn failed_read_of_a_bucket_holds_only_the_bucket() {
    finished().with([namespace(), account(), bucket().unread()]).plans(&[
        "delete namespace <id>",
        "delete account key",
        "keep bucket <id>: read_failed",
    ]);
}

/// A Finished run whose namespace has been Terminating for the 30 minutes of `unstick_after`.
fn stuck() -> World {
    let mut world = finished().with([namespace().terminating(at(-30))]);
    world.policy.unstick_after = Some(minutes(30));
    world
}

const STUCK: &str = "await namespace <id>: stuck";
const NOT_FORCED: &[&str] =
    &[STUCK, "await finalizer settings: with_namespace", "await pod step: with_namespace"];

#[test]
fn nothing_is_forced_unless_unsticking_is_switched_on() {
    let mut world = stuck().with([finalizer(), pod_on(NODE)]).at(at(30 * DAY));
    world.policy.unstick_after = None;
    world.plans(NOT_FORCED);
}

#[test]
fn unsticking_begins_once_unstick_after_is_reached() {
    let world = stuck().with([finalizer(), pod_on(NODE)].map(|it| it.terminating(at(-30))));
    world.plans(&[STUCK, "delete finalizer settings", "delete pod step"]);
    world.at(NOW - TICK).plans(NOT_FORCED);
}

#[test]
fn namespace_that_is_not_terminating_is_not_unstuck() {
    let world = World { resources: vec![namespace(), finalizer()], ..stuck() };
    world.plans(&["delete namespace <id>", "await finalizer settings: with_namespace"]);
}

#[test]
fn pod_is_forced_only_off_a_dead_virtual_node_of_its_own_group() {
    let forced = |node: &str, listed: &[Resource]| {
        stuck().with([pod_on(node)]).with(listed.to_vec()).reason_for(Kind::Pod).is_none()
    };
    assert!(forced(NODE, &[]));
    assert!(forced(NODE, &[dead_node()]));
    assert!(forced(NODE, &[ready_node().called("admiralty-<id>-other")]));
    assert!(forced(NODE, &[target("peer").called(NODE)]));
    assert!(!forced(NODE, &[ready_node()]));
    assert!(!forced(NODE, &[dead_node().foreign()]));
    assert!(!forced("worker-1", &[]));
    assert!(!forced(&format!("admiralty-{OTHER_ID}-peer"), &[]));
}

#[test]
fn live_group_is_not_unstuck() {
    let world = stuck().execution(Started).with([finalizer()]);
    world.plans(&["keep namespace <id>: live", "keep finalizer settings: live"]);
}

#[test]
fn marked_claim_stops_unsticking() {
    stuck().with([unbound_claim().marked("true"), finalizer()]).plans(&[
        STUCK,
        "keep claim data: keep_marker",
        "keep finalizer settings: keep_marker",
    ]);
}
