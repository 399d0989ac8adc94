//! One teardown per group at a time. The map holds only work in flight: a claim ends when it is
//! dropped, however its scan ends, and nothing is remembered as done.

use dashmap::DashMap;

use crate::model::GroupId;

#[derive(Default)]
pub(super) struct Claims(DashMap<GroupId, ()>);

pub(super) struct Claim<'a> {
    claims: &'a Claims,
    group: GroupId,
}

impl Claims {
    /// `None` while another scan has the group.
    pub fn take(&self, group: &GroupId) -> Option<Claim<'_>> {
        self.0
            .insert(group.clone(), ())
            .is_none()
            .then(|| Claim { claims: self, group: group.clone() })
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.claims.0.remove(&self.group);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_claimed_once_until_its_claim_is_dropped() {
        let (claims, group) = (Claims::default(), GroupId::of_record("a"));
        let first = claims.take(&group);
        assert!(first.is_some());
        assert!(claims.take(&group).is_none());
        assert!(claims.take(&group).is_none());
        drop(first);
        assert!(claims.0.is_empty());
    }
}
