//! Builds each group's case: its records in one batch, and signs of life where they matter.

use std::collections::BTreeMap;
use std::time::Instant;

use futures::{StreamExt, stream};

use super::lock;
use super::pass::Pass;
use crate::backend::mongo::Store;
use crate::backend::{Error, Result};
use crate::config::Settings;
use crate::model::{Activity, GroupId, Inventory, Kind, Probe, RecordId, Records, State};
use crate::plan::{Case, Moment, Site};

/// The cases from one read of the records.
pub(super) struct Reading {
    pub cases: Vec<Case>,
    pub stamp: Stamp,
}

#[derive(Clone, Copy)]
pub(super) struct Stamp {
    pub moment: Moment,
    /// When the read returned.
    pub read_at: Instant,
}

impl Pass<'_> {
    pub async fn read_records(
        &self,
        groups: &[GroupId],
    ) -> Result<(BTreeMap<GroupId, Records>, Stamp)> {
        let moment = self.moment().await?;
        let records = self.store.records(groups).await?;
        Ok((records, Stamp { moment, read_at: Instant::now() }))
    }

    pub async fn read_cases(&self, groups: Vec<GroupId>) -> Result<Reading> {
        let (mut records, stamp) = self.read_records(&groups).await?;
        let site = match self.settings.minio.is_empty() {
            true => Site::default(),
            false => site(&self.store, self.settings, records.values()).await?,
        };
        let assumed = lock(&self.assumed);
        let case = |id: GroupId| {
            let mut records = records.remove(&id).unwrap_or_default();
            assume_states(&mut records, &assumed);
            Case { id, hosting: site.hosting(&records), records, activity: Activity::default() }
        };
        Ok(Reading { cases: groups.into_iter().map(case).collect(), stamp })
    }

    /// Looks for signs of life in the groups whose fate turns on them. `listed` spares a call for
    /// each group that has no namespace.
    pub async fn look_for_life(&self, reading: &mut Reading, listed: &Inventory) {
        let moment = reading.stamp.moment;
        let doubtful = reading
            .cases
            .iter_mut()
            .filter(|case| case.turns_on_activity(&self.settings.policy, moment));
        let probe = |case| async move {
            let case: &mut Case = case;
            let has_namespace = !case.id.can_own_resources()
                || listed.of(&case.id).iter().any(|resource| resource.is(Kind::Namespace));
            case.activity =
                self.activity(&case.id, has_namespace, case.bucket_shows_life(moment.now)).await;
        };
        stream::iter(doubtful).for_each_concurrent(self.cluster_concurrency(), probe).await;
    }

    pub async fn activity(&self, group: &GroupId, in_pods: bool, in_buckets: bool) -> Activity {
        let pod = match self.cluster.as_ref().filter(|_| in_pods) {
            Some(cluster) => self.probe(cluster.pod_in(group).await),
            None => Probe::Nothing,
        };
        let filled_bucket =
            if in_buckets { self.probe(self.filled_bucket(group).await) } else { Probe::NotMade };
        Activity { pod, filled_bucket }
    }

    async fn filled_bucket(&self, group: &GroupId) -> Result<Option<String>> {
        for listing in self.list_buckets().await {
            let (server, buckets) = listing.as_ref().map_err(Error::clone)?;
            for bucket in buckets.of(group).iter().filter(|bucket| bucket.owned) {
                if server.holds_objects(bucket).await? {
                    return Ok(Some(bucket.id.name.clone()));
                }
            }
        }
        Ok(None)
    }

    fn probe<T>(&self, read: Result<Option<T>>) -> Probe<T> {
        match read {
            Ok(found) => found.map_or(Probe::Nothing, Probe::Found),
            Err(error) => {
                let cause = error.to_string();
                self.report().error(error);
                Probe::Failed(cause)
            }
        }
    }

    pub fn cluster_concurrency(&self) -> usize {
        self.cluster
            .as_ref()
            .map_or_else(|| self.minio_concurrency(), |cluster| cluster.concurrency)
    }

    /// A group may span servers, so the most modest server's setting bounds them all.
    pub fn minio_concurrency(&self) -> usize {
        self.settings.minio.iter().map(|minio| minio.concurrency).min().unwrap_or(1)
    }
}

/// Shows the bookings as they are once these states have been written.
pub(super) fn assume_states(records: &mut Records, states: &BTreeMap<RecordId, State>) {
    for booking in &mut records.bookings {
        booking.state = states.get(&booking.id).copied().unwrap_or(booking.state);
    }
}

/// What it takes to tell which of these groups have their storage here.
pub async fn site<'a>(
    store: &Store,
    settings: &Settings,
    records: impl Iterator<Item = &'a Records>,
) -> Result<Site> {
    let mut site = Site {
        local_peer: settings.peer.clone(),
        storage_types: settings.schema.storage_types.clone(),
        ..Site::default()
    };
    if site.local_peer.is_none() {
        site.local_peer = <[_; 1]>::try_from(store.self_peers().await?).ok().map(|[peer]| peer);
    }
    let bookings = records.flat_map(|records| &records.bookings);
    let untyped = bookings
        .filter(|booking| !site.is_storage(booking))
        .filter_map(|booking| booking.resource_id.clone());
    site.storage_resources = store.storage_among(untyped.collect()).await?;
    Ok(site)
}
