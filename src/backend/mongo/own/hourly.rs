//! What the journal says was done in each hour. MongoDB does the counting, so no entry travels.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use jiff::Timestamp;
use mongodb::bson::doc;
use serde::{Deserialize, Serialize};

use super::journal::JOURNAL;
use crate::backend::Result;
use crate::backend::mongo::{Store, to_date};
use crate::model::journal::Outcome;

const HOUR_IN_MILLISECONDS: i64 = 3_600_000;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub gone: u64,
    pub expired: u64,
    /// The actions whose latest try failed.
    pub failed: u64,
    /// The size of what is gone, where it was known.
    pub freed_bytes: u64,
}

#[derive(Deserialize)]
struct Row {
    _id: i64,
    #[serde(flatten)]
    counts: Counts,
}

impl Store {
    /// By hours since the epoch. An entry counts in the hour of its latest outcome.
    pub async fn hourly_counts(&self, since: Timestamp) -> Result<BTreeMap<i64, Counts>> {
        let [done, failed] = [Outcome::Done, Outcome::Failed].map(|outcome| outcome.to_string());
        let done_as = |action| doc! { "$and": [{ "$eq": ["$outcome", &done] }, { "$eq": ["$action", action] }] };
        let count = |condition| doc! { "$sum": { "$cond": [condition, 1, 0] } };
        let hours = doc! { "$divide": [{ "$toLong": "$updated_at" }, HOUR_IN_MILLISECONDS] };
        let pipeline = [
            doc! { "$match": { "updated_at": { "$gte": to_date(since) }, "outcome": { "$in": [&done, &failed] } } },
            doc! { "$group": {
                "_id": { "$toLong": { "$floor": hours } },
                "gone": count(done_as("delete")),
                "expired": count(done_as("expire")),
                "failed": count(doc! { "$eq": ["$outcome", &failed] }),
                "freed_bytes": { "$sum": { "$cond": [done_as("delete"), "$bytes", 0] } },
            } },
        ];
        let (journal, timeout) = (self.collection(JOURNAL), self.timeout);
        let read = async move {
            let rows = journal.aggregate(pipeline).max_time(timeout).with_type::<Row>().await?;
            rows.map_ok(|row| (row._id, row.counts)).try_collect().await
        };
        self.call("count the journal's entries", read).await
    }
}
