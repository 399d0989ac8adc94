//! What stops a planned delete at the last moment.

use super::*;

/// Why `resource` stays, when it was listed beside its namespace and `fresh` is read just before.
fn stopped(resource: Resource, fresh: &[Resource]) -> Option<&'static str> {
    let beside = (resource.kind() != Kind::Namespace).then(namespace);
    let planned = finished().with(beside).with([resource.clone()]);
    planned.refusal(&resource, &finished().with(fresh.to_vec()))
}

#[test]
fn unchanged_or_vanished_namespace_stops_nothing() {
    for resource in [target("peer"), dead_node(), retain_volume("pv"), account(), bucket()] {
        assert_eq!(stopped(resource.clone(), &[namespace(), resource.clone()]), None);
        assert_eq!(stopped(resource.clone(), &[resource]), None);
    }
}

#[test]
fn namespace_marked_or_recreated_since_the_listing_stops_every_delete() {
    for resource in [target("peer"), dead_node(), retain_volume("pv"), account(), bucket()] {
        let marked = [namespace().marked("true"), resource.clone()];
        assert_eq!(stopped(resource.clone(), &marked), Some("keep_marker"));
        assert_eq!(
            stopped(resource.clone(), &[namespace().recreated(), resource]),
            Some("changed")
        );
    }
}

#[test]
fn namespace_that_appeared_since_the_listing_stops_the_delete() {
    let planned = finished().with([bucket()]);
    assert_eq!(planned.refusal(&bucket(), &planned.clone().with([namespace()])), Some("changed"));
}

#[test]
fn lapsed_marker_stops_nothing() {
    let fresh = [namespace(), bucket()].map(|resource| resource.marked("2026-05-31"));
    assert_eq!(stopped(bucket(), &fresh), None);
}

#[test]
fn claim_marked_since_the_listing_stops_the_namespace_but_not_the_node_or_account() {
    let fresh = [claim("pv").marked("true"), account()];
    assert_eq!(stopped(namespace(), &fresh), Some("keep_marker"));
    assert_eq!(stopped(target("peer"), &fresh), Some("keep_marker"));
    assert_eq!(stopped(dead_node(), &fresh), None);
    assert_eq!(stopped(account(), &fresh), None);
}

#[test]
fn volume_stays_when_its_own_claim_is_back() {
    assert_eq!(stopped(retain_volume("pv"), &[claim("pv")]), Some("claim_remains"));
    let (volume, planned) =
        (retain_volume("pv"), finished().with([claim("other").called("other")]));
    let planned = planned.with([volume.clone()]);
    assert_eq!(planned.refusal(&volume, &planned), None);
    assert_eq!(stopped(retain_volume("pv"), &[target("data")]), None);
}

#[test]
fn bucket_stays_when_it_was_marked_replicated_or_replaced() {
    assert_eq!(stopped(bucket(), &[bucket().marked("true")]), Some("keep_marker"));
    assert_eq!(stopped(bucket(), &[replicated_bucket()]), Some("replicated"));
    assert_eq!(stopped(bucket(), &[bucket().recreated()]), Some("changed"));
    assert_eq!(stopped(bucket(), &[]), Some("gone already"));
}

#[test]
fn account_stays_when_its_policy_is_no_longer_the_groups() {
    assert_eq!(stopped(account(), &[account().foreign()]), Some("changed"));
}

#[test]
fn claim_that_came_since_the_listing_stops_the_namespace_since_its_volume_was_not_read() {
    assert_eq!(stopped(namespace(), &[claim("pv")]), Some("changed"));
}

/// Why `resource` is not tried, when each of the `earlier` deletes ended in `attempt`.
fn unmet(resource: Resource, earlier: &[Resource], attempt: &Attempt) -> Option<Reason> {
    let plan = finished().with(earlier.to_vec()).with([resource.clone()]).group_plan();
    let deletes = earlier.iter().map(|earlier| (earlier.id.clone(), attempt.clone())).collect();
    Attempts { deletes, ..Attempts::default() }.hold_on(&resource, &plan)
}

#[test]
fn only_the_node_depends_on_an_earlier_step_and_only_on_its_targets() {
    let failed = &Attempt::failed("refused");
    let remains = Some(Reason::TargetRemains("peer".to_owned()));
    assert_eq!(unmet(dead_node(), &[secret("peer"), target("peer")], failed), remains);
    assert_eq!(unmet(dead_node(), &[target("peer")], &Attempt::Done), None);
    assert_eq!(
        unmet(dead_node(), &[secret("peer"), namespace(), target("x").foreign()], failed),
        None
    );
    assert_eq!(unmet(namespace(), &[target("peer")], failed), None);
    assert_eq!(unmet(bucket(), &[account()], failed), None);
}

#[test]
fn conflict_on_content_holds_the_namespace_and_one_on_the_namespace_holds_everything() {
    let conflict = &Attempt::Conflict(Reason::Changed);
    for content in [secret("peer"), target("peer"), source()] {
        assert_eq!(unmet(namespace(), &[content], conflict), Some(Reason::Changed));
    }
    assert_eq!(unmet(dead_node(), &[source()], conflict), None);
    assert_eq!(unmet(dead_node(), &[namespace()], conflict), Some(Reason::Changed));
}

#[test]
fn last_target_is_changed_only_once_its_namespaces_delete_was_accepted() {
    let is_held = |listed: Resource, attempt: Option<Attempt>| {
        let plan = finished().with([target("peer"), listed]).group_plan();
        let deletes = attempt.map(|attempt| (namespace().id, attempt)).into_iter().collect();
        Attempts { deletes, ..Attempts::default() }.hold_on_last_target(&plan).is_some()
    };
    for attempt in [
        None,
        Some(Attempt::failed("refused")),
        Some(Attempt::Conflict(Reason::Changed)),
        Some(Attempt::NotSent(Reason::Interrupted)),
    ] {
        assert!(is_held(namespace(), attempt));
    }
    assert!(!is_held(namespace(), Some(Attempt::Accepted)));
    assert!(!is_held(namespace(), Some(Attempt::Done)));
    assert!(!is_held(namespace().terminating(NOW), None));
}
