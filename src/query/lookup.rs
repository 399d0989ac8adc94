//! Finds the runs that a person could mean: healthy, waiting or deleted. Every command and the
//! page come here, so they cannot disagree. Choosing among several is left to the caller.

use std::collections::BTreeSet;

use crate::backend::mongo::{Extent, MOST_MATCHES, Store};
use crate::backend::{Error, Result};
use crate::model::text::Search;
use crate::model::{GroupId, RecordId};
use crate::scan::Engine;

/// No id, and no name in Kubernetes or MinIO, is longer.
pub const LONGEST_NAME: usize = 256;

#[derive(Default)]
pub struct Found {
    /// One that only an id was given for may turn out to have neither records nor resources.
    pub groups: BTreeSet<GroupId>,
    /// Those whose workflow or creator has just that name.
    pub by_whole_name: BTreeSet<GroupId>,
    /// Whether the text is the beginning of their ids, and no name.
    pub is_by_prefix: bool,
    /// The servers that could not be asked. They may have runs that the database does not know.
    pub failures: Vec<Error>,
}

impl Found {
    /// Why it is of no use, if it is not whole.
    pub fn excess(&self) -> Option<String> {
        (self.groups.len() > MOST_MATCHES).then(|| {
            format!(
                "more than {MOST_MATCHES} runs match, which is the limit; give more of the name"
            )
        })
    }

    /// The run that is meant, if that is clear.
    pub fn only(&self) -> Option<&GroupId> {
        [&self.groups, &self.by_whole_name].into_iter().find(|all| all.len() == 1)?.first()
    }
}

/// The runs that have resources and that a text could mean, for a caller who knows them already.
pub struct WithResources {
    pub by_prefix: BTreeSet<GroupId>,
    pub by_resource_name: BTreeSet<GroupId>,
}

/// `text` is an id or its prefix, a resource's name, or part of a workflow's or a creator's. Kubernetes
/// and MinIO are asked only if `known` is `None`.
pub async fn find(engine: &Engine, text: &str, known: Option<WithResources>) -> Result<Found> {
    let (store, lower) = (engine.connections.store().await?, text.to_lowercase());
    let id = GroupId::however_spelt(text);
    let mut found = Found::default();
    for spelling in BTreeSet::from([text, id.as_ref().map_or(&*lower, GroupId::as_str)]) {
        found.groups.append(&mut in_database(&store, spelling).await?);
    }
    // Text that contains a whole id is not a chance match, so the costly searches are skipped.
    let holds_an_id = id.is_some() || GroupId::inside(&lower).next().is_some();
    let Some(search) = Search::new(text).filter(|_| !holds_an_id || found.groups.is_empty()) else {
        return Ok(found);
    };
    let (workflows, creators) =
        tokio::try_join!(store.groups_of_workflow(&search), store.groups_of_creator(&search))?;
    for mut labelled in [workflows, creators] {
        found.groups.append(&mut labelled.partly);
        found.by_whole_name.append(&mut labelled.wholly);
    }
    let is_a_name = !found.groups.is_empty();
    if GroupId::could_start_with(&lower) {
        found.is_by_prefix = !is_a_name;
        found.groups.append(&mut recorded_under(&store, &lower).await?);
        let with_resources = match &known {
            Some(known) => Ok(known.by_prefix.clone()),
            None => with_resources_under(engine, &lower).await,
        };
        match with_resources {
            Ok(mut groups) => found.groups.append(&mut groups),
            Err(error) if found.groups.is_empty() => return Err(error),
            Err(error) => found.failures.push(error),
        }
    }
    if found.groups.is_empty() {
        found.groups = match (id, known) {
            (Some(id), _) => [id].into(),
            (None, Some(known)) if !known.by_resource_name.is_empty() => known.by_resource_name,
            (None, Some(_)) => GroupId::inside(&lower).collect(),
            (None, None) => with_resource(engine, text).await?,
        };
    }
    Ok(found)
}

/// The runs that a run id, a record id or a name in the journal refers to.
pub async fn in_database(store: &Store, text: &str) -> Result<BTreeSet<GroupId>> {
    let literal = GroupId::of_record(text);
    if store.records(std::slice::from_ref(&literal), Extent::Compact).await?.contains_key(&literal)
    {
        return Ok([literal].into());
    }
    let groups = store.groups_of_record(&RecordId::text(text)).await?;
    if groups.is_empty() { store.groups_in_journal(text).await } else { Ok(groups) }
}

/// The runs whose id starts with `prefix`, for a command that writes. A server that cannot be
/// listed is an error, since the prefix might be another run's there.
pub async fn under(engine: &Engine, prefix: &str) -> Result<BTreeSet<GroupId>> {
    let mut groups = recorded_under(&engine.connections.store().await?, prefix).await?;
    groups.append(&mut with_resources_under(engine, prefix).await?);
    Ok(groups)
}

async fn recorded_under(store: &Store, prefix: &str) -> Result<BTreeSet<GroupId>> {
    let (mut groups, ordered) =
        tokio::try_join!(store.groups_starting(prefix), store.ordered_under(prefix))?;
    groups.extend(ordered);
    Ok(groups)
}

async fn with_resources_under(engine: &Engine, prefix: &str) -> Result<BTreeSet<GroupId>> {
    let starts_so = |group: &&GroupId| group.as_str().starts_with(prefix);
    let mut groups = BTreeSet::new();
    if let Some(cluster) = engine.connections.cluster().await? {
        let names = cluster.all_names().await?;
        groups.extend(
            names.groups().filter(starts_so).filter(|it| names.may_own_something(it)).cloned(),
        );
    }
    for server in engine.connections.servers().await {
        groups.extend(server?.buckets().await?.owners().filter(starts_so).cloned());
    }
    Ok(groups)
}

/// The runs that have a resource of this name, or failing that, whose ids are in it. Accounts come
/// last, since listing them can take minutes.
async fn with_resource(engine: &Engine, name: &str) -> Result<BTreeSet<GroupId>> {
    let (mut groups, lower) = (BTreeSet::new(), name.to_lowercase());
    if let Some(cluster) = engine.connections.cluster().await? {
        let names;
        (names, groups) = tokio::try_join!(cluster.all_names(), cluster.groups_holding(&lower))?;
        groups.extend(names.groups().filter(|group| names.may_own(group, &lower)).cloned());
    }
    if groups.is_empty() {
        groups.extend(GroupId::inside(&lower));
    }
    if groups.is_empty() {
        for server in engine.connections.servers().await {
            let accounts = server?.accounts(|_, _| ()).await?;
            let named =
                accounts.iter().filter(|(_, it)| it.owned && it.id.name.to_lowercase() == lower);
            groups.extend(named.map(|(group, _)| group.clone()));
        }
    }
    Ok(groups)
}
