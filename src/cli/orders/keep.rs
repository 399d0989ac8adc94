//! `oc-watchdog keep`: for each run an order in the journal, and a marker on the resources themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Mutex;

use super::marking::{self, Marked, Markings};
use super::{Author, give, length, reason, rows, site_time};
use crate::backend::mongo::{BATCH, Extent};
use crate::cli::Failure;
use crate::cli::groups::{name, of_whole_names, one_group, unknown};
use crate::cli::output::{Output, columns, complain};
use crate::model::{About, Activity, ChosenBy, Directive, GroupId, Marking, Order, Probe};
use crate::plan::{Hosting, Moment, Observed, Orders, after, judge};
use crate::report::{Kept, Receipt};
use crate::scan::{Engine, IdentityCheck};

/// Protect runs from deletion by the watchdog. After a release, this saves what is not deleted yet
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("groups").required(true).multiple(true).args(["ids", "workflow", "creator"]), after_help = "\
--workflow and --creator cover the runs that exist now, and not later ones; for those, use a
retention rule in the settings. After --clear, nothing is deleted until a warning period has passed:
one day, or the retention period if that is shorter.

Examples:
  oc-watchdog keep 6f1c0b0e 0a1b2c3d --for 30d --reason 'results are under review'
  oc-watchdog keep --creator climate-lab --for 30d
  oc-watchdog keep 6f1c0b0e --clear")]
pub struct Args {
    /// The runs' ids, or unique beginnings of them
    #[arg(value_name = "ID", conflicts_with_all = ["workflow", "creator"])]
    ids: Vec<String>,

    /// Every run whose workflow has this whole name
    #[arg(long, value_name = "NAME", value_parser = name)]
    workflow: Option<String>,

    /// Every run whose creator has this whole name; with --workflow, those that have both
    #[arg(long, value_name = "NAME", value_parser = name)]
    creator: Option<String>,

    /// Keep for this long from now, such as 30d [default: until --clear]
    #[arg(long = "for", value_name = "DURATION", value_parser = length, conflicts_with = "clear")]
    length: Option<Duration>,

    /// Why; it is shown with the run and in the history
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: Option<String>,

    /// Stop keeping; with --workflow or --creator, this ends only keeps that were given with the same flags
    #[arg(long)]
    clear: bool,

    #[command(flatten)]
    author: Author,
    #[command(flatten)]
    output: Output,
}

/// What the database says of the chosen runs.
struct Chosen {
    all: BTreeSet<GroupId>,
    /// Those that may yet get resources, and so can be kept without having any.
    to_come: BTreeSet<GroupId>,
    /// Those that have records or are in the journal.
    known: BTreeMap<GroupId, About>,
    orders: Orders,
    now: Timestamp,
}

