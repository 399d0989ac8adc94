//! `oc-watchdog release`
//!
//! A release is previewed as a dry run. With `--apply`, what the preview showed becomes an order for
//! each group, and an ordinary scan obeys those orders, as later scans will until the work is done.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::apply::Application;
use super::groups::one_group;
use super::orders::{give, reason, site_time};
use super::output::{Output, conclude};
use super::{Failure, stop_on_signal};
use crate::backend::mongo::HistoryFilter;
use crate::config::duration;
use crate::model::journal::Authority;
use crate::model::{Directive, GroupId, Probe};
use crate::plan::{Candidate, Detailing, Neglect, Request, before};
use crate::report::{BulkRelease, Explanation, Skipped};
use crate::scan::{self, Engine, Progress, Scanned};

/// Tear down stale, unknown or in-use groups on your own word; a dry run without --apply
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("groups").required(true).args(["ids", "all"]), after_help = "\
Keep markers and keep orders still hold, no OpenCloud record is changed, and the journal names it as
your decision. A stale or unknown group does not wait for retention.

Examples:
  oc-watchdog release 6f1c0b0e
  oc-watchdog release 6f1c0b0e 0a1b2c3d --apply --wait 2m
  oc-watchdog release --all stale --older-than 7d --with-volumes --apply")]
pub(super) struct Args {
    /// The groups' ids, or unique prefixes of them
    #[arg(value_name = "ID")]
    ids: Vec<String>,

    /// Every such group that has no active pod, marker or order
    #[arg(long, value_enum, value_name = "KIND")]
    all: Option<All>,

    /// Only groups whose newest record and resource are this old, and whose bucket is not in use
    #[arg(long, conflicts_with = "ids", value_name = "DURATION", value_parser = duration)]
    older_than: Option<Duration>,

    /// Also the Released Retain volumes that a provisioner made for the groups' claims
    #[arg(long)]
    with_volumes: bool,

    /// Why, for the history
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: Option<String>,

    #[command(flatten)]
    application: Application,

    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum All {
    Stale,
    Unclaimed,
}

impl From<All> for Neglect {
    fn from(all: All) -> Self {
        match all {
            All::Stale => Self::Stale,
            All::Unclaimed => Self::Unclaimed,
        }
    }
}

impl Args {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let mut groups = BTreeSet::new();
        for id in &self.ids {
            groups.insert(one_group(engine, id).await?);
        }
        let signals = stop_on_signal()?;
        if let (Some(id), 1) = (groups.first().cloned(), self.ids.len()) {
            let mut explanation = scan::examine(engine, &id).await?;
            explanation.report = self.release(engine, groups, &signals.stop).await?.report;
            self.output.print(&explanation, Explanation::table)?;
            return conclude(&explanation.report);
        }
        let mut skipped = Vec::new();
        if let Some(all) = self.all {
            (groups, skipped) = self.neglected(engine, all.into(), &signals.stop).await?;
        }
        let mut release = self.release(engine, groups, &signals.stop).await?;
        release.skipped.append(&mut skipped);
        self.output.print(&release, BulkRelease::table)?;
        conclude(&release.report)
    }

    /// The groups to release, and those that a person must look at one by one.
    async fn neglected(
        &self,
        engine: &Engine,
        neglect: Neglect,
        stop: &CancellationToken,
    ) -> Result<(BTreeSet<GroupId>, Vec<Skipped>), Failure> {
        let request = Request { expire: false, detailing: Detailing::Full, ..engine.request() };
        let Scanned { report, plans, .. } =
            scan::run(engine, &request, stop, &Progress::on_terminal()).await;
        if !report.complete || !report.errors.is_empty() {
            conclude(&report)?;
        }
        let (now, orders, policy) =
            (site_time(engine).await?, engine.orders(false).await?.0, &engine.settings.policy);
        let (mut chosen, mut skipped) = (BTreeSet::new(), Vec::new());
        for group in Candidate::all(&plans).into_iter().filter(|group| group.is(neglect)) {
            if self.older_than.is_some_and(|age| !group.is_older_than(age, now)) {
                continue;
            }
            let last_write = match neglect.quiet_period(self.older_than, policy) {
                Some(period) => {
                    scan::last_write(engine, group.buckets(), before(now, period)).await
                }
                None => Probe::NotMade,
            };
            match group.objection(&last_write, &orders, policy, now) {
                Some(why) => skipped.push(Skipped { id: group.id().clone(), why }),
                None => drop(chosen.insert(group.id().clone())),
            }
        }
        Ok((chosen, skipped))
    }

