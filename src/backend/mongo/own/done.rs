//! What the journal says was done. Entries are counted as they stream past, or by MongoDB, so its
//! length costs no memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use futures::TryStreamExt;
use jiff::Timestamp;
use mongodb::bson::{DateTime, Document, RawDocument, doc};
use mongodb::options::FindOptions;
use serde::{Deserialize, Serialize};

use super::journal::{JOURNAL, parse};
use crate::backend::Result;
use crate::backend::mongo::{BATCH, Store, among, from_date, projecting, to_date};
use crate::model::journal::{Cause, Deleted, EarlierDeletes, Outcome};
use crate::model::{About, Disk, GroupId, Kind, ResourceId};

const HOUR_IN_MILLISECONDS: i64 = 3_600_000;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub gone: u64,
    pub expired: u64,
    /// The actions whose latest try failed.
    pub failed: u64,
    #[serde(default)]
    pub freed_bytes: u64,
}

#[derive(Deserialize)]
struct Row {
    _id: i64,
    #[serde(flatten)]
    counts: Counts,
}

#[derive(Deserialize)]
struct StoredDelete {
    updated_at: DateTime,
    group: GroupId,
    resource: ResourceId,
    #[serde(default)]
    cause: Cause,
    bytes: Option<u64>,
    erased_bytes: Option<u64>,
}

const ABOUT: [&str; 4] = ["workflow", "creator", "creator_name", "ended_at"];
const OF_A_DELETE: [&str; 6] =
    ["updated_at", "group", "resource", "cause", "bytes", "erased_bytes"];

fn deleted(entry: &RawDocument) -> Option<Deleted> {
    let StoredDelete { updated_at, group, resource, cause, bytes, erased_bytes } =
        parse(entry).ok()?;
    let (at, about) = (from_date(updated_at), parse(entry).unwrap_or_default());
    Some(Deleted { at, group, resource, cause, about, bytes, erased_bytes })
}

fn done(action: &str, when: &Range<Timestamp>) -> Document {
    let when = doc! { "$gte": to_date(when.start), "$lt": to_date(when.end) };
    doc! { "updated_at": when, "action": action, "outcome": Outcome::Done.to_string() }
}

impl Store {
    /// Visits each delete that was seen done in that time.
    pub async fn deleted<S>(
        &self,
        when: &Range<Timestamp>,
        state: S,
        visit: impl FnMut(&mut S, Deleted),
    ) -> Result<S> {
        self.fold_deleted(done("delete", when), FindOptions::default(), state, visit).await
    }

    /// Those of these runs of which a Target was seen deleted since then.
    pub async fn targets_deleted(
        &self,
        groups: &[GroupId],
        since: Timestamp,
    ) -> Result<BTreeSet<GroupId>> {
        let mut filter = done("delete", &(since..Timestamp::MAX));
        filter.insert("resource.kind", Kind::Target.to_string());
        Ok(self.by_group(groups, filter, &[], |(), _| ()).await?.into_keys().collect())
    }

    /// Newest first.
    pub async fn latest_deleted(&self, limit: i64) -> Result<Vec<Deleted>> {
        let newest = FindOptions::builder().sort(doc! { "updated_at": -1 }).limit(limit).build();
        self.fold_deleted(
            done("delete", &(Timestamp::MIN..Timestamp::MAX)),
            newest,
            Vec::new(),
            Vec::push,
        )
        .await
    }

    /// Passes over expiries, and entries that cannot be decoded, which `history` reports.
    pub(super) async fn fold_deleted<S>(
        &self,
        filter: Document,
        mut options: FindOptions,
        state: S,
        mut visit: impl FnMut(&mut S, Deleted),
    ) -> Result<S> {
        options.projection = projecting(OF_A_DELETE.into_iter().chain(ABOUT)).projection;
        let decode = |state: &mut S, entry: &RawDocument| {
            deleted(entry).into_iter().for_each(|deleted| visit(state, deleted))
        };
        self.fold(JOURNAL, filter, options, state, decode).await
    }

    /// Visits each volume that was deleted in that time and whose disk nobody has erased.
    pub async fn disks_left<S>(
        &self,
        when: &Range<Timestamp>,
        state: S,
        mut visit: impl FnMut(&mut S, Deleted, Option<Disk>),
    ) -> Result<S> {
        let mut filter = done("delete", when);
        filter.extend(doc! { "resource.kind": Kind::Volume.to_string(), "erased_bytes": null });
        let options = projecting(OF_A_DELETE.into_iter().chain(ABOUT).chain(["manifest"]));
        let decode = |state: &mut S, entry: &RawDocument| {
            let disk = || entry.get_str("manifest").ok().and_then(Disk::of_manifest);
            deleted(entry).into_iter().for_each(|deleted| visit(state, deleted, disk()))
        };
        self.fold(JOURNAL, filter, options, state, decode).await
    }

