//! Carries out a round of jobs: several groups at once, and each group's steps in order. Every
//! step gets a status and a reason, and a failure stops only the steps that depend on it.

use futures::{StreamExt, stream};
use tracing::{info, warn};

use super::claims::Claim;
use super::desk::Desk;
use super::evidence::Stamp;
use super::lock;
use super::pass::Pass;
use super::planning::{Job, Round, Side};
use super::step::Executor;
use crate::backend::{Removal, Result};
use crate::model::journal::{Action, Intent};
use crate::model::{Detail, GroupId, Kind, Resource};
use crate::plan::{Decision, Reason, Step, unmet_dependency};
use crate::report::{Line, Status};

impl Pass<'_> {
    pub async fn tear_down(&self, Round { side, jobs, stamp }: Round) -> Result<()> {
        let mut admitted = Vec::new();
        for job in jobs {
            // A group with nothing to delete does not use up the cap.
            let admission = job.deletes().next().map(|_| self.admit(&job.case.id));
            match admission {
                Some(Ok(claim)) if self.scan.apply => admitted.push((job, claim)),
                Some(Err(reason)) => self.file(
                    &job,
                    job.deletes().map(|resource| Line::held(resource, reason.clone())).collect(),
                ),
                _ => self.file(
                    &job,
                    job.deletes()
                        .map(|resource| Line::new(resource, Status::Planned, None))
                        .collect(),
                ),
            }
        }
        match stamp {
            Some(stamp) if !admitted.is_empty() => self.apply(side, admitted, stamp).await,
            _ => Ok(()),
        }
    }

    fn admit(&self, group: &GroupId) -> std::result::Result<Claim<'_>, Reason> {
        if self.stop.is_cancelled() {
            return Err(Reason::Interrupted);
        }
        if lock(&self.halted).contains(group) {
            return Err(Reason::Changed);
        }
        let claim = self.engine.claims.take(group).ok_or(Reason::InProgress)?;
        lock(&self.scan.teardowns).admit(group).then_some(claim).ok_or(Reason::CapReached)
    }

    async fn apply(&self, side: Side, admitted: Vec<(Job, Claim<'_>)>, stamp: Stamp) -> Result<()> {
        let intents: Vec<_> = admitted.iter().flat_map(|(job, _)| self.intents(job)).collect();
        self.record(&intents, stamp).await?;

        let desk = &Desk::new(self, admitted.iter().map(|(job, _)| job.case.id.clone()));
        let (label, concurrency) = match side {
            Side::Cluster => ("Tearing down in Kubernetes", self.cluster_concurrency()),
            Side::Storage => ("Tearing down in MinIO", self.minio_concurrency()),
        };
        let bar = &self.scan.progress.bar(label, admitted.len());
        let carry_out = |(index, job)| async move {
            let lines = self.carry_out(desk, job).await;
            bar.inc(1);
            (index, lines)
        };
        let jobs = admitted.iter().map(|(job, _)| job);
        let mut results: Vec<_> = stream::iter(jobs.clone().enumerate())
            .map(carry_out)
            .buffer_unordered(concurrency)
            .collect()
            .await;
        results.sort_by_key(|(index, _)| *index);

        let lines = results.iter().flat_map(|(_, lines)| lines);
        let ours =
            self.conclude_each(&intents, lines.map(|line| (line.status, &line.reason))).await;
        for (intent, line) in intents.iter().zip(results.iter_mut().flat_map(|(_, lines)| lines)) {
            line.was_tried = true;
            line.is_news =
                line.status != Status::Gone || ours.contains(&intent.action.key(&intent.group));
            self.back_off(line, stamp);
        }
        jobs.zip(results).for_each(|(job, (_, lines))| self.file(job, lines));
        Ok(())
    }

    fn intents(&self, job: &Job) -> Vec<Intent> {
        let evidence = self.evidence(&job.case);
        let why = match job.verdict.hold() {
            Some(overridden) => overridden.to_string(),
            None => job.verdict.to_string(),
        };
        let intent = |resource: &Resource| Intent {
            manifest: match &resource.detail {
                Detail::Volume(volume) => volume.manifest.clone(),
                _ => None,
            },
            ..evidence.intent(Action::Delete { resource: resource.id.clone() }, why.clone())
        };
        job.deletes().map(intent).collect()
    }

    /// One line for each of the job's deletes.
    async fn carry_out(&self, desk: &Desk<'_>, job: &Job) -> Vec<Line> {
        let group = &job.case.id;
        let mut executor = Executor::new(self, desk, job);
        let (mut lines, mut remaining) = (Vec::new(), Vec::<&Step>::new());
        for step in &job.steps {
            let resource = &step.resource;
            if step.decision != Decision::Delete {
                remaining.push(step);
                continue;
            }
            let halted = lock(&self.halted).contains(group).then_some(Reason::Changed);
            let result =
                match halted.or_else(|| unmet_dependency(resource, remaining.iter().copied())) {
                    Some(reason) => Err(reason),
                    None => self.unless_stopped(Box::pin(executor.remove(resource))).await,
                };
            let line = match result {
                Ok(Removal::Gone) => Line::new(resource, Status::Gone, None),
                Ok(Removal::Pending) => Line::new(resource, Status::Pending, None),
                Ok(Removal::Superseded) => Line::held(resource, Reason::Changed),
                Ok(Removal::Blocked(reason)) | Err(reason) => Line::held(resource, reason),
            };
            if resource.kind() == Kind::Namespace && line.status == Status::Superseded {
                lock(&self.halted).insert(group.clone());
            }
            remaining.extend((line.status != Status::Gone).then_some(step));
            log(group, &line);
            lines.push(line);
        }
        desk.done_with(group);
        lines
    }

    fn back_off(&self, line: &Line, stamp: Stamp) {
        if let (Some(memory), Status::Failed | Status::Blocked, Some(reason)) =
            (&self.engine.daemon, line.status, &line.reason)
        {
            let backoff = &mut lock(memory).backoff;
            backoff.prune(stamp.moment.now);
            backoff.failed(&line.id, reason, stamp.moment.now);
        }
    }

    /// Reports the job, given the lines of its deletes.
    fn file(&self, job: &Job, deletes: Vec<Line>) {
        // What waits for the namespace is on its way only if the namespace is.
        let following = match deletes
            .iter()
            .find(|line| line.id.kind == Kind::Namespace)
            .map(|line| line.status)
        {
            None | Some(Status::Gone | Status::Pending) => Status::Pending,
            Some(status @ (Status::Planned | Status::Deferred)) => status,
            Some(_) => Status::Kept,
        };
        let others =
            job.steps.iter().filter_map(|Step { resource, decision }| match decision.clone() {
                Decision::Delete => None,
                Decision::Keep(reason) => Some(Line::held(resource, reason)),
                Decision::Wait(reason @ (Reason::WithNamespace | Reason::ClaimRemains(_))) => {
                    Some(Line::new(resource, following, Some(reason)))
                }
                Decision::Wait(reason) => Some(Line::new(resource, Status::Pending, Some(reason))),
            });
        let mut report = self.report();
        let group = report.judged(&job.case.id, &job.verdict, &job.case.records);
        others.chain(deletes).for_each(|line| group.set(line));
    }
}

fn log(group: &GroupId, line: &Line) {
    let (kind, name, uid) = (line.id.kind, &line.id.name, line.id.uid.as_deref());
    match (&line.reason, line.status) {
        (None, Status::Gone) => info!(%group, %kind, name, uid, "deleted"),
        (None, _) => info!(%group, %kind, name, uid, "delete accepted"),
        (Some(Reason::Interrupted), _) => {}
        (Some(reason), Status::Failed | Status::Blocked) => {
            warn!(%group, %kind, name, reason = reason.code(), why = %reason, "delete {}", line.status)
        }
        (Some(reason), _) => {
            info!(%group, %kind, name, reason = reason.code(), why = %reason, "delete withdrawn")
        }
    }
}
