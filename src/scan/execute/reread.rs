//! Reads again, just before a write, everything that could block it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::{join_all, try_join_all};
use tokio::sync::OnceCell;

use super::fresh_read::FreshRead;
use crate::backend::kubernetes::{Cluster, Pods};
use crate::backend::minio::Look;
use crate::backend::{Error, Result};

use crate::model::{
    Activity, Attribution, Detail, DiskUser, GroupId, Inventory, Kind, Location, Probe, Records,
    Resource, Writes,
};
use crate::plan::{
    Asked, Attempt, Evidence, GroupPlan, Moment, Observed, Orders, PLAUSIBLY_AHEAD, PROMPT, Reason,
    Reread, after, good_until, reading_order,
};
use crate::scan::context::Context;
use crate::scan::locks::lock;
use crate::scan::observe::{filled_bucket, writes};

type InStorage = (Option<Resource>, Probe<String>, Probe<Writes>);
type InCluster = (Inventory, BTreeMap<GroupId, Result<Pods>>);

/// The reads that serve all the runs that have writes at one backend.
pub(super) struct SharedReads<'a> {
    pub scan: &'a Context<'a>,
    pub location: Location,
    began: Instant,
    groups: &'a [&'a GroupPlan],
    /// Those that still have writes ahead of them.
    waiting: Mutex<BTreeSet<GroupId>>,
    records: FreshRead<(Moment, BTreeMap<GroupId, Records>)>,
    orders: FreshRead<Orders>,
    /// `None` if it took so long that it would have been old when it came.
    cluster: FreshRead<Option<InCluster>>,
    /// Cleared by such a read, after which each run makes its own.
    shares_cluster: AtomicBool,
    buckets: FreshRead<Inventory>,
    /// By the name of the volume whose disk is shared.
    disk_users: FreshRead<BTreeMap<String, DiskUser>>,
    /// Whether this MinIO server may have a remote tier.
    pub may_have_tiers: OnceCell<bool>,
}

/// The reads for one run's writes.
pub(super) struct GroupReads<'a> {
    pub shared: &'a SharedReads<'a>,
    pub group: &'a GroupPlan,
    cluster: FreshRead<InCluster>,
    secrets: FreshRead<Vec<Resource>>,
    storage: FreshRead<InStorage>,
    /// The same for the deletes in the cluster, which share one read.
    writes: FreshRead<InStorage>,
}

/// What one round of reads has shown.
#[derive(Default)]
struct Answers {
    asked: Vec<Asked>,
    records: Option<(Moment, Records)>,
    orders: Arc<Orders>,
    activity: Activity,
    resources: Vec<Resource>,
}

impl<'a> SharedReads<'a> {
    pub fn new(scan: &'a Context<'a>, location: Location, groups: &'a [&'a GroupPlan]) -> Self {
        let waiting = Mutex::new(groups.iter().map(|group| group.id().clone()).collect());
        let shares_cluster = (groups.len() > 1).into();
        let (records, orders, cluster, buckets, disk_users) = Default::default();
        Self {
            scan,
            location,
            began: Instant::now(),
            groups,
            waiting,
            records,
            orders,
            cluster,
            shares_cluster,
            buckets,
            disk_users,
            may_have_tiers: OnceCell::new(),
        }
    }

    /// Whether nothing more may be sent: the scan was stopped, or its time for MinIO is used up.
    fn has_ended(&self) -> bool {
        let is_late = self.location != Location::Cluster
            && self.began.elapsed() > self.scan.request.minio_time;
        is_late || self.scan.stop.is_cancelled()
    }

    /// Makes the next write read the records again, because one found them to have changed.
    pub async fn distrust_records(&self) {
        self.records.forget().await;
    }
}

impl<'a> GroupReads<'a> {
    pub fn new(shared: &'a SharedReads<'a>, group: &'a GroupPlan) -> Self {
        let (cluster, secrets, storage, writes) = Default::default();
        Self { shared, group, cluster, secrets, storage, writes }
    }

