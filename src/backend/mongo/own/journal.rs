//! The journal's collection. Writes are batched and idempotent, and an outcome never replaces a
//! more final one, so any number of instances may share it.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use mongodb::IndexModel;
use mongodb::bson::{self, DateTime, Document, RawDocument, RawDocumentBuf, doc};
use mongodb::error::{ErrorKind, InsertManyError};
use mongodb::options::{FindOptions, IndexOptions};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::backend::Result;
use crate::backend::mongo::{MONGO, Store, among, from_date, to_date};
use crate::model::journal::{Action, Conclusion, Deleted, Entry, Intent, Outcome, Unsettled};
use crate::model::text::shortened;
use crate::model::{Disk, GroupId};
use crate::plan::after;

pub const JOURNAL: &str = "oc_watchdog_journal";
pub(super) const VERSION: i32 = 3;
const WRITE_BATCH: usize = 1000;
pub(super) const DUPLICATE_KEY: i32 = 11000;

#[derive(Debug, Default)]
pub struct HistoryFilter {
    /// `None` for all.
    pub groups: Option<Vec<GroupId>>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub limit: u32,
}

impl HistoryFilter {
    /// The filter and options for the latest documents, whose run is in `group_field`.
    pub(in crate::backend::mongo) fn query(&self, group_field: &str) -> (Document, FindOptions) {
        let mut filter = doc! {};
        if let Some(groups) = &self.groups {
            filter.insert(group_field, among(groups));
        }
        let bounds = [("$gte", self.since), ("$lt", self.until)].into_iter();
        let bounds: Document =
            bounds.filter_map(|(op, at)| Some((op.to_owned(), to_date(at?).into()))).collect();
        if !bounds.is_empty() {
            filter.insert("updated_at", bounds);
        }
        (
            filter,
            FindOptions::builder()
                .sort(doc! { "updated_at": -1 })
                .limit(i64::from(self.limit))
                .build(),
        )
    }
}

#[derive(Serialize, Deserialize)]
struct Progress {
    at: DateTime,
    updated_at: DateTime,
    attempts: u32,
    outcome: Outcome,
    detail: Option<String>,
    #[serde(default, skip_serializing)]
    emptying_began: bool,
}

#[derive(Serialize)]
struct NewEntry<'a> {
    _id: &'a str,
    v: i32,
    expires_at: Option<DateTime>,
    #[serde(flatten)]
    progress: Progress,
    #[serde(flatten)]
    intent: &'a Intent,
}

impl Store {
    /// Records the intents as open. `seen_at` is when the listing behind them began: an entry
    /// that was done before then is about an earlier life of the same name, and is reopened.
    pub async fn record(
        &self,
        intents: &[Intent],
        seen_at: Timestamp,
        now: Timestamp,
        lifetime: Duration,
    ) -> Result<()> {
        self.index_journal().await?;
        let at = to_date(now);
        let expires_at = |it: &Intent| (!it.leaves_a_disk()).then(|| to_date(after(now, lifetime)));
        for batch in intents.chunks(WRITE_BATCH) {
            let keys: Vec<_> =
                batch.iter().map(|intent| intent.action.key(&intent.group)).collect();
            let entries = batch.iter().zip(&keys).map(|(intent, key)| {
                let progress = Progress {
                    at,
                    updated_at: at,
                    attempts: 1,
                    outcome: Outcome::Open,
                    detail: None,
                    emptying_began: false,
                };
                bson::serialize_to_raw_document_buf(&NewEntry {
                    _id: key,
                    v: VERSION,
                    expires_at: expires_at(intent),
                    progress,
                    intent,
                })
            });
            let entries = entries
                .collect::<std::result::Result<_, _>>()
                .map_err(|error| MONGO.error("write the journal", error))?;

            let mut retries = Vec::new();
            for existing in self.insert_new(entries).await? {
                let intent = &batch[existing];
                let mut fields = bson::serialize_to_document(intent)
                    .map_err(|error| MONGO.error("write the journal", error))?;
                fields.extend(doc! {
                    "v": VERSION,
                    "outcome": Outcome::Open.to_string(),
                    "updated_at": at,
                    "expires_at": expires_at(intent),
                    "refused": false,
                });
                let mut update = doc! { "$set": fields, "$inc": { "attempts": 1 } };
                if intent.erased_bytes.is_none() {
                    update.insert("$unset", doc! { "erased_bytes": true });
                }
                let reopens = doc! { "_id": &keys[existing], "$or": [
                    { "outcome": { "$nin": names(&[Outcome::Accepted, Outcome::Done]) } },
                    { "updated_at": { "$lt": to_date(seen_at) } },
                ] };
                retries.push(doc! { "q": reopens, "u": update });
            }
            self.update_all(JOURNAL, "write the journal", retries).await?;
        }
        Ok(())
    }

