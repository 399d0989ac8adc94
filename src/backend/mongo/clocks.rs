//! Retention clocks, one document for each Finished group that still has resources.

use std::collections::BTreeMap;

use mongodb::bson::{DateTime, RawDocument, doc};
use mongodb::options::FindOptions;
use serde::Deserialize;

use super::journal::parse;
use super::{BATCH, Store, from_date, to_date};
use crate::backend::Result;
use crate::model::GroupId;
use crate::plan::Clock;

pub(super) const CLOCKS: &str = "oc_watchdog_retention";
const VERSION: i32 = 1;

#[derive(Deserialize)]
struct Stored {
    _id: GroupId,
    finished_since: DateTime,
    records: usize,
    latest_start: Option<DateTime>,
}

impl Store {
    /// One that cannot be decoded is left out, which restarts it and so only keeps things longer.
    pub async fn clocks(&self) -> Result<BTreeMap<GroupId, Clock>> {
        let visit = |clocks: &mut BTreeMap<GroupId, Clock>, stored: &RawDocument| {
            if let Ok(Stored { _id, finished_since, records, latest_start }) = parse(stored) {
                clocks.insert(
                    _id,
                    Clock {
                        since: from_date(finished_since),
                        records,
                        latest_start: latest_start.map(from_date),
                    },
                );
            }
        };
        self.fold(CLOCKS, doc! {}, FindOptions::default(), BTreeMap::new(), visit).await
    }

    pub async fn start_clocks(&self, clocks: &[(GroupId, Clock)]) -> Result<()> {
        let start = |(group, clock): &(GroupId, Clock)| {
            doc! {
                "q": { "_id": group.as_str() },
                "u": {
                    "v": VERSION,
                    "finished_since": to_date(clock.since),
                    "records": clock.records as i64,
                    "latest_start": clock.latest_start.map(to_date),
                },
                "upsert": true,
            }
        };
        self.update_all(CLOCKS, "start retention clocks", clocks.iter().map(start).collect()).await
    }

    pub async fn drop_clocks(&self, groups: &[GroupId]) -> Result<()> {
        for batch in groups.chunks(BATCH) {
            let filter =
                doc! { "_id": { "$in": batch.iter().map(GroupId::as_str).collect::<Vec<_>>() } };
            let clocks = self.collection(CLOCKS);
            self.call("reset retention clocks", async move { clocks.delete_many(filter).await })
                .await?;
        }
        Ok(())
    }
}
