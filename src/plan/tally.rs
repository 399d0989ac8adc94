//! What one scan's parts pass on to each other: the caps, and who must wait.
//!
//! A scan has up to two rounds. The first waits for nothing that it can do without. It puts off the
//! groups whose verdict needs an answer from MinIO, and retries that could crowd newer work out of
//! the cap. The last round is for those groups alone.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Caps, Part, Reason};
use crate::model::GroupId;

#[derive(Debug)]
pub struct Tally {
    pub caps: Caps,
    /// Groups that lose nothing more in this scan, because their teardown met a change.
    pub(super) halted: BTreeMap<GroupId, Reason>,
    /// Groups that had a booking closed, or in a dry run would have.
    pub(super) expired: BTreeSet<GroupId>,
    put_off: BTreeSet<(GroupId, Part)>,
    /// The retries among those, by when they last failed.
    retries: BTreeSet<(Timestamp, GroupId)>,
    is_last_round: bool,
}

impl Tally {
    pub fn new(caps: Caps) -> Self {
        Self {
            caps,
            halted: BTreeMap::new(),
            expired: BTreeSet::new(),
            put_off: BTreeSet::new(),
            retries: BTreeSet::new(),
            is_last_round: false,
        }
    }

    /// The groups for one more round, if it needs one. What is left of the cap goes to the retries
    /// that have waited longest, whichever part they are in.
    pub fn next_round(&mut self) -> Option<BTreeSet<GroupId>> {
        if std::mem::replace(&mut self.is_last_round, true) || self.put_off.is_empty() {
            return None;
        }
        for (_, group) in &self.retries {
            self.caps.admit_teardown(group);
        }
        Some(self.put_off.iter().map(|(group, _)| group.clone()).collect())
    }

    pub(super) fn is_last_round(&self) -> bool {
        self.is_last_round
    }

    /// Whether `part` plans the group in this round.
    pub(super) fn is_due(&self, part: &Part, group: &GroupId) -> bool {
        !self.is_last_round || self.was_put_off(part, group)
    }

    pub(super) fn was_put_off(&self, part: &Part, group: &GroupId) -> bool {
        self.put_off.contains(&(group.clone(), part.clone()))
    }

    pub(super) fn put_off(&mut self, part: &Part, group: &GroupId) {
        self.put_off.insert((group.clone(), part.clone()));
    }

    pub(super) fn put_off_retry(&mut self, part: &Part, group: &GroupId, failed_at: Timestamp) {
        self.put_off(part, group);
        self.retries.insert((failed_at, group.clone()));
    }

    /// Whether an earlier part had something to write for the group.
    pub(super) fn has_begun(&self, group: &GroupId) -> bool {
        self.expired.contains(group) || self.caps.has_admitted(group)
    }
}
