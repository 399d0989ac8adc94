//! Resolves what an operator typed to runs. Where one run is needed and several match, they are
//! listed: the command never guesses.

use std::collections::BTreeSet;

use super::Failure;
use super::output::complain;
use crate::model::GroupId;
use crate::model::text::{Search, counted, quoted};
use crate::query;
use crate::query::lookup::{self, Found, LONGEST_NAME};
use crate::scan::Engine;

const LISTED_MATCHES: usize = 20;

/// Checks a `NAME` on the command line.
pub(super) fn name(text: &str) -> Result<String, String> {
    match text.trim() {
        long if long.len() > LONGEST_NAME => {
            Err(format!("it must not be longer than {LONGEST_NAME} bytes"))
        }
        name => Search::new(name)
            .map(|_| name.to_owned())
            .ok_or_else(|| "it must not be empty".to_owned()),
    }
}

/// Fails unless some run has that name.
pub(super) async fn find(engine: &Engine, name: &str) -> Result<Found, Failure> {
    let found = lookup::find(engine, name, None).await?;
    for error in &found.failures {
        complain("warning", &format!("runs that have no record may be missing: {error}"));
    }
    match found.excess().or_else(|| found.groups.is_empty().then(|| unknown(name))) {
        Some(problem) => Err(Failure::Usage(vec![problem])),
        None => Ok(found),
    }
}

/// The run for a command that writes, which takes only its id or a prefix of that.
pub(super) async fn one_group(engine: &Engine, text: &str) -> Result<GroupId, Failure> {
    let usage = |problem: String| Err(Failure::Usage(vec![problem]));
    let text = &*match name(text) {
        Ok(text) => text.to_lowercase(),
        Err(problem) => return usage(format!("an id is wrong: {problem}")),
    };
    match GroupId::however_spelt(text) {
        Some(id) => {
            let named =
                lookup::in_database(&engine.connections.store().await?, id.as_str()).await?;
            match named.first().filter(|_| !named.contains(&id)) {
                Some(group) => usage(format!("{id} is a record of run {group}; give the run's id")),
                None => Ok(id),
            }
        }
        None if GroupId::could_start_with(text) => {
            let mut groups = lookup::under(engine, text).await?;
            groups.retain(GroupId::can_own_resources);
            the_one(engine, text, &Found { groups, ..Found::default() }).await
        }
        None => usage(format!(
            "{text:?} is not a run's id, which is a UUID, or a prefix of one; \
             `oc-watchdog list {}` looks for it as a name",
            quoted(text)
        )),
    }
}

/// The runs that have all of the whole names that are given, or none if no name is.
pub(super) async fn of_whole_names(
    engine: &Engine,
    workflow: Option<&str>,
    creator: Option<&str>,
) -> Result<BTreeSet<GroupId>, Failure> {
    let (store, mut all) = (engine.connections.store().await?, Vec::new());
    for (role, name) in [("workflow", workflow), ("creator", creator)] {
        let Some((name, search)) = name.and_then(|name| Some((name, Search::new(name)?))) else {
            continue;
        };
        let labelled = match role {
            "workflow" => store.groups_of_workflow(&search).await?,
            _ => store.groups_of_creator(&search).await?,
        };
        let mut found = Found { groups: labelled.wholly, ..Found::default() };
        found.groups.retain(GroupId::can_own_resources);
        let unknown = found.groups.is_empty().then(|| {
            format!("no {role} has the whole name {name:?}; `oc-watchdog list {}` looks for it as a part", quoted(name))
        });
        if let Some(problem) = found.excess().or(unknown) {
            return Err(Failure::Usage(vec![problem]));
        }
        all.push(found.groups);
    }
    match all.into_iter().reduce(|one, other| &one & &other) {
        Some(both) if both.is_empty() => {
            Err(Failure::Usage(vec!["no run has both that workflow and that creator".to_owned()]))
        }
        both => Ok(both.unwrap_or_default()),
    }
}

/// Fails for a run without records or resources, unless the journal shows that it once had some.
pub(super) async fn require_history(engine: &Engine, group: &GroupId) -> Result<(), Failure> {
    let known = engine.connections.store().await?.journalled(std::slice::from_ref(group)).await?;
    if known.is_empty() { Err(Failure::Usage(vec![unknown(group.as_str())])) } else { Ok(()) }
}

pub(super) fn unknown(text: &str) -> String {
    format!("no run, record or resource was found for {text}")
}

pub(super) async fn the_one(
    engine: &Engine,
    text: &str,
    found: &Found,
) -> Result<GroupId, Failure> {
    match found.only() {
        Some(group) => return Ok(group.clone()),
        None if found.groups.is_empty() => return Err(Failure::Usage(vec![unknown(text)])),
        None => {}
    }
    let listed = Vec::from_iter(found.groups.iter().take(LISTED_MATCHES).cloned());
    let mut names = query::names(engine, &listed).await?;
    let matches = listed.iter().map(|group| {
        let names = names.remove(group).unwrap_or_default().names();
        format!("{text} could be {group}  {names}").trim_end().to_owned()
    });
    let (count, list) = (counted(found.groups.len(), "run"), quoted(text));
    let advice = format!(
        "{text} matches {count}, which `oc-watchdog list {list}` shows; give the id of one"
    );
    Err(Failure::Usage(matches.chain([advice]).collect()))
}
