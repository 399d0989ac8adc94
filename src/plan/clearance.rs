//! Every write to the site needs a clearance: proof that records read in the last two seconds
//! allow it. Its fields are private, so the two constructors here are the only way to get one.

use std::time::{Duration, Instant};

use super::{Case, Expiry, Moment, Policy, Reason, Verdict, expiries, judge};
use crate::model::journal::Authority;
use crate::model::{Records, Resource, ResourceId};

impl Authority {
    /// Why this authority may not tear down a group with that verdict.
    pub fn refusal(self, verdict: &Verdict) -> Option<Reason> {
        match (self, verdict) {
            (Self::Operator, Verdict::Unknown(_) | Verdict::Live { stale: true, .. }) => None,
            _ => verdict.hold(),
        }
    }
}

#[derive(Debug)]
pub struct Clearance<Purpose> {
    read_at: Instant,
    purpose: Purpose,
}

#[derive(Debug)]
pub struct Teardown(ResourceId);

#[derive(Debug)]
pub struct Expire(Vec<Expiry>);

impl<Purpose> Clearance<Purpose> {
    const LIFETIME: Duration = Duration::from_secs(2);

    fn is_valid(&self, now: Instant) -> bool {
        now.saturating_duration_since(self.read_at) <= Self::LIFETIME
    }
}

impl Clearance<Teardown> {
    /// Clears one step of the plan that was made from the records `planned`, given the case as it
    /// stood at `read_at`. Any change to the records withdraws it, since retention, hosting and the
    /// journal's evidence all came from them.
    pub fn to_tear_down(
        resource: &Resource,
        authority: Authority,
        planned: &Records,
        case: &Case,
        read_at: Instant,
        policy: &Policy,
        moment: Moment,
    ) -> Result<Self, Reason> {
        if let Some(reason) = authority.refusal(&judge(case, policy, moment)) {
            return Err(reason);
        }
        if *planned != case.records {
            return Err(Reason::RecordsChanged);
        }
        if !resource.owned || !case.id.can_own_resources() {
            return Err(Reason::LookAlike);
        }
        Ok(Self { read_at, purpose: Teardown(resource.id.clone()) })
    }

    pub fn covers(&self, resource: &Resource, now: Instant) -> bool {
        resource.id == self.purpose.0 && self.is_valid(now)
    }
}

impl Clearance<Expire> {
    pub fn to_expire(
        case: &Case,
        read_at: Instant,
        policy: &Policy,
        moment: Moment,
    ) -> Result<Self, Reason> {
        match expiries(case, policy, moment) {
            (_, Some(reason)) => Err(reason),
            (due, None) => Ok(Self { read_at, purpose: Expire(due) }),
        }
    }

    /// Whether the booking was still as the expiry describes it.
    pub fn includes(&self, expiry: &Expiry) -> bool {
        self.purpose.0.binary_search(expiry).is_ok()
    }

    pub fn covers(&self, expiry: &Expiry, now: Instant) -> bool {
        self.includes(expiry) && self.is_valid(now)
    }
}
