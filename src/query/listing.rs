//! Reads for `list` and `report`: a line for each run, and what the journal says was freed.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use crate::backend::Result;
use crate::backend::mongo::{BATCH, Extent};
use crate::model::{About, GroupId, Records};
use crate::plan::{Hosting, Moment, Observed, Reason, Request, Selection, Verdict, judge};
use crate::report::{DiskRow, Disks, Freed, Group, List, Report, Row};
use crate::scan::{self, Engine, Progress};

/// The runs that a dry run of `request` selects. With a `reason`, only those that have that code.
pub async fn list(engine: &Engine, request: &Request, reason: Option<&str>) -> Result<List> {
    let scanned =
        scan::run(engine, request, &CancellationToken::new(), &Progress::on_terminal()).await;
    let (saw_everything, mut report) = (scanned.saw_everything(), scanned.report);
    let mut groups = std::mem::take(&mut report.groups);
    match request.selection {
        Selection::NamedOnly => groups.append(&mut report.unlisted),
        Selection::Due | Selection::Unhealthy | Selection::All => {
            groups.retain(|_, it| !it.resources.is_empty())
        }
    }
    Ok(List::new(rows(engine, groups, saw_everything, reason).await?, report))
}

/// The same from the daemon's statuses, with no call to Kubernetes or MinIO. A run that has none is
/// judged by its records. `is_current` says whether such a run is known to have no resources.
pub async fn rows_of_statuses(
    engine: &Engine,
    statuses: Vec<(GroupId, Option<Group>)>,
    is_current: bool,
) -> Result<Vec<Row>> {
    let store = engine.connections.store().await?;
    let unknown =
        Vec::from_iter(statuses.iter().filter(|it| it.1.is_none()).map(|it| it.0.clone()));
    let (mut records, now) =
        tokio::try_join!(store.records(&unknown, Extent::Compact), store.time())?;
    let moment = Moment { now, host_now: Timestamp::now(), warming_up: false };
    let mut by_records = |id: &GroupId| {
        let seen =
            Observed::new(id.clone(), records.remove(id).unwrap_or_default(), Hosting::NotHere);
        let verdict = judge(&seen, &engine.settings.policy, moment);
        let ended_at = seen.records.last_date(now).filter(|_| !verdict.is_healthy());
        let about = About::new(&seen.records.labels, ended_at);
        Group { about, verdict_hold: verdict.hold(), verdict: Some(verdict), ..Group::default() }
    };
    let order = BTreeMap::from_iter(statuses.iter().map(|(id, _)| id.clone()).zip(0..));
    let groups = statuses.into_iter().map(|(id, status)| {
        let group = status.unwrap_or_else(|| by_records(&id));
        (id, group.into())
    });
    let groups = groups.collect();
    let mut rows = rows(engine, groups, is_current, None).await?;
    rows.sort_by_key(|row| order.get(&row.id).copied());
    Ok(rows)
}

async fn rows(
    engine: &Engine,
    mut groups: BTreeMap<GroupId, Box<Group>>,
    saw_everything: bool,
    reason: Option<&str>,
) -> Result<Vec<Row>> {
    name_from_the_journal(engine, &mut groups).await?;
    let row = |(id, group): (GroupId, Box<Group>)| Row::of(id, &group, saw_everything, reason);
    Ok(groups.into_iter().filter_map(row).collect())
}

/// Gives the runs without records their names from the journal, and drops the ids that nothing knows.
async fn name_from_the_journal(
    engine: &Engine,
    groups: &mut BTreeMap<GroupId, Box<Group>>,
) -> Result<()> {
    let is_unclaimed = |group: &Group| group.verdict == Some(Verdict::Unknown(Reason::Unclaimed));
    let unnamed =
        Vec::from_iter(groups.iter().filter(|it| is_unclaimed(it.1)).map(|it| it.0.clone()));
    if unnamed.is_empty() {
        return Ok(());
    }
    let mut journalled = engine.connections.store().await?.journalled(&unnamed).await?;
    groups.retain(|id, group| {
        let in_journal = journalled.remove(id);
        let is_known = !is_unclaimed(group) || in_journal.is_some() || !group.resources.is_empty();
        group.about.fill_from(in_journal.unwrap_or_default());
        is_known
    });
    Ok(())
}

/// The names of those of the runs that have records or are in the journal.
pub async fn names(engine: &Engine, groups: &[GroupId]) -> Result<BTreeMap<GroupId, About>> {
    let store = engine.connections.store().await?;
    let (records, mut all) =
        tokio::try_join!(store.records(groups, Extent::Compact), store.journalled(groups))?;
    all.extend(records.into_iter().map(|(id, records)| (id, About::new(&records.labels, None))));
    Ok(all)
}

/// The runs in the order of their latest dates, which come from the journal if the records are gone.
pub async fn newest_first(engine: &Engine, mut groups: Vec<GroupId>) -> Result<Vec<GroupId>> {
    let store = engine.connections.store().await?;
    let (now, mut dates) = (store.time().await?, BTreeMap::new());
    for batch in groups.chunks(BATCH) {
        let records = store.records(batch, Extent::Compact).await?;
        let unrecorded =
            Vec::from_iter(batch.iter().filter(|it| !records.contains_key(*it)).cloned());
        let journalled = store.journalled(&unrecorded).await?;
        dates.extend(journalled.into_iter().map(|(id, about)| (id, about.ended_at)));
        let latest = |records: Records| records.last_date(now).or(records.dates().min());
        dates.extend(records.into_iter().map(|(id, records)| (id, latest(records))));
    }
    groups.sort_by_cached_key(|id| Reverse(dates.remove(id).flatten()));
    Ok(groups)
}

/// A dry run of the infra scan. Where a run's records are gone, its names are the journal's.
pub async fn held(engine: &Engine) -> Result<Report> {
    let (request, stop) = (engine.request(), CancellationToken::new());
    let mut report = scan::run(engine, &request, &stop, &Progress::on_terminal()).await.report;
    name_from_the_journal(engine, &mut report.groups).await?;
    Ok(report)
}

pub async fn disks(engine: &Engine, when: &Range<Timestamp>) -> Result<Disks> {
    let add = |rows: &mut Vec<_>, deleted, disk| rows.push(DiskRow::new(deleted, disk));
    engine.connections.store().await?.disks_left(when, Vec::new(), add).await.map(Disks::new)
}

pub async fn freed(engine: &Engine, when: &Range<Timestamp>) -> Result<Freed> {
    let store = engine.connections.store().await?;
    let (freed, expired_bookings) = tokio::try_join!(
        store.deleted(when, Freed::default(), Freed::add),
        store.count_expired(when)
    )?;
    Ok(Freed { expired_bookings, ..freed })
}
