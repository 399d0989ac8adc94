//! Lists what is on the MinIO servers. One that fails is reported, and holds only its own resources.

use std::collections::BTreeSet;

use futures::future::join_all;

use super::pass::Pass;
use crate::backend::Result;
use crate::backend::minio::Server;
use crate::model::{Inventory, Kind, Resource, ResourceId};

/// One server's buckets.
pub(super) type Listing = Result<(Server, Inventory)>;

#[derive(Default)]
pub(super) struct Storage {
    pub inventory: Inventory,
    /// The servers whose accounts were listed.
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
                match self.stop.run_until_cancelled(self.scan.progress.over_accounts(server)).await
                {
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
            for (group, bucket) in buckets.iter() {
                storage.inventory.push(
                    group.clone(),
                    Resource { unreadable: unreadable.clone(), ..bucket.clone() },
                );
            }
        }
        storage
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
        resource.kind == Kind::Bucket
            || resource.location.as_ref().is_some_and(|server| self.with_accounts.contains(server))
    }
}
