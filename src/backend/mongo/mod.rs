//! MongoDB: OpenCloud's records, always read from the primary, and the watchdog's own collections.

mod clocks;
mod decode;
mod diagnosis;
mod journal;
mod records;
mod url;

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use futures::TryStreamExt;
use jiff::Timestamp;
use mongodb::bson::{DateTime, Document, RawBsonRef, RawDocument, doc};
use mongodb::error::ErrorKind;
use mongodb::options::{ClientOptions, FindOptions, ReadPreference, WriteConcern};
use mongodb::{Client, Collection, Database};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

pub use diagnosis::Sample;
pub use journal::HistoryFilter;

use super::call::within;
use super::{Backend, Result};
use crate::config::{Schema, Settings};

const MONGO: Backend = Backend::MongoDb;

/// Ids in one `$in`. Without an index each query reads the whole collection, so few large ones
/// cost far less than many small ones; this many fit in half a MiB.
const BATCH: usize = 10_000;
const DOCUMENTS_PER_REPLY: u32 = 2500;

#[derive(Clone)]
pub struct Store {
    database: Database,
    schema: Arc<Schema>,
    /// The hosts of the URL, which is all of it that may be shown.
    hosts: Arc<str>,
    timeout: Duration,
    journal_is_indexed: Arc<AtomicBool>,
}

impl Store {
    pub(super) async fn connect(url: &SecretString, settings: &Settings) -> Result<Self> {
        let timeout = settings.limits.call_timeout;
        let parsed = url::parse(url.expose_secret())
            .map_err(|problem| MONGO.bad_setting("mongo.url", problem))?;
        let resolve = async {
            ClientOptions::parse(parsed)
                .await
                .map_err(|error| MONGO.error("resolve mongo.url", cause(&error)))
        };
        let mut options = within(timeout, &MONGO, "resolve mongo.url", resolve).await?;
        options.app_name = Some("oc-watchdog".to_owned());
        options.selection_criteria = Some(ReadPreference::Primary.into());
        options.write_concern = Some(WriteConcern::majority());
        // A retried expiry would be sent without a fresh clearance.
        options.retry_writes = Some(false);
        // Shorter than the deadline, so that the error is the driver's, which says why.
        options.server_selection_timeout = Some(timeout / 2);
        let hosts: Vec<_> = options.hosts.iter().map(ToString::to_string).collect();
        let client = Client::with_options(options)
            .map_err(|error| MONGO.bad_setting("mongo.url", cause(&error)))?;
        Ok(Self {
            database: client.database(&settings.mongo.database),
            schema: Arc::new(settings.schema.clone()),
            hosts: hosts.join(",").into(),
            timeout,
            journal_is_indexed: Arc::default(),
        })
    }

    /// The server's clock.
    pub async fn time(&self) -> Result<Timestamp> {
        // The name that every supported server knows; `hello` came with 4.4.2.
        let action = format!("reach {}", self.hosts);
        let reply = self.command(&action, doc! { "isMaster": 1 }).await?;
        let time = reply.get_datetime("localTime").map_err(|error| MONGO.error(action, error))?;
        Ok(from_date(*time))
    }

    pub async fn collections(&self) -> Result<Vec<String>> {
        let database = self.database.clone();
        let list =
            async move { database.list_collection_names().authorized_collections(true).await };
        self.call(format!("list the collections of {}", self.database.name()), list).await
    }

    fn collection(&self, name: &str) -> Collection<Document> {
        self.database.collection(name)
    }

    async fn command(&self, action: impl Display, command: Document) -> Result<Document> {
        let database = self.database.clone();
        self.call(action, async move { database.run_command(command).await }).await
    }

    /// Streams the matching documents into `state` without keeping or fully decoding any. The server
    /// works on the next batch while this one is visited.
    async fn fold<S>(
        &self,
        collection: &str,
        filter: Document,
        mut options: FindOptions,
        mut state: S,
        mut visit: impl FnMut(&mut S, &RawDocument),
    ) -> Result<S> {
        options.batch_size = Some(DOCUMENTS_PER_REPLY);
        options.max_time = Some(self.timeout.min(Duration::from_secs(3600)));
        let action = format!("read {}.{collection}", self.database.name());
        let (source, (sender, mut batches)) = (self.collection(collection), mpsc::channel(1));
        let fetch = self.call(&action, async move {
            let mut cursor = source.find(filter).with_options(options).batch().await?;
            while let Some(batch) = cursor.try_next().await? {
                // Nobody is listening only when this task is about to be aborted.
                let _ = sender.send(batch).await;
            }
            Ok(())
        });
        let visit_all = async {
            let malformed = || MONGO.error(&action, "the reply is malformed");
            while let Some(batch) = batches.recv().await {
                for document in batch.doc_slices().map_err(|_| malformed())? {
                    let document = document.ok().and_then(RawBsonRef::as_document);
                    visit(&mut state, document.ok_or_else(malformed)?);
                }
            }
            Ok(())
        };
        tokio::try_join!(fetch, visit_all)?;
        Ok(state)
    }

    /// The driver's futures do not expect to be dropped midway, so each runs in a task of its own.
    /// One that misses its deadline is aborted, and `Connections` then discards the whole client.
    async fn call<T: Send + 'static>(
        &self,
        action: impl Display,
        call: impl Future<Output = mongodb::error::Result<T>> + Send + 'static,
    ) -> Result<T> {
        let task = AbortOnDropHandle::new(tokio::spawn(call));
        within(self.timeout, &MONGO, &action, async {
            let result = task.await.map_err(|error| MONGO.error(&action, error))?;
            result.map_err(|error| MONGO.error(&action, cause(&error)))
        })
        .await
    }
}

fn cause(error: &mongodb::error::Error) -> String {
    match &*error.kind {
        // The driver buries each host's error in a dump of the topology.
        ErrorKind::ServerSelection { message, .. } => match message.split_once("Error: Kind: ") {
            Some((_, rest)) => rest.split(", labels:").next().unwrap_or(rest).to_owned(),
            None => "no primary answers".to_owned(),
        },
        ErrorKind::Command(command) => format!("{} ({})", command.message, command.code_name),
        other => other.to_string(),
    }
}

fn projecting<'a>(fields: impl IntoIterator<Item = &'a str>) -> FindOptions {
    let projection: Document =
        fields.into_iter().map(|field| (field.to_owned(), 1.into())).collect();
    FindOptions::builder().projection(projection).build()
}

fn to_date(time: Timestamp) -> DateTime {
    DateTime::from_millis(time.as_millisecond())
}

/// BSON dates reach far beyond the year 9999; those become the ends of time.
fn from_date(date: DateTime) -> Timestamp {
    let millis = date.timestamp_millis();
    Timestamp::from_millisecond(millis).unwrap_or(if millis < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    })
}
