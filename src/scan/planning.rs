//! Turns cases into jobs. A group is planned once from the lists, then what is about to go gets a
//! closer look (tags, Secrets, pods), and the group is planned again with that.

use std::collections::BTreeMap;
use std::sync::Mutex;

use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::evidence::{Reading, Stamp};
use super::lock;
use super::pass::Pass;
use crate::backend::Result;
use crate::backend::kubernetes::Cluster;
use crate::model::{Blocker, Detail, GroupId, Kind, Resource};
use crate::plan::{
    Backoff, Budget, Case, Clock, Decision, Moment, Reason, Step, Terms, Verdict, has_revived,
    judge, steps,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Cluster,
    Storage,
}

/// One group's plan for one side.
pub(super) struct Job {
    pub case: Case,
    pub verdict: Verdict,
    /// What the steps were planned from.
    pub resources: Vec<Resource>,
    pub steps: Vec<Step>,
}

impl Job {
    pub fn deletes(&self) -> impl Iterator<Item = &Resource> {
        self.steps
            .iter()
            .filter(|step| step.decision == Decision::Delete)
            .map(|step| &step.resource)
    }
}

pub(super) struct Round {
    pub side: Side,
    pub jobs: Vec<Job>,
    /// `None` only when there are no jobs.
    pub stamp: Option<Stamp>,
}

impl Round {
    pub fn empty(side: Side) -> Self {
        Self { side, jobs: Vec::new(), stamp: None }
    }

    /// The groups that have not failed before, and those that have.
    pub fn split(self, failures: &BTreeMap<GroupId, Timestamp>) -> (Self, Self) {
        let (retries, first) =
            self.jobs.into_iter().partition(|job| failures.contains_key(&job.case.id));
        (Self { jobs: first, ..self }, Self { jobs: retries, ..self })
    }

    /// Gives what is left of the cap to the retries that have waited longest, on either side.
    pub fn take_turns(
        retries: [&Self; 2],
        failures: &BTreeMap<GroupId, Timestamp>,
        cap: &mut Budget<GroupId>,
    ) {
        let mut waiting: Vec<_> = retries
            .iter()
            .flat_map(|round| &round.jobs)
            .filter(|job| job.deletes().next().is_some())
            .collect();
        waiting.sort_by_key(|job| failures.get(&job.case.id));
        for job in waiting {
            cap.admit(&job.case.id);
        }
    }
}

