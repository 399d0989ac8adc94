//! Reads OpenCloud's records: a summary for every group, and the records themselves for a few.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::backend::Result;
use crate::backend::mongo::{BATCH, Extent, Store};
use crate::config::Settings;
use crate::model::{Activity, GroupId, Records, Resource};
use crate::plan::{BacklogPage, Detailing, Moment, Observed, Site, Stored, Triage, before, triage};
use crate::scan::context::Context;

/// Groups, by how close a look they get.
#[derive(Default)]
pub struct Census {
    pub healthy: BTreeSet<GroupId>,
    /// Healthy groups whose records are read, to report an overdue booking, but not their resources.
    pub overrunning: BTreeSet<GroupId>,
    /// Not healthy, and left to the infra scan since nothing of them is due.
    pub idle: BTreeSet<GroupId>,
    pub suspects: BTreeSet<GroupId>,
}

impl Census {
    pub fn has(&self, group: &GroupId) -> bool {
        [&self.healthy, &self.idle, &self.suspects].iter().any(|groups| groups.contains(group))
    }
}

/// Sorts the groups by their summaries, a batch at a time. An id that owns nothing and has no
/// record is no group at all, and is left out.
pub(super) async fn census(
    scan: &Context<'_>,
    stored: &Stored,
    groups: Vec<GroupId>,
    have_namespaces: bool,
    may_own: impl Fn(&GroupId) -> bool,
) -> Result<Census> {
    let (request, is_waiting) = (scan.request, stored.is_waiting(scan.started_at));
    // What nobody claims and what is stale needs a release. The daemon's infra scan reports those.
    let leaves_the_doubtful = request.leaves_the_idle() && request.unattended;
    let (mut census, mut may_lack_records) = (Census::default(), Vec::new());
    for batch in groups.chunks(BATCH) {
        let (moment, mut summaries) = tokio::try_join!(scan.moment(), scan.store.summaries(batch))?;
        for group in batch.iter().cloned() {
            let summary = summaries.remove(&group).unwrap_or_default();
            let triage = triage(group.clone(), summary, &scan.engine.settings.policy, moment);
            census.healthy.extend(triage.is_healthy().then(|| group.clone()));
            match triage {
                Triage::Closed
                    if request.leaves_the_idle() && is_waiting(&group, have_namespaces) =>
                {
                    census.idle.extend([group])
                }
                Triage::Closed if leaves_the_doubtful || !may_own(&group) => {
                    may_lack_records.push(group)
                }
                Triage::Stale if leaves_the_doubtful => census.idle.extend([group]),
                Triage::Closed | Triage::Stale | Triage::Suspect => census.suspects.extend([group]),
                _ if request.detailing == Detailing::EveryGroup => census.suspects.extend([group]),
                Triage::Overdue if request.expire => census.suspects.extend([group]),
                Triage::Overrunning if request.expire => census.overrunning.extend([group]),
                Triage::Overdue | Triage::Overrunning | Triage::Healthy => {}
            }
        }
    }
    census.suspects.extend(scan.store.recorded(&may_lack_records).await?);
    may_lack_records.retain(|group| may_own(group) && !census.suspects.contains(group));
    census.idle.extend(may_lack_records);
    Ok(census)
}

/// Searches for misspelt records before those of the `suspects` are read. The daemon's bookings scan
/// makes do with the last search until it has something to write, unless a release could seem to
/// have lapsed because it saw such a record.
pub(super) async fn find_misspelt(
    scan: &Context<'_>,
    stored: &Stored,
    suspects: &BTreeSet<GroupId>,
) -> Result<()> {
    let may_do_without = scan.request.unattended && scan.request.is_bookings_scan();
    let needs_it = |group| !may_do_without || stored.orders.releases(group).next().is_some();
    if suspects.iter().any(needs_it) { scan.find_misspelt().await } else { Ok(()) }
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
