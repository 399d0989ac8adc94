//! The identities that the journal has been bound to: one document for the pairs of database and
//! cluster, and one for each MinIO server.

use mongodb::bson::{self, Document, RawDocument, doc, rawdoc};
use mongodb::options::FindOptions;
use serde::Deserialize;

use super::journal::{JOURNAL, parse};
use crate::backend::Result;
use crate::backend::mongo::{MONGO, Store};
use crate::model::{DeploymentId, Identity, ServerName};

const KEY: &str = "site";

#[derive(Deserialize)]
struct StoredSite {
    bound_to: Vec<Identity>,
}

#[derive(Deserialize)]
struct StoredServer {
    deployments: Vec<DeploymentId>,
}

fn server_key(server: &ServerName) -> String {
    format!("{KEY}/minio/{server}")
}

impl Store {
    /// `None` before the first applying scan. A document that cannot be read binds nothing.
    pub async fn identities(&self) -> Result<Option<Vec<Identity>>> {
        let visit = |all: &mut Option<Vec<Identity>>, stored: &RawDocument| {
            *all = Some(parse(stored).map(|StoredSite { bound_to }| bound_to).unwrap_or_default());
        };
        self.fold(JOURNAL, doc! { "_id": KEY }, FindOptions::default(), None, visit).await
    }

    /// Stores the journal's first identity, unless another instance has just done so.
    pub async fn bind_first(&self, identity: &Identity) -> Result<()> {
        // Indexing is instant while the collection is empty, and later waits for other index builds.
        self.index_journal().await?;
        let mut first = doc! { "_id": KEY };
        first.extend(fields(std::slice::from_ref(identity))?);
        let first = bson::serialize_to_raw_document_buf(&first)
            .map_err(|error| MONGO.error("bind the journal", error))?;
        self.insert_new(vec![first]).await.map(drop)
    }

    /// The servers that have been bound under that name. `None` if none has. A document that cannot be
    /// read binds nothing.
    pub async fn deployments(&self, server: &ServerName) -> Result<Option<Vec<DeploymentId>>> {
        let visit = |all: &mut Option<_>, stored: &RawDocument| {
            *all = Some(
                parse(stored).map(|StoredServer { deployments }| deployments).unwrap_or_default(),
            );
        };
        self.fold(JOURNAL, doc! { "_id": server_key(server) }, FindOptions::default(), None, visit)
            .await
    }

    /// Stores the first server of that name, unless another instance has just done so.
    pub async fn bind_first_server(&self, server: &ServerName, id: &DeploymentId) -> Result<()> {
        let first = rawdoc! { "_id": server_key(server), "v": 3, "deployments": [id.as_str()], "order": null };
        self.insert_new(vec![first]).await.map(drop)
    }

    pub async fn bind_server(&self, server: &ServerName, all: &[DeploymentId]) -> Result<()> {
        let fields = doc! { "v": 3, "deployments": Vec::from_iter(all.iter().map(DeploymentId::as_str)), "order": null };
        let update = doc! { "q": { "_id": server_key(server) }, "u": fields, "upsert": true };
        self.update_all(JOURNAL, "bind the journal", vec![update]).await
    }

    pub async fn bind(&self, all: &[Identity]) -> Result<()> {
        let update = doc! { "q": { "_id": KEY }, "u": fields(all)?, "upsert": true };
        self.update_all(JOURNAL, "bind the journal", vec![update]).await
    }
}

/// Whatever has the field `order` is not read as an entry.
fn fields(all: &[Identity]) -> Result<Document> {
    let all =
        bson::serialize_to_bson(&all).map_err(|error| MONGO.error("bind the journal", error))?;
    Ok(doc! { "v": 2, "bound_to": all, "order": null })
}
