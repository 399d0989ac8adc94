//! Finds the runs that a scan takes: from names, a summary of each run's records, and what is stored.
//! The cluster comes first, so that expiry does not wait for MinIO.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;

use super::{cluster, records, storage};
use crate::backend::mongo::BATCH;
use crate::backend::{Error, Result};
use crate::model::{Activity, GroupId, Inventory, Names, Probe};
use crate::plan::{Moment, Observed, Selected, Selection, Stored, triage};
use crate::scan::context::{Context, ServerLink};

pub struct Survey {
    /// A failure does not end the scan at once, since some expiries need no cluster.
    names: Result<Names>,
    pub selected: Selected,
    /// The runs whose bookings may have to be expired, each with whether its pods matter for that.
    overdue: BTreeMap<GroupId, bool>,
    /// The number of overdue bookings, if that is more than this scan reads.
    pub backlog: Option<usize>,
}

/// Runs that are due are found by their namespaces, their buckets and their stored deadlines. So the
/// other listings, which cost more, can wait until one is selected.
fn lists_everything(scan: &Context<'_>) -> bool {
    scan.request.selection != Selection::Due
}

/// Runs `work` while the MinIO servers are being listed.
pub async fn while_listing_servers<T>(scan: &Context<'_>, work: impl Future<Output = T>) -> T {
    let list = async {
        join_all(scan.servers.iter().map(|server| listed(scan, server))).await;
        std::future::pending().await
    };
    tokio::select! { biased; done = work => done, never = list => never }
}

async fn listed<'a>(scan: &Context<'_>, server: &'a ServerLink) -> Vec<&'a Inventory> {
    let Some(Ok(buckets)) = storage::buckets(scan, server).await else { return Vec::new() };
    let accounts =
        if lists_everything(scan) { storage::accounts(scan, server).await } else { None };
    accounts.into_iter().flatten().chain([buckets]).collect()
}

impl Survey {
    /// `unread` is the error of a cluster that has failed already.
    pub async fn of_cluster(
        scan: &Context<'_>,
        stored: &Stored,
        unread: Option<Error>,
    ) -> Result<Self> {
        let (request, no_names) = (scan.request, Names::default());
        let is_whole_site = request.selection != Selection::NamedOnly;
        let selected = Selected::new(request, stored, scan.started_at);
        let mut survey =
            Self { names: Ok(Names::default()), selected, overdue: BTreeMap::new(), backlog: None };
        let add_cluster = async {
            let listed = match (unread, &scan.cluster) {
                (Some(error), _) => Err(error),
                (None, Some(cluster)) if lists_everything(scan) => cluster.all_names().await,
                (None, Some(cluster)) => cluster.namespace_names().await,
                (None, None) => Ok(Names::default()),
            };
            let names = listed.as_ref().inspect_err(|error| scan.note(error)).unwrap_or(&no_names);
            let groups = match is_whole_site {
                true => names.groups().cloned().collect(),
                false => request.named.iter().cloned().collect(),
            };
            survey.add(scan, stored, groups, |it| names.may_own_something(it)).await?;
            Ok(listed)
        };
        let page = async {
            if is_whole_site { records::overdue(scan).await } else { Ok(Default::default()) }
        };
        let (names, (page, backlog)) = tokio::try_join!(add_cluster, page)?;

        let has_expiry = |group: &&GroupId| {
            stored.unsettled_of(group).iter().any(|it| it.action.kind().is_none())
        };
        let unsettled = stored
            .unsettled
            .keys()
            .filter(has_expiry)
            .filter(|it| is_whole_site || request.named.contains(*it));
        let reviewed = request.reviewed.iter().flat_map(|reviewed| reviewed.groups());
        for group in page.into_iter().chain(unsettled.chain(reviewed).cloned()) {
            survey.overdue.entry(group).or_insert(true);
        }
        Ok(Self { names, backlog, ..survey })
    }

    async fn add(
        &mut self,
        scan: &Context<'_>,
        stored: &Stored,
        groups: Vec<GroupId>,
        may_own: impl Fn(&GroupId) -> bool,
    ) -> Result<()> {
        for batch in groups.chunks(BATCH) {
            let (moment, mut summaries) =
                tokio::try_join!(scan.moment(), scan.store.summaries(batch))?;
            for group in batch {
                let summary = summaries.remove(group).unwrap_or_default();
                let triage = triage(group.clone(), summary, scan.rules().policy, moment);
                self.overdue
                    .extend(triage.needs_expiry.then(|| (group.clone(), !triage.is_running)));
                self.selected.add(
                    group.clone(),
                    triage,
                    may_own(group),
                    scan.request,
                    stored,
                    moment.now,
                );
            }
        }
        let unclear = Vec::from_iter(self.selected.if_recorded.iter().map(|(it, _)| it.clone()));
        self.selected.add_recorded(scan.store.recorded(&unclear).await?);
        Ok(())
    }

    pub fn has_resources(&self, group: &GroupId) -> bool {
        self.names.as_ref().is_ok_and(|names| names.may_own_something(group))
    }

    /// The pods and the records of the runs that may have a booking to expire.
    pub async fn read_overdue(&self, scan: &Context<'_>) -> Result<(Moment, Vec<Observed>)> {
        let with_pods =
            BTreeSet::from_iter(self.overdue.iter().filter(|it| *it.1).map(|it| it.0.clone()));
        let mut pods = match &self.names {
            Ok(names) => cluster::pods(scan, names, &with_pods).await,
            Err(error) => with_pods.iter().map(|it| (it.clone(), Err(error.clone()))).collect(),
        };
        let seen = |group: &GroupId| {
            let pod = match pods.remove(group) {
                Some(pods) => Probe::of(pods.map(|pods| pods.sighting)),
                None if with_pods.contains(group) => Probe::Nothing,
                None => Probe::NotMade,
            };
            (Vec::new(), Activity { pod, ..Activity::default() })
        };
        records::observe(scan, &Vec::from_iter(self.overdue.keys().cloned()), seen).await
    }

    /// Adds the runs that only MinIO knows of. Returns the selection, and the names of all that the
    /// selected runs have in the cluster.
    pub async fn finish(
        mut self,
        scan: &Context<'_>,
        stored: &Stored,
    ) -> Result<(Selected, Names)> {
        let mut names = std::mem::replace(&mut self.names, Ok(Names::default()))?;
        if scan.request.selection != Selection::NamedOnly {
            let listed =
                join_all(scan.servers.iter().map(|server| listed(scan, server))).await.concat();
            let new =
                listed.iter().flat_map(|all| all.groups()).filter(|it| !self.selected.has(it));
            let new = Vec::from_iter(BTreeSet::from_iter(new.cloned()));
            let owns =
                |group: &GroupId| listed.iter().any(|all| all.of(group).iter().any(|it| it.owned));
            self.add(scan, stored, new, owns).await?;
        }
        if let Some(cluster) = scan
            .cluster
            .as_ref()
            .filter(|_| !lists_everything(scan) && !self.selected.groups.is_empty())
        {
            names.merge(cluster.leftover_names().await?);
        }
        Ok((self.selected, names))
    }
}
