//! How many groups one scan may tear down, and how many bookings it may close.

use std::collections::{BTreeMap, BTreeSet};

use super::Part;
use crate::model::{GroupId, RecordId};

/// What was admitted once is admitted again at no cost.
#[derive(Clone, Debug)]
pub struct Caps {
    pub(super) teardowns: usize,
    expiries: usize,
    /// The cluster and each MinIO server.
    places: usize,
    groups: BTreeSet<GroupId>,
    retries: BTreeMap<Part, usize>,
    bookings: BTreeSet<RecordId>,
    expired_groups: BTreeSet<GroupId>,
}

impl Caps {
    pub fn new(teardowns: usize, expiries: usize, places: usize) -> Self {
        let (groups, retries, bookings, expired_groups) = Default::default();
        Self { teardowns, expiries, places, groups, retries, bookings, expired_groups }
    }

    pub fn expiries_left(&self) -> usize {
        self.expiries - self.bookings.len()
    }

    /// Whether this scan has had something to write for the group.
    pub(super) fn has_begun(&self, group: &GroupId) -> bool {
        self.groups.contains(group) || self.expired_groups.contains(group)
    }

    /// Each place's retries get only its share of the cap, so that a place where deletes keep
    /// failing cannot starve the others.
    pub(super) fn admit_teardown(&mut self, group: &GroupId, part: &Part, is_retry: bool) -> bool {
        let retries = self.retries.entry(part.clone()).or_default();
        let has_room = self.groups.len() < self.teardowns
            && (!is_retry || *retries < self.teardowns.div_ceil(self.places.max(1)));
        if has_room && self.groups.insert(group.clone()) {
            *retries += usize::from(is_retry);
        }
        self.groups.contains(group)
    }

    pub(super) fn admit_expiry(&mut self, group: &GroupId, booking: &RecordId) -> bool {
        if self.expiries_left() > 0 {
            self.bookings.insert(booking.clone());
            self.expired_groups.insert(group.clone());
        }
        self.bookings.contains(booking)
    }
}