    async fn release(
        &self,
        engine: &Engine,
        groups: BTreeSet<GroupId>,
        stop: &CancellationToken,
    ) -> Result<BulkRelease, Failure> {
        let request = Request { expire: false, ..engine.request().about(groups) };
        let preview = Request {
            authority: Authority::Operator,
            with_volumes: self.with_volumes,
            ..request.clone()
        };
        let Scanned { mut report, plans, .. } =
            scan::run(engine, &preview, stop, &Progress::on_terminal()).await;
        let mut candidates = Candidate::all(&plans);
        if self.all.is_none() {
            self.check_named(engine, &candidates).await?;
        }
        if !self.application.apply || !report.complete {
            return Ok(BulkRelease { report, skipped: Vec::new() });
        }
        if let Some(pause) = report.pauses.iter().flatten().next() {
            let problem =
                format!("nothing is released while the site is paused {}", pause.signature());
            return Err(Failure::Site(vec![problem]));
        }

        // The order is for the groups as the preview saw them, which was later than they were chosen.
        let (now, orders, mut skipped) =
            (site_time(engine).await?, engine.orders(false).await?.0, Vec::new());
        if let Some(all) = self.all {
            for group in &candidates {
                let why = match group.is(all.into()) {
                    true => group.objection(&Probe::NotMade, &orders, &engine.settings.policy, now),
                    false => Some(format!("it has changed: {}", group.verdict())),
                };
                skipped.extend(why.map(|why| Skipped { id: group.id().clone(), why }));
            }
            let is_skipped = |id: &GroupId| skipped.iter().any(|skipped| skipped.id == *id);
            candidates.retain(|group| !is_skipped(group.id()));
            report.groups.retain(|id, _| !is_skipped(id));
        }

        let admitted = candidates.iter().filter(|group| !group.is_deferred());
        let releases: Vec<_> = admitted.filter_map(Candidate::release).collect();
        let released: BTreeSet<_> = releases.iter().map(|release| release.group.clone()).collect();
        let orders = releases.into_iter().map(Directive::Release).collect();
        give(engine, orders, self.reason.clone(), now).await?;
        let mut result = self
            .application
            .see_through(engine, request.about(released.clone()), stop)
            .await
            .report;
        // For a group that got no order, the preview is what says why.
        result.groups.extend(report.groups.into_iter().filter(|(id, _)| !released.contains(id)));
        Ok(BulkRelease { report: result, skipped })
    }

    /// One wrong id among several stops them all, since it suggests that the list is not the right one.
    async fn check_named(
        &self,
        engine: &Engine,
        candidates: &[Candidate<'_>],
    ) -> Result<(), Failure> {
        for group in candidates.iter().filter(|group| self.ids.len() > 1 && group.is_void()) {
            let wanted = HistoryFilter { group: Some(group.id().clone()), since: None, limit: 1 };
            if scan::history(engine, &wanted).await?.entries.is_empty() {
                return Err(Failure::Usage(vec![format!(
                    "no group, record or resource is known as {}",
                    group.id()
                )]));
            }
        }
        let refusals: Vec<_> = (candidates
            .iter()
            .filter(|group| Authority::Operator.refusal(group.verdict()).is_some()))
        .map(|group| {
            format!(
                "{} is live and not stale, so it is not released: {}",
                group.id(),
                group.verdict()
            )
        })
        .collect();
        if refusals.is_empty() { Ok(()) } else { Err(Failure::Site(refusals)) }
    }
}
