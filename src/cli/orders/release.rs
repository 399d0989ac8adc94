//! `oc-watchdog release`
//!
//! A release is previewed as a dry run. With `--apply`, what the preview showed becomes an order for
//! each run, and an ordinary scan obeys those orders, as later scans will until the work is done.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::choice::{BulkSelection, Wanted, choose};
use super::{Author, give, reason};
use crate::backend::minio::Look;
use crate::cli::apply::Application;
use crate::cli::groups::{one_group, require_history};
use crate::cli::output::{Output, complain, conclude};
use crate::cli::{Failure, stop_on_signal};
use crate::config::{duration, size};
use crate::model::journal::Authority;
use crate::model::text::{self, counted, in_words};
use crate::model::{Directive, GroupId, Space};
use crate::plan::{Bulk, GroupPlan, Preview, Reason, Request};
use crate::query;
use crate::report::{
    BulkRelease, LastWrite, LoneRelease, Report, Skipped, Status, Text, what_becomes_of_the_data,
};
use crate::scan::{self, Engine, IdentityCheck, Progress, Scanned};

/// With a shorter prefix, a slip of the finger is too likely to name another run.
const SHORTEST_PREFIX_FOR_NOW: usize = 8;
/// For each run. Of a larger bucket, the preview gives the last write that it has found by then.
const TIME_FOR_A_PREVIEWS_LOOK: Duration = Duration::from_secs(10);

/// Delete runs manually. Volumes and buckets stay until their retention ends, unless you add --now
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("groups").required(true).args(["ids", "all"]), after_help = "\
Without --apply this only shows what would be deleted. With --apply, the namespace, virtual nodes and
MinIO accounts are deleted at once. But if deleting the namespace would erase a volume or a snapshot,
it waits as the volumes do. `keep` saves what has not been deleted yet. Finished, stale and unclaimed
runs can be released, unless they are kept. No OpenCloud record is changed.

Examples:
  oc-watchdog release 6f1c0b0e
  oc-watchdog release 6f1c0b0e 0a1b2c3d --apply --wait 2m
  oc-watchdog release --all stale --older-than 7d --with-volumes --now --apply
  oc-watchdog release --all retained --now --free 500GiB")]
pub struct Args {
    /// The runs' ids, or unique beginnings of them
    #[arg(value_name = "ID")]
    ids: Vec<String>,

    /// Every run of this kind, except those that are kept, have an unfinished pod, or were written to in the last day (retention.in_use)
    #[arg(long, value_enum, value_name = "KIND")]
    all: Option<All>,

    /// Also delete the buckets and volumes now, which cannot be undone
    #[arg(long)]
    now: bool,

    /// With --now: select the largest runs until they free this much, such as 500GiB. A Retain volume whose disk stays counts as nothing. If all of them together free less than that, nothing is deleted
    #[arg(long, requires = "now", conflicts_with = "ids", value_name = "SIZE", value_parser = size)]
    free: Option<u64>,

    /// Only runs whose newest record and newest resource are at least this old
    #[arg(long, conflicts_with = "ids", value_name = "DURATION", value_parser = duration)]
    older_than: Option<Duration>,

    /// Include the Retain volumes named pvc-..., which the watchdog otherwise leaves because the name lacks the run's id.
    /// Like other volumes, they stay until their retention ends, unless you add --now. Their disks are erased only with
    /// the setting volumes.erase_retained
    #[arg(long)]
    with_volumes: bool,

    /// Why, for the history
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: Option<String>,

    #[command(flatten)]
    author: Author,
    #[command(flatten)]
    application: Application,

    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum All {
    /// Runs that have not finished, although their end time has passed or they started over a day ago (bookings.stale_after)
    Stale,
    /// Orphaned resources: no record has their id
    Unclaimed,
    /// Finished runs that are waiting for their retention period to end
    Retained,
}

impl From<All> for Bulk {
    fn from(all: All) -> Self {
        match all {
            All::Stale => Self::Stale,
            All::Unclaimed => Self::Unclaimed,
            All::Retained => Self::Retained,
        }
    }
}

impl Args {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let mut choice =
            BulkSelection { groups: self.named(engine).await?, ..BulkSelection::default() };
        let signals = stop_on_signal()?;
        if let Some(kind) = self.all.map(Bulk::from) {
            let wanted = Wanted {
                kind,
                older_than: self.older_than,
                free: self.free,
                with_volumes: self.with_volumes,
            };
            choice = choose(engine, wanted, &signals.stop).await?;
        }
        let request = Request {
            expire: false,
            backs_off: false,
            ..engine.request().about(choice.groups.clone())
        };
        let preview = Some(self.preview());
        let mut preview = scan::run(
            engine,
            &Request { preview, returns_plans: true, ..request.clone() },
            &signals.stop,
            &Progress::on_terminal(),
        )
        .await;
        if !self.application.apply {
            signals.stop.run_until_cancelled(add_last_writes(engine, &mut preview)).await;
        }
        let lone = match choice.groups.first().filter(|_| self.ids.len() == 1) {
            Some(id) => Some(query::explanation(engine, id, &preview).await?),
            None => None,
        };
        let mut release = self.release(engine, &choice, request, preview, &signals.stop).await?;
        release.skipped.extend(choice.skipped.iter().cloned());
        match lone {
            Some(mut explanation) => {
                explanation.report = release.report.clone();
                let (released, not_released) = (&release.released, &release.not_released);
                let lone = LoneRelease { explanation, released, not_released };
                self.output.print(&lone, |it| self.ending(it.explanation.table(), &release))?;
            }
            None => self.output.print(&release, |it| self.ending(it.table(), it))?,
        }
        conclude(&release.report)?;
        if !self.application.apply {
            self.shortfall(&release.report, &choice).iter().for_each(|it| complain("warning", it));
        }
        self.fall_short(&release)
    }

