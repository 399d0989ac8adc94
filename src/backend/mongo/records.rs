//! Reads OpenCloud's records in batches, and makes the one write that the watchdog makes to them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use mongodb::bson::oid::ObjectId;
use mongodb::bson::{Bson, Document, RawDocument, doc};
use strum::IntoEnumIterator;

use super::{BATCH, INDEXED_BATCH, MONGO, Store, among, decode, projecting, to_date};
use crate::backend::Result;
use crate::model::{GroupId, PeerId, Phase, RecordId, RecordKind, Records, State, Unreadable};
use crate::plan::{BacklogPage, Clearance, Expire, Expiry};

/// How many of a run's closed records are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// None, unless it is unreadable. They stay on the server.
    Open,
    /// Those that a rule or the journal could use. The rest are counted as they stream past.
    Compact,
    Whole,
}

/// Some of the scheduled bookings that are overdue, or that have no usable date.
#[derive(Debug, Default)]
pub struct Overdue {
    pub bookings: usize,
    pub groups: BTreeSet<GroupId>,
    pub groupless: Vec<Unreadable>,
}

impl Store {
    /// The records of these runs. A run that has none is left out.
    pub async fn records(
        &self,
        groups: &[GroupId],
        extent: Extent,
    ) -> Result<BTreeMap<GroupId, Records>> {
        let all = self.read_both(groups, extent).await?;
        // Checked last, so that a collection dropped during the read is caught too.
        self.require_collections().await?;
        Ok(all)
    }

    /// The same for a read that has to agree with an earlier one, which a dropped collection would not.
    pub async fn records_again(&self, groups: &[GroupId]) -> Result<BTreeMap<GroupId, Records>> {
        self.read_both(groups, Extent::Compact).await
    }

    pub(super) async fn read_both(
        &self,
        groups: &[GroupId],
        extent: Extent,
    ) -> Result<BTreeMap<GroupId, Records>> {
        let is_divided = groups.len() > INDEXED_BATCH && self.is_indexed_by_group().await;
        // A batch is two queries.
        let (size, at_once) =
            if is_divided { (INDEXED_BATCH, self.concurrency.div_ceil(2)) } else { (BATCH, 1) };
        let batches = Vec::from_iter(groups.chunks(size).map(|it| self.read_batch(it, extent)));
        let mut batches = stream::iter(batches).buffer_unordered(at_once);
        let mut all = BTreeMap::new();
        while let Some(found) = batches.try_next().await? {
            all.extend(found);
        }
        self.add_peer_names(all.values_mut().map(|records: &mut Records| &mut records.labels))
            .await;
        Ok(all)
    }

    async fn read_batch(
        &self,
        groups: &[GroupId],
        extent: Extent,
    ) -> Result<BTreeMap<GroupId, Records>> {
        let (mut found, executions) = tokio::try_join!(
            self.read(RecordKind::Booking, groups, extent),
            self.read(RecordKind::Execution, groups, extent)
        )?;
        for (group, mut more) in executions {
            let records = found.entry(group).or_default();
            (records.executions, records.omitted_executions) =
                (more.executions, more.omitted_executions);
            records.omitted_checksum = records.omitted_checksum.and(more.omitted_checksum);
            records.unreadable.append(&mut more.unreadable);
            records.labels.learn(more.labels);
        }
        // An array of ids can name runs of which only that one document was read.
        found.retain(|group, records| records.unreadable.is_empty() || groups.contains(group));
        self.add_misspelt(groups, &mut found);
        found.values_mut().for_each(Records::sort);
        Ok(found)
    }

    async fn read(
        &self,
        kind: RecordKind,
        groups: &[GroupId],
        extent: Extent,
    ) -> Result<BTreeMap<GroupId, Records>> {
        let Some(collection) = self.collection_of(kind) else { return Ok(BTreeMap::new()) };
        let (mut filter, mut fields) = (self.in_groups(groups), self.fields_of(kind));
        let labels = &self.schema.fields;
        match extent {
            Extent::Open => {
                drop(filter.insert("$expr", doc! { "$not": [self.closed_and_readable(kind)] }))
            }
            Extent::Compact | Extent::Whole => {
                fields.extend([
                    ("workflow_name", &*labels.workflow_name),
                    ("creator", &labels.creator),
                ]);
            }
        }
        let mut has_stray = false;
        let visit = |found: &mut BTreeMap<GroupId, Records>, document: &RawDocument| {
            let document = &document.into();
            let groups = decode::groups(document, &self.schema);
            has_stray |= groups.is_empty();
            for group in groups {
                let records = found.entry(group).or_default();
                decode::add(records, kind, document, &self.schema);
                // At each doubling, so that a history which cannot be compacted is not tried often.
                let listed = records.bookings.len() + records.executions.len();
                if extent == Extent::Compact && listed >= 64 && listed.is_power_of_two() {
                    records.compact();
                }
            }
        };
        let options = projecting(fields.into_iter().map(|(_, field)| field));
        let mut found = self.fold(collection, filter, options, BTreeMap::new(), visit).await?;
        if has_stray {
            let problem = "a matching document does not say which run it belongs to";
            return Err(MONGO.error(format!("read {collection}"), problem));
        }
        if extent == Extent::Compact {
            found.values_mut().for_each(Records::compact);
        }
        Ok(found)
    }

