//! What the journal is told before a group's writes are sent.

use std::cmp::Reverse;

use crate::model::journal::{Action, Authority, Evidence, Intent};
use crate::model::text::time;
use crate::model::{Records, Resource};
use crate::plan::GroupPlan;

impl GroupPlan {
    /// One for each write.
    pub fn intents(&self, instance: &str) -> Vec<Intent> {
        let records = &self.seen.records;
        let mut latest: Vec<_> = records.iter().collect();
        latest.sort_by_key(|record| Reverse(record.start));
        let quoted: Vec<_> = latest.into_iter().take(Records::LATEST).map(Evidence::from).collect();
        let intent = |action, authority, why| Intent {
            instance: instance.to_owned(),
            group: self.id().clone(),
            authority,
            action,
            why,
            records: quoted.clone(),
            record_count: records.len().try_into().unwrap_or(u32::MAX),
            manifest: None,
            bytes: None,
        };

        let expiries = self.closings().map(|expiry| {
            let why = format!("it was due to start at {} and did not", time(expiry.start));
            intent(expiry.action(), Authority::Verdict, why)
        });
        let why = self
            .verdict
            .hold()
            .map_or_else(|| self.verdict.to_string(), |overruled| overruled.to_string());
        let deletes = self.deletes().map(|resource: &Resource| Intent {
            manifest: resource.volume().and_then(|volume| volume.manifest.clone()),
            bytes: resource.bytes,
            ..intent(Action::Delete { resource: resource.id.clone() }, self.authority, why.clone())
        });
        expiries.chain(deletes).collect()
    }
}
