//! The identities that the journal has been bound to, in one of its documents.

use mongodb::bson::{self, Document, RawDocument, doc};
use mongodb::options::FindOptions;
use serde::Deserialize;

use super::journal::{JOURNAL, parse};
use crate::backend::Result;
use crate::backend::mongo::{MONGO, Store};
use crate::model::Identity;

const KEY: &str = "site";

#[derive(Deserialize)]
struct StoredSite {
    bound_to: Vec<Identity>,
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
        let mut first = doc! { "_id": KEY };
        first.extend(fields(std::slice::from_ref(identity))?);
        let first = bson::serialize_to_raw_document_buf(&first)
            .map_err(|error| MONGO.error("bind the journal", error))?;
        self.insert_new(vec![first]).await.map(drop)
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
