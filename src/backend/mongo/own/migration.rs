//! Reads the clocks of formats 1 and 2. They have no stored deadlines, so each of their resources gets
//! a warning. Any other field that they lack is filled in by the next applying scan, which stores them
//! in today's format.
//!
//! Format 2 also had one document, `attendance`, for the daemon's downtime. After downtime, nothing
//! was due for `retention.namespace`, which can be longer than a warning. Such a deadline was shown,
//! so the clock takes it over.
//!
//! Journal entries of format 1 all expire, and count a volume with the policy Delete as erased even
//! if it has no provisioner. Every volume that has such an entry has left its disk.

use std::time::Duration;

use jiff::Timestamp;
use mongodb::bson::{RawDocument, doc};

use super::journal::{JOURNAL, VERSION};
use crate::backend::Result;
use crate::backend::mongo::{Store, from_date};
use crate::model::{GroupId, Kind};
use crate::plan::{Stored, elapsed};

pub(super) const ATTENDANCE: &str = "attendance";
const SHORTEST_DOWNTIME: Duration = Duration::from_hours(1);

/// When the last downtime ended, which is `now` if no scan has noticed it yet.
pub(super) fn downtime_ended_at(attendance: &RawDocument, now: Timestamp) -> Option<Timestamp> {
    let [last_at, back_at] =
        ["last_at", "back_at"].map(|field| attendance.get_datetime(field).ok().map(from_date));
    let is_unnoticed = back_at <= last_at && elapsed(last_at?, now) > SHORTEST_DOWNTIME;
    if is_unnoticed { Some(now) } else { back_at }
}

pub(super) fn migrate(stored: &mut Stored, old: &[GroupId], downtime_ended_at: Option<Timestamp>) {
    for group in old {
        if let Some(clock) = stored.timers.get_mut(group).and_then(|timers| timers.clock.as_mut()) {
            clock.downtime_ended_at =
                downtime_ended_at.filter(|ended_at| clock.first_seen < *ended_at);
        }
    }
}

impl Store {
    /// Makes the old entries of deleted volumes permanent. This walks the whole journal.
    pub async fn migrate_volume_entries(&self) -> Result<()> {
        let update = doc! {
            "q": { "v": 1, "resource.kind": Kind::Volume.to_string() },
            "u": { "$set": { "v": VERSION, "expires_at": null }, "$unset": { "erased_bytes": true } },
            "multi": true,
        };
        self.update_all(JOURNAL, "migrate the journal's entries for volumes", vec![update]).await
    }
}
