//! How many groups one scan may tear down, and how many bookings it may close.

use std::collections::BTreeSet;

use crate::model::{GroupId, RecordId};

/// What was admitted once is admitted again at no cost.
#[derive(Clone, Debug)]
pub struct Caps {
    pub(super) teardowns: usize,
    expiries: usize,
    groups: BTreeSet<GroupId>,
    bookings: BTreeSet<RecordId>,
}

impl Caps {
    pub fn new(teardowns: usize, expiries: usize) -> Self {
        Self { teardowns, expiries, groups: BTreeSet::new(), bookings: BTreeSet::new() }
    }

    pub fn teardowns_left(&self) -> usize {
        self.teardowns.saturating_sub(self.groups.len())
    }

    pub fn expiries_left(&self) -> usize {
        self.expiries - self.bookings.len()
    }

    pub(super) fn has_admitted(&self, group: &GroupId) -> bool {
        self.groups.contains(group)
    }

    pub(super) fn admit_teardown(&mut self, group: &GroupId) -> bool {
        self.groups.extend((self.teardowns_left() > 0).then(|| group.clone()));
        self.groups.contains(group)
    }

    pub(super) fn admit_expiry(&mut self, booking: &RecordId) -> bool {
        self.bookings.extend((self.expiries_left() > 0).then(|| booking.clone()));
        self.bookings.contains(booking)
    }
}
