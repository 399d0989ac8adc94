//! Lists what is on the MinIO servers. One that fails is reported, and holds only its own resources.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;

use super::Scope;
use super::pass::Pass;
use crate::backend::Result;
use crate::backend::minio::Server;
use crate::model::{Inventory, Kind, Resource, ResourceId};

/// One server's buckets.
pub(super) type Listing = Result<(Server, Inventory)>;

#[derive(Default)]
pub(super) struct Storage {
    pub inventory: Inventory,
    /// The servers whose buckets are in it, and those whose accounts are.
    with_buckets: BTreeSet<String>,
    with_accounts: BTreeSet<String>,
}

impl Pass<'_> {
    /// Listed once in a pass, and only when something first needs it.
    pub async fn list_buckets(&self) -> &[Listing] {
        let list = |server: Result<Server>| async {
            let listing = async {
                let server = server?;
                server.buckets().await.map(|buckets| (server, buckets))
            };
            listing.await.inspect_err(|error| self.report().error(error.clone()))
        };
        self.buckets
            .get_or_init(|| async {
                join_all(self.engine.connections.servers().await.into_iter().map(list)).await
            })
            .await
    }

    pub async fn list_storage(&self, with_accounts: bool) -> Storage {
        let mut storage = Storage::default();
        for (server, buckets) in self.list_buckets().await.iter().flatten() {
            let mut unreadable = None;
            if with_accounts && server.sweeps_accounts() {
                match self.list_accounts(server).await {
                    Some(Ok(accounts)) => {
                        storage.inventory.merge(accounts);
                        storage.with_accounts.insert(server.name.to_string());
                    }
                    // A bucket's accounts are tried before it, so it has to wait for their list.
                    Some(Err(error)) => {
                        unreadable = Some(error.to_string());
                        self.report().error(error);
                    }
                    None => continue,
                }
            }
            storage.with_buckets.insert(server.name.to_string());
            for (group, bucket) in buckets.iter() {
                storage.inventory.push(
                    group.clone(),
                    Resource { unreadable: unreadable.clone(), ..bucket.clone() },
                );
            }
        }
        storage
    }

    /// `None` when the pass is stopped first. After a restart there are minutes of policies to read,
    /// so the daemon's bookings scan leaves such a server to the infra scan, and keeps its own pace.
    async fn list_accounts(&self, server: &Server) -> Option<Result<Inventory>> {
        let is_hurried = self.engine.daemon.is_some() && self.scan.scope == Scope::Bookings;
        let patience = if is_hurried { Duration::from_secs(5) } else { Duration::MAX };
        let list = tokio::time::timeout(patience, self.scan.progress.over_accounts(server));
        self.stop.run_until_cancelled(list).await?.ok()
    }

    /// The server that a bucket or an account is on, if its buckets could be listed.
    pub fn server_of(&self, resource: &ResourceId) -> Option<&Server> {
        let servers = self.buckets.get()?.iter().flatten().map(|(server, _)| server);
        servers
            .into_iter()
            .find(|server| Some(server.name.as_str()) == resource.location.as_deref())
    }
}

impl Storage {
    /// Whether the resource would have been listed, had it existed.
    pub fn covers(&self, resource: &ResourceId) -> bool {
        let servers =
            if resource.kind == Kind::Bucket { &self.with_buckets } else { &self.with_accounts };
        resource.location.as_ref().is_some_and(|server| servers.contains(server))
    }
}
