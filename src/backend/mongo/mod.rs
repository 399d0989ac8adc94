//! MongoDB: OpenCloud's records, always read from the primary, and the watchdog's own collections.

mod decode;
mod diagnosis;
mod failure;
mod indexes;
mod lookup;
mod misspelt;
mod own;
mod peers;
mod records;
mod replication;
mod summary;
mod url;

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::{FutureExt, TryStreamExt};
use jiff::Timestamp;
use mongodb::bson::{DateTime, Document, RawBsonRef, RawDocument, doc};
use mongodb::options::{ClientOptions, FindOptions, ReadPreference, Tls, WriteConcern};
use mongodb::{Client, Collection, Database};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

pub use diagnosis::Sample;
pub use lookup::MOST_MATCHES;
pub use own::done::Counts;
pub use own::journal::HistoryFilter;
pub use own::timers::LocationKeys;
pub use records::Extent;

use self::failure::cause;
use super::call::within;
use super::{Backend, Result};
use crate::config::{Schema, Settings};
use crate::model::GroupId;

const MONGO: Backend = Backend::MongoDb;

/// Ids in one `$in`. Without an index each query reads the whole collection, so few large ones
/// cost far less than many small ones; this many fit in half a MiB.
pub const BATCH: usize = 10_000;
/// Runs in one query that has an index. MongoDB gives a query one core, so several are faster.
const INDEXED_BATCH: usize = 1000;
const DOCUMENTS_PER_REPLY: u32 = 2500;

#[derive(Clone)]
pub struct Store {
    database: Database,
    schema: Arc<Schema>,
    /// The hosts of the URL, which is all of it that may be shown.
    hosts: Arc<str>,
    /// The options in the URL that no driver knows.
    pub unknown_options: Arc<[String]>,
    timeout: Duration,
    scan_timeout: Duration,
    /// How long an order is stored after it has ended. A pause must outlast the deadlines that it
    /// has moved.
    order_lifetime: Duration,
    /// How many queries for records may be in flight.
    concurrency: usize,
    is_direct: bool,
    /// Set for a direct connection to a member of a set, where the driver will read a secondary.
    may_step_down: Arc<AtomicBool>,
    journal_indexes: Arc<tokio::sync::OnceCell<()>>,
    peers: Arc<peers::Cache>,
    misspelt: watch::Sender<misspelt::Misspelt>,
}

impl Store {
    pub(super) async fn connect(url: &SecretString, settings: &Settings) -> Result<Self> {
        let timeout = settings.limits.call_timeout;
        let url::Url { parsed, unknown } = url::parse(url.expose_secret())
            .map_err(|problem| MONGO.bad_setting("mongo.url", problem))?;
        let resolve = async {
            ClientOptions::parse(parsed)
                .await
                .map_err(|error| MONGO.error("resolve mongo.url", cause(&error)))
        };
        let mut options = within(timeout, &MONGO, "resolve mongo.url", resolve).await?;
        options.app_name = Some("oc-watchdog".to_owned());
        options.selection_criteria = Some(ReadPreference::Primary.into());
        // Without a limit the server waits for a lost majority forever, and keeps the connection.
        let mut majority = WriteConcern::majority();
        majority.w_timeout = Some(at_most_an_hour(timeout / 2));
        options.write_concern = Some(majority);
        // A retried expiry would be sent without a fresh clearance.
        options.retry_writes = Some(false);
        // Shorter than the deadline, so that the error is the driver's, which says why.
        options.server_selection_timeout = Some(timeout / 2);
        // Go trusts the system's CAs, where our driver would trust a list of its own.
        if let Some(Tls::Enabled(tls)) = &mut options.tls {
            tls.ca_file_path = tls.ca_file_path.take().or_else(|| openssl_probe::probe().cert_file);
        }
        let is_direct = options.direct_connection == Some(true);
        let hosts: Vec<_> = options.hosts.iter().map(ToString::to_string).collect();
        let client = Client::with_options(options)
            .map_err(|error| MONGO.bad_setting("mongo.url", cause(&error)))?;
        let waits = settings.policy.longest_retention();
        let longest_wait =
            waits.longest().saturating_add(waits.booked).saturating_add(waits.in_use);
        Ok(Self {
            database: client.database(&settings.mongo.database),
            schema: Arc::new(settings.schema.clone()),
            hosts: hosts.join(",").into(),
            unknown_options: unknown.into(),
            timeout,
            scan_timeout: settings.limits.scan_timeout,
            order_lifetime: settings.journal.expire_after.max(longest_wait),
            concurrency: settings.mongo.concurrency,
            is_direct,
            may_step_down: Arc::default(),
            journal_indexes: Arc::default(),
            peers: Arc::default(),
            misspelt: watch::Sender::default(),
        })
    }

