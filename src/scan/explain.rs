//! Reads that are only for a person: one group in full, when its buckets were last written, and
//! the journal.

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::context::Context;
use super::engine::Engine;
use super::observe::{filled_bucket, site};
use super::progress::Progress;
use crate::backend::Result;
use crate::backend::minio::Look;
use crate::backend::mongo::{Extent, HistoryFilter};
use crate::model::{Activity, GroupId, Probe, Reach, Resource, Writes};
use crate::plan::{Life, Observed, Site, judge};
use crate::report::{Explanation, History, Report};

/// The group as it stands, with every record, and an empty report for the caller to fill.
pub async fn examine(engine: &Engine, group: &GroupId) -> Result<Explanation> {
    let (settings, request, progress) = (&engine.settings, engine.request(), Progress::hidden());
    let scan = Context::open(engine, &request, &CancellationToken::new(), &progress).await?;
    let pod = match &scan.cluster {
        Some(cluster) => Probe::of(cluster.pods_in(group).await.map(|pods| pods.sighting)),
        None => Probe::Nothing,
    };
    let activity = Activity {
        pod,
        filled_bucket: filled_bucket(&scan, &scan.servers, group).await,
        ..Activity::default()
    };

    scan.find_misspelt().await?;
    let mut all = scan.store.records(std::slice::from_ref(group), Extent::Whole).await?;
    let site = if scan.servers.is_empty() {
        Site::default()
    } else {
        site(&scan.store, settings, all.values()).await?
    };
    let (records, moment) = (all.remove(group).unwrap_or_default(), scan.moment().await?);
    let hosting = site.hosting(&records);
    let seen = Observed { activity, ..Observed::new(group.clone(), records, hosting) };
    let (verdict, life) = (judge(&seen, &settings.policy, moment), Life::of(&seen, moment.now));
    Ok(Explanation {
        seen,
        verdict,
        life,
        now: moment.now,
        report: Report::default(),
        history: None,
    })
}

/// The writes to the first of these buckets that was written after `since`, or is too large to tell.
pub async fn last_write<'a>(
    engine: &Engine,
    buckets: impl Iterator<Item = &'a Resource>,
    since: Timestamp,
    look: Look,
) -> Probe<Writes> {
    let servers = engine.connections.servers().await;
    for bucket in buckets {
        let mut servers = servers.iter().flatten();
        let Some(server) =
            servers.find(|it| Some(it.name.as_str()) == bucket.id.location.as_deref())
        else {
            return Probe::Failed(format!("the server of {} is not connected", bucket.id));
        };
        match server.writes([bucket].into_iter(), look, since).await {
            Ok(Writes { ahead: None, reach: Reach::Whole, .. }) => {}
            Ok(writes) => return Probe::Found(writes),
            Err(error) => return Probe::Failed(error.to_string()),
        }
    }
    Probe::Nothing
}

/// The latest journal entries and orders.
pub async fn history(engine: &Engine, wanted: &HistoryFilter) -> Result<History> {
    let store = engine.connections.store().await?;
    // One more than was asked for shows whether there are more.
    let more = HistoryFilter {
        limit: wanted.limit.saturating_add(1),
        group: wanted.group.clone(),
        ..*wanted
    };
    let (entries, orders, in_force) =
        tokio::join!(store.history(&more), store.order_history(&more), engine.pauses());
    let mut history = History::new(entries?, orders?, wanted.limit as usize);
    match in_force {
        Ok(pauses) => history.pauses = pauses,
        Err(error) => history.warnings.push(error.to_string()),
    }
    Ok(history)
}
