//! Finds the groups that an operator could mean. Choosing among several is left to the operator.

use std::collections::BTreeSet;

use super::engine::Engine;
use crate::backend::Result;
use crate::backend::mongo::Extent;
use crate::model::{GroupId, Inventory, RecordId};

/// The groups that a group id, a record id or a name in the journal stands for. MongoDB alone is
/// asked, so this works while the other backends are down.
pub async fn in_database(engine: &Engine, text: &str) -> Result<BTreeSet<GroupId>> {
    let store = engine.connections.store().await?;
    let literal = GroupId::of_record(text);
    if store.records(std::slice::from_ref(&literal), Extent::Compact).await?.contains_key(&literal)
    {
        return Ok([literal].into());
    }
    let mut groups = store.groups_of_record(&RecordId::text(text)).await?;
    if groups.is_empty() {
        groups = store.groups_in_journal(text).await?;
    }
    Ok(if groups.is_empty() { GroupId::parse(text).into_iter().collect() } else { groups })
}

/// The groups in the records, the journal and the orders whose id starts with `prefix`.
pub async fn recorded_under(engine: &Engine, prefix: &str) -> Result<BTreeSet<GroupId>> {
    if !GroupId::could_start_with(prefix) {
        return Ok(BTreeSet::new());
    }
    let store = engine.connections.store().await?;
    let (mut groups, orders) = tokio::try_join!(store.groups_starting(prefix), store.orders(&[]))?;
    let ordered = orders.iter().filter_map(|order| order.group());
    groups.extend(ordered.filter(|group| group.as_str().starts_with(prefix)).cloned());
    Ok(groups)
}

/// The same, with the groups that have only resources. A backend that cannot be listed is an
/// error, since the prefix might be another group's there.
pub async fn anywhere_under(engine: &Engine, prefix: &str) -> Result<BTreeSet<GroupId>> {
    if !GroupId::could_start_with(prefix) {
        return Ok(BTreeSet::new());
    }
    let mut groups = recorded_under(engine, prefix).await?;
    let starts_so = |group: &&GroupId| group.as_str().starts_with(prefix);
    if let Some(cluster) = engine.connections.cluster().await? {
        let names = cluster.all_names().await?;
        groups.extend(
            names
                .groups()
                .filter(starts_so)
                .filter(|group| names.may_own_something(group))
                .cloned(),
        );
    }
    for server in engine.connections.servers().await {
        groups.extend(server?.buckets().await?.owners().filter(starts_so).cloned());
    }
    Ok(groups)
}

/// The groups whose workflow has this name, or that this user created.
pub async fn labelled(engine: &Engine, text: &str) -> Result<BTreeSet<GroupId>> {
    engine.connections.store().await?.groups_labelled(text).await
}

/// The groups that have a resource of this name, or failing that, whose ids are in it.
pub async fn with_resource(engine: &Engine, name: &str) -> Result<BTreeSet<GroupId>> {
    let named = |inventory: Inventory| -> BTreeSet<GroupId> {
        let all =
            inventory.iter().filter(|(_, resource)| resource.owned || resource.is_claimed_volume());
        all.filter(|(_, resource)| resource.id.name == name)
            .map(|(group, _)| group.clone())
            .collect()
    };
    let mut groups = BTreeSet::new();
    if let Some(cluster) = engine.connections.cluster().await? {
        groups = named(cluster.everything().await?);
    }
    if groups.is_empty() {
        groups.extend(GroupId::inside(name));
    }
    if groups.is_empty() {
        for server in engine.connections.servers().await {
            groups.extend(named(server?.accounts(|_, _| ()).await?));
        }
    }
    Ok(groups)
}

/// The groups that `explain` could be asked about: the first kind of name that `text` is, wins.
pub async fn by_any_name(engine: &Engine, text: &str) -> Result<BTreeSet<GroupId>> {
    let mut groups = in_database(engine, text).await?;
    if groups.is_empty() {
        groups = anywhere_under(engine, text).await?;
        groups.append(&mut labelled(engine, text).await?);
    }
    if groups.is_empty() {
        groups = with_resource(engine, text).await?;
    }
    Ok(groups)
}
