//! Finds work by listing what exists, and only then reads the records, so that the records are the
//! newer of the two.
//!
//! Kubernetes and MinIO are swept in separate rounds. Listing accounts can take minutes and a
//! server can hang, and no namespace should wait for either.

use std::collections::BTreeSet;

use super::evidence::Reading;
use super::journal::{Presence, last_failures};
use super::pass::Pass;
use super::planning::{Round, Side};
use super::storage::Storage;
use super::{Scope, lock};
use crate::backend::Result;
use crate::model::journal::Unsettled;
use crate::model::{GroupId, Inventory, Kind, Resource, ResourceId};
use crate::plan::judge;

struct Survey {
    inventory: Inventory,
    reading: Reading,
    /// False when only namespaces were listed, because no group was Finished.
    is_deep: bool,
    /// The groups that the scan is about. `None` for all.
    within: Option<BTreeSet<GroupId>>,
}

impl Pass<'_> {
    pub async fn sweep(&self, expired: BTreeSet<GroupId>, unsettled: &[Unsettled]) -> Result<()> {
        let Some(survey) = self.stop.run_until_cancelled(self.survey(expired)).await else {
            return Ok(());
        };
        let Survey { inventory, reading, is_deep, within } = survey?;
        let failures = last_failures(unsettled);

        // Groups that failed before go last, the longest ago first, so they cannot use up the cap.
        let (first, cluster_retries) = self
            .plan(Side::Cluster, reading, |group| inventory.of(group).to_vec())
            .await?
            .split(&failures);
        let (torn_down, storage) = tokio::join!(self.tear_down(first), self.list_storage(is_deep));
        torn_down?;
        let (first, storage_retries) =
            self.plan_storage(&storage, &inventory, &within).await?.split(&failures);
        self.tear_down(first).await?;
        Round::take_turns(
            [&cluster_retries, &storage_retries],
            &failures,
            &mut lock(&self.scan.teardowns),
        );
        self.tear_down(cluster_retries).await?;
        self.tear_down(storage_retries).await?;

        if self.scan.apply && !self.stop.is_cancelled() {
            self.settle_deletes(unsettled, |group, resource| {
                self.presence(group, resource, &inventory, is_deep, &storage)
            })
            .await;
            if within.is_none() && self.report().errors.is_empty() {
                let has_resources = |group: &GroupId| {
                    [&inventory, &storage.inventory]
                        .iter()
                        .any(|all| all.of(group).iter().any(|resource| resource.owned))
                };
                self.drop_clocks(|group| !has_resources(group)).await?;
            }
        }
        Ok(())
    }

    async fn survey(&self, expired: BTreeSet<GroupId>) -> Result<Survey> {
        let mut within = self.scan.scope.only().map(|group| BTreeSet::from([group.clone()]));
        let mut inventory = Inventory::default();
        if self.scan.scope == Scope::Bookings {
            // This runs every minute, so the other kinds are listed only once there is work.
            if let Some(cluster) = &self.cluster {
                inventory = cluster.namespaces().await?;
            }
            let buckets =
                self.list_buckets().await.iter().flatten().flat_map(|(_, buckets)| buckets.iter());
            let leads = inventory
                .iter()
                .chain(buckets)
                .filter(|(_, resource)| resource.owned)
                .map(|(group, _)| group.clone());
            within = Some(leads.chain(expired).chain(self.scan.followed.iter().cloned()).collect());
            let reading = self.read_about(&inventory, &within).await?;
            if !reading
                .cases
                .iter()
                .any(|case| judge(case, &self.settings.policy, reading.stamp.moment).is_finished())
            {
                return Ok(Survey { inventory, reading, is_deep: false, within });
            }
            if let Some(cluster) = &self.cluster {
                inventory.merge(cluster.leftovers().await?);
            }
        } else if let Some(cluster) = &self.cluster {
            inventory = cluster.everything().await?;
        }
        let reading = self.read_about(&inventory, &within).await?;
        Ok(Survey { inventory, reading, is_deep: true, within })
    }

    async fn read_about(
        &self,
        inventory: &Inventory,
        within: &Option<BTreeSet<GroupId>>,
    ) -> Result<Reading> {
        let groups = within.as_ref().map_or_else(
            || inventory.groups().cloned().collect(),
            |groups| groups.iter().cloned().collect(),
        );
        let mut reading = self.read_cases(groups).await?;
        self.look_for_life(&mut reading, inventory).await;
        Ok(reading)
    }

    async fn plan_storage(
        &self,
        storage: &Storage,
        cluster: &Inventory,
        within: &Option<BTreeSet<GroupId>>,
    ) -> Result<Round> {
        // A group just seen healthy is left alone, and that needs no second read.
        let wanted = |group: &&GroupId| {
            within.as_ref().is_none_or(|groups| groups.contains(*group))
                && !self.report().live.contains(*group)
        };
        let groups: BTreeSet<_> = storage.inventory.groups().filter(wanted).cloned().collect();
        if groups.is_empty() {
            return Ok(Round::empty(Side::Storage));
        }
        let reading = self.read_about(cluster, &Some(groups)).await?;
        // The namespace comes along for its keep marker.
        let with_namespace = |group: &GroupId| {
            let namespace =
                cluster.of(group).iter().filter(|resource| resource.is(Kind::Namespace));
            storage.inventory.of(group).iter().chain(namespace).cloned().collect()
        };
        self.plan(Side::Storage, reading, with_namespace).await
    }

    fn presence(
        &self,
        group: &GroupId,
        id: &ResourceId,
        cluster: &Inventory,
        is_deep: bool,
        storage: &Storage,
    ) -> Presence {
        let among =
            |resources: &[Resource]| match resources.iter().find(|resource| resource.id == *id) {
                Some(resource) if resource.deleting_since.is_some() => Presence::Terminating,
                Some(_) => Presence::Present,
                None => Presence::Absent,
            };
        match (id.kind, self.server_of(id).filter(|_| storage.covers(id))) {
            (Kind::Account, Some(server)) if server.listed_account(&id.name) => Presence::Present,
            (Kind::Account | Kind::Bucket, Some(_)) => among(storage.inventory.of(group)),
            (Kind::Account | Kind::Bucket, None) => Presence::NotListed,
            _ if self.cluster.is_none() => Presence::NotListed,
            (Kind::Namespace, _) => among(cluster.of(group)),
            // These are never listed, but cannot outlive their namespace.
            (Kind::Secret | Kind::Claim | Kind::Finalizer | Kind::Pod, _) => {
                match cluster.of(group).iter().any(|resource| resource.is(Kind::Namespace)) {
                    true => Presence::NotListed,
                    false => Presence::Absent,
                }
            }
            (Kind::Target | Kind::Source | Kind::Binding | Kind::Node | Kind::Volume, _) => {
                if is_deep {
                    among(cluster.of(group))
                } else {
                    Presence::NotListed
                }
            }
        }
    }
}