    fn preview(&self) -> Preview {
        Preview { with_volumes: self.with_volumes, now: self.now }
    }

    async fn named(&self, engine: &Engine) -> Result<BTreeSet<GroupId>, Failure> {
        let mut groups = BTreeSet::new();
        for id in &self.ids {
            if self.now && id.trim().len() < SHORTEST_PREFIX_FOR_NOW {
                let problem = format!(
                    "--now takes at least {SHORTEST_PREFIX_FOR_NOW} characters of an id, and {id:?} has fewer"
                );
                return Err(Failure::Usage(vec![problem]));
            }
            groups.insert(one_group(engine, id).await?);
        }
        Ok(groups)
    }

    fn ending(&self, mut text: Text, release: &BulkRelease) -> Text {
        if let Some(age) = self.older_than {
            text.plain(&format!("Only runs that are older than {} were included.", in_words(age)));
        }
        what_becomes_of_the_data(&release.report, &mut text);
        release.write_released(&mut text);
        // A second run would choose again, and could take runs that this one has not shown.
        let is_enough = self.free.is_some_and(|wanted| bytes_to_free(&release.report) >= wanted);
        if is_enough && !self.application.apply {
            let ids = Vec::from_iter(release.report.groups.keys().map(GroupId::as_str)).join(" ");
            let volumes = if self.with_volumes { " --with-volumes" } else { "" };
            let reason = self.reason.iter().map(|why| format!(" --reason={}", text::quoted(why)));
            let by = self.author.by.iter().map(|by| format!(" --by={}", text::quoted(by)));
            let flags = format!("--now{volumes}{} --apply", String::from_iter(reason.chain(by)));
            text.plain(&format!(
                "To delete exactly these runs: `oc-watchdog release {ids} {flags}`"
            ));
        }
        text
    }

    /// Why this preview does not free what `--free` asks for, and where the space is. Empty if it does.
    fn shortfall(&self, preview: &Report, choice: &BulkSelection) -> Vec<String> {
        let freed = bytes_to_free(preview);
        let Some(wanted) = self.free.filter(|wanted| freed < *wanted) else { return Vec::new() };
        let [freed, wanted] = [freed, wanted].map(text::size);
        let mut problems = vec![format!(
            "nothing is released, because that would free only {freed} of the {wanted} asked for"
        )];
        problems.extend_from_slice(&choice.space_elsewhere);
        problems.extend((!choice.skipped.is_empty()).then(|| {
            format!(
                "skipped because they are kept or may be in use: {}",
                counted(choice.skipped.len(), "run")
            )
        }));
        problems.push("`oc-watchdog report` shows what is held, and `oc-watchdog report --disks` the disks of deleted volumes".to_owned());
        problems
    }

    /// Fails if the scan succeeded, but what was asked for did not happen.
    fn fall_short(&self, release: &BulkRelease) -> Result<(), Failure> {
        let lapsed =
            release.report.lapsed.iter().map(|id| format!("{id}: {}", Reason::ReleaseLapsed));

        let named = release.refused().filter(|_| self.all.is_none());
        let refused = named.map(|(id, hold)| format!("{id} is not released: {hold}"));
        let problems: Vec<_> = lapsed.chain(refused).collect();
        if self.application.apply && !problems.is_empty() {
            return Err(Failure::Site(problems));
        }
        problems.iter().for_each(|problem| complain("warning", problem));
        Ok(())
    }

