//! One teardown per run at a time. The maps contain only work in progress: a scan's entries are
//! removed when it ends, however it ends, and nothing is remembered as done.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use dashmap::{DashMap, DashSet};
use uuid::Uuid;

use crate::model::{GroupId, ResourceId};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ScanId(Uuid);

#[derive(Default)]
pub(super) struct GroupLocks {
    /// The runs that some scan is tearing down.
    claimed: DashSet<GroupId>,
    /// For each running scan, what other scans have tried to delete since it began.
    tried_meanwhile: DashMap<ScanId, HashSet<ResourceId>>,
}

/// One scan's use of the locks, from before its first read until it ends.
pub(super) struct ScanLocks<'a> {
    locks: &'a GroupLocks,
    scan: ScanId,
}

pub(super) struct GroupLock<'a> {
    locks: &'a GroupLocks,
    group: GroupId,
}

impl GroupLocks {
    pub fn for_new_scan(&self) -> ScanLocks<'_> {
        let scan = ScanId(Uuid::new_v4());
        self.tried_meanwhile.insert(scan, HashSet::new());
        ScanLocks { locks: self, scan }
    }
}

impl<'a> ScanLocks<'a> {
    /// `None` while another scan has the run. Also if one has tried any of `to_delete` since this
    /// scan began, whose plan for the run is then out of date.
    pub fn take<'r>(
        &self,
        group: &GroupId,
        mut to_delete: impl Iterator<Item = &'r ResourceId>,
    ) -> Option<GroupLock<'a>> {
        let is_ours = self.locks.claimed.insert(group.clone());
        let lock = is_ours.then(|| GroupLock { locks: self.locks, group: group.clone() })?;
        let tried = self.locks.tried_meanwhile.get(&self.scan)?;
        (!to_delete.any(|resource| tried.contains(resource))).then_some(lock)
    }

    /// Tells the other running scans of a delete. It must come before the run's lock is dropped.
    pub fn note_tried(&self, resource: &ResourceId) {
        let scans = self.locks.tried_meanwhile.iter_mut();
        for mut tried in scans.filter(|entry| *entry.key() != self.scan) {
            tried.insert(resource.clone());
        }
    }
}

impl Drop for ScanLocks<'_> {
    fn drop(&mut self) {
        self.locks.tried_meanwhile.remove(&self.scan);
    }
}

impl Drop for GroupLock<'_> {
    fn drop(&mut self) {
        self.locks.claimed.remove(&self.group);
    }
}

/// A scan that panicked must not take the next ones with it, and nothing here is left half-written.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::iter::{empty, once};

    use super::*;
    use crate::model::Kind;

    #[test]
    fn a_group_is_one_scans_until_its_lock_is_dropped() {
        let (locks, group) = (GroupLocks::default(), GroupId::of_record("a"));
        let (ours, other) = (locks.for_new_scan(), locks.for_new_scan());

        let lock = ours.take(&group, empty());
        assert!(lock.is_some());
        assert!(other.take(&group, empty()).is_none() && other.take(&group, empty()).is_none());
        drop(lock);
        assert!(other.take(&group, empty()).is_some());
        assert!(locks.claimed.is_empty());
    }

    #[test]
    fn a_delete_stops_only_the_plans_for_it_of_scans_that_were_already_running() {
        let (locks, group) = (GroupLocks::default(), GroupId::of_record("a"));
        let id = |kind| ResourceId { kind, name: "a".into(), location: None, uid: None };
        let (bucket, account) = (id(Kind::Bucket), id(Kind::Account));
        let (overtaken, ours) = (locks.for_new_scan(), locks.for_new_scan());
        ours.note_tried(&bucket);
        assert!(overtaken.take(&group, [&account, &bucket].into_iter()).is_none());
        assert!(overtaken.take(&group, once(&account)).is_some());
        assert!(ours.take(&group, once(&bucket)).is_some());
        assert!(locks.for_new_scan().take(&group, once(&bucket)).is_some());
        drop((overtaken, ours));
        assert!(locks.claimed.is_empty() && locks.tried_meanwhile.is_empty());
    }
}
