//! Reads each selected run whole: its resources in the cluster and in MinIO, its pods, its records and
//! its markers. Every run is read this way, whichever scan or command has selected it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use futures::future::join_all;
use futures::{StreamExt, stream};

use super::cluster::{self, Details};
use super::{records, storage};
use crate::backend::mongo::BATCH;
use crate::backend::{Fault, Result};
use crate::model::{GroupId, Inventory, Kind, Location, Names, is_wrong_database};
use crate::plan::{
    AGENT_RESTARTS_WITHIN, Completeness, Coverage, Expiry, GroupPlan, Moment, Observed, Stored,
    assume_closed, before, judge,
};
use crate::scan::context::Context;

/// The resources of all the selected runs.
pub struct Listings {
    pub coverage: Coverage,
    cluster: Details,
}

impl Listings {
    /// Also adds to `stored` what is read only for the selected runs: their keeps and deleted Targets.
    pub async fn read(
        scan: &Context<'_>,
        stored: &mut Stored,
        names: Names,
        groups: &BTreeSet<GroupId>,
    ) -> Result<Self> {
        let servers =
            join_all(scan.servers.iter().map(|it| storage::list(scan, it, stored, groups)));
        let search = async { if groups.is_empty() { Ok(()) } else { scan.find_misspelt().await } };
        let (cluster, servers, ()) = tokio::try_join!(
            cluster::details(scan, &names, groups),
            async { Ok(servers.await) },
            search
        )?;
        // With a wrong server, every run's storage may be somewhere else.
        let mut errors =
            scan.servers.iter().filter_map(|it| it.buckets.get()?.as_ref()?.as_ref().err());
        if let Some(error) = errors.find(|error| error.fault == Fault::Unbound) {
            return Err(error.clone());
        }
        let recently = before(scan.started_at, AGENT_RESTARTS_WITHIN);
        stored.targets_deleted =
            scan.store.targets_deleted(&cluster.with_ready_nodes(), recently).await?;
        if !groups.is_empty() {
            stored.orders = super::orders(scan, &Vec::from_iter(groups.iter().cloned())).await?;
        }
        if scan.rules().policy.retention_rules.unclaimed.is_some() && !groups.is_empty() {
            stored.is_database_suspect = is_database_suspect(scan, &names).await?;
        }

        let mut coverage = Coverage::default();
        coverage
            .listings
            .extend(scan.cluster.as_ref().map(|_| (Location::Cluster, Completeness::Complete)));
        for (server, (listing, strays)) in scan.servers.iter().zip(servers) {
            coverage.listings.insert(server.location(), listing);
            coverage.strays.extend(strays);
        }
        Ok(Self { coverage, cluster })
    }

    /// These runs, in the same order. One whose buckets are not read in time is left to another scan.
    pub async fn read_whole(
        &mut self,
        scan: &Context<'_>,
        stored: &Stored,
        groups: &[GroupId],
        assumed_closed: &BTreeMap<GroupId, Vec<Expiry>>,
    ) -> Result<(Moment, Vec<Observed>)> {
        let (moment, groups) = records::observe(scan, groups, |it| self.cluster.take(it)).await?;
        let began = Instant::now();
        let complete = async |mut seen: Observed| {
            if let Some(closed) = assumed_closed.get(&seen.id) {
                assume_closed(&mut seen.records, closed.iter());
            }
            storage::add_listed(scan, &mut seen).await;
            let verdict = judge(&seen, scan.rules().policy, moment);
            if verdict.is_healthy() {
                return Some(seen);
            }
            for target in Vec::from_iter(seen.own(Kind::Target).cloned()) {
                seen.resources.extend(Box::pin(scan.marked_secret(&target)).await);
            }
            let in_buckets = async {
                let is_warned = stored.warns_of_a_bucket(&seen.id, moment.now);
                let oldest = if is_warned { scan.began.elapsed() } else { Duration::MAX };
                storage::add_tags(scan, &mut seen, oldest).await;
                if !verdict.is_finished() {
                    storage::add_objects(scan, &mut seen, moment).await;
                }
            };
            match scan.in_minio_time(began, Box::pin(in_buckets)).await {
                Some(()) => Some(seen),
                None => {
                    scan.so_far().report.idle.insert(seen.id);
                    None
                }
            }
        };
        let concurrency =
            scan.cluster.as_ref().map_or(0, |it| it.concurrency).max(scan.minio_concurrency());
        let whole = stream::iter(groups).map(complete).buffered(concurrency);
        Ok((moment, whole.filter_map(std::future::ready).collect().await))
    }
}

/// Whether the database has no record of any run that has resources, although there are many. Ids are
/// random, so the first thousand stand for all.
async fn is_database_suspect(scan: &Context<'_>, names: &Names) -> Result<bool> {
    let buckets = scan.servers.iter().filter_map(|it| it.buckets.get()?.as_ref()?.as_ref().ok());
    let mut owners = BTreeSet::from_iter(buckets.flat_map(Inventory::owners));
    owners.extend(names.groups().filter(|it| names.may_own_something(it)));
    let sample = Vec::from_iter(owners.iter().take(BATCH).copied().cloned());
    let problem = is_wrong_database(owners.len(), scan.store.recorded(&sample).await?.len());
    problem.iter().for_each(|it| scan.warn(format!("retention.unclaimed does not apply: {it}")));
    Ok(problem.is_some())
}

/// Notes the resources that were deleted before and keep coming back.
pub async fn note_returned(
    scan: &Context<'_>,
    stored: &Stored,
    groups: &mut [GroupPlan],
) -> Result<()> {
    let may_have_returned = |it: &&mut GroupPlan| it.may_have_returned(stored, scan.rules().policy);
    let groups = Vec::from_iter(groups.iter_mut().filter(may_have_returned));
    let mut earlier = scan
        .store
        .earlier_deletes(&Vec::from_iter(groups.iter().map(|it| it.id().clone())))
        .await?;
    for group in groups {
        group.note_returned(&earlier.remove(group.id()).unwrap_or_default());
    }
    Ok(())
}