impl Args {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let now = site_time(engine).await?;
        let mut groups =
            of_whole_names(engine, self.workflow.as_deref(), self.creator.as_deref()).await?;
        for id in &self.ids {
            groups.insert(one_group(engine, id).await?);
        }
        let chosen = Chosen::read(engine, groups, now).await?;
        let (given, marked) = match self.clear {
            true => self.clear(engine, &chosen).await?,
            false => self.keep(engine, &chosen).await?,
        };
        let remaining = chosen.all.iter().flat_map(|it| match self.clear {
            true => self.keeps(&chosen, it).1,
            false => chosen.orders.keeps(it, now).collect(),
        });
        let remaining = remaining.cloned().collect();
        let (refusal, problems) = (self.refusal(&chosen, &given, &marked), marked.all_problems());
        if refusal.is_ok() || !given.is_empty() || !marked.changed.is_empty() {
            let mut receipt = chosen.receipt(given, marked);
            if self.clear && !receipt.groups.is_empty() {
                let cleared = receipt.groups.iter().map(|group| group.id.clone()).collect();
                receipt.deadlines = rows(engine, engine.request().about(cleared)).await;
                receipt.deadlines.retain(|row| !row.kinds.is_empty());
            }
            self.output.print(&Receipt { remaining, ..receipt }, |it| it.table(columns()))?;
        }
        if self.clear && !problems.is_empty() {
            let left = |problem| format!("a marker may still keep the run: {problem}");
            return Err(Failure::Site(problems.iter().map(left).collect()));
        }
        for problem in problems {
            complain(
                "warning",
                &format!(
                    "the keep is in effect, but a restore of the database could lose it: {problem}"
                ),
            );
        }
        if let Ok(IdentityCheck::Refused(error)) = engine.identify(false).await {
            complain(
                "warning",
                &format!("the keep or its markers may have missed the run: {error}"),
            );
        }
        refusal
    }

    /// A run gets its order as soon as anything shows that there is something to keep.
    async fn keep(
        &self,
        engine: &Engine,
        chosen: &Chosen,
    ) -> Result<(Vec<Order>, Marked), Failure> {
        let given = Mutex::new((Vec::new(), Markings::new()));
        let order = async |groups: Vec<GroupId>| {
            let (orders, markings) = &mut *given.lock().await;
            let keeps =
                groups.into_iter().filter(|group| !markings.contains_key(group)).map(|group| {
                    Directive::Keep {
                        until: self.length.map(|length| after(chosen.now, length)),
                        ends: chosen
                            .orders
                            .releases(&group)
                            .map(|(release, _)| release.id.clone())
                            .collect(),
                        group,
                        chosen_by: self.chosen_by(),
                    }
                });
            let new = give(engine, keeps.collect(), &self.author, self.reason.clone(), chosen.now)
                .await?;
            markings
                .extend(new.iter().filter_map(|it| Some((it.group()?.clone(), Marking::of(it)))));
            orders.extend(new);
            Ok(markings.clone())
        };
        order(chosen.to_come.iter().cloned().collect()).await?;
        let mut marked = marking::mark(engine, &chosen.all, &order).await;
        // A name matches many runs that were deleted long ago, and an account alone contains no
        // results.
        if !self.ids.is_empty() && (&chosen.all - &chosen.to_come).iter().any(|it| marked.lacks(it))
        {
            let bare = chosen.all.iter().filter(|group| marked.lacks(group)).cloned().collect();
            marked.add(marking::accounts_of(engine, &bare).await);
        }
        order(chosen.all.iter().filter(|group| !marked.lacks(group)).cloned().collect()).await?;
        Ok((given.into_inner().0, marked))
    }

    /// The markers are removed even if a restore has lost the order that wrote them. They are
    /// removed first, since a daemon scans again as soon as it sees the order.
    async fn clear(
        &self,
        engine: &Engine,
        chosen: &Chosen,
    ) -> Result<(Vec<Order>, Marked), Failure> {
        // The markers protect a run even when the database or the cluster is the wrong one.
        if let IdentityCheck::Refused(error) = engine.identify(false).await? {
            return Err(Failure::from(error).and("nothing was cleared"));
        }
        engine
            .require_own_servers()
            .await
            .map_err(|it| Failure::from(it).and("nothing was cleared"))?;
        let marking = |group: GroupId| {
            let (ended, remaining) = self.keeps(chosen, &group);
            let longest =
                remaining.into_iter().max_by_key(|it| it.until().unwrap_or(Timestamp::MAX));
            let replace =
                |keep: &Order| Marking::Replace { order: keep.id.clone(), until: keep.until() };
            // Without its order, nothing says that a marker was written for a name.
            (self.chosen_by() == ChosenBy::Id || !ended.is_empty())
                .then(|| (group, longest.map_or(Marking::Clear, replace)))
        };
        let clear =
            async |groups: Vec<GroupId>| Ok(groups.into_iter().filter_map(marking).collect());
        let marked = marking::mark(engine, &chosen.all, clear).await;
        let directives = chosen.all.iter().filter_map(|group| {
            let ends =
                Vec::from_iter(self.keeps(chosen, group).0.iter().map(|keep| keep.id.clone()));
            (!ends.is_empty()).then(|| Directive::ClearKeep { group: group.clone(), ends })
        });
        Ok((
            give(engine, directives.collect(), &self.author, self.reason.clone(), chosen.now)
                .await?,
            marked,
        ))
    }

    fn chosen_by(&self) -> ChosenBy {
        match (&self.workflow, &self.creator) {
            (None, None) => ChosenBy::Id,
            (Some(_), None) => ChosenBy::Workflow,
            (None, Some(_)) => ChosenBy::Creator,
            (Some(_), Some(_)) => ChosenBy::WorkflowAndCreator,
        }
    }

    /// The run's keeps that `--clear` ends, and those that it leaves. An id ends them all.
    fn keeps<'a>(&self, chosen: &'a Chosen, group: &GroupId) -> (Vec<&'a Order>, Vec<&'a Order>) {
        chosen.orders.keeps(group, chosen.now).partition(|keep| {
self.chosen_by() == ChosenBy::Id || matches!(keep.directive, Directive::Keep { chosen_by, .. } if chosen_by == self.chosen_by())
})
    }

    /// Fails if some of the requested runs could not be kept. The orders of the others stay in
    /// effect.
    fn refusal(&self, chosen: &Chosen, given: &[Order], marked: &Marked) -> Result<(), Failure> {
        let ordered: BTreeSet<_> = given.iter().filter_map(Order::group).collect();
        let missed = chosen.all.iter().filter(|it| !ordered.contains(it) && marked.lacks(it));
        let (gone, never): (Vec<_>, Vec<_>) =
            missed.partition(|it| chosen.known.contains_key(*it) || chosen.to_come.contains(*it));
        let nothing_left = |of: &str| {
            format!(
                "nothing is left of {of} to keep; `oc-watchdog history {of}` shows what the watchdog deleted"
            )
        };
        let mut problems =
            Vec::from_iter(gone.iter().filter(|_| !self.clear).map(|it| nothing_left(it.as_str())));
        if self.ids.is_empty() {
            let is_in_vain = !self.clear && given.is_empty();
            let problem = "nothing is left to keep of the runs that have this name".to_owned();
            return if is_in_vain { Err(Failure::Site(vec![problem])) } else { Ok(()) };
        }
        problems.extend(never.iter().map(|group| unknown(group.as_str())));
        match (problems.is_empty(), never.is_empty()) {
            (true, _) => Ok(()),
            (false, true) => Err(Failure::Site(problems)),
            (false, false) => Err(Failure::Usage(problems)),
        }
    }
}