    /// What has been deleted of each of these runs.
    pub async fn earlier_deletes(
        &self,
        groups: &[GroupId],
    ) -> Result<BTreeMap<GroupId, EarlierDeletes>> {
        #[derive(Deserialize)]
        struct Tried {
            resource: ResourceId,
            attempts: u32,
        }
        let outcomes = [Outcome::Accepted, Outcome::Done].map(|outcome| outcome.to_string());
        let filter = doc! { "action": "delete", "outcome": { "$in": outcomes.to_vec() } };
        let note = |all: &mut EarlierDeletes, entry: &RawDocument| {
            all.0.extend(parse::<Tried>(entry).map(|it| (it.resource, it.attempts)))
        };
        self.by_group(groups, filter, &["resource", "attempts"], note).await
    }

    pub async fn count_expired(&self, when: &Range<Timestamp>) -> Result<u64> {
        let (journal, filter) = (self.collection(JOURNAL), done("expire", when));
        self.call(
            "count the journal's entries",
            async move { journal.count_documents(filter).await },
        )
        .await
    }

    /// For each of these runs, the latest start among its bookings that were expired.
    pub async fn last_expired(&self, groups: &[GroupId]) -> Result<BTreeMap<GroupId, Timestamp>> {
        let was_expired = doc! { "action": "expire", "outcome": Outcome::Done.to_string() };
        let note = |last: &mut Timestamp, entry: &RawDocument| {
            let start = entry.get_str("start").ok().and_then(|start| start.parse().ok());
            *last = start.into_iter().fold(*last, Timestamp::max);
        };
        self.by_group(groups, was_expired, &["start"], note).await
    }

    /// Those of these runs that have an entry, each with the names that it was given there.
    pub async fn journalled(&self, groups: &[GroupId]) -> Result<BTreeMap<GroupId, About>> {
        let note = |about: &mut About, entry: &RawDocument| {
            about.fill_from(parse(entry).unwrap_or_default())
        };
        self.by_group(groups, doc! {}, &ABOUT, note).await
    }

    async fn by_group<T: Default>(
        &self,
        groups: &[GroupId],
        mut filter: Document,
        fields: &[&str],
        note: impl Fn(&mut T, &RawDocument),
    ) -> Result<BTreeMap<GroupId, T>> {
        let mut all = BTreeMap::new();
        for batch in groups.chunks(BATCH) {
            filter.insert("group", among(batch));
            let visit = |all: &mut BTreeMap<GroupId, T>, entry: &RawDocument| {
                if let Ok(group) = entry.get_str("group") {
                    note(all.entry(GroupId::of_record(group)).or_default(), entry);
                }
            };
            let options = projecting(fields.iter().copied().chain(["group"]));
            all = self.fold(JOURNAL, filter.clone(), options, all, visit).await?;
        }
        Ok(all)
    }

    /// When an entry or an order was last written.
    pub async fn last_written(&self) -> Result<Option<Timestamp>> {
        let mut newest = projecting(["updated_at"]);
        (newest.sort, newest.limit) = (Some(doc! { "updated_at": -1 }), Some(1));
        let visit = |last: &mut _, entry: &RawDocument| {
            *last = entry.get_datetime("updated_at").ok().map(from_date)
        };
        self.fold(JOURNAL, doc! {}, newest, None, visit).await
    }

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
                        } },
        ];
        let (journal, timeout) = (self.collection(JOURNAL), self.timeout);
        let read = async move {
            let rows = journal.aggregate(pipeline).max_time(timeout).with_type::<Row>().await?;
            rows.map_ok(|row| (row._id, row.counts)).try_collect().await
        };
        let counts: BTreeMap<i64, Counts> = self.call("count the journal's entries", read).await?;
        let mut with_size = self::done("delete", &(since..Timestamp::MAX));
        with_size
            .insert("$or", ["bytes", "erased_bytes"].map(|it| doc! { it: { "$gt": 0 } }).to_vec());
        let add = |counts: &mut BTreeMap<i64, Counts>, deleted: Deleted| {
            let hour =
                counts.entry(deleted.at.as_millisecond() / HOUR_IN_MILLISECONDS).or_default();
            hour.freed_bytes = hour.freed_bytes.saturating_add(deleted.freed().bytes.unwrap_or(0));
        };
        self.fold_deleted(with_size, FindOptions::default(), counts, add).await
    }
}
