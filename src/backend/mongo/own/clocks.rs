//! The clocks, one document for each Finished group, and beside them the daemons' attendance.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use mongodb::bson::{self, DateTime, Document, RawDocument, doc};
use mongodb::options::FindOptions;
use serde::{Deserialize, Serialize};

use super::journal::parse;
use crate::backend::Result;
use crate::backend::mongo::{BATCH, MONGO, Store, among, from_date, to_date};
use crate::model::{Checksum, GroupId};
use crate::plan::{Attendance, Backdate, Clock, RecordsSeen, Retention, Work};

pub const CLOCKS: &str = "oc_watchdog_retention";
const VERSION: i32 = 2;
/// Only a UUID owns resources, so this is no group's clock.
const ATTENDANCE: &str = "attendance";

/// What a clock has from its start.
#[derive(Serialize, Deserialize)]
struct Start {
    records: i64,
    latest_start: Option<DateTime>,
    checksum: Option<Checksum>,
    booked_end: Option<DateTime>,
    #[serde(default)]
    periods_ms: Periods,
}

#[derive(Default, Serialize, Deserialize)]
struct Periods {
    namespace: i64,
    account: i64,
    volume: i64,
    bucket: i64,
    booked: i64,
    in_use: i64,
}

/// The times that only ever move later. They are written with `$max`, so that no instance can
/// undo what another has seen.
#[derive(Serialize, Deserialize)]
struct Times {
    finished_since: DateTime,
    resource_made: Option<DateTime>,
    pod_made: Option<DateTime>,
    pod_unfinished: Option<DateTime>,
    output: Option<DateTime>,
    ahead: Option<DateTime>,
}

#[derive(Deserialize)]
struct Notes {
    #[serde(default)]
    namespace_holds_data: bool,
    backdated_at: Option<DateTime>,
    backdated_to: Option<DateTime>,
}

#[derive(Deserialize)]
struct StoredAttendance {
    last_at: DateTime,
    back_at: Option<DateTime>,
}

type Clocks = (BTreeMap<GroupId, Box<Clock>>, Option<Attendance>);

impl Store {
    /// A clock that cannot be decoded is left out, which restarts it and so only keeps things longer.
    pub async fn clocks(&self) -> Result<Clocks> {
        let visit = |(clocks, attendance): &mut Clocks, stored: &RawDocument| match stored
            .get_str("_id")
        {
            Ok(ATTENDANCE) => {
                *attendance = parse(stored).ok().map(|StoredAttendance { last_at, back_at }| {
                    Attendance { last_at: from_date(last_at), back_at: back_at.map(from_date) }
                });
            }
            Ok(group) => {
                clocks.extend(clock(stored).map(|it| (GroupId::of_record(group), it.into())))
            }
            Err(_) => {}
        };
        self.fold(CLOCKS, doc! {}, FindOptions::default(), Clocks::default(), visit).await
    }

    pub async fn start_clocks(&self, clocks: &[(GroupId, Clock)]) -> Result<()> {
        let start = |(group, clock): &(GroupId, Clock)| {
            let mut fields = document(&start_of(clock))?;
            fields
                .extend(doc! { "v": VERSION, "namespace_holds_data": clock.namespace_holds_data });
            fields.extend(backdating(clock));
            let update = doc! { "$set": fields, "$max": document(&times_of(clock))? };
            Ok(doc! { "q": { "_id": group.as_str() }, "u": update, "upsert": true })
        };
        self.update_all(CLOCKS, "start clocks", clocks.iter().map(start).collect::<Result<_>>()?)
            .await
    }

    /// A clock that has ended meanwhile stays ended.
    pub async fn move_clocks(&self, clocks: &[(GroupId, Clock)]) -> Result<()> {
        let advance = |(group, clock): &(GroupId, Clock)| {
            let mut times = document(&times_of(clock))?;
            times.extend(backdating(clock));
            let same = doc! { "_id": group.as_str(), "finished_since": to_date(clock.first_seen) };
            let note = doc! { "namespace_holds_data": clock.namespace_holds_data };
            Ok(doc! { "q": same, "u": { "$max": times, "$set": note } })
        };
        self.update_all(CLOCKS, "move clocks", clocks.iter().map(advance).collect::<Result<_>>()?)
            .await
    }

