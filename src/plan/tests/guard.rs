//! What stops a planned delete at the last moment.

use super::*;

/// Why `resource` stays, when it was listed beside its namespace and `fresh` is read just before.
fn stopped(resource: Resource, fresh: &[Resource]) -> Option<&'static str> {
    let listed = [namespace(), resource.clone()];
    recheck(&resource, &listed, fresh, NOW).map(|reason| reason.code())
}

#[test]
fn unchanged_or_vanished_namespace_stops_nothing() {
    for resource in [target("peer"), dead_node(), retain_volume("pv"), account(), bucket()] {
        assert_eq!(stopped(resource.clone(), &[namespace(), bucket()]), None);
        assert_eq!(stopped(resource, &[bucket()]), None);
    }
}

#[test]
fn namespace_marked_or_recreated_since_the_listing_stops_every_delete() {
    for resource in [target("peer"), dead_node(), retain_volume("pv"), account(), bucket()] {
        let marked = [namespace().marked("true"), bucket()];
        assert_eq!(stopped(resource.clone(), &marked), Some("keep_marker"));
        assert_eq!(stopped(resource, &[namespace().recreated(), bucket()]), Some("changed"));
    }
}

#[test]
fn namespace_that_appeared_since_the_listing_stops_the_delete() {
    let fresh = [namespace(), bucket()];
    assert_eq!(recheck(&bucket(), &[bucket()], &fresh, NOW), Some(Reason::Changed));
}

#[test]
fn lapsed_marker_stops_nothing() {
    let fresh = [namespace(), bucket()].map(|resource| resource.marked("2026-05-31"));
    assert_eq!(stopped(bucket(), &fresh), None);
}

#[test]
fn claim_marked_since_the_listing_stops_the_namespace_but_not_the_node_or_account() {
    let fresh = [claim("pv").marked("true")];
    assert_eq!(stopped(namespace(), &fresh), Some("keep_marker"));
    assert_eq!(stopped(target("peer"), &fresh), Some("keep_marker"));
    assert_eq!(stopped(dead_node(), &fresh), None);
    assert_eq!(stopped(account(), &fresh), None);
}

#[test]
fn volume_stays_when_its_own_claim_is_back() {
    assert_eq!(stopped(retain_volume("pv"), &[claim("pv")]), Some("claim_remains"));
    assert_eq!(stopped(retain_volume("pv"), &[claim("other").called("other")]), None);
    assert_eq!(stopped(retain_volume("pv"), &[target("data")]), None);
}

#[test]
fn bucket_stays_when_it_was_marked_replicated_or_replaced() {
    assert_eq!(stopped(bucket(), &[bucket().marked("true")]), Some("keep_marker"));
    assert_eq!(stopped(bucket(), &[replicated_bucket()]), Some("replicated"));
    assert_eq!(stopped(bucket(), &[bucket().recreated()]), Some("changed"));
    assert_eq!(stopped(bucket(), &[]), Some("changed"));
}

#[test]
fn only_the_node_depends_on_an_earlier_step_and_only_on_its_targets() {
    let unmet = |resource: Resource, remaining: &[Resource]| {
        unmet_dependency(&resource, finished().with(remaining.to_vec()).steps().iter())
    };
    let remains = Some(Reason::TargetRemains("peer".to_owned()));
    assert_eq!(unmet(dead_node(), &[secret("peer"), target("peer")]), remains);
    assert_eq!(unmet(dead_node(), &[secret("peer"), namespace(), target("x").foreign()]), None);
    assert_eq!(unmet(namespace(), &[target("peer")]), None);
    assert_eq!(unmet(bucket(), &[account()]), None);
}
