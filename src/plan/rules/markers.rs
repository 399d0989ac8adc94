//! What a keep marker protects.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::model::{Kind, Marker, Resource};
use crate::plan::{Flaw, Reason};

pub fn marker_hold(resource: &Resource, now: Timestamp) -> Option<Reason> {
    let marker = resource.marker.as_ref().filter(|marker| marker.holds(now))?;
    let (on, name) = (resource.kind(), resource.id.name.clone());
    Some(match marker.clone() {
        Marker::Forever => Reason::KeepMarker { on, name, until: None },
        Marker::Until(until) => Reason::KeepMarker { on, name, until: Some(until) },
        Marker::Malformed(value) => Reason::MalformedMarker { on, name, flaw: Flaw::Value(value) },
        Marker::Misspelt(key) => Reason::MalformedMarker { on, name, flaw: Flaw::Key(key) },
    })
}

/// Whether this is the namespace, or something that deleting it would destroy or release.
pub fn is_deleted_with_namespace(resource: &Resource) -> bool {
    match resource.kind() {
        Kind::Secret | Kind::Target | Kind::Source | Kind::Namespace | Kind::Claim => {
            resource.owned
        }
        Kind::Snapshot => resource.owned,
        Kind::Volume => resource.is_claimed_volume(),
        Kind::Pod => resource.is_proxy_pod() || resource.marker.is_some(),
        Kind::Binding | Kind::Finalizer | Kind::Node | Kind::Account | Kind::Bucket => false,
    }
}

/// The markers on anything that is deleted with the namespace. What could not be read may have one,
/// so it protects too.
pub fn namespace_marker_holds(resources: &[Resource], now: Timestamp) -> Vec<Reason> {
    let hold = |resource: &Resource| {
        marker_hold(resource, now).or_else(|| resource.unreadable.clone().map(Reason::ReadFailed))
    };
    let holds: BTreeMap<_, _> =
        (resources.iter().filter(|resource| is_deleted_with_namespace(resource)))
            .filter_map(|resource| Some((&resource.id, hold(resource)?)))
            .collect();
    holds.into_values().collect()
}