    /// Inserts what it can, and returns the positions of the entries that were there already.
    pub(in crate::backend::mongo) async fn insert_new(
        &self,
        entries: Vec<RawDocumentBuf>,
    ) -> Result<Vec<usize>> {
        let journal = self.database.collection::<RawDocumentBuf>(JOURNAL);
        self.call("write the journal", async move {
            let Err(error) = journal.insert_many(entries).ordered(false).await else {
                return Ok(Vec::new());
            };
            match &*error.kind {
                ErrorKind::InsertMany(InsertManyError {
                    write_errors: Some(errors),
                    write_concern_error: None,
                    ..
                }) if errors.iter().all(|error| error.code == DUPLICATE_KEY) => {
                    Ok(errors.iter().map(|error| error.index).collect())
                }
                _ => Err(error),
            }
        })
        .await
    }

    /// Records in advance that some of a bucket's objects are about to be deleted.
    pub async fn record_emptying(&self, key: &str) -> Result<()> {
        let update = doc! { "q": { "_id": key }, "u": { "$set": { "emptying_began": true } } };
        self.update_all(JOURNAL, "write the journal", vec![update]).await
    }

    /// Writes the outcomes. Returns the deletes that this call was the one to mark
    /// done, so that each is counted once however many scans see it gone.
    pub async fn conclude(
        &self,
        conclusions: &[Conclusion],
        now: Timestamp,
    ) -> Result<Vec<Deleted>> {
        let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for conclusion in conclusions {
            alike
                .entry((
                    conclusion.outcome,
                    &conclusion.detail,
                    conclusion.retry_at,
                    conclusion.was_refused,
                ))
                .or_default()
                .push(conclusion.key());
        }
        let done = alike.remove(&(Outcome::Done, &None, None, false)).unwrap_or_default();
        let mut updates = Vec::new();
        for ((outcome, detail, retry_at, was_refused), keys) in alike {
            let more_final: &[_] = match outcome {
                Outcome::Accepted | Outcome::Done => &[Outcome::Done],
                Outcome::Open
                | Outcome::Failed
                | Outcome::Blocked
                | Outcome::Partial
                | Outcome::RemovedByOther => &[Outcome::Done, Outcome::Accepted],
                // Another instance's failed delete may have succeeded after all, so it has to stay
                // unsettled.
                Outcome::Superseded | Outcome::Withdrawn => {
                    &[Outcome::Done, Outcome::Accepted, Outcome::Failed, Outcome::Partial]
                }
            };
            updates.extend(keys.chunks(WRITE_BATCH).map(|keys| doc! {
                "q": { "_id": { "$in": keys }, "outcome": { "$nin": names(more_final) } },
                "u": { "$set": { "outcome": outcome.to_string(), "detail": detail, "retry_at": retry_at.map(to_date), "refused": was_refused, "updated_at": to_date(now) } },
                "multi": true,
            }));
        }
        self.update_all(JOURNAL, "write outcomes to the journal", updates).await?;
        self.mark_done(&done, now).await
    }

    async fn mark_done(&self, keys: &[String], now: Timestamp) -> Result<Vec<Deleted>> {
        let token = uuid::Uuid::new_v4().to_string();
        let done = Outcome::Done.to_string();
        let mut settled = Vec::new();
        for keys in keys.chunks(WRITE_BATCH) {
            let update = doc! {
                "q": { "_id": { "$in": keys }, "outcome": { "$ne": &done } },
                "u": { "$set": { "outcome": &done, "detail": null, "updated_at": to_date(now), "settled_by": &token } },
                "multi": true,
            };
            self.update_all(JOURNAL, "write outcomes to the journal", vec![update]).await?;
            let ours = doc! { "_id": { "$in": keys }, "settled_by": &token };
            settled = self.fold_deleted(ours, FindOptions::default(), settled, Vec::push).await?;
        }
        Ok(settled)
    }

