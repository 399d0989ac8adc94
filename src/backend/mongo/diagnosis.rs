//! What `doctor` asks of MongoDB: samples and rights.

use std::collections::BTreeSet;

use mongodb::bson::{Document, RawBsonRef, RawDocument, doc};
use mongodb::options::FindOptions;
use serde::Deserialize;

use super::own::journal::JOURNAL;
use super::own::timers::RETENTION;
use super::{MONGO, Store, decode};
use crate::backend::Result;
use crate::model::{RecordKind, Records};

const SAMPLE_SIZE: i64 = 500;

/// The latest documents of a collection.
#[derive(Debug, Default)]
pub struct Sample {
    pub collection: String,
    pub records: Records,
    /// The fields that are read and that no document has, each with its key under `schema.fields`.
    pub absent: Vec<(&'static str, String)>,
    /// Every field that a document has, as a dotted path.
    pub present: BTreeSet<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Login {
    authenticated_users: Vec<Document>,
    #[serde(default)]
    authenticated_user_privileges: Vec<Privilege>,
}

#[derive(Deserialize)]
struct Privilege {
    resource: Document,
    actions: Vec<String>,
}

impl Store {
    /// `None` where the settings say that there is no such collection.
    pub async fn sample(&self, kind: RecordKind) -> Result<Option<Sample>> {
        let Some(collection) = self.collection_of(kind) else { return Ok(None) };
        let options =
            FindOptions::builder().sort(doc! { "$natural": -1 }).limit(SAMPLE_SIZE).build();
        let visit = |sample: &mut Sample, document: &RawDocument| {
            decode::add(&mut sample.records, kind, &document.into(), &self.schema);
            collect_paths(document, "", &mut sample.present);
        };
        let mut sample = self.fold(collection, doc! {}, options, Sample::default(), visit).await?;
        let absent =
            self.fields_of(kind).into_iter().filter(|(_, field)| !sample.present.contains(*field));
        sample.absent = absent.map(|(key, field)| (key, field.to_owned())).collect();
        sample.collection = collection.to_owned();
        Ok(Some(sample))
    }

    /// The rights that a scan needs and this login lacks. `None` when there is no login.
    pub async fn missing_rights(
        &self,
        with_storage: bool,
        with_peers: bool,
    ) -> Result<Option<Vec<String>>> {
        let action = "read this login's rights";
        let reply =
            self.command(action, doc! { "connectionStatus": 1, "showPrivileges": true }).await?;
        let login: Login = (reply.get_document("authInfo").cloned())
            .and_then(mongodb::bson::deserialize_from_document)
            .map_err(|error| MONGO.error(action, error))?;
        if login.authenticated_users.is_empty() {
            return Ok(None);
        }
        let schema = &self.schema;
        let mut needed = vec![
            (&*schema.bookings, &["find", "update"][..]),
            (JOURNAL, &["find", "insert", "update", "createIndex"]),
            (RETENTION, &["find", "insert", "update", "remove"]),
        ];
        let read_only = (schema.executions.iter())
            .chain(schema.storage.iter().filter(|_| with_storage))
            .chain(with_peers.then_some(&schema.peers));
        needed.extend(read_only.map(|collection| (collection.as_str(), &["find"][..])));

        let granted = |collection: &str, action: &str| {
            login.authenticated_user_privileges.iter().any(|Privilege { resource, actions }| {
                let names = |key, name| {
                    resource.get_str(key).is_ok_and(|value| value.is_empty() || value == name)
                };
                let applies = resource.contains_key("anyResource")
                    || (names("db", self.database.name()) && names("collection", collection));
                applies && actions.iter().any(|granted| granted == action || granted == "anyAction")
            })
        };
        let all = needed.into_iter().flat_map(|(collection, actions)| {
            actions.iter().map(move |action| (collection, *action))
        });
        Ok(Some(
            all.filter(|(collection, action)| !granted(collection, action))
                .map(|(collection, action)| format!("{action} on {collection}"))
                .collect(),
        ))
    }
}

fn collect_paths(document: &RawDocument, prefix: &str, paths: &mut BTreeSet<String>) {
    for (name, value) in document.iter().flatten() {
        let path = format!("{prefix}{}", name.as_str());
        match value {
            RawBsonRef::Document(inner) if prefix.matches('.').count() < 3 => {
                collect_paths(inner, &format!("{path}."), paths)
            }
            _ => drop(paths.insert(path)),
        }
    }
}
