//! Nothing is written unless the database and the cluster are a pair that the journal is bound to.
//! The first applying scan binds one pair, and only `doctor --bind` adds another.
//! In the same way, nothing is deleted unless each MinIO server is the one that was bound under its name.

use super::engine::{Binding, Engine};
use crate::backend::minio::Server;
use crate::backend::{Backend, Error, Fault, Result};
use crate::model::{DeploymentId, Identity};

pub enum IdentityCheck {
    Bound(Identity),
    /// Nothing has been bound yet, and this pair would be.
    New(Identity),
    /// The database is a bound one, or nothing is bound, and the cluster could not be asked.
    ClusterUnread(Error),
    Refused(Error),
}

impl Engine {
    /// With `may_bind`, a new site is bound.
    pub async fn identify(&self, may_bind: bool) -> Result<IdentityCheck> {
        let store = self.connections.store().await?;
        let (bound, here) = tokio::join!(store.identities(), self.identity());
        let (mut bound, known) = (bound?, self.binding().known.clone());
        if let (None, Ok(here)) = (&bound, &here)
            && may_bind
            && known.as_ref().is_none_or(|known| known == here)
        {
            // MongoDB would create a database whose name was mistyped.
            store.require_collections().await?;
            store.bind_first(here).await?;
            bound = store.identities().await?;
        }
        let database = &self.settings.mongo.database;
        let check = match (bound.or(known.map(|known| vec![known])), here) {
            (None, Ok(here)) => IdentityCheck::New(here),
            (Some(bound), Ok(here)) if bound.contains(&here) => IdentityCheck::Bound(here),
            (Some(bound), Ok(here)) => IdentityCheck::Refused(refusal(&bound, database, &here)),
            (Some(bound), Err(_)) if !bound.iter().any(|pair| pair.database == *database) => {
                IdentityCheck::Refused(refusal(&bound, database, &format!("database {database}")))
            }
            (_, Err(error)) => IdentityCheck::ClusterUnread(error),
        };
        let mut binding = self.binding();
        match &check {
            IdentityCheck::Bound(here) => {
                *binding = Binding { known: Some(here.clone()), is_refused: false }
            }
            IdentityCheck::Refused(_) => binding.is_refused = true,
            IdentityCheck::New(_) | IdentityCheck::ClusterUnread(_) => {}
        }
        Ok(check)
    }

    /// The server's id, if it gives one. Fails as [`Fault::Unbound`] if another server is bound
    /// under its name. With `may_bind`, one that is new under its name is bound.
    pub async fn identify_server(
        &self,
        server: &Server,
        may_bind: bool,
    ) -> Result<Option<DeploymentId>> {
        let (store, name) = (self.connections.store().await?, &server.name);
        let (id, mut bound) = tokio::try_join!(server.deployment_id(), store.deployments(name))?;
        let Some(id) = id else { return Ok(None) };
        if bound.is_none() && may_bind {
            store.bind_first_server(name, &id).await?;
            bound = store.deployments(name).await?;
        }
        match bound.is_none_or(|bound| bound.contains(&id)) {
true => Ok(Some(id)),
false => Err(Backend::Minio(name.clone()).unbound(format!(
"nothing is deleted, since minio.{name}.endpoint leads to another server than before, \
with the deployment id {id}. If that is meant, `oc-watchdog doctor --bind` adds it"
))),
}
    }

    /// Fails if a MinIO server is known to be another than the one that was bound. One that cannot be
    /// asked cannot be listed either, so nothing is changed on it.
    pub async fn require_own_servers(&self) -> Result<()> {
        for server in self.connections.servers().await.iter().flatten() {
            match self.identify_server(server, false).await {
                Err(error) if error.fault == Fault::Unbound => return Err(error),
                Ok(_) | Err(_) => {}
            }
        }
        Ok(())
    }

    /// Adds the server under its name, if it gives its id.
    pub async fn bind_server(&self, server: &Server) -> Result<()> {
        let store = self.connections.store().await?;
        let Some(id) = server.deployment_id().await? else { return Ok(()) };
        store.require_collections().await?;
        let mut all = store.deployments(&server.name).await?.unwrap_or_default();
        all.retain(|bound| *bound != id);
        all.push(id);
        store.bind_server(&server.name, &all).await
    }

    /// Adds the pair that the settings lead to.
    pub async fn bind(&self) -> Result<()> {
        let (store, here) = (self.connections.store().await?, self.identity().await?);
        store.require_collections().await?;
        let mut all = store.identities().await?.unwrap_or_default();
        all.retain(|pair| *pair != here);
        all.push(here);
        store.bind(&all).await
    }

    /// Whether the small writes between scans may be made, as far as the last scan has shown.
    pub fn is_at_home(&self) -> bool {
        let Binding { known, is_refused } = &*self.binding();
        !is_refused && known.as_ref().is_none_or(|it| it.database == self.settings.mongo.database)
    }

    /// Whether a scan has found this to be the site, so that nothing is stored in a wrong database.
    pub fn may_store_notes(&self) -> bool {
        let is_known = self.binding().known.is_some();
        is_known && self.is_at_home()
    }

    async fn identity(&self) -> Result<Identity> {
        let cluster = match self.connections.cluster().await? {
            Some(cluster) => Some(cluster.uid().await?),
            None => None,
        };
        Ok(Identity { database: self.settings.mongo.database.clone(), cluster })
    }
}

fn refusal(bound: &[Identity], database: &str, here: &impl std::fmt::Display) -> Error {
    let (backend, cause) = match bound.iter().any(|pair| pair.database == database) {
        true => (Backend::Kubernetes, "another cluster: check the kubeconfig and its context"),
        false => (Backend::MongoDb, "another database: check mongo.database"),
    };
    let bound = Vec::from_iter(bound.iter().map(ToString::to_string)).join(" and ");
    backend.unbound(format!(
        "no scan or release writes, since this is {cause}. The site is bound to {bound}, and this is \
         {here}. If that is meant, `oc-watchdog doctor --bind` adds it"
    ))
}