    /// The primary's clock.
    pub async fn time(&self) -> Result<Timestamp> {
        let action = format!("reach {}", self.hosts);
        let reply = self.greet_primary(&action).await?;
        let time = reply.get_datetime("localTime").map_err(|error| MONGO.error(action, error))?;
        Ok(from_date(*time))
    }

    /// Fails on any other member: its records may be old, and old records are no evidence.
    async fn greet_primary(&self, action: &str) -> Result<Document> {
        // The name that every supported server knows; `hello` came with 4.4.2.
        let reply = self.command(action, doc! { "isMaster": 1 }).await?;
        if !reply.get_bool("ismaster").unwrap_or(false) {
            return Err(MONGO.error(action, failure::not_primary(&reply)));
        }
        let is_member = reply.contains_key("setName");
        self.may_step_down.store(self.is_direct && is_member, Ordering::Relaxed);
        Ok(reply)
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

    /// A command that has a `writeConcern` gets the client's, and fails unless that is met.
    async fn command(&self, action: impl Display, mut command: Document) -> Result<Document> {
        let limit = self.database.write_concern().and_then(|concern| concern.w_timeout);
        if let (Ok(concern), Some(limit)) = (command.get_document_mut("writeConcern"), limit) {
            concern.insert("wtimeout", i64::try_from(limit.as_millis()).unwrap_or(i64::MAX));
        }
        let database = self.database.clone();
        let reply = self.call(&action, async move { database.run_command(command).await }).await?;
        match reply.get_document("writeConcernError") {
            Ok(error) => {
                let message = error.get_str("errmsg").unwrap_or_default();
                Err(MONGO.error(action, failure::unconfirmed(message)))
            }
            Err(_) => Ok(reply),
        }
    }

    /// Streams the matching documents into `state` without keeping or fully decoding any. The server
    /// works on the next batch while this one is visited, and each batch has a deadline of its own.
    async fn fold<S>(
        &self,
        collection: &str,
        filter: Document,
        mut options: FindOptions,
        mut state: S,
        mut visit: impl FnMut(&mut S, &RawDocument),
    ) -> Result<S> {
        options.batch_size = Some(DOCUMENTS_PER_REPLY);
        // The server counts this over all the batches of a cursor.
        options.max_time = Some(at_most_an_hour(self.scan_timeout.max(self.timeout)));
        let action = format!("read {}.{collection}", self.database.name());
        let (source, (sender, mut batches)) = (self.collection(collection), mpsc::channel(1));
        let fetch = AbortOnDropHandle::new(tokio::spawn(async move {
            let mut cursor = source.find(filter).with_options(options).batch().await?;
            while let Some(batch) = cursor.try_next().await? {
                // Nobody is listening only when this task is about to be aborted.
                let _ = sender.send(batch).await;
            }
            Ok(())
        }));
        let malformed = || MONGO.error(&action, "the reply is malformed");
        while let Some(batch) =
            within(self.timeout, &MONGO, &action, batches.recv().map(Ok)).await?
        {
            for document in batch.doc_slices().map_err(|_| malformed())? {
                let document = document.ok().and_then(RawBsonRef::as_document);
                visit(&mut state, document.ok_or_else(malformed)?);
            }
        }
        self.outcome(&action, fetch).await?;
        if self.may_step_down.load(Ordering::Relaxed) {
            self.greet_primary(&action).await?;
        }
        Ok(state)
    }

    /// The driver's futures do not expect to be dropped midway, so each runs in a task of its own.
    /// One that misses its deadline is aborted, and `Connections` then discards the whole client.
    async fn call<T: Send + 'static>(
        &self,
        action: impl Display,
        call: impl Future<Output = mongodb::error::Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.outcome(action, AbortOnDropHandle::new(tokio::spawn(call))).await
    }

    async fn outcome<T>(
        &self,
        action: impl Display,
        task: AbortOnDropHandle<mongodb::error::Result<T>>,
    ) -> Result<T> {
        within(self.timeout, &MONGO, &action, async {
            let result = task.await.map_err(|error| MONGO.error(&action, error))?;
            result.map_err(|error| MONGO.error(&action, cause(&error)))
        })
        .await
    }
}

/// The server takes its time limits as 32 bits of milliseconds.
fn at_most_an_hour(limit: Duration) -> Duration {
    limit.min(Duration::from_secs(3600))
}

fn projecting<'a>(fields: impl IntoIterator<Item = &'a str>) -> FindOptions {
    let projection: Document =
        fields.into_iter().map(|field| (field.to_owned(), 1.into())).collect();
    FindOptions::builder().projection(projection).build()
}

fn among(groups: &[GroupId]) -> Document {
    doc! { "$in": Vec::from_iter(groups.iter().map(GroupId::as_str)) }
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
