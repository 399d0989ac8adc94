//! Puts `keep`'s marker on a group's resources, or takes it off. The marker outlasts the database:
//! no restore and no wrong setting can lose it.

use std::collections::BTreeSet;

use futures::future::join_all;

use super::engine::Engine;
use crate::backend::kubernetes::Cluster;
use crate::backend::minio::Server;
use crate::backend::{Error, Result};
use crate::model::{GroupId, Kind, MarkerEdit, Marking, Resource, ResourceId};

#[derive(Default)]
pub struct Marked {
    /// The group's resources that are not on their way out. Accounts are here only if nothing else is.
    pub standing: Vec<ResourceId>,
    pub changed: Vec<ResourceId>,
    /// What could not be looked for or marked, and why.
    pub problems: Vec<String>,
}

/// Looks for the group's resources, on every server at once. `marking` is called as soon as one is
/// found, so that an order need not wait for a server that is slow.
pub async fn mark(
    engine: &Engine,
    group: &GroupId,
    marking: impl AsyncFn() -> Result<Marking>,
) -> Marked {
    let in_cluster = async {
        let Some(cluster) = engine.connections.cluster().await? else {
            return Ok(Marked::default());
        };
        let standing = standing_in(&cluster, group).await?;
        let carrier = if standing.iter().any(|it| it.is(Kind::Namespace)) {
            Kind::Namespace
        } else {
            Kind::Volume
        };
        mark_each(&standing, carrier, &marking, async |it, marking| cluster.mark(it, marking).await)
            .await
    };
    let on_server = async |server: &Result<Server>| {
        let server = server.as_ref().map_err(Error::clone)?;
        let mut standing = server.buckets().await?.take(group);
        standing.retain(|bucket| bucket.owned);
        mark_each(&standing, Kind::Bucket, &marking, async |it, marking| {
            server.mark(it, marking).await
        })
        .await
    };
    let servers = engine.connections.servers().await;
    let (in_cluster, on_servers) =
        tokio::join!(in_cluster, join_all(servers.iter().map(on_server)));

    let mut all = Marked::default();
    on_servers.into_iter().chain([in_cluster]).for_each(|part| all.add(part));
    // Listing accounts can take minutes.
    for server in servers.iter().flatten() {
        if all.standing.is_empty() && all.problems.is_empty() {
            all.add(server.accounts(|_, _| ()).await.map(|mut accounts| {
                let owned = accounts.take(group).into_iter().filter(|account| account.owned);
                Marked { standing: owned.map(|account| account.id).collect(), ..Marked::default() }
            }));
        }
    }
    all
}

async fn standing_in(cluster: &Cluster, group: &GroupId) -> Result<Vec<Resource>> {
    let names = cluster.all_names().await?;
    let mut found = cluster.resources(&names.of_all([group]), &BTreeSet::new()).await?.take(group);
    found.retain(|it| (it.owned || it.is_claimed_volume()) && it.deleting_since.is_none());
    Ok(found)
}

/// Marks those of `standing` that are of the kind `carrier`. A marker is taken off wherever it is.
async fn mark_each(
    standing: &[Resource],
    carrier: Kind,
    marking: impl AsyncFn() -> Result<Marking>,
    write: impl AsyncFn(&Resource, &Marking) -> Result<MarkerEdit>,
) -> Result<Marked> {
    let mut marked = Marked::default();
    for resource in standing {
        marked.standing.push(resource.id.clone());
        let marking = marking().await?;
        let carries = match marking {
            Marking::Set { .. } => resource.kind() == carrier,
            Marking::Clear => {
                matches!(resource.kind(), Kind::Namespace | Kind::Volume | Kind::Bucket)
            }
        };
        if !carries {
            continue;
        }
        match write(resource, &marking).await {
            Ok(MarkerEdit::Unneeded) => {}
            Ok(MarkerEdit::Write(_)) => marked.changed.push(resource.id.clone()),
            Ok(MarkerEdit::Obstructed) => marked.problems.push(format!(
                "{} has a person's marker, which ends sooner and is left as it is",
                resource.id
            )),
            Err(error) => marked.problems.push(error.to_string()),
        }
    }
    Ok(marked)
}

impl Marked {
    fn add(&mut self, part: Result<Self>) {
        match part {
            Ok(Self { standing, changed, problems }) => {
                self.standing.extend(standing);
                self.changed.extend(changed);
                self.problems.extend(problems);
            }
            Err(error) => self.problems.push(error.to_string()),
        }
    }
}
