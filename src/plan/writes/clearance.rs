//! Every write to the site needs a clearance: proof that the rules still allow it on fresh evidence
//! of every kind. Its fields are private, so the two constructors here are the only way to get one.
//!
//! The read that the plan was made from is never enough, however recent. It is not a snapshot, and
//! can pair yesterday's executions with a booking that has just started. A second read that agrees
//! with it shows that the records really were in that state.

use std::sync::Arc;
use std::time::Instant;

use crate::model::journal::Authority;
use crate::model::{Detail, Kind, Resource, ResourceId};
use crate::plan::group::RunState;
use crate::plan::rules::markers::is_deleted_with_namespace;
use crate::plan::{Attempt, Decision, Expiry, GroupPlan, Moment, Observed, Orders, Reason, Rules};

#[derive(Debug)]
pub struct Clearance<Purpose> {
    good_until: Instant,
    purpose: Purpose,
}

#[derive(Debug)]
pub struct Teardown(ResourceId);

#[derive(Debug)]
pub struct Expire(Vec<Expiry>);

/// One run as it was read again just before a write.
#[derive(Clone, Debug)]
pub struct Reread {
    pub moment: Moment,
    pub good_until: Instant,
    pub orders: Arc<Orders>,
    /// Its resources are the namespace and all that is deleted with it, and the bucket or account
    /// that is to be deleted.
    pub seen: Observed,
}

impl Clearance<Teardown> {
    /// Allows one delete of the plan, or says how that delete ends instead. The run is planned
    /// again from the fresh evidence, so every rule that can block a step can also cancel one.
    pub fn to_tear_down(
        resource: &Resource,
        planned: &GroupPlan,
        fresh: Reread,
        rules: Rules<'_>,
    ) -> Result<Self, Attempt> {
        let Reread { moment, good_until, orders, mut seen } = fresh;
        let stop = |reason| Err(Attempt::stopped_by(reason));
        if let Some(reason) = orders.pause_hold(moment.now) {
            return stop(reason);
        }
        seen.resources = as_they_are(resource, &planned.seen, seen.resources)?;
        let state = RunState {
            orders: &orders,
            timers: planned.timers.as_ref(),
            unsettled: &[],
            awaits_agent: false,
            is_database_suspect: !planned.is_abandoned,
        };
        let now = GroupPlan::of(seen, &state, rules, moment);
        let seen = &now.seen;

        if planned.authority == Authority::Operator && now.has_only_lapsed_releases {
            return stop(Reason::ReleaseLapsed);
        }
        if let Some(reason) = now.refusal() {
            return stop(reason);
        }
        // Retention, hosting and the journal's evidence all came from the planned records.
        if seen.records != planned.seen.records {
            return stop(Reason::RecordsChanged);
        }
        let step = now.steps.into_iter().find(|step| step.resource.id == resource.id);
        match step.filter(|_| seen.id.can_own_resources()).map(|step| step.decision) {
            // A claim or a Target that is new may have a marked volume or Secret, which was not read.
            Some(Decision::Delete)
                if is_deleted_with_namespace(resource)
                    && has_new_reference(resource, seen, &planned.seen) =>
            {
                stop(Reason::Changed)
            }
            Some(Decision::Delete) => {
                Ok(Self { good_until, purpose: Teardown(resource.id.clone()) })
            }
            Some(Decision::Keep(reason) | Decision::Wait(reason)) => stop(reason),
            None => stop(Reason::LookAlike),
        }
    }

    pub fn covers(&self, resource: &Resource, now: Instant) -> bool {
        resource.id == self.purpose.0 && now <= self.good_until
    }
}

fn has_new_reference(subject: &Resource, now: &Observed, planned: &Observed) -> bool {
    let was_seen = |it: &Resource| {
        planned.own(it.kind()).any(|seen| (&seen.id, &seen.detail) == (&it.id, &it.detail))
    };
    let targets = now.own(Kind::Target).filter(|_| subject.kind() == Kind::Namespace);
    !now.own(Kind::Claim).chain(targets).all(was_seen)
}

/// The run's resources with the `fresh` ones in place of what was planned from. Fails if the
/// namespace, or the bucket or account in question, is no longer the one that was seen.
fn as_they_are(
    subject: &Resource,
    planned: &Observed,
    mut fresh: Vec<Resource>,
) -> Result<Vec<Resource>, Attempt> {
    let changed = Err(Attempt::stopped_by(Reason::Changed));
    let namespace = fresh.iter().find(|resource| resource.is(Kind::Namespace));
    if namespace.is_some_and(|now| planned.namespace().is_none_or(|before| before.id != now.id)) {
        return changed;
    }
    let is_namesake = |resource: &Resource| {
        (resource.kind(), &resource.id.name) == (subject.kind(), &subject.id.name)
    };
    let now = fresh.iter().position(is_namesake).map(|index| fresh.swap_remove(index));
    // MinIO has no conditional delete. Kubernetes has, and settles identity by its preconditions.
    fresh.push(match (subject.kind().is_in_minio(), now) {
        (true, None) => return Err(Attempt::Done),
        (true, Some(now)) if now.id != subject.id || !now.owned => return changed,
        (true, Some(now)) => now,
        (false, Some(now)) => {
            let mut subject = Resource { marker: now.marker, ..subject.clone() };
            if let (Detail::Volume(volume), Detail::Volume(now)) = (&mut subject.detail, now.detail)
            {
                volume.other_user = now.other_user;
            }
            subject
        }
        (false, None) => subject.clone(),
    });
    let is_read_again = |kind| match kind {
        Kind::Secret
        | Kind::Target
        | Kind::Source
        | Kind::Namespace
        | Kind::Claim
        | Kind::Snapshot
        | Kind::Volume => true,
        Kind::Binding | Kind::Finalizer | Kind::Pod | Kind::Node | Kind::Account | Kind::Bucket => {
            false
        }
    };
    let others = planned
        .resources
        .iter()
        .filter(|other| !is_read_again(other.kind()) && other.id != subject.id);
    fresh.extend(others.cloned());
    Ok(fresh)
}

impl Clearance<Expire> {
    /// Clears all of the run's overdue bookings at once, since that means judging the whole run.
    pub fn to_expire(fresh: Reread, rules: Rules<'_>) -> Result<Self, Attempt> {
        let Reread { moment, good_until, orders, seen } = fresh;
        let (due, wait) = crate::plan::expiries(&seen, rules.policy, moment);
        match orders.pause_hold(moment.now).or(wait) {
            Some(reason) => Err(Attempt::stopped_by(reason)),
            None => Ok(Self { good_until, purpose: Expire(due) }),
        }
    }

    /// Whether the booking was still as the expiry describes it.
    pub fn includes(&self, expiry: &Expiry) -> bool {
        self.purpose.0.binary_search(expiry).is_ok()
    }

    pub fn covers(&self, expiry: &Expiry, now: Instant) -> bool {
        self.includes(expiry) && now <= self.good_until
    }
}
