//! Reads the site into a [`Snapshot`], as cheaply as the rules allow.
//!
//! Names come first, then a summary of the records, which shows most groups to be healthy. Only the
//! others have their resources and records read in full. Records are always read after resources,
//! so that they are the newer evidence: a run writes its records before it gets resources.

mod answers;
mod cluster;
mod records;
mod storage;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use records::site;

pub(super) use self::answers::answer;
use self::cluster::Details;
pub(super) use self::records::Census;
pub(super) use self::storage::{add_groups_of, add_storage, filled_bucket, while_listing_servers};
use super::context::Context;
use super::identity::Standing;
use crate::backend::{Error, Result};
use crate::model::journal::Action;
use crate::model::{GroupId, Names, RecordId};
use crate::plan::{GroupPlan, Observed, Orders, Selection, Snapshot, Stored};

/// The groups whose records are held at once.
const BATCH: usize = 2000;

/// The site as the cluster shows it, handed out as batches of groups with their records.
pub(super) struct Survey {
    pub census: Census,
    stored: Arc<Stored>,
    details: Details,
    /// The groups that are still to be read, in the order of their turns.
    queue: std::vec::IntoIter<GroupId>,
    /// Those whose verdict turns on a look into MinIO. They make a last batch, so that no other waits for it.
    need_minio: BTreeMap<GroupId, Arc<Observed>>,
    backlog: Option<usize>,
    /// The size of the first batch until it is taken. It has all of the overdue bookings' groups.
    first: Option<usize>,
}

/// Fails an applying scan of another site. Returns the error if the cluster could not be asked.
pub(super) async fn identity(scan: &Context<'_>) -> Result<Option<Error>> {
    match scan.engine.identify(scan.request.apply).await? {
        Standing::Refused(error) if scan.request.apply => return Err(error),
        Standing::Refused(error) => scan.warn(error.to_string()),
        Standing::ClusterUnread(error) => {
            scan.note(&error);
            return Ok(Some(error));
        }
        Standing::Bound(_) | Standing::New(_) => {}
    }
    Ok(None)
}

pub(super) async fn stored(scan: &Context<'_>) -> Result<Stored> {
    let (store, request) = (&scan.store, scan.request);
    // Before the read, which a later time of our own could overtake.
    let attended_at = scan.engine.memory().attended_at;
    let ((), mut unsettled, (clocks, attendance)) =
        tokio::try_join!(store.require_collections(), store.unsettled(), store.clocks())?;
    let mut groups = Vec::from_iter(clocks.keys().filter(|it| request.groups.allows(it)).cloned());
    groups.extend(scan.engine.memory().kept().filter(|it| !clocks.contains_key(*it)).cloned());
    let orders = orders(scan, &groups).await?;
    unsettled.retain(|group, _| request.groups.allows(group));
    let expiring = unsettled.values().flatten().filter_map(|entry| match &entry.action {
        Action::Expire { booking, .. } => Some(RecordId::text(booking)),
        Action::Delete { .. } => None,
    });
    let awaited_bookings = store.booking_states(expiring.collect()).await?;
    let mut stored = Stored { orders, unsettled, awaited_bookings, clocks, new_attendance: None };
    stored.attend(attendance, attended_at, request.unattended, scan.started_at);
    if request.unattended && request.apply && stored.new_attendance.is_none() {
        let known = &mut scan.engine.memory().attended_at;
        *known = known.or(attendance.map(|attendance| attendance.last_at));
    }
    Ok(stored)
}

async fn orders(scan: &Context<'_>, groups: &[GroupId]) -> Result<Orders> {
    let (orders, _) = scan.engine.orders(groups, scan.request.apply).await?;
    orders.unreadable().filter_map(|order| order.why.clone()).for_each(|why| scan.warn(why));
    Ok(orders)
}

/// Reads the keeps of those `groups` that have no clock. The others' are in the batch's [`Stored`].
async fn add_keeps(
    scan: &Context<'_>,
    batch: &mut Snapshot,
    mut groups: Vec<GroupId>,
) -> Result<()> {
    groups.retain(|group| !batch.stored.clocks.contains_key(group));
    if !groups.is_empty() {
        batch.add_keeps(&groups, orders(scan, &groups).await?);
    }
    Ok(())
}