    /// The entries whose end is not known. One that cannot be decoded is left for a version that can.
    pub async fn unsettled(&self) -> Result<BTreeMap<GroupId, Vec<Unsettled>>> {
        #[derive(Deserialize)]
        struct StoredEntry {
            group: GroupId,
            outcome: Outcome,
            updated_at: DateTime,
            #[serde(default)]
            emptying_began: bool,
            #[serde(default)]
            attempts: u32,
            detail: Option<String>,
            retry_at: Option<DateTime>,
            #[serde(default)]
            refused: bool,
        }
        let outcomes = names(&[
            Outcome::Open,
            Outcome::Accepted,
            Outcome::Failed,
            Outcome::Blocked,
            Outcome::Partial,
        ]);
        let options =
            FindOptions::builder().projection(doc! { "records": 0, "manifest": 0 }).build();
        let visit = |all: &mut BTreeMap<_, Vec<_>>, entry: &RawDocument| {
            if let (Ok(stored), Ok(action)) = (parse::<StoredEntry>(entry), parse::<Action>(entry))
            {
                all.entry(stored.group).or_default().push(Unsettled {
                    action,
                    outcome: stored.outcome,
                    updated_at: from_date(stored.updated_at),
                    emptying_began: stored.emptying_began,
                    attempts: stored.attempts,
                    detail: stored.detail.as_deref().map(bounded),
                    retry_at: stored.retry_at.map(from_date),
                    was_refused: stored.refused,
                });
            }
        };
        self.fold(JOURNAL, doc! { "outcome": { "$in": outcomes } }, options, BTreeMap::new(), visit)
            .await
    }

    /// The latest entries, newest first, and a description of each that cannot be decoded.
    pub async fn history(&self, wanted: &HistoryFilter) -> Result<(Vec<Entry>, Vec<String>)> {
        let (mut filter, options) = wanted.query("group");
        filter.insert("order", doc! { "$exists": false });
        let visit = |(entries, unreadable): &mut (Vec<Entry>, Vec<String>),
                     stored: &RawDocument| match entry(stored) {
            Ok(entry) => entries.push(entry),
            Err(error) => unreadable.push(format!(
                "journal entry {} is unreadable: {}",
                bounded(stored.get_str("_id").unwrap_or("?")),
                bounded(&error.to_string())
            )),
        };
        self.fold(JOURNAL, filter, options, Default::default(), visit).await
    }

    /// Both scans start together, and a second request for the same indexes would wait on the server.
    pub(super) async fn index_journal(&self) -> Result<()> {
        let create = async || {
            let at_its_time = IndexOptions::builder().expire_after(Duration::ZERO).build();
            let expiry =
                IndexModel::builder().keys(doc! { "expires_at": 1 }).options(at_its_time).build();
            let others = [
                "outcome",
                "group",
                "updated_at",
                "resource.name",
                "booking",
                "workflow",
                "creator",
            ]
            .map(|field| IndexModel::builder().keys(doc! { field: 1 }).build());
            let journal = self.collection(JOURNAL);
            self.call("index the journal", async move {
                journal.create_indexes(others.into_iter().chain([expiry])).await
            })
            .await
            .map(drop)
        };
        self.journal_indexes.get_or_try_init(create).await.copied()
    }

    /// Many updates in one round trip; the driver's own bulk write needs MongoDB 8.
    pub(in crate::backend::mongo) async fn update_all(
        &self,
        collection: &str,
        action: &str,
        updates: Vec<Document>,
    ) -> Result<()> {
        // A statement may carry a thousand keys, and a command may not exceed 16 MiB.
        for updates in updates.chunks(50) {
            let command = doc! { "update": collection, "updates": updates, "writeConcern": { "w": "majority" } };
            let reply = self.command(action, command).await?;
            if let Some(errors) =
                reply.get("writeErrors").or_else(|| reply.get("writeConcernError"))
            {
                return Err(MONGO.error(action, errors));
            }
        }
        Ok(())
    }
}

fn entry(stored: &RawDocument) -> bson::error::Result<Entry> {
    let Progress { at, updated_at, attempts, outcome, detail, emptying_began } = parse(stored)?;
    let intent: Intent = parse(stored)?;
    let is_gone = matches!(outcome, Outcome::Accepted | Outcome::Done);
    let manifest = intent.manifest.as_deref().filter(|_| is_gone && intent.leaves_a_disk());
    Ok(Entry {
        disk: manifest.and_then(Disk::of_manifest),
        at: from_date(at),
        updated_at: from_date(updated_at),
        attempts,
        outcome,
        detail: detail.as_deref().map(bounded),
        emptying_began,
        intent: Intent { why: bounded(&intent.why), ..intent },
    })
}

/// Stored text, cut where it is longer than any that the watchdog writes.
pub(super) fn bounded(text: &str) -> String {
    shortened(text, 4096).into_owned()
}

pub fn parse<T: DeserializeOwned>(document: &RawDocument) -> bson::error::Result<T> {
    bson::deserialize_from_slice(document.as_bytes())
}

fn names(outcomes: &[Outcome]) -> Vec<String> {
    outcomes.iter().map(ToString::to_string).collect()
}
