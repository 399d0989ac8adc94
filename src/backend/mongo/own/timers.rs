//! One document for each run that is finished, abandoned or released: its clock, its retention periods
//! and its deadlines. `docs/journal.md` describes the fields.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use mongodb::bson::{DateTime, Document, RawDocument, doc};
use mongodb::options::FindOptions;
use serde::Deserialize;

use super::journal::parse;
use super::{heartbeats, migration};
use crate::backend::Result;
use crate::backend::mongo::{BATCH, Store, among, from_date, to_date};
use crate::model::{Checksum, GroupId, Location, ServerName};
use crate::plan::{
    Backdate, Clock, Deadline, LastActivity, RecordsSeen, Restarts, Retention, Stored,
    TimerChanges, Timers, TimersUpdate,
};

pub const RETENTION: &str = "oc_watchdog_retention";
pub(super) const VERSION: i32 = 3;

/// The names under which this instance's backends are stored. Another instance may have others.
#[derive(Default)]
pub struct LocationKeys(BTreeMap<Location, String>);

#[derive(Deserialize)]
struct StoredTimers {
    #[serde(default)]
    v: i32,
    /// A run with a clock has one of these two.
    finished_since: Option<DateTime>,
    abandoned_since: Option<DateTime>,
    abandoned_for_ms: Option<i64>,
    #[serde(default)]
    records: i64,
    latest_start: Option<DateTime>,
    checksum: Option<Checksum>,
    booked_end: Option<DateTime>,
    resource_made: Option<DateTime>,
    pod_made: Option<DateTime>,
    pod_unfinished: Option<DateTime>,
    output: Option<DateTime>,
    ahead: Option<DateTime>,
    backdated_at: Option<DateTime>,
    backdated_to: Option<DateTime>,
    downtime_ended_at: Option<DateTime>,
    #[serde(default)]
    periods_ms: Periods,
    look_again_at: Option<DateTime>,
    #[serde(default)]
    restarts: u32,
    restarted_at: Option<DateTime>,
    #[serde(default)]
    has_returned: bool,
    #[serde(default)]
    deadlines: BTreeMap<String, Vec<StoredDeadline>>,
}

#[derive(Default, Deserialize)]
struct Periods {
    namespace: i64,
    account: i64,
    volume: i64,
    bucket: i64,
    booked: i64,
    in_use: i64,
}

#[derive(Deserialize)]
struct StoredDeadline {
    resource: Box<str>,
    stored_at: DateTime,
    due_at: Option<DateTime>,
    released_at: Option<DateTime>,
}

impl LocationKeys {
    pub fn new<'a>(
        cluster_uid: Option<&str>,
        servers: impl Iterator<Item = &'a ServerName>,
    ) -> Self {
        // In an update, a dot would be read as a path.
        let server = |name: &ServerName| {
            (Location::Server(name.clone()), format!("minio/{}", name.as_str().replace('.', "%2E")))
        };
        let cluster = cluster_uid.map(|uid| (Location::Cluster, format!("cluster/{uid}")));
        Self(servers.map(server).chain(cluster).collect())
    }

    pub fn locations(&self) -> impl Iterator<Item = &Location> {
        self.0.keys()
    }

    pub(super) fn key(&self, location: &Location) -> Option<&str> {
        self.0.get(location).map(String::as_str)
    }

    pub(super) fn location(&self, key: &str) -> Option<&Location> {
        self.0.iter().find(|(_, known)| *known == key).map(|(location, _)| location)
    }
}

impl Store {
    /// The timers and the heartbeats.
    pub async fn timers(&self, keys: &LocationKeys, now: Timestamp) -> Result<Stored> {
        let (mut old_clocks, mut downtime_ended_at) = (Vec::new(), None);
        let visit = |stored: &mut Stored, document: &RawDocument| {
            let id = document.get_str("_id").unwrap_or_default();
            if let Some(key) = id.strip_prefix(heartbeats::PREFIX) {
                stored
                    .heartbeats
                    .extend(keys.location(key).cloned().zip(heartbeats::decode(document)));
            } else if id == migration::ATTENDANCE {
                downtime_ended_at = migration::downtime_ended_at(document, now);
            } else if let Some(group) = GroupId::parse(id) {
                let Ok(timers) = parse::<StoredTimers>(document) else {
                    return stored.damaged.push(group);
                };
                old_clocks.extend((timers.v < VERSION).then(|| group.clone()));
                stored.timers.insert(group, timers.decode(keys).into());
            }
        };
        let mut stored =
            self.fold(RETENTION, doc! {}, FindOptions::default(), Stored::default(), visit).await?;
        migration::migrate(&mut stored, &old_clocks, downtime_ended_at);
        Ok(stored)
    }

    pub async fn store_timers(&self, changes: &TimerChanges, keys: &LocationKeys) -> Result<()> {
        for batch in changes.dropped.chunks(BATCH) {
            let (collection, filter) = (self.collection(RETENTION), doc! { "_id": among(batch) });
            self.call("remove deadlines", async move { collection.delete_many(filter).await })
                .await?;
        }
        let updates = changes.updated.iter().map(|it| update(it, keys)).collect();
        self.update_all(RETENTION, "store deadlines", updates).await
    }
}