    pub async fn drop_clocks(&self, groups: &[GroupId]) -> Result<()> {
        for batch in groups.chunks(BATCH) {
            let filter = doc! { "_id": among(batch) };
            let clocks = self.collection(CLOCKS);
            self.call("end clocks", async move { clocks.delete_many(filter).await }).await?;
        }
        Ok(())
    }

    pub async fn set_attendance(&self, Attendance { last_at, back_at }: Attendance) -> Result<()> {
        let fields =
            doc! { "v": VERSION, "last_at": to_date(last_at), "back_at": back_at.map(to_date) };
        let update = doc! { "q": { "_id": ATTENDANCE }, "u": fields, "upsert": true };
        self.update_all(CLOCKS, "store the time", vec![update]).await
    }

    /// Stores the time, and says whether it did. A time from before `unbroken_since` is left for
    /// the next scan to find.
    pub async fn attend(&self, unbroken_since: Timestamp, now: Timestamp) -> Result<bool> {
        let filter = doc! { "_id": ATTENDANCE, "last_at": { "$gte": to_date(unbroken_since) } };
        let (clocks, update) =
            (self.collection(CLOCKS), doc! { "$max": { "last_at": to_date(now) } });
        let write = async move { clocks.update_one(filter, update).await };
        Ok(self.call("store the time", write).await?.matched_count == 1)
    }
}

fn clock(stored: &RawDocument) -> bson::error::Result<Clock> {
    let Start { records, latest_start, checksum, booked_end, periods_ms } = parse(stored)?;
    let (times, notes): (Times, Notes) = (parse(stored)?, parse(stored)?);
    let time = |date: Option<DateTime>| date.map(from_date);
    let period = |millis: i64| Duration::from_millis(millis.unsigned_abs());
    let backdate = time(notes.backdated_at).zip(time(notes.backdated_to));
    Ok(Clock {
        first_seen: from_date(times.finished_since),
        records: RecordsSeen {
            count: records as usize,
            latest_start: time(latest_start),
            checksum,
        },
        booked_end: time(booked_end),
        periods: Retention {
            namespace: period(periods_ms.namespace),
            account: period(periods_ms.account),
            volume: period(periods_ms.volume),
            bucket: period(periods_ms.bucket),
            booked: period(periods_ms.booked),
            in_use: period(periods_ms.in_use),
        },
        backdate: backdate.map(|(given_at, to)| Backdate { given_at, to }),
        work: Work {
            resource_made: time(times.resource_made),
            pod_made: time(times.pod_made),
            pod_unfinished: time(times.pod_unfinished),
            output: time(times.output),
            ahead: time(times.ahead),
        },
        namespace_holds_data: notes.namespace_holds_data,
        back_at: None,
    })
}

fn start_of(Clock { records, booked_end, periods, .. }: &Clock) -> Start {
    let millis = |period: Duration| period.as_millis().try_into().unwrap_or(i64::MAX);
    Start {
        records: records.count as i64,
        latest_start: records.latest_start.map(to_date),
        checksum: records.checksum,
        booked_end: booked_end.map(to_date),
        periods_ms: Periods {
            namespace: millis(periods.namespace),
            account: millis(periods.account),
            volume: millis(periods.volume),
            bucket: millis(periods.bucket),
            booked: millis(periods.booked),
            in_use: millis(periods.in_use),
        },
    }
}

fn times_of(Clock { first_seen, work, .. }: &Clock) -> Times {
    Times {
        finished_since: to_date(*first_seen),
        resource_made: work.resource_made.map(to_date),
        pod_made: work.pod_made.map(to_date),
        pod_unfinished: work.pod_unfinished.map(to_date),
        output: work.output.map(to_date),
        ahead: work.ahead.map(to_date),
    }
}

fn backdating(Clock { backdate, .. }: &Clock) -> Document {
    doc! {
        "backdated_at": backdate.map(|backdate| to_date(backdate.given_at)),
        "backdated_to": backdate.map(|backdate| to_date(backdate.to)),
    }
}

fn document(fields: &impl Serialize) -> Result<Document> {
    bson::serialize_to_document(fields).map_err(|error| MONGO.error("write a clock", error))
}
