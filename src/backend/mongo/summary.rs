//! Reads just enough of each run's records to know that it is healthy. Its history stays on the
//! server.

use std::collections::{BTreeMap, BTreeSet};

use mongodb::bson::{Bson, Document, doc};
use strum::IntoEnumIterator;

use super::decode::LONGEST_ID;
use super::records::Extent;
use super::{BATCH, Store};
use crate::backend::Result;
use crate::model::{GroupId, Phase, RecordKind, Records, State};

impl Store {
    /// The open and unreadable records of these runs. Where it matters, a count of one represents
    /// the closed executions. A run that has neither is left out.
    pub async fn summaries(&self, groups: &[GroupId]) -> Result<BTreeMap<GroupId, Records>> {
        let mut all = self.read_both(groups, Extent::Open).await?;
        // A booking left running protects a run only if no execution has been closed.
        let doubtful = all.iter().filter(|(_, records)| records.executions.is_empty());
        let doubtful: Vec<_> = doubtful.map(|(group, _)| group.clone()).collect();
        for group in self.having(RecordKind::Execution, &doubtful).await? {
            all.entry(group).and_modify(|records| records.omitted_executions = 1);
        }
        Ok(all)
    }

    /// Those of `groups` that have any record.
    pub async fn recorded(&self, groups: &[GroupId]) -> Result<BTreeSet<GroupId>> {
        let (mut found, mut more) = tokio::try_join!(
            self.having(RecordKind::Booking, groups),
            self.having(RecordKind::Execution, groups)
        )?;
        found.append(&mut more);
        Ok(found)
    }

    async fn having(&self, kind: RecordKind, groups: &[GroupId]) -> Result<BTreeSet<GroupId>> {
        let Some(name) = self.collection_of(kind).filter(|_| !groups.is_empty()) else {
            return Ok(BTreeSet::new());
        };
        let (collection, field) = (self.collection(name), self.schema.fields.executions_id.clone());
        let action = format!("read {}.{name}", self.database.name());
        let mut found = BTreeSet::new();
        for batch in groups.chunks(BATCH) {
            let (collection, field, filter) =
                (collection.clone(), field.clone(), self.in_groups(batch));
            let ids =
                self.call(&action, async move { collection.distinct(field, filter).await }).await?;
            found.extend(ids.iter().filter_map(Bson::as_str).map(GroupId::of_record));
        }
        Ok(found)
    }

    /// True of a record only if it is closed and `decode` is sure to read it. It may miss some such
    /// records, which are then transferred for nothing. It must never be true of any other record.
    ///
    /// It is an expression because MongoDB tests those after the run's id. Query operators would
    /// come first, and double the time of a collection scan without an index.
    pub(super) fn closed_and_readable(&self, kind: RecordKind) -> Document {
        const NUMBER: &[&str] = &["int", "long", "null"];
        const DATE: &[&str] = &["date", "null"];
        const REFERENCE: &[&str] = &["string", "objectId", "null"];
        let fields = &self.schema.fields;
        let mut typed = vec![(&*fields.state, NUMBER), (&*fields.executions_id, &["string"][..])];
        match kind {
            RecordKind::Execution => typed.push((&fields.execution_date, DATE)),
            RecordKind::Booking => typed.extend([
                (&*fields.expected_start_date, DATE),
                (&fields.expected_end_date, DATE),
                (&fields.resource_type, NUMBER),
                (&fields.resource_id, REFERENCE),
                (&fields.dest_peer_id, REFERENCE),
            ]),
        }
        let parents: BTreeSet<_> = typed
            .iter()
            .flat_map(|(path, _)| path.match_indices('.').map(|(dot, _)| &path[..dot]))
            .collect();
        typed.extend(parents.into_iter().map(|parent| (parent, &["object", "null"][..])));

        typed.push(("_id", &["string", "objectId"]));

        let closed = State::iter().filter(|state| state.phase() == Phase::Closed);
        let closed: Vec<_> = closed.map(|state| self.schema.number(state)).collect();
        let is_closed = doc! { "$in": [format!("${}", fields.state), closed] };
        let references = typed.iter().filter(|(_, types)| types.contains(&"objectId"));
        let are_short = Vec::from_iter(references.map(|(path, _)| {
            let value = format!("${path}");
            let is_short = doc! { "$lte": [{ "$strLenBytes": &value }, LONGEST_ID as i32] };
            doc! { "$cond": [{ "$eq": [{ "$type": value }, "string"] }, is_short, true] }
        }));
        let are_readable = typed.into_iter().map(|(path, types)| {
            let allowed = [types, &["missing"]].concat();
            doc! { "$in": [{ "$type": format!("${path}") }, allowed] }
        });
        doc! { "$and": Vec::from_iter([is_closed].into_iter().chain(are_readable).chain(are_short)) }
    }
}