impl StoredTimers {
    fn decode(self, keys: &LocationKeys) -> Timers {
        let time = |date: Option<DateTime>| date.map(from_date);
        let period = |millis: i64| Duration::from_millis(millis.unsigned_abs());
        let abandoned_for = self.abandoned_for_ms.filter(|_| self.finished_since.is_none());
        let since = self.finished_since.or(abandoned_for.and(self.abandoned_since));
        let clock = time(since).map(|first_seen| Clock {
            first_seen,
            abandoned_for: abandoned_for.map(period),
            records: RecordsSeen {
                count: self.records as usize,
                latest_start: time(self.latest_start),
                checksum: self.checksum,
            },
            booked_end: time(self.booked_end),
            backdate: (time(self.backdated_at).zip(time(self.backdated_to)))
                .map(|(given_at, to)| Backdate { given_at, to }),
            work: LastActivity {
                resource_made: time(self.resource_made),
                pod_made: time(self.pod_made),
                pod_unfinished: time(self.pod_unfinished),
                output: time(self.output),
                ahead: time(self.ahead),
            },
            downtime_ended_at: time(self.downtime_ended_at),
        });
        let mut deadlines = Vec::with_capacity(self.deadlines.values().map(Vec::len).sum());
        for (key, stored) in self.deadlines {
            let Some(location) = keys.location(&key) else { continue };
            deadlines.extend(stored.into_iter().map(|it| Deadline {
                location: location.clone(),
                resource: it.resource,
                stored_at: from_date(it.stored_at),
                due_at: time(it.due_at),
                released_at: time(it.released_at),
            }));
        }
        let stored = self.periods_ms;
        let periods = Retention {
            namespace: period(stored.namespace),
            account: period(stored.account),
            volume: period(stored.volume),
            bucket: period(stored.bucket),
            booked: period(stored.booked),
            in_use: period(stored.in_use),
        };
        Timers {
            clock,
            periods,
            deadlines,
            look_again_at: time(self.look_again_at),
            restarts: time(self.restarted_at)
                .map(|last_at| Restarts { count: self.restarts, last_at }),
            has_returned: self.has_returned,
        }
    }
}

/// Times of activity and retention periods are written with `$max`, so that no instance can undo
/// what another has stored. A clock that has ended meanwhile stays ended.
fn update(update: &TimersUpdate, keys: &LocationKeys) -> Document {
    let (Timers { clock, periods, deadlines, look_again_at, restarts, has_returned }, date) =
        (&update.timers, |time: Option<Timestamp>| time.map(to_date));
    let millis = |period: Duration| period.as_millis().try_into().unwrap_or(i64::MAX);
    let mut filter = doc! { "_id": update.group.as_str() };
    let mut set = doc! {
        "v": VERSION,
        "look_again_at": date(*look_again_at),
        "restarts": restarts.map_or(0, |it| it.count),
        "restarted_at": date(restarts.map(|it| it.last_at)),
        "has_returned": has_returned,
    };
    let mut max = doc! {
        "periods_ms.namespace": millis(periods.namespace),
        "periods_ms.account": millis(periods.account),
        "periods_ms.volume": millis(periods.volume),
        "periods_ms.bucket": millis(periods.bucket),
        "periods_ms.booked": millis(periods.booked),
        "periods_ms.in_use": millis(periods.in_use),
    };
    for (location, key) in update.locations.iter().filter_map(|it| Some((it, keys.key(it)?))) {
        let here = deadlines.iter().filter(|it| it.location == *location).map(|it| {
            doc! {
                "resource": &*it.resource,
                "stored_at": to_date(it.stored_at),
                "due_at": date(it.due_at),
                "released_at": date(it.released_at),
            }
        });
        set.insert(format!("deadlines.{key}"), Vec::from_iter(here));
    }
    match clock {
        None => set.extend(doc! { "finished_since": null, "abandoned_since": null }),
        Some(Clock {
            first_seen,
            records,
            booked_end,
            abandoned_for,
            backdate,
            work,
            downtime_ended_at,
        }) => {
            let (since, other) = match abandoned_for {
                Some(_) => ("abandoned_since", "finished_since"),
                None => ("finished_since", "abandoned_since"),
            };
            set.extend(doc! {
                other: null,
                "records": records.count as i64,
                "latest_start": date(records.latest_start),
                "checksum": records.checksum.map(i64::from),
                "booked_end": date(*booked_end),
                "downtime_ended_at": date(*downtime_ended_at),
            });
            max.extend(doc! {
                since: to_date(*first_seen),
                "resource_made": date(work.resource_made),
                "pod_made": date(work.pod_made),
                "pod_unfinished": date(work.pod_unfinished),
                "output": date(work.output),
                "ahead": date(work.ahead),
            });
            (if update.has_same_clock { &mut max } else { &mut set }).extend(doc! {
                "abandoned_for_ms": abandoned_for.map(millis),
                "backdated_at": date(backdate.map(|backdate| backdate.given_at)),
                "backdated_to": date(backdate.map(|backdate| backdate.to)),
            });
            if update.has_same_clock {
                filter.insert(since, to_date(*first_seen));
            }
        }
    }
    doc! { "q": filter, "u": { "$set": set, "$max": max }, "upsert": !update.has_same_clock }
}
