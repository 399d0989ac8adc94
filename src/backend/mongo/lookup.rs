//! Finds runs from what an operator types. The text is only ever compared, never interpreted.

use std::collections::BTreeSet;
use std::sync::Arc;

use mongodb::bson::{Document, RawDocument, doc};
use mongodb::options::FindOptions;

use super::own::journal::JOURNAL;
use super::peers::Peers;
use super::records::id_spellings;
use super::{Store, decode, projecting};
use crate::backend::Result;
use crate::model::text::Search;
use crate::model::{GroupId, RecordId, RecordKind};

/// A look-up stops gathering runs once it has more than this many.
pub const MOST_MATCHES: usize = 100_000;
const LATEST_RECORDS: i64 = 10_000;

/// The runs that have a name of which a search is a part, and those of which it is all.
#[derive(Default)]
pub struct Labelled {
    pub partly: BTreeSet<GroupId>,
    pub wholly: BTreeSet<GroupId>,
}

impl Store {
    /// The run of the booking or execution with this `_id`.
    pub async fn groups_of_record(&self, id: &RecordId) -> Result<BTreeSet<GroupId>> {
        self.groups_of_records(doc! { "_id": { "$in": id_spellings(id) } }, FindOptions::default())
            .await
    }

    /// The runs of the records that were inserted last.
    pub async fn latest_groups(&self) -> Result<BTreeSet<GroupId>> {
        let latest = FindOptions::builder().sort(doc! { "$natural": -1 }).limit(LATEST_RECORDS);
        self.groups_of_records(doc! {}, latest.build()).await
    }

    /// Searches the workflows' names, in the records and the journal.
    pub async fn groups_of_workflow(&self, search: &Search) -> Result<Labelled> {
        self.groups_labelled(search, &self.schema.fields.workflow_name, "workflow", &Peers::new())
            .await
    }

    /// The same for creators. One that is a peer's `_id` is also found by that peer's name.
    pub async fn groups_of_creator(&self, search: &Search) -> Result<Labelled> {
        let mut peers = Arc::unwrap_or_clone(self.peers().await.unwrap_or_default());
        peers.retain(|_, name| name.as_ref().is_some_and(|name| search.is_part_of(name)));
        self.groups_labelled(search, &self.schema.fields.creator, "creator", &peers).await
    }

    /// MongoDB cannot ignore accents in part of a text, so it sends every name that has any.
    async fn groups_labelled(
        &self,
        search: &Search,
        in_records: &str,
        in_journal: &str,
        peers: &Peers,
    ) -> Result<Labelled> {
        let may_match = doc! { "$regex": format!("{}|[^ -~]", regex::escape(search.longest_word())), "$options": "i" };
        let of_records =
            [RecordKind::Booking, RecordKind::Execution].into_iter().filter_map(|kind| {
                Some((self.collection_of(kind)?, in_records, &*self.schema.fields.executions_id))
            });
        let mut found = Labelled::default();
        for (collection, name, group) in of_records.chain([(JOURNAL, in_journal, "group")]) {
            let visit = |found: &mut Labelled, document: &RawDocument| {
                let document = &document.into();
                let Some(name) = decode::label(document, name) else { return };
                let peer = peers.get(&name).and_then(Option::as_deref);
                if peer.is_some() || search.is_part_of(&name) {
                    let is_whole = peer.into_iter().chain([&*name]).any(|it| search.is_all_of(it));
                    let group = decode::label(document, group).map(|id| {
                        GroupId::however_spelt(&id).unwrap_or_else(|| GroupId::of_record(&id))
                    });
                    add(&mut found.wholly, group.clone().filter(|_| is_whole));
                    add(&mut found.partly, group);
                }
            };
            found = self
                .fold(
                    collection,
                    doc! { "$or": [{ name: &may_match }, { name: { "$in": Vec::from_iter(peers.keys()) } }] },
                    projecting([name, group]),
                    found,
                    visit,
                )
                .await?;
        }
        Ok(found)
    }

    /// The runs in the records or the journal whose id starts so.
    pub async fn groups_starting(&self, prefix: &str) -> Result<BTreeSet<GroupId>> {
        let starts = doc! { "$gte": prefix, "$lt": format!("{prefix}{}", char::MAX) };
        let (mut groups, mut more) = tokio::try_join!(
            self.groups_of_records(
                doc! { &self.schema.fields.executions_id: &starts },
                FindOptions::default()
            ),
            self.groups_of_entries(doc! { "group": &starts }),
        )?;
        groups.append(&mut more);
        groups.retain(|group| group.as_str().starts_with(prefix));
        Ok(groups)
    }

    /// The runs whose journal entries name this run, resource or booking.
    pub async fn groups_in_journal(&self, name: &str) -> Result<BTreeSet<GroupId>> {
        let named = ["group", "resource.name", "booking"].map(|field| doc! { field: name });
        self.groups_of_entries(doc! { "$or": named.to_vec() }).await
    }

    async fn groups_of_records(
        &self,
        filter: Document,
        mut options: FindOptions,
    ) -> Result<BTreeSet<GroupId>> {
        options.projection = projecting([&*self.schema.fields.executions_id]).projection;
        let mut groups = BTreeSet::new();
        for collection in [RecordKind::Booking, RecordKind::Execution]
            .into_iter()
            .filter_map(|kind| self.collection_of(kind))
        {
            let visit = |groups: &mut _, record: &RawDocument| {
                add(groups, decode::groups(&record.into(), &self.schema))
            };
            groups = self.fold(collection, filter.clone(), options.clone(), groups, visit).await?;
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
    if groups.len() <= MOST_MATCHES {
        groups.extend(more);
    }
}
