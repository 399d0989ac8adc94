//! From what an operator typed to one group. Several matches are listed, never guessed among.

use std::collections::BTreeSet;

use super::Failure;
use crate::backend::mongo::{Extent, HistoryFilter};
use crate::model::GroupId;
use crate::model::text::quoted;
use crate::scan::{Engine, lookup};

const LISTED_MATCHES: usize = 20;

/// The group for a command that writes, which takes only its id or a prefix of that.
pub(super) async fn one_group(engine: &Engine, text: &str) -> Result<GroupId, Failure> {
    let text = &*text.trim().to_lowercase();
    let usage = |problem: String| Err(Failure::Usage(vec![problem]));
    match GroupId::however_spelt(text) {
        Some(id) => {
            match lookup::in_database(engine, id.as_str())
                .await?
                .into_iter()
                .find(|group| *group != id)
            {
                Some(group) => {
                    usage(format!("{id} is a record of group {group}; give the group's id"))
                }
                None => Ok(id),
            }
        }
        None if GroupId::could_start_with(text) => {
            let mut groups = lookup::anywhere_under(engine, text).await?;
            groups.retain(GroupId::can_own_resources);
            the_one(engine, text, groups).await
        }
        None => usage(format!(
            "{text:?} is not a group's id, which is a UUID, or a prefix of one; \
             `oc-watchdog explain {}` looks for it as a name",
            quoted(text)
        )),
    }
}

/// Fails for a group without records or resources, unless the journal shows that it once had some.
pub(super) async fn require_history(engine: &Engine, group: &GroupId) -> Result<(), Failure> {
    let wanted = HistoryFilter { group: Some(group.clone()), since: None, limit: 1 };
    let (entries, _) = engine.connections.store().await?.history(&wanted).await?;
    if entries.is_empty() { Err(unknown(group.as_str())) } else { Ok(()) }
}

fn unknown(text: &str) -> Failure {
    Failure::Usage(vec![format!("no group, record or resource is known as {text}")])
}

pub(super) async fn the_one(
    engine: &Engine,
    text: &str,
    groups: BTreeSet<GroupId>,
) -> Result<GroupId, Failure> {
    let groups = Vec::from_iter(groups);
    let listed = match groups.as_slice() {
        [] => return Err(unknown(text)),
        [group] => return Ok(group.clone()),
        several => &several[..several.len().min(LISTED_MATCHES)],
    };
    let records = engine.connections.store().await?.records(listed, Extent::Compact).await?;
    let matches = listed.iter().map(|group| {
        let labels =
            records.get(group).map(|records| records.labels.to_string()).unwrap_or_default();
        format!("{text} could be {group}  {labels}").trim_end().to_owned()
    });
    let more = if groups.len() > listed.len() { ", and more than are listed" } else { "" };
    Err(Failure::Usage(
        matches.chain([format!("{text} matches several groups{more}; give one's id")]).collect(),
    ))
}