    async fn release(
        &self,
        engine: &Engine,
        choice: &BulkSelection,
        request: Request,
        preview: Scanned,
        stop: &CancellationToken,
    ) -> Result<BulkRelease, Failure> {
        let groups = choice.groups.clone();
        if self.all.is_none() && preview.is_complete {
            check_named(engine, &preview.plans, preview.saw_everything()).await?;
        }
        let (mut report, mut candidates) = (preview.report, preview.plans);
        if !self.application.apply || !preview.is_complete {
            let not_released = if self.application.apply { groups } else { BTreeSet::new() };
            return Ok(BulkRelease {
                report,
                released: BTreeSet::new(),
                not_released,
                skipped: Vec::new(),
            });
        }
        let ids = Vec::from_iter(candidates.iter().map(|group| group.seen.id.clone()));
        let ((orders, now), mut skipped) = (engine.orders(&ids, false).await?, Vec::new());
        if let Some(pause) = orders.pauses(now).next() {
            let problem =
                format!("nothing is released while the site is paused {}", pause.signature());
            return Err(Failure::Site(vec![problem]));
        }
        if let IdentityCheck::Refused(error) | IdentityCheck::ClusterUnread(error) =
            engine.identify(true).await?
        {
            return Err(error.into());
        }
        engine.require_own_servers().await?;

        // The order is for the runs as the preview saw them, which was later than they were chosen.
        if let Some(all) = self.all {
            for group in &candidates {
                let why = match group.is_among(all.into()) {
                    true => {
                        let writes = query::last_writes(engine, group, Look::FirstPage).await;
                        group.objection(&writes.together(), &orders, &engine.settings.policy, now)
                    }
                    false => Some(format!("it has changed: {}", group.verdict)),
                };
                skipped.extend(why.map(|why| Skipped { id: group.id().clone(), why }));
            }
            let is_skipped = |id: &GroupId| skipped.iter().any(|skipped| skipped.id == *id);
            candidates.retain(|group| !is_skipped(group.id()));
            report.groups.retain(|id, _| !is_skipped(id));
        }

        let shortfall = self.shortfall(&report, choice);
        if !shortfall.is_empty() {
            return Err(Failure::Site(shortfall));
        }
        let admitted =
            candidates.iter().filter(|group| !group.is_deferred() && !stop.is_cancelled());
        let releases: Vec<_> = admitted
            .filter_map(|group| group.release(self.preview(), &engine.settings.policy))
            .collect();
        let released: BTreeSet<_> = releases.iter().map(|release| release.group.clone()).collect();
        let orders = releases.into_iter().map(Directive::Release).collect();
        give(engine, orders, &self.author, self.reason.clone(), now).await.map_err(|error| {
            Failure::from(error)
                .and("some of the releases may be in effect; `oc-watchdog history --since 10m` shows them")
        })?;
        let mut result = self
            .application
            .see_through(engine, request.about(released.clone()), stop)
            .await
            .report;
        // For a run that got no order, the preview is what says why.
        result.groups.extend(report.groups.into_iter().filter(|(id, _)| !released.contains(id)));
        result.lapsed.retain(|id| released.contains(id));
        let released = &released - &result.lapsed;
        Ok(BulkRelease { report: result, not_released: &groups - &released, released, skipped })
    }
}

/// What a preview shows as freed. A delete that is already under way is not its doing.
fn bytes_to_free(preview: &Report) -> u64 {
    let planned = preview.lines().filter(|(_, line)| line.status == Status::Planned);
    planned.map(|(_, line)| line.space_to_free()).sum::<Space>().bytes.unwrap_or(0)
}

/// Has the preview say when each bucket was last written.
async fn add_last_writes(engine: &Engine, Scanned { plans, report, .. }: &mut Scanned) {
    let look = async |group: &GroupPlan| {
        let look = Look::Until(Instant::now() + TIME_FOR_A_PREVIEWS_LOOK);
        (group.id().clone(), query::last_writes(engine, group, look).await)
    };
    let concurrency = engine.settings.minio.iter().map(|minio| minio.concurrency).min();
    let mut looks = stream::iter(&*plans).map(look).buffer_unordered(concurrency.unwrap_or(1));
    while let Some((id, writes)) = looks.next().await {
        for line in report.groups.get_mut(&id).into_iter().flat_map(|group| &mut group.resources) {
            let found = writes.0.iter().find(|(bucket, _)| *bucket == line.id);
            line.last_write = found.map(|(_, writes)| Box::new(LastWrite::of(writes)));
        }
    }
}

/// One wrong id stops them all, since it suggests that the list is not the right one.
async fn check_named(
    engine: &Engine,
    candidates: &[GroupPlan],
    saw_everything: bool,
) -> Result<(), Failure> {
    for group in candidates.iter().filter(|group| saw_everything && group.is_void()) {
        require_history(engine, group.id()).await?;
    }
    let live =
        candidates.iter().filter(|group| Authority::Operator.refusal(&group.verdict).is_some());
    let refusals: Vec<_> = live
        .map(|group| {
            format!(
                "{} is live and not stale, so it is not released: {}",
                group.id(),
                group.verdict
            )
        })
        .collect();
    if refusals.is_empty() { Ok(()) } else { Err(Failure::Site(refusals)) }
}
