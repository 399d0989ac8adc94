//! What a scan has listed. That a resource is absent is concluded here and nowhere else.

use std::collections::{BTreeMap, BTreeSet};

use super::Observed;
use crate::model::{Kind, Location, ResourceId};

#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// Has every backend that is in the settings.
    pub listings: BTreeMap<Location, Completeness>,
    /// Accounts that still exist although no listing gives them to their run.
    pub strays: BTreeSet<ResourceId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Completeness {
    Complete,
    /// It took longer than the request allows, or it failed.
    Incomplete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Presence {
    Absent,
    Terminating,
    Present,
    NotKnown,
}

impl Coverage {
    pub fn listed(&self) -> impl Iterator<Item = &Location> {
        self.listings.iter().filter(|(_, it)| **it == Completeness::Complete).map(|(at, _)| at)
    }

    /// Whether that backend is in the settings, and may have resources that were not seen.
    pub fn misses(&self, location: &Location) -> bool {
        self.listings.get(location) == Some(&Completeness::Incomplete)
    }

    pub fn is_whole(&self) -> bool {
        self.listed().count() == self.listings.len()
    }

    pub(super) fn presence(&self, seen: &Observed, id: &ResourceId) -> Presence {
        if self.listings.get(&id.backend()) != Some(&Completeness::Complete) {
            return Presence::NotKnown;
        }
        // Not all of these are read, but none can outlive its namespace.
        if matches!(id.kind, Kind::Secret | Kind::Finalizer | Kind::Pod) {
            return seen.namespace().map_or(Presence::Absent, |_| Presence::NotKnown);
        }
        match seen.resources.iter().find(|resource| resource.id == *id) {
            Some(resource) if resource.deleting_since.is_some() => Presence::Terminating,
            Some(_) => Presence::Present,
            None if self.strays.contains(id) => Presence::Present,
            None => Presence::Absent,
        }
    }
}
