//! A plan that a person has reviewed. It can only narrow what is due: a write needs to be in it, by
//! identity, and also to be due by every rule when it is carried out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Decision, Expiry, GroupPlan, Observed, Reason, Step};
use crate::model::journal::Action;
use crate::model::text::total;
use crate::model::{Fingerprint, GroupId, Kind, Resource, ResourceId};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reviewed(BTreeMap<GroupId, Writes>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Writes {
    /// These three are for the person who reviews the plan. No rule reads them.
    workflow: Option<String>,
    creator: Option<String>,
    bytes: Option<u64>,
    expire: Vec<Action>,
    /// The records as they are once those bookings are closed. A run that started and ended since
    /// then may have put new results in the same bucket, so any other records cancel the deletes.
    records: Option<Fingerprint>,
    delete: Vec<ResourceId>,
}

impl Reviewed {
    /// The writes of a dry run, with the resources that follow them. With `backdate`, also the runs
    /// that still have to wait, since their clocks will be set back.
    pub fn of<'a>(plans: impl IntoIterator<Item = &'a GroupPlan>, backdate: bool) -> Self {
        let mut all = Self::default();
        for group in plans {
            let namespace_stays = (group.steps.iter()).any(|it| {
                it.resource.is(Kind::Namespace) && matches!(it.decision, Decision::Keep(_))
            });
            let is_deleted = |step: &&Step| match &step.decision {
                Decision::Delete | Decision::Wait(Reason::ProxyPodRemains(_)) => true,
                Decision::Wait(
                    Reason::ClaimRemains(_) | Reason::TargetRemains(_) | Reason::AgentRestarting,
                ) => !namespace_stays,
                Decision::Wait(_) | Decision::Keep(_) => false,
            };
            let deletes =
                Vec::from_iter(group.steps.iter().filter(is_deleted).map(|it| &it.resource));
            let is_backdated = backdate && group.clock().is_some() && !group.steps.is_empty();
            if group.has_writes() || !deletes.is_empty() || is_backdated {
                let records = (!group.steps.is_empty()).then(|| group.seen.records.fingerprint());
                all.add(group, &deletes, records);
            }
        }
        all
    }

    fn add(&mut self, group: &GroupPlan, deletes: &[&Resource], records: Option<Fingerprint>) {
        let (writes, labels) =
            (self.0.entry(group.id().clone()).or_default(), &group.seen.records.labels);
        (writes.workflow, writes.creator) = (labels.workflow.clone(), labels.creator.clone());
        writes.bytes = total(deletes.iter().map(|resource| resource.bytes).chain([writes.bytes]));
        writes.expire.extend(group.closings().map(Expiry::action));
        writes.delete.extend(deletes.iter().map(|resource| resource.id.clone()));
        writes.records = records.or(writes.records.take());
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

    pub(super) fn has_records_of(&self, seen: &Observed) -> bool {
        self.writes_for(seen).is_some()
    }

    pub(super) fn deletes_of(&self, seen: &Observed) -> &[ResourceId] {
        self.writes_for(seen).map_or(&[], |writes| &writes.delete)
    }

    fn writes_for(&self, seen: &Observed) -> Option<&Writes> {
        self.0.get(&seen.id).filter(|writes| writes.records == Some(seen.records.fingerprint()))
    }
}
