//! What can still stop a planned delete: a keep marker, a change since the listing, or an earlier
//! step that did not finish.

use jiff::Timestamp;

use super::steps::is_claimed_volume;
use super::{Reason, Step};
use crate::model::{Detail, Kind, Marker, Resource};

pub(super) fn marker_hold(resource: &Resource, now: Timestamp) -> Option<Reason> {
    let marker = resource.marker.as_ref().filter(|marker| marker.holds(now))?;
    let (on, name) = (resource.kind(), resource.id.name.clone());
    Some(match marker {
        Marker::Forever => Reason::KeepMarker { on, name, until: None },
        Marker::Until(until) => Reason::KeepMarker { on, name, until: Some(*until) },
        Marker::Malformed(value) => Reason::MalformedMarker { on, name, value: value.clone() },
    })
}

/// A marker on the namespace, or on anything that deleting it would destroy or release. What could
/// not be read may carry one, so it holds too.
pub(super) fn namespace_marker_hold(resources: &[Resource], now: Timestamp) -> Option<Reason> {
    let goes_with_it = |resource: &&Resource| match resource.kind() {
        Kind::Secret | Kind::Target | Kind::Source | Kind::Namespace | Kind::Claim => {
            resource.owned
        }
        Kind::Volume => is_claimed_volume(resource),
        Kind::Binding | Kind::Finalizer | Kind::Pod | Kind::Node | Kind::Account | Kind::Bucket => {
            false
        }
    };
    let hold = |resource: &Resource| {
        marker_hold(resource, now).or_else(|| resource.unreadable.clone().map(Reason::ReadFailed))
    };
    (resources.iter().filter(goes_with_it))
        .filter_map(|resource| Some((&resource.id, hold(resource)?)))
        .min_by_key(|(id, _)| *id)
        .map(|(_, reason)| reason)
}

/// Why `resource` must stay after all, given the group's resources as `listed` for the plan and
/// the `fresh` reads made just before the delete.
pub fn recheck(
    resource: &Resource,
    listed: &[Resource],
    fresh: &[Resource],
    now: Timestamp,
) -> Option<Reason> {
    if let Some(namespace) = fresh.iter().find(|fresh| fresh.is(Kind::Namespace)) {
        let replaced = !listed.iter().any(|listed| listed.id == namespace.id);
        if let Some(reason) = marker_hold(namespace, now).or(replaced.then_some(Reason::Changed)) {
            return Some(reason);
        }
    }
    match (resource.kind(), &resource.detail) {
        (Kind::Volume, Detail::Volume(volume)) => {
            let claim = fresh.iter().find(|fresh| {
                fresh.is(Kind::Claim) && Some(&fresh.id.name) == volume.claim.as_ref()
            });
            claim.map(|claim| Reason::ClaimRemains(claim.id.name.clone()))
        }
        (Kind::Bucket, _) => match fresh.iter().find(|fresh| fresh.id == resource.id) {
            Some(bucket) if bucket.detail == (Detail::Bucket { replicated: true }) => {
                Some(Reason::Replicated)
            }
            Some(bucket) => marker_hold(bucket, now),
            None => Some(Reason::Changed),
        },
        (Kind::Node | Kind::Account, _) => None,
        _ => namespace_marker_hold(fresh, now),
    }
}

/// Why `resource` cannot go yet, given the earlier steps of its group that were not seen gone.
/// Only the node has to wait: the other steps need their predecessors tried, not done.
pub fn unmet_dependency<'a>(
    resource: &Resource,
    mut remaining: impl Iterator<Item = &'a Step>,
) -> Option<Reason> {
    let target =
        remaining.find(|step| resource.is(Kind::Node) && step.resource.is(Kind::Target))?;
    Some(Reason::TargetRemains(target.resource.id.name.clone()))
}
