//! Reads OpenCloud's records: a summary for every group, and the records themselves for a few.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::backend::Result;
use crate::backend::mongo::{BATCH, Extent, Store};
use crate::config::Settings;
use crate::model::{Activity, GroupId, Records, Resource};
use crate::plan::{BacklogPage, Moment, Observed, Selection, Site, Triage, before, triage};
use crate::scan::context::Context;

#[derive(Default)]
pub(super) struct Census {
    pub healthy: BTreeSet<GroupId>,
    /// Healthy groups whose records are read, to report an overdue booking, but not their resources.
    pub overrunning: BTreeSet<GroupId>,
    pub suspects: BTreeSet<GroupId>,
}

/// Sorts the groups by their summaries, a batch at a time. An id that owns nothing and has no
/// record is no group at all, and is left out.
pub(super) async fn census(
    scan: &Context<'_>,
    groups: Vec<GroupId>,
    may_own: impl Fn(&GroupId) -> bool,
) -> Result<Census> {
    let (mut census, mut merely_mentioned) = (Census::default(), Vec::new());
    for batch in groups.chunks(BATCH) {
        let (moment, mut summaries) = tokio::try_join!(scan.moment(), scan.store.summaries(batch))?;
        for group in batch {
            let summary = summaries.remove(group).unwrap_or_default();
            let triage = triage(group.clone(), summary, &scan.engine.settings.policy, moment);
            census.healthy.extend((triage != Triage::Suspect).then(|| group.clone()));
            match triage {
                Triage::Suspect if !may_own(group) => merely_mentioned.push(group.clone()),
                Triage::Suspect => census.suspects.extend([group.clone()]),
                Triage::Overdue if scan.request.expire => census.suspects.extend([group.clone()]),
                Triage::Overrunning if scan.request.expire => {
                    census.overrunning.extend([group.clone()])
                }
                Triage::Overdue | Triage::Overrunning | Triage::Healthy => {}
            }
        }
    }
    census.suspects.extend(scan.store.recorded(&merely_mentioned).await?);
    Ok(census)
}

/// The groups of this scan's page of the overdue bookings, and if there are more, how many in all.
/// A backlog never hides today's work: the census finds the groups that have resources, and the
/// recent bookings get a page of their own.
pub(super) async fn overdue(scan: &Context<'_>) -> Result<(BTreeSet<GroupId>, Option<usize>)> {
    if !scan.request.expire {
        return Ok(Default::default());
    }
    let (store, policy, now) = (&scan.store, &scan.engine.settings.policy, scan.started_at);
    let ago = |period| before(now, period);
    let (cutoff, page) =
        (ago(policy.start_grace), BacklogPage::first(scan.request.caps.expiries_left()));
    let (mut found, mut backlog) = (store.overdue(None, cutoff, page).await?, None);
    if found.bookings == page.size {
        let (total, mut recent) = tokio::try_join!(
            store.count_overdue(cutoff),
            store.overdue(Some(ago(policy.stale_after)), cutoff, page)
        )?;
        found = store.overdue(None, cutoff, page.of_backlog(total, now)).await?;
        found.groups.append(&mut recent.groups);
        backlog = Some(total);
    }
    if let Some(first) = found.groupless.first() {
        let count = found.groupless.len();
        scan.warn(format!(
            "waiting bookings that name no group are left as they are: {count}; {first}"
        ));
    }
    Ok((found.groups, backlog))
}

/// Reads the groups' records, and joins them to what was `seen` of each before.
pub(super) async fn observe(
    scan: &Context<'_>,
    groups: BTreeSet<GroupId>,
    mut seen: impl FnMut(&GroupId) -> (Vec<Resource>, Activity),
) -> Result<(Moment, BTreeMap<GroupId, Arc<Observed>>)> {
    let (settings, groups) = (&scan.engine.settings, Vec::from_iter(groups));
    let moment = scan.moment().await?;
    if groups.is_empty() {
        return Ok((moment, BTreeMap::new()));
    }
    // The daemon's bookings scan makes do with the last search, until it has something to write.
    if !(scan.request.unattended && matches!(scan.request.groups, Selection::Likely(_))) {
        scan.find_misspelt().await?;
    }
    let mut records = scan.store.records(&groups, Extent::Compact).await?;
    let site = match settings.minio.is_empty() {
        true => Site::default(),
        false => site(&scan.store, settings, records.values()).await?,
    };
    let observed = groups.into_iter().map(|id| {
        let (records, (resources, activity)) = (records.remove(&id).unwrap_or_default(), seen(&id));
        let hosting = site.hosting(&records);
        (id.clone(), Arc::new(Observed { id, records, hosting, activity, resources }))
    });
    Ok((moment, observed.collect()))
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