/// `unread_cluster` is the error of a cluster that has failed already.
pub(super) async fn survey(
    scan: &Context<'_>,
    stored: &Arc<Stored>,
    unread_cluster: Option<Error>,
) -> Result<Survey> {
    let (selection, no_names) = (&scan.request.groups, Names::default());
    let is_whole_site = !matches!(selection, Selection::Only(_));
    let count = async {
        let listed = match unread_cluster {
            Some(error) => Err(error),
            None => cluster::names(scan).await,
        };
        let names = listed.as_ref().unwrap_or(&no_names);
        let groups = names.groups().filter(|_| is_whole_site).cloned().collect();
        let census =
            records::census(scan, stored, groups, true, |it| names.may_own_something(it)).await?;
        Ok((listed, census))
    };
    let overdue =
        async { if is_whole_site { records::overdue(scan).await } else { Ok(Default::default()) } };
    let ((names, mut census), (overdue, backlog)) = tokio::try_join!(count, overdue)?;

    let awaited = stored.awaited().chain(scan.request.named()).filter(|id| selection.allows(id));
    census.suspects.extend(awaited.chain(overdue.difference(&census.healthy)).cloned());
    census.idle.retain(|group| !census.suspects.contains(group));
    let misspelt = records::find_misspelt(scan, stored, &census.suspects);
    let (details, misspelt) =
        tokio::join!(cluster::details(scan, &names, &census.suspects), misspelt);
    misspelt?;

    let mut queue = Vec::from_iter(census.suspects.union(&census.overrunning).cloned());
    queue.sort_by_cached_key(|group| (!overdue.contains(group), stored.last_failure(group)));
    let (stored, queue, need_minio) = (Arc::clone(stored), queue.into_iter(), BTreeMap::new());
    Ok(Survey {
        census,
        stored,
        details,
        queue,
        need_minio,
        backlog,
        first: Some(overdue.len().max(BATCH)),
    })
}

impl Survey {
    /// Every scan has a first batch, if only an empty one.
    pub fn has_more(&self) -> bool {
        self.first.is_some() || self.queue.len() > 0 || !self.need_minio.is_empty()
    }

    pub async fn next_batch(&mut self, scan: &Context<'_>) -> Result<Option<Snapshot>> {
        if !self.has_more() {
            return Ok(None);
        }
        let ids: BTreeSet<_> = self.queue.by_ref().take(self.first.unwrap_or(BATCH)).collect();
        let seen = |group: &GroupId| match self.census.suspects.contains(group) {
            true => self.details.take(group),
            false => Default::default(),
        };
        let (moment, mut groups) = records::observe(scan, ids, seen).await?;
        if groups.is_empty() {
            groups = std::mem::take(&mut self.need_minio);
            storage::add_objects(scan, &mut groups).await;
        }
        let needs_minio = |_: &GroupId, seen: &mut Arc<Observed>| {
            (scan.request.expire || !seen.resources.is_empty())
                && seen.needs_objects(&scan.engine.settings.policy, moment)
        };
        self.need_minio.extend(groups.extract_if(.., needs_minio));

        let is_first = self.first.take().is_some();
        let ids = groups.keys().cloned().collect();
        let mut batch =
            Snapshot::new(moment, Arc::clone(&self.stored), groups, self.details.coverage.clone());
        add_keeps(scan, &mut batch, ids).await?;
        Ok(Some(Snapshot {
            backlog: self.backlog.map(|all| if is_first { all } else { 0 }),
            ..batch
        }))
    }
}

/// Brings the records of the groups that were `tried` up to date with the closing of their bookings.
pub(super) async fn after_expiry(
    scan: &Context<'_>,
    batch: &mut Snapshot,
    tried: &[GroupPlan],
) -> Result<()> {
    if !scan.request.apply {
        batch.assume_expiries(tried);
    } else if !tried.is_empty() {
        let unchanged = |group: &GroupId| {
            let seen = batch.groups.get(group);
            seen.map(|seen| (seen.resources.clone(), seen.activity.clone())).unwrap_or_default()
        };
        let tried = tried.iter().map(|group| group.id().clone()).collect();
        let (_, mut groups) = records::observe(scan, tried, unchanged).await?;
        batch.groups.append(&mut groups);
    }
    Ok(())
}