    /// One round of reads, for the delete of `subject` or with `None` for an expiry.
    pub async fn reread(&self, subject: Option<&Resource>) -> std::result::Result<Reread, Attempt> {
        let answers = Mutex::new(Answers::default());
        for batch in reading_order(self.evidence(subject)) {
            if self.shared.has_ended() {
                return Err(Attempt::NotSent(Reason::Interrupted));
            }
            let read =
                try_join_all(batch.into_iter().map(|kind| self.ask(kind, subject, &answers))).await;
            read.map_err(|error| Attempt::Failed(Reason::ReadFailed(error.to_string())))?;
        }
        let Answers { asked, records, orders, activity, resources } =
            std::mem::take(&mut *lock(&answers));
        // The reads may have outlasted a stop.
        let (moment, records) = records
            .filter(|_| !self.shared.scan.stop.is_cancelled())
            .ok_or(Attempt::NotSent(Reason::Interrupted))?;
        let (id, hosting) = (self.group.id().clone(), self.group.seen.hosting);
        let seen = Observed { id, records, hosting, activity, resources };
        Ok(Reread { moment, good_until: good_until(&asked, Instant::now()), orders, seen })
    }

    /// Each kind of evidence that could block the write, with how long its read took last time.
    fn evidence(&self, subject: Option<&Resource>) -> Vec<(Evidence, Duration)> {
        let shared = self.shared;
        let mut all = vec![
            (Evidence::Records, shared.records.took()),
            (Evidence::Orders, shared.orders.took()),
        ];
        if subject.is_some() || self.rests_on_activity() {
            let is_shared = shared.shares_cluster.load(Ordering::Relaxed);
            let of_groups = if is_shared { shared.cluster.took() } else { self.cluster.took() };
            let of_disks = shared.disk_users.took();
            all.push((Evidence::Cluster, of_groups.max(self.secrets.took()).max(of_disks)));
        }
        let needs_minio = |it: &Resource| it.kind().is_in_minio() || self.depends_on_writes(it);
        if subject.is_some_and(needs_minio) || self.rests_on_objects() {
            all.push((
                Evidence::Storage,
                shared.buckets.took().max(self.storage.took()).max(self.writes.took()),
            ));
        }
        all
    }

    fn depends_on_writes(&self, subject: &Resource) -> bool {
        self.group.depends_on_writes(subject) && self.group.seen.own(Kind::Bucket).next().is_some()
    }

    fn rests_on_activity(&self) -> bool {
        self.group
            .seen
            .rests_on_activity(&self.shared.scan.engine.settings.policy, self.group.moment)
    }

    fn rests_on_objects(&self) -> bool {
        self.rests_on_activity() && self.group.seen.bucket_counts_as_activity(self.group.moment.now)
    }

    /// How long the reads take that are made for each single write.
    fn margin(&self) -> Duration {
        self.storage.took().max(self.writes.took()) * 2
    }