impl Chosen {
    async fn read(
        engine: &Engine,
        all: BTreeSet<GroupId>,
        now: Timestamp,
    ) -> Result<Self, Failure> {
        let (groups, mut to_come) = (Vec::from_iter(all.iter().cloned()), BTreeSet::new());
        let (store, (orders, _)) =
            (engine.connections.store().await?, engine.orders(&groups, false).await?);
        let mut known = store.journalled(&groups).await?;
        let moment = Moment { now, host_now: Timestamp::now(), warming_up: false };
        for batch in groups.chunks(BATCH) {
            // In the middle of a restore the records may be missing, and an order is needed all the more.
            let Ok(found) = store.records(batch, Extent::Compact).await else {
                to_come.extend(batch.iter().cloned());
                continue;
            };
            for (group, records) in found {
                known.insert(group.clone(), About::new(&records.labels, None));
                let activity = Activity { pod: Probe::Nothing, ..Activity::default() };
                let seen = Observed { activity, ..Observed::new(group, records, Hosting::NotHere) };
                if !judge(&seen, &engine.settings.policy, moment).is_finished() {
                    to_come.insert(seen.id);
                }
            }
        }
        Ok(Self { all, to_come, known, orders, now })
    }

    fn receipt(mut self, given: Vec<Order>, mut marked: Marked) -> Receipt {
        let ends: BTreeSet<_> = given.iter().flat_map(Order::ends).collect();
        let ordered: BTreeSet<_> = given.iter().filter_map(Order::group).collect();
        let (mut ended, mut groups) = (Vec::new(), Vec::new());
        for id in &self.all {
            let earlier = self
                .orders
                .keeps(id, self.now)
                .chain(self.orders.releases(id).map(|(order, _)| order));
            ended.extend(earlier.filter(|order| ends.contains(&order.id)).cloned());
            let resources = marked.existing.remove(id).unwrap_or_default();
            if ordered.contains(id) || !resources.is_empty() {
                groups.push(Kept {
                    id: id.clone(),
                    about: self.known.remove(id).unwrap_or_default(),
                    resources,
                });
            }
        }
        let resources = groups.iter().flat_map(|group| group.resources.clone()).collect();
        let receipt = Receipt::new(given, ended, self.orders.pauses(self.now).cloned().collect());
        Receipt { groups, resources, marked: marked.changed, ..receipt }
    }
}
