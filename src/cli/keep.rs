//! `oc-watchdog keep`: an order in the journal, and a marker on the resources themselves.

use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::OnceCell;

use super::Failure;
use super::groups::{one_group, require_history};
use super::orders::{give, length, reason, site_time};
use super::output::{Output, complain};
use crate::backend::mongo::Extent;
use crate::model::{Activity, Directive, GroupId, Marking, Order, Probe};
use crate::plan::{Hosting, Moment, Observed, after, judge};
use crate::report::Receipt;
use crate::scan::{self, Engine, Marked, Standing};

/// Hold all of one group's resources, whatever its records say, and take back its release
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  oc-watchdog keep 6f1c0b0e --for 30d --reason 'results are under review'
  oc-watchdog keep 6f1c0b0e --clear")]
pub(super) struct Args {
    /// The group's id, or a unique prefix of it
    id: String,

    /// End the hold by itself after this long [default: never]
    #[arg(long = "for", value_name = "DURATION", value_parser = length, conflicts_with = "clear")]
    length: Option<Duration>,

    /// Why, for whoever finds the group kept
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: Option<String>,

    /// End the group's keep orders, and remove the markers that they wrote
    #[arg(long)]
    clear: bool,

    #[command(flatten)]
    output: Output,
}

impl Args {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let (now, group) = (site_time(engine).await?, one_group(engine, &self.id).await?);
        let (orders, _) = engine.orders(false).await?;
        let ended: Vec<Order> = match self.clear {
            true => orders.keeps(&group, now).cloned().collect(),
            false => orders.releases(&group).map(|(order, _)| order.clone()).collect(),
        };
        let (order, marked) = match self.clear {
            true => self.clear(engine, &group, &ended, now).await?,
            false => self.keep(engine, &group, &ended, now).await?,
        };
        let Marked { standing: resources, changed, problems } = marked;
        let pauses = orders.pauses(now).cloned().collect();
        self.output
            .print(&Receipt { order, ended, pauses, resources, marked: changed }, Receipt::table)?;
        if self.clear && !problems.is_empty() {
            let left = |problem| format!("a marker may still keep the group: {problem}");
            return Err(Failure::Site(problems.iter().map(left).collect()));
        }
        for problem in problems {
            complain(
                "warning",
                &format!(
                    "the order stands, but a restore of the database could lose it: {problem}"
                ),
            );
        }
        if let Ok(Standing::Refused(error)) = engine.identify(false).await {
            complain(
                "warning",
                &format!("the order or its markers may have missed the group: {error}"),
            );
        }
        Ok(())
    }

    /// The order is given as soon as anything shows that there is something to keep.
    async fn keep(
        &self,
        engine: &Engine,
        group: &GroupId,
        releases: &[Order],
        now: Timestamp,
    ) -> Result<(Option<Order>, Marked), Failure> {
        let directive = Directive::Keep {
            group: group.clone(),
            until: self.length.map(|length| after(now, length)),
            ends: releases.iter().map(|release| release.id.clone()).collect(),
        };
        let given = OnceCell::new();
        let order = async || {
            let give = || give(engine, vec![directive.clone()], self.reason.clone(), now);
            given.get_or_try_init(give).await.map(|orders| &orders[0])
        };
        let void = nothing_to_come(engine, group, now).await?;
        if void.is_none() {
            order().await?;
        }
        let marked = scan::mark(engine, group, async || order().await.map(Marking::of)).await;
        match void {
            Some(refusal) if marked.standing.is_empty() && marked.problems.is_empty() => {
                Err(refusal)
            }
            _ => Ok((Some(order().await?.clone()), marked)),
        }
    }

    /// The markers go even where a restore has lost the order that wrote them.
    async fn clear(
        &self,
        engine: &Engine,
        group: &GroupId,
        keeps: &[Order],
        now: Timestamp,
    ) -> Result<(Option<Order>, Marked), Failure> {
        // The markers are what holds the group against a wrong database or cluster.
        if let Standing::Refused(error) = engine.identify(false).await? {
            return Err(Failure::from(error).and("nothing was cleared"));
        }
        let ends: Vec<_> = keeps.iter().map(|keep| keep.id.clone()).collect();
        let directive =
            (!ends.is_empty()).then(|| Directive::ClearKeep { group: group.clone(), ends });
        let order = give(engine, Vec::from_iter(directive), self.reason.clone(), now).await?.pop();
        let marked = scan::mark(engine, group, async || Ok(Marking::Clear)).await;
        let has_found_nothing =
            order.is_none() && marked.standing.is_empty() && marked.problems.is_empty();
        match nothing_to_come(engine, group, now).await? {
            Some(unknown @ Failure::Usage(_)) if has_found_nothing => Err(unknown),
            _ => Ok((order, marked)),
        }
    }
}

/// Why the group cannot be kept if it has no resources either. `None` if it may yet get some.
async fn nothing_to_come(
    engine: &Engine,
    group: &GroupId,
    now: Timestamp,
) -> Result<Option<Failure>, Failure> {
    let store = engine.connections.store().await?;
    // In the middle of a restore the records may be missing, and an order is needed all the more.
    let Ok(mut records) = store.records(std::slice::from_ref(group), Extent::Compact).await else {
        return Ok(None);
    };
    let torn_down = Failure::Site(vec![format!(
        "nothing is left of {group} to keep; `oc-watchdog history {group}` shows what the watchdog deleted"
    )]);
    let Some(records) = records.remove(group) else {
        return match require_history(engine, group).await {
            Ok(()) => Ok(Some(torn_down)),
            Err(unknown @ Failure::Usage(_)) => Ok(Some(unknown)),
            Err(failure) => Err(failure),
        };
    };
    let activity = Activity { pod: Probe::Nothing, ..Activity::default() };
    let seen = Observed { activity, ..Observed::new(group.clone(), records, Hosting::NotHere) };
    let moment = Moment { now, host_now: Timestamp::now(), warming_up: false };
    Ok(judge(&seen, &engine.settings.policy, moment).is_finished().then_some(torn_down))
}
