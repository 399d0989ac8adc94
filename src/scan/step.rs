//! One delete. Whatever guards it is read again, then a clearance is taken, and then it is sent
//! with nothing in between. A retry goes through all three again.

use std::collections::BTreeMap;

use super::desk::{Desk, failed, read_failed};
use super::pass::Pass;
use super::planning::Job;
use crate::backend::kubernetes::Cluster;
use crate::backend::minio::Server;
use crate::backend::{self, Patience, Removal};
use crate::model::{Attribution, Kind, Resource};
use crate::plan::{Clearance, Reason, Teardown, recheck};

pub(super) type Attempt<T> = Result<T, Reason>;

pub(super) struct Executor<'a> {
    pass: &'a Pass<'a>,
    desk: &'a Desk<'a>,
    job: &'a Job,
    /// The versions that our own patches gave objects, by UID.
    patched: BTreeMap<String, String>,
}

impl<'a> Executor<'a> {
    pub fn new(pass: &'a Pass<'a>, desk: &'a Desk<'a>, job: &'a Job) -> Self {
        Self { pass, desk, job, patched: BTreeMap::new() }
    }

    pub async fn remove(&mut self, resource: &Resource) -> Attempt<Removal> {
        match (resource.kind(), &self.pass.cluster, self.pass.server_of(&resource.id)) {
            (Kind::Bucket, _, Some(server)) => Box::pin(self.remove_bucket(server, resource)).await,
            (Kind::Account, _, Some(server)) => Box::pin(self.revoke(server, resource)).await,
            (Kind::Account | Kind::Bucket, _, None) | (_, None, _) => {
                Err(Reason::Failed("its backend is not connected".to_owned()))
            }
            (Kind::Finalizer, Some(cluster), _) => {
                let (removal, version) = self
                    .cleared(resource, async |clearance| {
                        cluster.release_finalizers(resource, clearance).await
                    })
                    .await?;
                self.patched.extend(resource.id.uid.clone().zip(version));
                Ok(removal)
            }
            (_, Some(cluster), _) => {
                let patched = resource.id.uid.as_ref().and_then(|uid| self.patched.get(uid));
                let resource = &Resource {
                    version: patched.or(resource.version.as_ref()).cloned(),
                    ..resource.clone()
                };
                self.cleared(resource, async |clearance| cluster.remove(resource, clearance).await)
                    .await
            }
        }
    }

    async fn revoke(&self, server: &Server, account: &Resource) -> Attempt<Removal> {
        match server.owner_now(&account.id.name).await.map_err(read_failed)? {
            None => Ok(Removal::Gone),
            Some(Attribution::Owned(group)) if group == self.job.case.id => {
                self.cleared(account, async |clearance| server.revoke(account, clearance).await)
                    .await
            }
            Some(_) => Ok(Removal::Superseded),
        }
    }

    /// Sends one write about `resource`, retrying while the server asks for patience.
    pub async fn cleared<T>(
        &self,
        resource: &Resource,
        write: impl AsyncFn(&Clearance<Teardown>) -> backend::Result<T>,
    ) -> Attempt<T> {
        let mut patience = Patience::default();
        loop {
            let fresh = Box::pin(self.read_guards(resource)).await.map_err(read_failed)?;
            // The pass's start is never later than now, so a marker can only hold for longer.
            recheck(resource, &self.job.resources, &fresh, self.pass.started_at)
                .map_or(Ok(()), Err)?;
            match write(&self.desk.clear_teardown(resource, &self.job.case).await?).await {
                Ok(result) => return Ok(result),
                Err(error) => patience.bear(error).await.map_err(failed)?,
            }
        }
    }

    /// What could have gained a keep marker that the delete's own precondition would not notice.
    async fn read_guards(&self, resource: &Resource) -> backend::Result<Vec<Resource>> {
        let mut fresh = Vec::new();
        if let Some(cluster) = &self.pass.cluster {
            fresh = self.read_cluster_guards(cluster, resource).await?;
        }
        if let (Kind::Bucket, Some(server)) = (resource.kind(), self.pass.server_of(&resource.id)) {
            fresh.push(server.bucket_now(resource).await?);
        }
        Ok(fresh)
    }

    async fn read_cluster_guards(
        &self,
        cluster: &Cluster,
        resource: &Resource,
    ) -> backend::Result<Vec<Resource>> {
        let (group, listed) = (&self.job.case.id, &self.job.resources);
        let has_storage =
            listed.iter().any(|resource| matches!(resource.kind(), Kind::Claim | Kind::Volume));
        let bears_on_storage =
            !matches!(resource.kind(), Kind::Node | Kind::Account | Kind::Bucket);
        let mut fresh = Vec::new();
        if has_storage && bears_on_storage {
            fresh = cluster.storage_now(group, listed).await?;
        }
        if resource.kind() != Kind::Namespace {
            fresh.extend(cluster.namespace_now(group).await?);
        }
        Ok(fresh)
    }
}
