//! Finds groups from what an operator types. The text is only ever compared, never interpreted.

use std::collections::BTreeSet;

use mongodb::bson::{Document, RawDocument, doc};

use super::own::journal::JOURNAL;
use super::records::id_spellings;
use super::{Store, decode, projecting};
use crate::backend::Result;
use crate::model::{GroupId, RecordId, RecordKind};

/// More matches than this would not help anyone to choose.
const MOST_MATCHES: usize = 50;

impl Store {
    /// The group of the booking or execution with this `_id`.
    pub async fn groups_of_record(&self, id: &RecordId) -> Result<BTreeSet<GroupId>> {
        self.groups_of_records(doc! { "_id": { "$in": id_spellings(id) } }).await
    }

    /// The groups of the records that have this workflow name or creator.
    pub async fn groups_labelled(&self, text: &str) -> Result<BTreeSet<GroupId>> {
        let fields = &self.schema.fields;
        self.groups_of_records(
            doc! { "$or": [{ &fields.workflow_name: text }, { &fields.creator: text }] },
        )
        .await
    }

    /// The groups in the records or the journal whose id starts so.
    pub async fn groups_starting(&self, prefix: &str) -> Result<BTreeSet<GroupId>> {
        let starts = doc! { "$gte": prefix, "$lt": format!("{prefix}{}", char::MAX) };
        let (mut groups, mut more) = tokio::try_join!(
            self.groups_of_records(doc! { &self.schema.fields.executions_id: &starts }),
            self.groups_of_entries(doc! { "group": &starts }),
        )?;
        groups.append(&mut more);
        groups.retain(|group| group.as_str().starts_with(prefix));
        Ok(groups)
    }

    /// The groups whose journal entries name this resource or booking.
    pub async fn groups_in_journal(&self, name: &str) -> Result<BTreeSet<GroupId>> {
        self.groups_of_entries(doc! { "$or": [{ "resource.name": name }, { "booking": name }] })
            .await
    }

    async fn groups_of_records(&self, filter: Document) -> Result<BTreeSet<GroupId>> {
        let mut groups = BTreeSet::new();
        for collection in [RecordKind::Booking, RecordKind::Execution]
            .into_iter()
            .filter_map(|kind| self.collection_of(kind))
        {
            let visit = |groups: &mut _, record: &RawDocument| {
                add(groups, decode::groups(&record.into(), &self.schema))
            };
            let options = projecting([&*self.schema.fields.executions_id]);
            groups = self.fold(collection, filter.clone(), options, groups, visit).await?;
        }
        Ok(groups)
    }

    async fn groups_of_entries(&self, filter: Document) -> Result<BTreeSet<GroupId>> {
        let visit = |groups: &mut _, entry: &RawDocument| {
            add(groups, entry.get_str("group").map(GroupId::of_record))
        };
        self.fold(JOURNAL, filter, projecting(["group"]), BTreeSet::new(), visit).await
    }
}

fn add(groups: &mut BTreeSet<GroupId>, more: impl IntoIterator<Item = GroupId>) {
    if groups.len() < MOST_MATCHES {
        groups.extend(more);
    }
}