    /// The states of those of these bookings that exist and can be read, by their ids as text.
    pub async fn booking_states(&self, ids: Vec<RecordId>) -> Result<BTreeMap<String, State>> {
        let visit = |states: &mut BTreeMap<_, _>, booking: &RawDocument| {
            let booking = &booking.into();
            let id = decode::id(booking).map(|id| id.to_string());
            states.extend(id.ok().zip(decode::state(booking, &self.schema).ok()));
        };
        let mut states = BTreeMap::new();
        for batch in ids.chunks(BATCH) {
            let filter =
                doc! { "_id": { "$in": Vec::from_iter(batch.iter().flat_map(id_spellings)) } };
            let options = projecting([&*self.schema.fields.state]);
            states = self.fold(&self.schema.bookings, filter, options, states, visit).await?;
        }
        Ok(states)
    }

    pub(super) fn in_groups(&self, groups: &[GroupId]) -> Document {
        doc! { &self.schema.fields.executions_id: among(groups) }
    }

    pub(super) fn collection_of(&self, kind: RecordKind) -> Option<&str> {
        match kind {
            RecordKind::Booking => Some(&self.schema.bookings),
            RecordKind::Execution => self.schema.executions.as_deref(),
        }
    }

    /// The fields that are read, each with its key under `schema.fields`.
    pub(super) fn fields_of(&self, kind: RecordKind) -> Vec<(&'static str, &str)> {
        let fields = &self.schema.fields;
        let mut read = vec![("executions_id", &*fields.executions_id), ("state", &*fields.state)];
        match kind {
            RecordKind::Execution => read.push(("execution_date", &fields.execution_date)),
            RecordKind::Booking => read.extend([
                ("expected_start_date", &*fields.expected_start_date),
                ("expected_end_date", &fields.expected_end_date),
                ("resource_type", &fields.resource_type),
                ("resource_id", &fields.resource_id),
                ("dest_peer_id", &fields.dest_peer_id),
            ]),
        }
        read
    }

    /// MongoDB reads a missing database or collection as empty, which would look like closed.
    pub async fn require_collections(&self) -> Result<()> {
        let existing = self.collections().await?;
        let required = [
            (RecordKind::Booking, "check mongo.database and schema.bookings"),
            (
                RecordKind::Execution,
                "check schema.executions, or set it to \"\" if this peer has no executions",
            ),
        ];
        for (kind, remedy) in required {
            if let Some(name) =
                self.collection_of(kind).filter(|name| !existing.iter().any(|found| found == name))
            {
                let action = format!("read {}.{name}", self.database.name());
                return Err(MONGO.error(action, format!("there is no such collection; {remedy}")));
            }
        }
        Ok(())
    }

    /// Fails unless records could be read now.
    pub async fn ping(&self) -> Result<()> {
        self.require_collections().await?;
        for collection in [RecordKind::Booking, RecordKind::Execution]
            .into_iter()
            .filter_map(|kind| self.collection_of(kind))
        {
            let mut options = projecting(["_id"]);
            options.limit = Some(1);
            self.fold(collection, doc! {}, options, (), |(), _| ()).await?;
        }
        Ok(())
    }

