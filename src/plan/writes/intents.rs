//! What is stored in the journal before a run's writes are sent.

use std::cmp::Reverse;

use jiff::Timestamp;

use crate::model::journal::{Action, Authority, Cause, Intent, RecordCopy};
use crate::model::text::time;
use crate::model::{Kind, Phase, RecordRef, Records, Resource, State};
use crate::plan::{Decision, GroupPlan, Reason, Step, Verdict};

impl GroupPlan {
    /// One for each write. `last_expired` is the latest start among the run's bookings that the
    /// watchdog has expired.
    pub fn intents(&self, instance: &str, last_expired: Option<Timestamp>) -> Vec<Intent> {
        let records = &self.seen.records;
        let mut latest: Vec<_> = records.iter().collect();
        latest.sort_by_key(|record| Reverse(record.start));
        let quoted: Vec<_> =
            latest.into_iter().take(Records::LATEST).map(RecordCopy::from).collect();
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
        let deletes = self.steps.iter().filter(|step| step.decision == Decision::Delete);
        let deletes = deletes.chain(self.erased_with_namespace());
        let deletes = deletes.map(|Step { resource, is_erased, .. }| Intent {
            manifest: resource.volume().and_then(|volume| volume.manifest.clone()),
            bytes: resource.bytes,
            erased_bytes: (*is_erased && resource.kind() == Kind::Volume)
                .then(|| resource.bytes.unwrap_or(0)),
            ..intent(
                Action::Delete { resource: resource.id.clone() },
                self.authority,
                why.clone(),
                cause,
            )
        });
        expiries.chain(deletes).collect()
    }

    /// An expired booking has the state FAILURE, like one that ran and failed, so only the journal
    /// distinguishes them.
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

    /// The volumes that their provisioners erase if this plan deletes the namespace. No delete is sent
    /// for them, but each has a journal entry, so that it counts as freed once it is seen to be gone.
    pub(super) fn erased_with_namespace(&self) -> impl Iterator<Item = &Step> {
        let deletes_namespace = self.deletes().any(|it| it.is(Kind::Namespace));
        self.steps.iter().filter(move |Step { resource, .. }| {
            let is_claimed = |claim: &Resource| claim.bound_volume() == Some(&resource.id.name);
            deletes_namespace
                && resource.volume().is_some_and(|volume| volume.erased_by.is_some())
                && self.seen.own(Kind::Claim).any(is_claimed)
        })
    }
}
