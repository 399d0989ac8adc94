//! Records that name their run in another spelling or type. A query by id misses them, and the run
//! would be judged without them. Finding them takes a full scan of both collections, so the result
//! is kept until the next search. Each one protects its run, like an unreadable record.

use std::collections::BTreeMap;

use mongodb::bson::{RawDocument, Regex, cstr, doc};

use super::{Store, decode, projecting};
use crate::backend::Result;
use crate::model::{GroupId, RecordKind, Records, Unreadable};

pub(super) type Misspelt = BTreeMap<GroupId, Vec<Unreadable>>;

impl Store {
    pub async fn find_misspelt(&self) -> Result<()> {
        let (mut all, executions) = tokio::try_join!(
            self.misspelt_in(RecordKind::Booking),
            self.misspelt_in(RecordKind::Execution)
        )?;
        executions
            .into_iter()
            .for_each(|(group, records)| all.entry(group).or_default().extend(records));
        self.misspelt.send_replace(all);
        Ok(())
    }

    async fn misspelt_in(&self, kind: RecordKind) -> Result<Misspelt> {
        let Some(collection) = self.collection_of(kind) else { return Ok(Misspelt::new()) };
        let field = &self.schema.fields.executions_id;
        let right = Regex {
            pattern: cstr!(r"^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\z").into(),
            options: cstr!("").into(),
        };
        let filter = doc! { "$or": [{ field: { "$not": right, "$ne": null } }, { field: { "$type": "array" } }] };
        let visit = |all: &mut Misspelt, record: &RawDocument| {
            let record = &record.into();
            for group in decode::groups_however_spelt(record, &self.schema) {
                let problem = format!("{field} is not written as the text {group}");
                all.entry(group).or_default().push(decode::unreadable(kind, record, problem));
            }
        };
        self.fold(collection, filter, projecting([&**field]), Misspelt::new(), visit).await
    }

    /// Adds the misspelt records of these runs, except those that were read with them anyway.
    pub(super) fn add_misspelt(&self, groups: &[GroupId], all: &mut BTreeMap<GroupId, Records>) {
        let misspelt = self.misspelt.borrow();
        for (group, found) in groups.iter().filter_map(|group| misspelt.get_key_value(group)) {
            let read = &mut all.entry(group.clone()).or_default().unreadable;
            for record in found {
                if !read.iter().any(|other| (other.kind, &other.id) == (record.kind, &record.id)) {
                    read.push(record.clone());
                }
            }
        }
    }
}
