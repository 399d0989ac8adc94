//! Creates each client on first use, and again when its credentials change or it fails. So the
//! daemon survives a backend that is down at start-up, and a rotated secret.

use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use super::kubernetes::{Cluster, Context};
use super::minio::{Credentials, KnownAccounts, Server};
use super::mongo::Store;
use super::{Backend, Error, Fault, Result};
use crate::config::Settings;

pub struct Connections {
    settings: Arc<Settings>,
    store: Slot<Store>,
    cluster: Slot<Cluster>,
    servers: Vec<(Slot<Server>, Arc<KnownAccounts>)>,
}

impl Connections {
    pub fn new(settings: Arc<Settings>) -> Self {
        let servers = settings.minio.iter().map(|_| (Slot::empty(), Arc::default())).collect();
        Self { settings, store: Slot::empty(), cluster: Slot::empty(), servers }
    }

    /// Checks the settings that only a client can validate: a URL, a kubeconfig, a CA.
    pub async fn bad_settings(&self) -> Vec<Error> {
        let mut errors: Vec<_> =
            [self.store().await.err(), self.cluster().await.err()].into_iter().flatten().collect();
        errors.extend(self.servers().await.into_iter().filter_map(Result::err));
        errors.retain(|error| error.fault == Fault::Setting);
        errors
    }

    pub async fn store(&self) -> Result<Store> {
        let url = self.settings.mongo.url.read();
        let url = url.map_err(|problem| Backend::MongoDb.bad_setting("mongo.url", problem))?;
        self.store.get(url.clone(), Store::connect(&url, &self.settings)).await
    }

    /// `None` when Kubernetes is switched off.
    pub async fn cluster(&self) -> Result<Option<Cluster>> {
        let Some(kubernetes) = &self.settings.kubernetes else { return Ok(None) };
        let context = Context::read(kubernetes)?;
        let connect = async { Cluster::connect(&context, kubernetes, &self.settings) };
        self.cluster.get(context.fingerprint(), connect).await.map(Some)
    }

    /// One result for each server, since one that fails must not stop the others.
    pub async fn servers(&self) -> Vec<Result<Server>> {
        let connect = self.settings.minio.iter().zip(&self.servers).map(
            |(minio, (slot, known))| async move {
                let credentials = Credentials::read(minio)?;
                let fingerprint = credentials.fingerprint();
                slot.get(fingerprint, async {
                    Server::connect(minio, credentials, Arc::clone(known), &self.settings)
                })
                .await
            },
        );
        futures::future::join_all(connect).await
    }

    /// Drops the client of a backend that failed, so that its next use reads every file again.
    pub async fn reset(&self, backend: &Backend) {
        match backend {
            Backend::MongoDb => self.store.clear().await,
            Backend::Kubernetes => self.cluster.clear().await,
            // Everything that a MinIO client is made from is in its fingerprint.
            Backend::Minio(_) => {}
        }
    }
}

struct Slot<T>(Mutex<Option<(SecretString, T)>>);

impl<T: Clone> Slot<T> {
    fn empty() -> Self {
        Self(Mutex::new(None))
    }

    async fn get(
        &self,
        made_from: SecretString,
        connect: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let mut slot = self.0.lock().await;
        match &*slot {
            Some((earlier, client)) if earlier.expose_secret() == made_from.expose_secret() => {
                Ok(client.clone())
            }
            _ => Ok(slot.insert((made_from, Box::pin(connect).await?)).1.clone()),
        }
    }

    async fn clear(&self) {
        *self.0.lock().await = None;
    }
}
