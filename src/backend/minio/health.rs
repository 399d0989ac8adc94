//! What a server says about itself.

use aws_smithy_runtime_api::client::http::HttpConnector;
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use http::Method;
use serde::Deserialize;
use serde_json::Value;

use super::Server;
use crate::backend::call::patiently;
use crate::backend::error::chain;
use crate::backend::{Fault, Result};
use crate::model::DeploymentId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Writable,
    /// Too few drives are up for a write. Reads may still work.
    NoQuorum,
    /// It does not answer MinIO's health check as MinIO does.
    NotMinio,
}

impl Server {
    pub async fn health(&self) -> Result<Health> {
        let action = "check the server's health";
        let failed = |error: &(dyn std::error::Error + 'static)| {
            self.backend.error(action, format!("{}: {}", self.endpoint, chain(error)))
        };
        let request = HttpRequest::get(format!("{}/minio/health/cluster", self.endpoint))
            .map_err(|error| failed(&error))?;
        let call = async { self.connector.call(request).await.map_err(|error| failed(&error)) };
        let reply = self.deadline.run(&self.backend, action, call).await?;
        let is_minio = reply.headers().iter().any(|(name, _)| name.starts_with("x-minio-"));
        Ok(match (is_minio, reply.status().is_success()) {
            (true, true) => Health::Writable,
            (true, false) => Health::NoQuorum,
            (false, _) => Health::NotMinio,
        })
    }

    /// Fails unless the server answers and can be written to.
    pub async fn ping(&self) -> Result<()> {
        match self.health().await? {
            Health::NoQuorum => Err(self.backend.error("be written to", "it has no write quorum")),
            Health::Writable | Health::NotMinio => Ok(()),
        }
    }

    /// Identifies this server, also after a restart. `None` for a login without `admin:ServerInfo`,
    /// and for a server that is not MinIO.
    pub async fn deployment_id(&self) -> Result<Option<DeploymentId>> {
        #[derive(Deserialize)]
        struct Info {
            #[serde(rename = "deploymentID")]
            id: DeploymentId,
        }
        match patiently(|| self.admin("identify the server", Method::GET, "info", None)).await {
            Ok(reply) => {
                Ok(serde_json::from_slice(&reply.unwrap_or_default()).ok().map(|Info { id }| id))
            }
            Err(error) if error.fault == Fault::Denied => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// MinIO gives a user that does not exist an empty list, so a mistyped parent is among these.
    pub async fn parents_without_accounts(&self) -> Result<Vec<&str>> {
        let (action, mut childless) = ("list service accounts", Vec::new());
        for parent in &self.account_parents {
            let user = Some(("user", parent.as_str()));
            let list = || self.admin(action, Method::GET, "list-service-accounts", user);
            let reply: Value = match patiently(list).await? {
                Some(sealed) => self.open(action, sealed).await?,
                None => Value::Null,
            };
            if reply["accounts"].get(0).is_none() {
                childless.push(parent.as_str());
            }
        }
        Ok(childless)
    }
}
