//! Reads again, just before a write, everything that could hold it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::TryFutureExt;
use futures::future::{join_all, try_join_all};

use super::fresh_read::FreshRead;
use crate::backend::kubernetes::{Cluster, Contents};
use crate::backend::minio::{Look, Server};
use crate::backend::{Error, Result};
use crate::model::journal::Authority;
use crate::model::{
    Activity, Attribution, GroupId, Inventory, Kind, Probe, Records, Resource, Writes,
};
use crate::plan::{
    Asked, Attempt, Evidence, GroupPlan, Moment, Observed, Orders, PLAUSIBLY_AHEAD, Reason, Reread,
    after, good_until, is_cheaper_by_name, reading_order,
};
use crate::scan::context::{Context, ServerLink};
use crate::scan::locks::lock;
use crate::scan::observe::filled_bucket;

/// The reads that serve all of a part's groups at once.
pub(super) struct SharedReads<'a> {
    pub scan: &'a Context<'a>,
    server: Option<&'a ServerLink>,
    /// The groups that still have writes ahead of them.
    waiting: Mutex<BTreeSet<GroupId>>,
    records: FreshRead<(Moment, BTreeMap<GroupId, Records>)>,
    orders: FreshRead<Orders>,
    /// Every namespace's contents, for as long as they take one page of each kind.
    contents: FreshRead<Option<Contents>>,
    contents_are_small: AtomicBool,
    buckets: FreshRead<Inventory>,
}

/// The reads for one group's writes.
pub(super) struct GroupReads<'a> {
    pub shared: &'a SharedReads<'a>,
    pub group: &'a GroupPlan,
    planned_at: Moment,
    contents: FreshRead<Contents>,
    /// The namespace, its volumes and its kubeconfig Secrets.
    named: FreshRead<Vec<Resource>>,
    storage: FreshRead<(Option<Resource>, Probe<String>, Probe<Writes>)>,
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
    pub fn new(
        scan: &'a Context<'a>,
        server: Option<&'a ServerLink>,
        groups: impl ExactSizeIterator<Item = GroupId>,
    ) -> Self {
        Self {
            scan,
            server,
            contents_are_small: (!is_cheaper_by_name(groups.len(), 0)).into(),
            waiting: BTreeSet::from_iter(groups).into(),
            records: FreshRead::default(),
            orders: FreshRead::default(),
            contents: FreshRead::default(),
            buckets: FreshRead::default(),
        }
    }

    pub fn client(&self) -> Option<&'a Server> {
        self.server?.client.as_ref().ok()
    }

    /// Makes the next write read the records again, because one found them to have changed.
    pub async fn distrust_records(&self) {
        self.records.forget().await;
    }
}

impl<'a> GroupReads<'a> {
    pub fn new(shared: &'a SharedReads<'a>, group: &'a GroupPlan, planned_at: Moment) -> Self {
        Self {
            shared,
            group,
            planned_at,
            contents: FreshRead::default(),
            named: FreshRead::default(),
            storage: FreshRead::default(),
        }
    }

    /// One round of reads, for the delete of `subject` or with `None` for an expiry.
    pub async fn reread(&self, subject: Option<&Resource>) -> std::result::Result<Reread, Attempt> {
        let (scan, answers) = (self.shared.scan, Mutex::new(Answers::default()));
        for batch in reading_order(self.evidence(subject)) {
            let read =
                try_join_all(batch.into_iter().map(|kind| self.ask(kind, subject, &answers))).await;
            read.map_err(|error| Attempt::Failed(Reason::ReadFailed(error.to_string())))?;
        }
        let Answers { asked, records, orders, activity, resources } =
            std::mem::take(&mut *lock(&answers));
        // The reads may have outlasted a stop.
        let (moment, records) = records
            .filter(|_| !scan.stop.is_cancelled())
            .ok_or(Attempt::NotSent(Reason::Interrupted))?;
        let (id, hosting) = (self.group.id().clone(), self.group.seen.hosting);
        let seen = Observed { id, records, hosting, activity, resources };
        Ok(Reread { moment, good_until: good_until(&asked, Instant::now()), orders, seen })
    }

    /// Each kind of evidence that could hold the write, with how long its read took last time.
    fn evidence(&self, subject: Option<&Resource>) -> Vec<(Evidence, Duration)> {
        let shared = self.shared;
        let mut all = vec![
            (Evidence::Records, shared.records.took()),
            (Evidence::Orders, shared.orders.took()),
        ];
        if subject.is_some() || self.rests_on_activity() {
            all.push((
                Evidence::Cluster,
                shared.contents.took().max(self.contents.took()).max(self.named.took()),
            ));
        }
        if subject.is_some_and(|subject| subject.kind().is_in_minio()) || self.rests_on_objects() {
            all.push((Evidence::Storage, shared.buckets.took().max(self.storage.took())));
        }
        all
    }

    fn rests_on_activity(&self) -> bool {
        self.group.seen.rests_on_activity(&self.shared.scan.engine.settings.policy, self.planned_at)
    }

