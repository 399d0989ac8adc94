//! A plan that a person has reviewed. It can only narrow what is due: a write needs to be in it, by
//! identity, and also to be due by every rule when it is carried out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Case, Decision, Expiry, Part, Plan, Reason, Step};
use crate::model::journal::Action;
use crate::model::{Fingerprint, GroupId, Kind, ResourceId};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reviewed(BTreeMap<GroupId, Writes>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Writes {
    expire: Vec<Action>,
    /// The records as they are once those bookings are closed. A run that came and went since may
    /// have put new results in the same bucket, so any other records void the deletes.
    records: Option<Fingerprint>,
    delete: Vec<ResourceId>,
}

impl Reviewed {
    /// The writes of a dry run, with the volumes that follow their namespaces. With `backdate`, also
    /// the groups that have yet to wait, since their clocks will be set back.
    pub fn of<'a>(plans: impl IntoIterator<Item = &'a Plan>, backdate: bool) -> Self {
        let mut all = BTreeMap::<_, Writes>::new();
        for plan in plans {
            for group in &plan.groups {
                let is_held = |step: &Step| matches!(step.decision, Decision::Keep(_));
                let namespace_stays = group
                    .steps
                    .iter()
                    .any(|step| step.resource.is(Kind::Namespace) && is_held(step));
                let goes = |step: &&Step| match &step.decision {
                    Decision::Delete => true,
                    Decision::Wait(Reason::ClaimRemains(_) | Reason::TargetRemains(_)) => {
                        !namespace_stays
                    }
                    Decision::Wait(_) | Decision::Keep(_) => false,
                };
                let deletes: Vec<_> =
                    group.steps.iter().filter(goes).map(|step| step.resource.id.clone()).collect();
                let is_backdated = backdate && group.clock.is_some() && !group.steps.is_empty();
                if !group.has_writes() && deletes.is_empty() && !is_backdated {
                    continue;
                }
                let writes = all.entry(group.id().clone()).or_default();
                writes.expire.extend(group.closings().map(Expiry::action));
                writes.delete.extend(deletes);
                if plan.part != Part::Expiry {
                    writes.records = Some(group.seen.case.records.fingerprint());
                }
            }
        }
        Self(all)
    }

    pub fn groups(&self) -> impl ExactSizeIterator<Item = &GroupId> {
        self.0.keys()
    }

    pub(super) fn has(&self, group: &GroupId) -> bool {
        self.0.contains_key(group)
    }

    pub(super) fn has_expiry(&self, group: &GroupId, expiry: &Expiry) -> bool {
        self.0.get(group).is_some_and(|writes| writes.expire.contains(&expiry.action()))
    }

    pub(super) fn has_records_of(&self, case: &Case) -> bool {
        self.writes_for(case).is_some()
    }

    pub(super) fn deletes_of(&self, case: &Case) -> &[ResourceId] {
        self.writes_for(case).map_or(&[], |writes| &writes.delete)
    }

    fn writes_for(&self, case: &Case) -> Option<&Writes> {
        self.0.get(&case.id).filter(|writes| writes.records == Some(case.records.fingerprint()))
    }
}
