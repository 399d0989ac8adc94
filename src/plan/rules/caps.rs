//! How many runs one scan may tear down, and how many bookings it may close.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{GroupId, Location, RecordId};
use crate::plan::Stored;

/// What was admitted once is admitted again at no cost.
#[derive(Clone, Debug)]
pub struct Caps {
    pub(in crate::plan) teardowns: usize,
    expiries: usize,
    /// The cluster and each MinIO server.
    places: usize,
    groups: BTreeSet<GroupId>,
    retries: BTreeMap<Location, usize>,
    bookings: BTreeSet<RecordId>,
}

impl Caps {
    pub fn new(teardowns: usize, expiries: usize, places: usize) -> Self {
        let (groups, retries, bookings) = Default::default();
        Self { teardowns, expiries, places, groups, retries, bookings }
    }

    pub fn expiries_left(&self) -> usize {
        self.expiries - self.bookings.len()
    }

    /// Each backend's retries get only its share of the cap, so that a backend where deletes keep
    /// failing cannot starve the others.
    pub(super) fn has_room(&self, group: &GroupId, location: &Location, stored: &Stored) -> bool {
        let (retries, share) =
            (self.retries.get(location), self.teardowns.div_ceil(self.places.max(1)));
        let may_retry = stored.last_failure(group).is_none() || retries < Some(&share);
        self.groups.contains(group) || (self.groups.len() < self.teardowns && may_retry)
    }

    pub(in crate::plan) fn admit_teardown(
        &mut self,
        group: &GroupId,
        location: Location,
        stored: &Stored,
    ) -> bool {
        if self.has_room(group, &location, stored) && self.groups.insert(group.clone()) {
            *self.retries.entry(location).or_default() +=
                usize::from(stored.last_failure(group).is_some());
        }
        self.groups.contains(group)
    }

    pub(in crate::plan) fn admit_expiry(&mut self, booking: &RecordId) -> bool {
        if self.expiries_left() > 0 {
            self.bookings.insert(booking.clone());
        }
        self.bookings.contains(booking)
    }
}
