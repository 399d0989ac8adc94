//! One document for each backend, beside the runs' timers: when an applying scan last read it.

use jiff::Timestamp;
use mongodb::bson::{Bson, DateTime, RawDocument, doc};
use mongodb::error::{ErrorKind, WriteFailure};
use serde::Deserialize;

use super::journal::{DUPLICATE_KEY, parse};
use super::timers::{LocationKeys, RETENTION, VERSION};
use crate::backend::Result;
use crate::backend::mongo::{Store, from_date, to_date};
use crate::model::Location;
use crate::plan::{Gap, Heartbeat};

/// Only a UUID owns resources, so no run's document has such a key.
pub(super) const PREFIX: &str = "heartbeat/";

#[derive(Deserialize)]
struct StoredGap {
    from: DateTime,
    to: DateTime,
}

#[derive(Deserialize)]
struct StoredGaps {
    warned_from: DateTime,
    gaps: Vec<StoredGap>,
}

/// If the rest of the document is damaged, no deadline counts, and the next write repairs it.
pub(super) fn decode(document: &RawDocument) -> Option<Heartbeat> {
    let read_at = Some(from_date(document.get_datetime("read_at").ok()?));
    let StoredGaps { warned_from, gaps } =
        parse(document).unwrap_or(StoredGaps { warned_from: DateTime::MAX, gaps: Vec::new() });
    let gaps = gaps.iter().map(|gap| Gap { from: from_date(gap.from), to: from_date(gap.to) });
    Some(Heartbeat { read_at, warned_from: from_date(warned_from), gaps: gaps.collect() })
}

impl Store {
    /// Stores that the backend was read `now`, and says whether it did. It does not if another scan
    /// or a restore has changed the document since it was read, so that no gap is overwritten.
    pub async fn store_heartbeat(
        &self,
        location: &Location,
        heartbeat: &Heartbeat,
        keys: &LocationKeys,
        now: Timestamp,
    ) -> Result<bool> {
        let Some(key) = keys.key(location) else { return Ok(false) };
        let as_read = heartbeat
            .read_at
            .map_or(doc! { "$not": { "$type": "date" } }.into(), |at| Bson::from(to_date(at)));
        let filter = doc! { "_id": format!("{PREFIX}{key}"), "read_at": as_read };
        let gaps = heartbeat
            .gaps
            .iter()
            .map(|gap| doc! { "from": to_date(gap.from), "to": to_date(gap.to) });
        let fields = doc! {
            "v": VERSION,
            "read_at": to_date(now),
            "warned_from": to_date(heartbeat.warned_from),
            "gaps": Vec::from_iter(gaps),
        };
        let (collection, is_first) = (self.collection(RETENTION), heartbeat.read_at.is_none());
        self.call("store the heartbeat", async move {
            match collection.replace_one(filter, fields).upsert(is_first).await {
                Ok(result) => Ok(result.matched_count == 1 || result.upserted_id.is_some()),
                Err(error) => match &*error.kind {
                    ErrorKind::Write(WriteFailure::WriteError(it)) if it.code == DUPLICATE_KEY => {
                        Ok(false)
                    }
                    _ => Err(error),
                },
            }
        })
        .await
    }
}