    fn rests_on_objects(&self) -> bool {
        self.rests_on_activity() && self.group.seen.bucket_shows_life(self.planned_at.now)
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
                let (read, asked) =
                    shared.records.get(read).await.inspect_err(|error| scan.note(error))?;
                let mut answers = lock(answers);
                answers.records = Some((read.0, read.1.get(id).cloned().unwrap_or_default()));
                answers.asked.push(asked);
            }
            (Evidence::Orders, _) => {
                let read =
                    shared.orders.get(scan.engine.orders(true).map_ok(|(orders, _)| orders)).await;
                let (orders, asked) = read.inspect_err(|error| scan.note(error))?;
                let mut answers = lock(answers);
                answers.orders = orders;
                answers.asked.push(asked);
            }
            (Evidence::Cluster, None) => lock(answers).activity.pod = Probe::Nothing,
            (Evidence::Cluster, Some(cluster)) => {
                let named = self.named.get(self.read_named(cluster));
                let ((named, asked), ()) =
                    tokio::try_join!(named, self.ask_contents(cluster, answers))?;
                let mut answers = lock(answers);
                answers.resources.extend_from_slice(&named);
                answers.asked.push(asked);
            }
            (Evidence::Storage, _) => self.ask_storage(subject, answers).await?,
        }
        Ok(())
    }

    async fn ask_contents(&self, cluster: &Cluster, answers: &Mutex<Answers>) -> Result<()> {
        let (shared, id) = (self.shared, self.group.id());
        let take = |contents: &Contents, asked| {
            let mut answers = lock(answers);
            let pods = contents.pods.get(id);
            answers.resources.extend(pods.iter().flat_map(|pods| pods.marked.clone()));
            let sighting = pods.and_then(|pods| pods.sighting.clone());
            answers.activity.pod = sighting.map_or(Probe::Nothing, Probe::Found);
            answers.resources.extend_from_slice(contents.resources.of(id));
            answers.asked.push(asked);
        };
        if shared.contents_are_small.load(Ordering::Relaxed) {
            let (all, asked) = shared.contents.get(cluster.contents_if_small()).await?;
            match &*all {
                Some(all) => {
                    take(all, asked);
                    return Ok(());
                }
                None => shared.contents_are_small.store(false, Ordering::Relaxed),
            }
        }
        let read = async {
            // Claims, Targets and Sources bear only on deletes in the cluster.
            let is_needed = self.group.deletes().any(|resource| !resource.kind().is_in_minio());
            let resources = async {
                if is_needed { cluster.contents_of(id).await } else { Ok(Inventory::default()) }
            };
            let (resources, pods) = tokio::try_join!(resources, cluster.pods_in(id))?;
            Ok(Contents { resources, pods: [(id.clone(), pods)].into() })
        };
        self.contents.get(read).await.map(|(contents, asked)| take(&contents, asked))
    }

    async fn read_named(&self, cluster: &Cluster) -> Result<Vec<Resource>> {
        let (group, id) = (self.group, self.group.id());
        let in_cluster = group.deletes().any(|resource| !resource.kind().is_in_minio());
        let seen = || group.seen.resources.iter().filter(|_| in_cluster);
        let volumes = seen()
            .filter(|resource| resource.is_claimed_volume())
            .map(|volume| (Kind::Volume, &*volume.id.name));
        // The namespace's own delete carries its version, which any new marker would have changed.
        let namespace = group
            .deletes()
            .any(|resource| resource.kind() != Kind::Namespace)
            .then_some((Kind::Namespace, id.as_str()));
        let has_secret = seen().any(|resource| resource.is(Kind::Secret));
        let secrets = seen().filter(|_| has_secret).map(|target| cluster.kubeconfig_secret(target));
        let (found, secrets) =
            tokio::join!(cluster.named(volumes.chain(namespace).collect()), join_all(secrets));
        Ok(found?.take(id).into_iter().chain(secrets.into_iter().flatten()).collect())
    }

    /// MinIO has no conditional delete, so tags and policies are read for every single write.
    async fn ask_storage(
        &self,
        subject: Option<&Resource>,
        answers: &Mutex<Answers>,
    ) -> Result<()> {
        let (shared, scan, id) = (self.shared, self.shared.scan, self.group.id());
        let subject = subject.filter(|subject| subject.kind().is_in_minio()).zip(shared.client());
        let read = async {
            let objects = match self.rests_on_objects() {
                true => filled_bucket(scan, &scan.servers, id).await,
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
            // The whole look may be minutes old by now, and a release lapses with a write.
            let do_writes_matter =
                self.group.rests_on_quiet_buckets() || self.group.authority == Authority::Operator;
            let writes = match subject.filter(|_| do_writes_matter) {
                Some((_, server)) => {
                    let buckets = self.group.seen.own(Kind::Bucket);
                    Probe::Found(
                        server
                            .writes(
                                buckets,
                                Look::FirstPage,
                                after(self.planned_at.now, PLAUSIBLY_AHEAD),
                            )
                            .await?,
                    )
                }
                None => Probe::NotMade,
            };
            Ok((now, objects, writes))
        };
        // Only the list of all buckets gives a creation time, which is a bucket's identity.
        let identities = async {
            match subject.filter(|(subject, _)| subject.kind() == Kind::Bucket) {
                Some((_, server)) => shared.buckets.get(server.buckets()).await.map(Some),
                None => Ok::<_, Error>(None),
            }
        };
        self.storage.forget().await;
        let ((read, asked), identities) = tokio::try_join!(self.storage.get(read), identities)?;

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

impl Drop for GroupReads<'_> {
    fn drop(&mut self) {
        lock(&self.shared.waiting).remove(self.group.id());
    }
}