    async fn ask(
        &self,
        kind: Evidence,
        subject: Option<&Resource>,
        answers: &Mutex<Answers>,
    ) -> Result<()> {
        let (shared, scan, id) = (self.shared, self.shared.scan, self.group.id());
        match (kind, &scan.cluster) {
            (Evidence::Records, _) => {
                let read = async {
                    let groups: Vec<_> = lock(&shared.waiting).iter().cloned().collect();
                    tokio::try_join!(scan.moment(), scan.store.records_again(&groups))
                };
                let (read, asked) = shared
                    .records
                    .get(self.margin(), read)
                    .await
                    .inspect_err(|error| scan.note(error))?;
                let mut answers = lock(answers);
                answers.records = Some((read.0, read.1.get(id).cloned().unwrap_or_default()));
                answers.asked.push(asked);
            }
            (Evidence::Orders, _) => {
                let read = async {
                    let groups: Vec<_> = lock(&shared.waiting).iter().cloned().collect();
                    Ok(scan.engine.orders(&groups, true).await?.0)
                };
                let read = shared.orders.get(self.margin(), read).await;
                let (orders, asked) = read.inspect_err(|error| scan.note(error))?;
                let mut answers = lock(answers);
                answers.orders = orders;
                answers.asked.push(asked);
            }
            (Evidence::Cluster, None) => lock(answers).activity.pod = Probe::Nothing,
            (Evidence::Cluster, Some(cluster)) => {
                let secrets = self.secrets.get(self.margin(), self.read_secrets());
                let ((secrets, asked), (), users) = tokio::try_join!(
                    secrets,
                    self.ask_cluster(cluster, answers),
                    self.ask_disk_users(cluster)
                )?;
                let mut answers = lock(answers);
                answers.resources.extend_from_slice(&secrets);
                answers.asked.push(asked);
                let Some((users, asked)) = users else { return Ok(()) };
                answers.asked.push(asked);
                for resource in &mut answers.resources {
                    if let Detail::Volume(volume) = &mut resource.detail {
                        volume.other_user = users.get(&resource.id.name).cloned().map(Box::new);
                    }
                }
            }
            (Evidence::Storage, _) => self.ask_storage(subject, answers).await?,
        }
        Ok(())
    }

    async fn ask_cluster(&self, cluster: &Cluster, answers: &Mutex<Answers>) -> Result<()> {
        let (shared, id) = (self.shared, self.group.id());
        let take = |(resources, pods): &InCluster, asked| {
            let pods = pods.get(id).cloned().transpose()?.unwrap_or_default();
            let mut answers = lock(answers);
            answers.resources.extend(pods.marked);
            answers.resources.extend_from_slice(resources.of(id));
            answers.activity.pod = pods.sighting.map_or(Probe::Nothing, Probe::Found);
            answers.asked.push(asked);
            Ok(())
        };
        if shared.shares_cluster.load(Ordering::Relaxed) {
            let read = async {
                let mut groups = shared.groups.to_vec();
                groups.retain(|group| lock(&shared.waiting).contains(group.id()));
                tokio::time::timeout(PROMPT, read_cluster(cluster, &groups, &shared.location))
                    .await
                    .ok()
                    .transpose()
            };
            let (all, asked) = shared.cluster.get(self.margin(), read).await?;
            match &*all {
                Some(all) => return take(all, asked),
                None => shared.shares_cluster.store(false, Ordering::Relaxed),
            }
        }
        let (own, asked) = self
            .cluster
            .get(self.margin(), read_cluster(cluster, &[self.group], &shared.location))
            .await?;
        take(&own, asked)
    }

    /// What else uses the disks that are about to be erased. That takes listing every volume and claim,
    /// so it is not read again for a run that loses no disk.
    async fn ask_disk_users(
        &self,
        cluster: &Cluster,
    ) -> Result<Option<(Arc<BTreeMap<String, DiskUser>>, Asked)>> {
        let shared = self.shared;
        if shared.location != Location::Cluster || self.group.disks_to_erase().next().is_none() {
            return Ok(None);
        }
        let read = async {
            let groups = shared.groups.iter();
            let volumes =
                groups.flat_map(|group| group.disks_to_erase().map(|it| (group.id(), it)));
            cluster.disk_users(&Vec::from_iter(volumes)).await
        };
        shared.disk_users.get(self.margin(), read).await.map(Some)
    }

    /// The kubeconfig Secrets whose markers block a delete in the cluster.
    async fn read_secrets(&self) -> Result<Vec<Resource>> {
        let is_in_cluster = self.shared.location == Location::Cluster;
        let targets = self.group.seen.own(Kind::Target).filter(|_| is_in_cluster);
        let secrets = join_all(targets.map(|target| self.shared.scan.marked_secret(target)));
        Ok(secrets.await.into_iter().flatten().collect())
    }

