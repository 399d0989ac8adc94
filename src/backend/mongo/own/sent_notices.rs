//! Stores which notifications were sent, so that a restart or another instance does not send them
//! again. Each is a key with a time, in the journal's collection. A time only ever moves later.

use jiff::Timestamp;
use mongodb::bson::{RawDocument, doc, rawdoc};

use super::journal::JOURNAL;
use crate::backend::Result;
use crate::backend::mongo::{Store, from_date, projecting, to_date};

const PREFIX: &str = "told/";
/// The document that says which instance is sending.
const TURN: &str = "turn_to_tell";

impl Store {
    pub async fn sent_notices(&self) -> Result<Vec<(String, Timestamp)>> {
        let visit = |all: &mut Vec<_>, stored: &RawDocument| {
            let key = stored.get_str("_id").ok().and_then(|key| key.strip_prefix(PREFIX));
            all.extend(key.map(str::to_owned).zip(stored.get_datetime("time").ok().map(from_date)));
        };
        let keys = doc! { "_id": { "$gte": PREFIX, "$lt": "told0" } };
        self.fold(JOURNAL, keys, projecting(["time"]), Vec::new(), visit).await
    }

    /// Each key comes with its time, and with when it may be forgotten.
    pub async fn store_sent_notices(&self, sent: &[(String, Timestamp, Timestamp)]) -> Result<()> {
        self.index_journal().await?;
        let update = |(key, time, expires_at): &(String, Timestamp, Timestamp)| {
            let times = doc! { "time": to_date(*time), "expires_at": to_date(*expires_at) };
            // Whatever has the field `order` is not read as an entry.
            let update = doc! { "$max": times, "$set": { "v": 2, "order": null } };
            doc! { "q": { "_id": format!("{PREFIX}{key}") }, "u": update, "upsert": true }
        };
        self.update_all(JOURNAL, "store which notices were sent", sent.iter().map(update).collect())
            .await
    }

    /// Takes the turn to send until that time, unless another process has it. The holder ends its
    /// turn by taking it until `now`.
    pub async fn take_turn(&self, process: &str, now: Timestamp, until: Timestamp) -> Result<bool> {
        self.insert_new(vec![rawdoc! { "_id": TURN, "v": 2, "order": null }]).await?;
        let is_free = doc! { "_id": TURN, "$or": [{ "by": process }, { "until": { "$not": { "$gt": to_date(now) } } }] };
        let (journal, take) =
            (self.collection(JOURNAL), doc! { "$set": { "by": process, "until": to_date(until) } });
        let write = async move { journal.update_one(is_free, take).await };
        Ok(self.call("take the turn to send notices", write).await?.matched_count == 1)
    }
}
