//! Sets `keep`'s marker on runs' resources, or removes it. The marker does not depend on the
//! database, so no restore and no wrong setting can lose it.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use futures::{StreamExt, stream};

use crate::backend::minio::Server;
use crate::backend::{Error, Result};
use crate::model::{GroupId, Inventory, Kind, MarkerEdit, Marking, Resource, ResourceId};
use crate::scan::Engine;

const WRITES_AT_ONCE: usize = 8;

pub type Markings = BTreeMap<GroupId, Marking>;

#[derive(Default)]
pub struct Marked {
    /// Each run's resources that are not on their way out.
    pub existing: BTreeMap<GroupId, Vec<ResourceId>>,
    pub changed: BTreeSet<ResourceId>,
    /// What could not be marked, and why.
    pub problems: Vec<String>,
    /// The servers that could not be looked at.
    pub failures: Vec<Error>,
}

/// Looks for the runs' resources, on every server at once. `markings` is called with the runs
/// that a server has as soon as they are known, so that an order need not wait for one that is slow.
pub async fn mark(
    engine: &Engine,
    groups: &BTreeSet<GroupId>,
    markings: impl AsyncFn(Vec<GroupId>) -> Result<Markings>,
) -> Marked {
    let in_cluster = async {
        let Some(cluster) = engine.connections.cluster().await? else {
            return Ok(Marked::default());
        };
        let names = cluster.all_names().await?;
        let found = cluster.resources(&names.of_all(groups), &BTreeSet::new()).await?;
        mark_each(&found, groups, &markings, async |it, marking| cluster.mark(it, marking).await)
            .await
    };
    let on_server = async |server: &Result<Server>| {
        let server = server.as_ref().map_err(Error::clone)?;
        let found = server.buckets().await?;
        mark_each(&found, groups, &markings, async |it, marking| server.mark(it, marking).await)
            .await
    };
    let servers = engine.connections.servers().await;
    let (in_cluster, on_servers) =
        tokio::join!(in_cluster, join_all(servers.iter().map(on_server)));
    let mut all = Marked::default();
    on_servers.into_iter().chain([in_cluster]).for_each(|part| all.add(part));
    all
}

/// The runs' accounts, which can carry no marker. Listing them can take minutes.
pub async fn accounts_of(engine: &Engine, groups: &BTreeSet<GroupId>) -> Result<Marked> {
    let mut all = Marked::default();
    for server in engine.connections.servers().await {
        all.note(&existing(&server?.accounts(|_, _| ()).await?, groups));
    }
    Ok(all)
}

fn existing<'a>(
    found: &'a Inventory,
    groups: &BTreeSet<GroupId>,
) -> Vec<(&'a GroupId, &'a Resource)> {
    let exists =
        |it: &Resource| (it.owned || it.is_claimed_volume()) && it.deleting_since.is_none();
    found.iter().filter(|(group, resource)| groups.contains(*group) && exists(resource)).collect()
}

/// A marker is set on the buckets and the namespace, or on the volumes if there is no namespace. It
/// is removed from every resource.
async fn mark_each(
    found: &Inventory,
    groups: &BTreeSet<GroupId>,
    markings: impl AsyncFn(Vec<GroupId>) -> Result<Markings>,
    write: impl AsyncFn(&Resource, &Marking) -> Result<MarkerEdit>,
) -> Result<Marked> {
    let (mut marked, existing) = (Marked::default(), existing(found, groups));
    marked.note(&existing);
    let markings = markings(marked.existing.keys().cloned().collect()).await?;
    let carriers = existing.into_iter().filter_map(|(group, resource)| {
        let marking = markings.get(group)?;
        let has_namespace = marked.existing[group].iter().any(|it| it.kind == Kind::Namespace);
        let carries = match resource.kind() {
            Kind::Volume => !has_namespace || !matches!(marking, Marking::Set { .. }),
            kind => matches!(kind, Kind::Namespace | Kind::Bucket),
        };
        carries.then_some((resource, marking))
    });
    let writes =
        Vec::from_iter(carriers.map(async |(it, marking)| (&it.id, write(it, marking).await)));
    let mut edits = stream::iter(writes).buffered(WRITES_AT_ONCE);
    while let Some((resource, edit)) = edits.next().await {
        match edit {
            Ok(MarkerEdit::Unneeded) => {}
            Ok(MarkerEdit::Write(_)) => drop(marked.changed.insert(resource.clone())),
            Ok(MarkerEdit::Obstructed) => marked.problems.push(format!(
                "{resource} has a person's marker, which ends sooner and is left as it is"
            )),
            Err(error) => marked.problems.push(error.to_string()),
        }
    }
    Ok(marked)
}

impl Marked {
    fn note(&mut self, existing: &[(&GroupId, &Resource)]) {
        for (group, resource) in existing {
            self.existing.entry((*group).clone()).or_default().push(resource.id.clone());
        }
    }

    pub fn add(&mut self, part: Result<Self>) {
        match part {
            Ok(Self { existing, changed, problems, failures }) => {
                for (group, resources) in existing {
                    self.existing.entry(group).or_default().extend(resources);
                }
                self.changed.extend(changed);
                self.problems.extend(problems);
                self.failures.extend(failures);
            }
            Err(error) => self.failures.push(error),
        }
    }

    /// Whether the run is known to have nothing.
    pub fn lacks(&self, group: &GroupId) -> bool {
        self.failures.is_empty() && !self.existing.contains_key(group)
    }

    pub fn all_problems(&self) -> Vec<String> {
        self.failures.iter().map(ToString::to_string).chain(self.problems.clone()).collect()
    }
}