impl Pass<'_> {
    pub async fn plan(
        &self,
        side: Side,
        reading: Reading,
        resources_of: impl Fn(&GroupId) -> Vec<Resource>,
    ) -> Result<Round> {
        let Reading { cases, stamp } = reading;
        let (mut jobs, mut revived) = (Vec::new(), Vec::new());
        for case in cases {
            let verdict = judge(&case, &self.settings.policy, stamp.moment);
            revived.extend(has_revived(&case, &verdict, stamp.moment).then(|| case.id.clone()));
            if verdict.is_healthy() && self.scan.scope.only().is_none() {
                self.report().healthy(&case.id, &verdict, &case.records);
                continue;
            }
            let resources = resources_of(&case.id);
            // Plenty of names hold a UUID that is no group's: `pvc-<uid>`, for one.
            let is_a_group =
                !case.records.is_empty() || resources.iter().any(|resource| resource.owned);
            if is_a_group && !resources.is_empty() {
                jobs.push(Job { case, verdict, resources, steps: Vec::new() });
            }
        }
        self.drop_clocks(|group| revived.binary_search(group).is_ok()).await?;
        self.start_clocks(&jobs, stamp.moment).await?;

        let concurrency = if side == Side::Cluster {
            self.cluster_concurrency()
        } else {
            self.minio_concurrency()
        };
        let decide = |job| async move {
            let job: &mut Job = job;
            self.decide(side, job, stamp.moment);
            if self.stop.run_until_cancelled(self.inspect(side, job, stamp.moment)).await
                == Some(true)
            {
                self.decide(side, job, stamp.moment);
            }
        };
        stream::iter(&mut jobs).for_each_concurrent(concurrency, decide).await;
        Ok(Round { side, jobs, stamp: Some(stamp) })
    }

    fn decide(&self, side: Side, job: &mut Job, moment: Moment) {
        let clock = self.clocks.get().and_then(|clocks| lock(clocks).get(&job.case.id).copied());
        let (memory, no_backoff) = (self.engine.daemon.as_deref().map(lock), Backoff::default());
        let terms = Terms {
            case: &job.case,
            verdict: &job.verdict,
            authority: self.scan.scope.authority(),
            finished_since: clock.filter(|_| job.verdict.is_finished()).map(|clock| clock.since),
            backoff: memory.as_ref().map_or(&no_backoff, |memory| &memory.backoff),
            policy: &self.settings.policy,
            now: moment.now,
        };
        job.steps = steps(&job.resources, terms);
        job.steps.retain(|step| step.resource.kind().is_in_minio() == (side == Side::Storage));
    }

    /// Adds to the job's resources what the lists do not show, and says whether there was any.
    async fn inspect(&self, side: Side, job: &mut Job, moment: Moment) -> bool {
        let in_full = self.scan.scope.only().is_some();
        let mut found = Vec::new();
        for Step { resource, decision } in job.steps.iter().filter(|step| step.resource.owned) {
            let goes = *decision == Decision::Delete;
            match (resource.kind(), &self.cluster, self.server_of(&resource.id)) {
                (Kind::Bucket, _, Some(server)) if goes || in_full => {
                    found.push(match server.bucket_now(resource).await {
                        Ok(bucket) => bucket,
                        Err(error) => {
                            Resource { unreadable: Some(error.to_string()), ..resource.clone() }
                        }
                    })
                }
                (Kind::Target, Some(cluster), _) if goes => {
                    found.extend(cluster.kubeconfig_secret(resource).await)
                }
                (Kind::Namespace, Some(cluster), _) if side == Side::Cluster => {
                    let is_stuck = matches!(decision, Decision::Wait(Reason::Stuck { .. }));
                    let unsticks = matches!(decision, Decision::Wait(_))
                        && resource
                            .deleting_since
                            .is_some_and(|since| self.settings.policy.unsticks(since, moment.now));
                    if is_stuck || unsticks || (in_full && resource.deleting_since.is_some()) {
                        match what_holds(cluster, &job.case.id, resource, unsticks).await {
                            Ok(mut holding) => found.append(&mut holding),
                            Err(error) => self.report().error(error),
                        }
                    }
                }
                _ => {}
            }
        }
        let any = !found.is_empty();
        for resource in found {
            job.resources.retain(|listed| listed.id != resource.id);
            job.resources.push(resource);
        }
        any
    }

    /// `None` when nothing is retained, so that a site without retention has no clocks to pay for.
    async fn stored_clocks(&self) -> Result<Option<&Mutex<BTreeMap<GroupId, Clock>>>> {
        if !self.settings.policy.retains_anything() {
            return Ok(None);
        }
        self.clocks
            .get_or_try_init(|| async { self.store.clocks().await.map(Mutex::new) })
            .await
            .map(Some)
    }

    /// A dry run starts them in memory only, which shows what an applying scan would do now.
    async fn start_clocks(&self, jobs: &[Job], moment: Moment) -> Result<()> {
        let Some(clocks) = self.stored_clocks().await? else { return Ok(()) };
        let finished = jobs.iter().filter(|job| {
            job.verdict.is_finished() && job.resources.iter().any(|resource| resource.owned)
        });
        let start = |job: &Job| {
            let mut clocks = lock(clocks);
            let clock = Clock::of_finished(
                clocks.get(&job.case.id).copied(),
                &job.case.records,
                moment.now,
            );
            (clocks.insert(job.case.id.clone(), clock) != Some(clock))
                .then(|| (job.case.id.clone(), clock))
        };
        let started: Vec<_> = finished.filter_map(start).collect();
        if self.scan.apply { self.store.start_clocks(&started).await } else { Ok(()) }
    }

    pub async fn drop_clocks(&self, is_over: impl Fn(&GroupId) -> bool) -> Result<()> {
        let Some(clocks) = self.stored_clocks().await? else { return Ok(()) };
        let over: Vec<_> = lock(clocks)
            .extract_if(.., |group, _| is_over(group))
            .map(|(group, _)| group)
            .collect();
        if self.scan.apply { self.store.drop_clocks(&over).await } else { Ok(()) }
    }
}

/// The Terminating namespace with its pods among its blockers, and if it is to be unstuck, the
/// pods and finalizers themselves.
async fn what_holds(
    cluster: &Cluster,
    group: &GroupId,
    namespace: &Resource,
    unsticks: bool,
) -> Result<Vec<Resource>> {
    const NAMED_PODS: usize = 5;
    let pods = cluster.bound_pods(group).await?;
    let mut namespace = namespace.clone();
    if let Detail::Namespace { blockers } = &mut namespace.detail {
        let named = pods.iter().take(NAMED_PODS).filter_map(|pod| match &pod.detail {
            Detail::Pod { node } => {
                Some(Blocker::Pod { name: pod.id.name.clone(), node: node.clone() })
            }
            _ => None,
        });
        // The condition only says that pods remain, which naming them says better.
        blockers.retain(|blocker| pods.is_empty() || !matches!(blocker, Blocker::Content { .. }));
        blockers.extend(named);
    }
    let mut found = vec![namespace];
    if unsticks {
        found.extend(pods);
        found.extend(cluster.admiralty_finalizers(group).await?);
    }
    Ok(found)
}
