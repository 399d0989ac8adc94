//! The indexes on OpenCloud's collections that make a scan's cost independent of history.

use std::time::Duration;

use futures::TryStreamExt;
use futures::future::try_join_all;
use mongodb::IndexModel;
use mongodb::bson::Document;

use super::Store;
use crate::backend::Result;

#[derive(Clone, Debug)]
pub struct Index {
    pub collection: String,
    pub fields: Vec<String>,
}

impl Index {
    fn on(collection: &str, fields: &[&String]) -> Self {
        Self {
            collection: collection.to_owned(),
            fields: fields.iter().copied().cloned().collect(),
        }
    }

    /// MongoDB passes over an index that is hidden, or that leaves some documents out.
    fn is_served_by(&self, existing: &IndexModel) -> bool {
        let is_usable = existing.options.as_ref().is_none_or(|options| {
            options.hidden != Some(true) && options.partial_filter_expression.is_none()
        });
        is_usable && existing.keys.keys().take(self.fields.len()).eq(&self.fields)
    }
}

impl Store {
    pub async fn missing_indexes(&self) -> Result<Vec<Index>> {
        let schema = &self.schema;
        let by_start = [&schema.fields.state, &schema.fields.expected_start_date];
        let mut wanted = self.indexes_by_group();
        wanted.push(Index::on(&schema.bookings, &by_start));
        self.missing_among(wanted).await
    }

    /// A login that may not list indexes is taken to have none, which only costs time.
    pub(super) async fn is_indexed_by_group(&self) -> bool {
        self.missing_among(self.indexes_by_group()).await.is_ok_and(|missing| missing.is_empty())
    }

    fn indexes_by_group(&self) -> Vec<Index> {
        let collections = [&self.schema.bookings].into_iter().chain(&self.schema.executions);
        collections.map(|name| Index::on(name, &[&self.schema.fields.executions_id])).collect()
    }

    async fn missing_among(&self, wanted: Vec<Index>) -> Result<Vec<Index>> {
        let each = wanted.into_iter().map(async |index| {
            let collection = self.collection(&index.collection);
            let list =
                async move { collection.list_indexes().await?.try_collect::<Vec<_>>().await };
            let existing =
                self.call(format!("list the indexes of {}", index.collection), list).await?;
            Ok((!existing.iter().any(|model| index.is_served_by(model))).then_some(index))
        });
        Ok(try_join_all(each).await?.into_iter().flatten().collect())
    }

    pub async fn create_index(&self, index: &Index) -> Result<()> {
        let keys: Document = index.fields.iter().map(|field| (field.clone(), 1.into())).collect();
        let collection = self.collection(&index.collection);
        // Building one reads the whole collection, which can outlast any ordinary call.
        let patient = Self { timeout: Duration::from_secs(3600), ..self.clone() };
        let create =
            async move { collection.create_index(IndexModel::builder().keys(keys).build()).await };
        patient.call(format!("index {}", index.collection), create).await.map(drop)
    }
}
