//! Keeps the records of a round of work fresh enough for clearances. When they have aged, one
//! read refreshes every group that is still waiting, however many teardowns are asking.
//!
//! The read that the plan was made from never serves, however young. It is not a snapshot, and can
//! pair yesterday's executions with a booking that has just started; a second read that agrees with
//! it shows that the records really stood so.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::sync::Mutex;

use super::evidence::Stamp;
use super::lock;
use super::pass::Pass;
use crate::backend::{Error, Result};
use crate::model::{Activity, GroupId, Probe, Records, Resource};
use crate::plan::{Case, Clearance, Expire, Reason, Teardown};

/// Half a clearance's life. The other half covers the read itself and the way to the socket.
pub(super) const REFRESH_AFTER: Duration = Duration::from_secs(1);

pub(super) struct Desk<'a> {
    pass: &'a Pass<'a>,
    waiting: std::sync::Mutex<BTreeSet<GroupId>>,
    /// A failure stays, so that the rest of the round is refused at once instead of timing out.
    latest: Mutex<Option<Result<Latest>>>,
}

type Latest = (BTreeMap<GroupId, Records>, Stamp);

impl<'a> Desk<'a> {
    pub fn new(pass: &'a Pass<'a>, groups: impl IntoIterator<Item = GroupId>) -> Self {
        Self { pass, waiting: BTreeSet::from_iter(groups).into(), latest: Mutex::default() }
    }

    pub fn done_with(&self, group: &GroupId) {
        lock(&self.waiting).remove(group);
    }

    /// Makes the next clearance read again, because a write found the records to have changed.
    pub async fn distrust(&self) {
        self.latest.lock().await.take_if(|latest| latest.is_ok());
    }

    pub async fn clear_teardown(
        &self,
        resource: &Resource,
        planned: &Case,
    ) -> std::result::Result<Clearance<Teardown>, Reason> {
        let (case, Stamp { moment, read_at }) = self.current(planned).await?;
        let (authority, policy) = (self.pass.scan.scope.authority(), &self.pass.settings.policy);
        Clearance::to_tear_down(
            resource,
            authority,
            &planned.records,
            &case,
            read_at,
            policy,
            moment,
        )
    }

    pub async fn clear_expiry(
        &self,
        planned: &Case,
    ) -> std::result::Result<Clearance<Expire>, Reason> {
        let (case, Stamp { moment, read_at }) = self.current(planned).await?;
        Clearance::to_expire(&case, read_at, &self.pass.settings.policy, moment)
    }

    /// The case as it stands: signs of life first, if the plan turned on them, then the records.
    async fn current(&self, planned: &Case) -> std::result::Result<(Case, Stamp), Reason> {
        let activity = match &planned.activity {
            Activity { pod: Probe::NotMade, .. } => Activity::default(),
            Activity { filled_bucket, .. } => {
                self.pass.activity(&planned.id, true, *filled_bucket != Probe::NotMade).await
            }
        };
        let mut latest = self.latest.lock().await;
        latest.take_if(|latest| {
            latest.as_ref().is_ok_and(|(_, stamp)| stamp.read_at.elapsed() > REFRESH_AFTER)
        });
        let latest = match &mut *latest {
            Some(latest) => latest,
            none => {
                let groups: Vec<_> = lock(&self.waiting).iter().cloned().collect();
                let read = self.pass.read_records(&groups).await;
                none.insert(read.inspect_err(|error| self.pass.report().error(error.clone())))
            }
        };
        // Waiting for the lock or the read may have outlasted a stop.
        if self.pass.stop.is_cancelled() {
            return Err(Reason::Interrupted);
        }
        let (records, stamp) = latest.as_ref().map_err(read_failed)?;
        let records = records.get(&planned.id).cloned().unwrap_or_default();
        Ok((Case { id: planned.id.clone(), records, hosting: planned.hosting, activity }, *stamp))
    }
}

pub(super) fn read_failed(error: impl std::borrow::Borrow<Error>) -> Reason {
    Reason::ReadFailed(error.borrow().to_string())
}

pub(super) fn failed(error: Error) -> Reason {
    Reason::Failed(error.to_string())
}
