//! What the journal is told before a group's writes are sent.

use std::cmp::Reverse;

use jiff::Timestamp;

use crate::model::journal::{Action, Authority, Cause, Evidence, Intent};
use crate::model::text::{time, total};
use crate::model::{Kind, Phase, RecordRef, Records, Resource, State};
use crate::plan::{GroupPlan, Reason, Verdict};

impl GroupPlan {
    /// One for each write. `last_expired` is the latest start among the group's bookings that the
    /// watchdog has expired.
    pub fn intents(&self, instance: &str, last_expired: Option<Timestamp>) -> Vec<Intent> {
        let records = &self.seen.records;
        let mut latest: Vec<_> = records.iter().collect();
        latest.sort_by_key(|record| Reverse(record.start));
        let quoted: Vec<_> = latest.into_iter().take(Records::LATEST).map(Evidence::from).collect();
        let intent = |action, authority, why, cause| Intent {
            instance: instance.to_owned(),
            group: self.id().clone(),
            authority,
            action,
            why,
            cause,
            about: self.about(),
            records: quoted.clone(),
            record_count: records.len().try_into().unwrap_or(u32::MAX),
            manifest: None,
            bytes: None,
            erased_bytes: None,
        };

        let expiries = self.closings().map(|expiry| {
            let why = format!("it was due to start at {} and did not", time(expiry.start));
            intent(expiry.action(), Authority::Verdict, why, Cause::NeverStarted)
        });
        let why = self
            .verdict
            .hold()
            .map_or_else(|| self.verdict.to_string(), |overruled| overruled.to_string());
        let cause = self.cause(last_expired);
        let deletes = self.deletes().map(|resource: &Resource| Intent {
            manifest: resource.volume().and_then(|volume| volume.manifest.clone()),
            bytes: resource.bytes,
            erased_bytes: self.erased_with(resource),
            ..intent(
                Action::Delete { resource: resource.id.clone() },
                self.authority,
                why.clone(),
                cause,
            )
        });
        expiries.chain(deletes).collect()
    }

    /// An expired booking reads FAILURE like one that ran and failed, so only the journal tells them apart.
    fn cause(&self, last_expired: Option<Timestamp>) -> Cause {
        let records = || self.seen.records.iter();
        let last_start = |is_such: fn(&RecordRef) -> bool| {
            records().filter(is_such).filter_map(|it| it.start).max()
        };
        let last_success = last_start(|it| it.state == State::Success);
        let last_missed =
            last_start(|it| it.state.phase() == Phase::Waiting || it.state == State::Forgotten);
        match self.verdict {
            Verdict::Unknown(Reason::Unclaimed) => Cause::Unclaimed,
            Verdict::Unknown(_) => Cause::Unknown,
            Verdict::Live { .. } => Cause::Stale,
            Verdict::Finished(_) if records().any(|it| it.state.phase() == Phase::Running) => {
                Cause::DoneEventLost
            }
            Verdict::Finished(_) if last_missed.max(last_expired) > last_success => {
                Cause::NeverStarted
            }
            Verdict::Finished(_) => Cause::TeardownMissed,
        }
    }

    /// A volume that its provisioner erases gets no delete of its own, so its namespace's counts it.
    fn erased_with(&self, resource: &Resource) -> Option<u64> {
        let is_claimed =
            |name: &str| self.seen.own(Kind::Claim).any(|it| it.bound_volume() == Some(name));
        let is_erased = |it: &&Resource| {
            it.volume().is_some_and(|volume| volume.erased_by.is_some()) && is_claimed(&it.id.name)
        };
        match resource.kind() {
            Kind::Namespace => {
                total(self.seen.resources.iter().filter(is_erased).map(|it| it.bytes))
            }
            Kind::Volume => resource.bytes.filter(|_| resource.holds_data()),
            _ => None,
        }
    }
}
