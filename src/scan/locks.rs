//! One teardown per group at a time. The map holds only work in flight: a lock ends when it is
//! dropped, however its scan ends, and nothing is remembered as done.

use std::sync::{Mutex, MutexGuard, PoisonError};

use dashmap::DashMap;
use uuid::Uuid;

use crate::model::GroupId;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ScanId(Uuid);

/// Which scan has each group, and in how many of its parts: a group can span MinIO servers.
#[derive(Default)]
pub(super) struct GroupLocks(DashMap<GroupId, (ScanId, usize)>);

pub(super) struct GroupLock<'a> {
    locks: &'a GroupLocks,
    group: GroupId,
}

impl ScanId {
    pub fn new() -> Self {
        Self(Uuid::new_v4())
    }
}

impl GroupLocks {
    /// `None` while another scan has the group.
    pub fn take(&self, group: &GroupId, scan: ScanId) -> Option<GroupLock<'_>> {
        let (holder, parts) = &mut *self.0.entry(group.clone()).or_insert((scan, 0));
        (*holder == scan).then(|| {
            *parts += 1;
            GroupLock { locks: self, group: group.clone() }
        })
    }
}

impl Drop for GroupLock<'_> {
    fn drop(&mut self) {
        self.locks.0.remove_if_mut(&self.group, |_, (_, parts)| {
            *parts -= 1;
            *parts == 0
        });
    }
}

/// A scan that panicked must not take the next ones with it, and nothing here is left half-written.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_one_scans_until_all_its_parts_let_go() {
        let (locks, group) = (GroupLocks::default(), GroupId::of_record("a"));
        let (ours, other) = (ScanId::new(), ScanId::new());
        let (first, second) = (locks.take(&group, ours), locks.take(&group, ours));
        assert!(first.is_some() && second.is_some());
        assert!(locks.take(&group, other).is_none());
        drop(first);
        assert!(locks.take(&group, other).is_none());
        drop(second);
        assert!(locks.0.is_empty());
    }
}