    /// One page of the bookings that were due to start before `cutoff`, and if given, `since` then.
    pub async fn overdue(
        &self,
        since: Option<Timestamp>,
        cutoff: Timestamp,
        page: BacklogPage,
    ) -> Result<Overdue> {
        let visit = |overdue: &mut Overdue, booking: &RawDocument| {
            let booking = &booking.into();
            overdue.bookings += 1;
            match decode::group(booking, &self.schema) {
                Ok(group) => drop(
                    overdue.groups.insert(GroupId::however_spelt(group.as_str()).unwrap_or(group)),
                ),
                Err(problem) => overdue.groupless.push(decode::unreadable(
                    RecordKind::Booking,
                    booking,
                    problem,
                )),
            }
        };
        let mut options = projecting([&*self.schema.fields.executions_id]);
        (options.skip, options.limit) =
            (Some(page.skip as u64), Some(page.size.try_into().unwrap_or(i64::MAX)));
        self.fold(
            &self.schema.bookings,
            self.waiting(since, cutoff),
            options,
            Overdue::default(),
            visit,
        )
        .await
    }

    pub async fn count_overdue(&self, cutoff: Timestamp) -> Result<usize> {
        let (bookings, filter) =
            (self.collection(&self.schema.bookings), self.waiting(None, cutoff));
        let count = async move { bookings.count_documents(filter).await };
        Ok(self.call("count the overdue bookings", count).await? as usize)
    }

    fn waiting(&self, since: Option<Timestamp>, cutoff: Timestamp) -> Document {
        let fields = &self.schema.fields;
        let waiting = State::iter().filter(|state| state.phase() == Phase::Waiting);
        let mut start = doc! { "$not": { "$gte": to_date(cutoff) } };
        start.extend(since.map(|since| ("$gte".to_owned(), to_date(since).into())));
        doc! {
            &fields.state: { "$in": waiting.flat_map(|state| self.spellings(state)).collect::<Vec<_>>() },
            &fields.expected_start_date: start,
        }
    }

    /// Closes the booking if it is still as it was read, and says whether it was.
    pub async fn expire(&self, expiry: &Expiry, clearance: &Clearance<Expire>) -> Result<bool> {
        let fields = &self.schema.fields;
        let unchanged = doc! {
            "_id": decode::encode(&expiry.booking),
            &fields.state: { "$in": self.spellings(expiry.from) },
            &fields.expected_start_date: to_date(expiry.start),
        };
        let number = self.schema.number(expiry.to);
        let update = doc! { "$set": { &fields.state: i32::try_from(number).map_or(Bson::Int64(number), Bson::Int32) } };
        let bookings = self.collection(&self.schema.bookings);
        let action = format!("expire booking {}", expiry.booking);
        MONGO.require(clearance.covers(expiry, Instant::now()), &action)?;
        let updated =
            self.call(action, async move { bookings.update_one(unchanged, update).await }).await?;
        Ok(updated.matched_count == 1)
    }

    fn spellings(&self, state: State) -> Vec<Bson> {
        match self.schema.number(state) {
            0 => vec![0.into(), Bson::Null],
            number => vec![number.into()],
        }
    }

    /// The peers marked as this one. There should be exactly one.
    pub async fn self_peers(&self) -> Result<Vec<PeerId>> {
        let filter = doc! { &self.schema.fields.relation: self.schema.self_relation };
        let visit = |peers: &mut Vec<PeerId>, peer: &RawDocument| {
            peers.push(PeerId::new(
                &decode::id(&peer.into()).map_or_else(|problem| problem, |id| id.to_string()),
            ));
        };
        self.fold(&self.schema.peers, filter, projecting(["_id"]), Vec::new(), visit).await
    }

    /// Those of `ids` that are the `_id` of a storage document.
    pub async fn storage_among(&self, ids: BTreeSet<RecordId>) -> Result<BTreeSet<RecordId>> {
        let spellings: Vec<_> = ids.iter().flat_map(id_spellings).collect();
        let mut found = BTreeSet::new();
        for batch in spellings.chunks(BATCH) {
            for collection in &self.schema.storage {
                let visit = |found: &mut BTreeSet<String>, storage: &RawDocument| {
                    found.extend(decode::id(&storage.into()).map(|id| id.to_string()));
                };
                found = self
                    .fold(
                        collection,
                        doc! { "_id": { "$in": batch } },
                        projecting(["_id"]),
                        found,
                        visit,
                    )
                    .await?;
            }
        }
        Ok(ids.into_iter().filter(|id| found.contains(&id.to_string())).collect())
    }
}

/// A reference to an ObjectId is often written as its hexadecimal text.
pub(super) fn id_spellings(id: &RecordId) -> Vec<Bson> {
    let text = id.to_string();
    ObjectId::parse_str(&text).map(Bson::ObjectId).into_iter().chain([Bson::String(text)]).collect()
}
