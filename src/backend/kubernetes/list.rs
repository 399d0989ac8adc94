//! Lists every kind once for the whole cluster, so the cost does not depend on the number of groups.

use kube::api::ListParams;

use super::api::{Collection, Metadata};
use super::{Cluster, convert};
use crate::backend::Result;
use crate::model::Inventory;

impl Cluster {
    pub async fn namespaces(&self) -> Result<Inventory> {
        self.list(Collection::NAMESPACES, None, convert::add_namespace).await
    }

    /// Every other kind that a run can leave.
    pub async fn leftovers(&self) -> Result<Inventory> {
        let add_volume = |inventory: &mut Inventory, volume| {
            convert::add_volume(inventory, volume, &self.volume_pattern)
        };
        let (mut all, volumes, nodes, bindings, targets, sources) = tokio::try_join!(
            self.list(Collection::CLAIMS, None, convert::add_claim),
            self.list(Collection::VOLUMES, None, add_volume),
            self.list(Collection::NODES, None, convert::add_node),
            self.list(Collection::BINDINGS, None, convert::add_binding),
            self.list(Collection::TARGETS, None, convert::add_target),
            self.list(Collection::SOURCES, None, convert::add_source),
        )?;
        for part in [volumes, nodes, bindings, targets, sources] {
            all.merge(part);
        }
        Ok(all)
    }

    pub async fn everything(&self) -> Result<Inventory> {
        let (mut all, leftovers) = tokio::try_join!(self.namespaces(), self.leftovers())?;
        all.merge(leftovers);
        Ok(all)
    }

    /// Fails unless namespaces could be listed now.
    pub async fn ping(&self) -> Result<()> {
        self.serves(Collection::NAMESPACES).await.map(drop)
    }

    pub async fn has_admiralty(&self) -> Result<bool> {
        self.serves(Collection::TARGETS).await
    }

    async fn serves(&self, collection: Collection) -> Result<bool> {
        Ok(self.peek::<Metadata>(collection, None, ListParams::default().limit(1)).await?.is_some())
    }
}
