//! Reads for `list` and `report`: a line for each group, and what the journal says was freed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::engine::Engine;
use super::progress::Progress;
use crate::backend::Result;
use crate::backend::mongo::Extent;
use crate::model::{About, GroupId};
use crate::plan::{Detailing, Reason, Request, Selection, Verdict};
use crate::report::{Freed, List, Row};

/// What a list is of.
#[derive(Default)]
pub struct Listed<'a> {
    /// `None` for every group that has resources.
    pub groups: Option<BTreeSet<GroupId>>,
    /// Only the groups that have the reason with this code.
    pub reason: Option<&'a str>,
    /// Leaves out a MinIO server that is slow to list, for a reader who should not be kept waiting.
    pub is_prompt: bool,
}

/// The groups as a dry run sees them. Where the records have gone, the names are the journal's.
pub async fn list(engine: &Engine, wanted: Listed<'_>, progress: &Progress) -> Result<List> {
    let (usual, is_whole_site) = (engine.request(), wanted.groups.is_none());
    let request = Request {
        groups: wanted.groups.map_or(Selection::All, Selection::Only),
        detailing: Detailing::EveryGroup,
        listing_time: if wanted.is_prompt { Request::PROMPT_LISTING } else { usual.listing_time },
        ..usual
    };
    let scanned = super::run(engine, &request, &CancellationToken::new(), progress).await;
    let (saw_everything, mut report) = (scanned.saw_everything(), scanned.report);
    let unclaimed = Some(Verdict::Unknown(Reason::Unclaimed));
    let unnamed = report.groups.iter().filter(|(_, group)| group.verdict == unclaimed);
    let unnamed = Vec::from_iter(unnamed.map(|(id, _)| id.clone()));
    let mut journalled = match unnamed.is_empty() {
        true => BTreeMap::new(),
        false => engine.connections.store().await?.journalled(&unnamed).await?,
    };

    let mut rows = Vec::new();
    for (id, mut group) in std::mem::take(&mut report.groups) {
        let in_journal = journalled.remove(&id);
        let is_void = group.verdict == unclaimed && in_journal.is_none();
        group.about.fill_from(in_journal.unwrap_or_default());
        if !group.resources.is_empty() || !(is_whole_site || is_void) {
            rows.extend(Row::of(id, &group, saw_everything, wanted.reason));
        }
    }
    Ok(List::new(rows, report))
}

/// The names of those of the groups that have records or are in the journal.
pub async fn names(engine: &Engine, groups: &[GroupId]) -> Result<BTreeMap<GroupId, About>> {
    let store = engine.connections.store().await?;
    let (records, mut all) =
        tokio::try_join!(store.records(groups, Extent::Compact), store.journalled(groups))?;
    all.extend(records.into_iter().map(|(id, records)| (id, About::new(&records.labels, None))));
    Ok(all)
}

pub async fn freed(engine: &Engine, when: &Range<Timestamp>) -> Result<Freed> {
    let store = engine.connections.store().await?;
    let (freed, expired_bookings) = tokio::try_join!(
        store.deleted(when, Freed::default(), Freed::add),
        store.count_expired(when)
    )?;
    Ok(Freed { expired_bookings, ..freed })
}