    /// MinIO has no conditional delete, so each write there has a read of its own.
    async fn ask_storage(
        &self,
        subject: Option<&Resource>,
        answers: &Mutex<Answers>,
    ) -> Result<()> {
        let (shared, scan, id) = (self.shared, self.shared.scan, self.group.id());
        let depends_on_writes = subject.is_some_and(|it| self.depends_on_writes(it));
        let is_in_cluster = subject.is_some_and(|it| !it.kind().is_in_minio());
        let subject = subject.and_then(|it| Some((it, scan.server_of(&it.id)?.1)));
        let read = async {
            let objects = match self.rests_on_objects() {
                true => filled_bucket(scan, id).await.map_or(Probe::NotMade, Probe::of),
                false => Probe::NotMade,
            };
            let now = match subject {
                Some((bucket, server)) if bucket.kind() == Kind::Bucket => {
                    Some(server.bucket_now(bucket).await?)
                }
                Some((account, server)) => {
                    (server.owner_now(&account.id.name).await?).map(|owner| Resource {
                        owned: owner == Attribution::Owned(id.clone()),
                        ..account.clone()
                    })
                }
                None => None,
            };
            // The look at all objects may be minutes old by now.
            let ahead = after(self.group.moment.now, PLAUSIBLY_AHEAD);
            let writes = match depends_on_writes {
                true => Probe::Found(writes(scan, &self.group.seen, Look::FirstPage, ahead).await?),
                false => Probe::NotMade,
            };
            Ok((now, objects, writes))
        };
        // Only the list of all buckets gives a creation time, which is a bucket's identity.
        let identities = async {
            match subject.filter(|(subject, _)| subject.kind() == Kind::Bucket) {
                Some((_, server)) => {
                    shared.buckets.get(self.margin(), server.buckets()).await.map(Some)
                }
                None => Ok::<_, Error>(None),
            }
        };
        let read = async {
            match is_in_cluster && depends_on_writes {
                true => self.writes.get(Duration::ZERO, read).await,
                false => self.storage.afresh(read).await,
            }
        };
        let ((read, asked), identities) = tokio::try_join!(read, identities)?;

        let (mut answers, (mut now, objects, writes)) = (lock(answers), (*read).clone());
        if let Some((buckets, asked)) = identities {
            let listed = |now: Resource| {
                let namesake =
                    buckets.of(id).iter().find(|listed| listed.id.name == now.id.name)?;
                Some(Resource { id: namesake.id.clone(), ..now })
            };
            now = now.and_then(listed);
            answers.asked.push(asked);
        }
        answers.resources.extend(now);
        (answers.activity.filled_bucket, answers.activity.writes) = (objects, writes);
        answers.asked.push(asked);
        Ok(())
    }
}

/// The runs' pods, and whatever could have a marker that blocks one of their deletes.
async fn read_cluster(
    cluster: &Cluster,
    groups: &[&GroupPlan],
    location: &Location,
) -> Result<InCluster> {
    let (mut named, mut namespaces) = (Vec::new(), BTreeSet::new());
    for group in groups {
        // The namespace's own delete carries its version, which any new marker would have changed.
        if group.deletes_at(location).any(|resource| resource.kind() != Kind::Namespace) {
            named.push((Kind::Namespace, group.id().as_str()));
        }
        // Claims, Targets, Sources and volumes bear only on deletes in the cluster.
        if group.deletes_at(location).any(|resource| !resource.kind().is_in_minio()) {
            let volumes = group.seen.resources.iter().filter(|it| it.is_claimed_volume());
            named.extend(volumes.map(|volume| (Kind::Volume, &*volume.id.name)));
            namespaces.insert(group.id().clone());
        }
    }
    let ids = groups.iter().map(|group| group.id().clone()).collect();
    let (resources, pods) =
        tokio::join!(cluster.resources(&named, &namespaces), cluster.pods_past_and_present(&ids));
    Ok((resources?, pods))
}

impl Drop for GroupReads<'_> {
    fn drop(&mut self) {
        lock(&self.shared.waiting).remove(self.group.id());
    }
}
