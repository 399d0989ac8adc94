//! Finds the group that an operator means, and everything about it.

use std::collections::BTreeSet;

use super::pass::Pass;
use super::{Engine, Scan};
use crate::backend::Result;
use crate::model::{Detail, GroupId, Inventory, RecordId, Resource, Volume};
use crate::plan::{Life, judge};
use crate::report::{Explanation, Report};

impl Engine {
    /// The groups that a group id, a record id or a name in the journal stands for. MongoDB alone
    /// is asked, so this works while the other backends are down.
    pub async fn find_in_database(&self, text: &str) -> Result<BTreeSet<GroupId>> {
        let store = self.connections.store().await?;
        let literal = GroupId::of_record(text);
        if store.records(std::slice::from_ref(&literal)).await?.contains_key(&literal) {
            return Ok([literal].into());
        }
        if let Some(group) = store.group_of_record(&RecordId::text(text)).await? {
            return Ok([group].into());
        }
        let in_journal = store.groups_in_journal(text).await?;
        Ok(if in_journal.is_empty() {
            GroupId::parse(text).into_iter().collect()
        } else {
            in_journal
        })
    }

    /// The groups that have a resource of this name, or failing that, whose ids are in it.
    pub async fn find_by_resource(&self, name: &str) -> Result<BTreeSet<GroupId>> {
        let named = |inventory: Inventory| -> BTreeSet<GroupId> {
            let is_tied = |resource: &Resource| {
                resource.owned
                    || matches!(resource.detail, Detail::Volume(Volume { claim: Some(_), .. }))
            };
            inventory
                .iter()
                .filter(|(_, resource)| resource.id.name == name && is_tied(resource))
                .map(|(group, _)| group.clone())
                .collect()
        };
        let mut groups = BTreeSet::new();
        if let Some(cluster) = self.connections.cluster().await? {
            groups = named(cluster.everything().await?);
        }
        if groups.is_empty() {
            groups.extend(GroupId::inside(name));
        }
        if groups.is_empty() {
            for server in self.connections.servers().await {
                groups.extend(named(server?.accounts(|_, _| ()).await?));
            }
        }
        Ok(groups)
    }

    /// The group as it stands, with an empty report for the caller to fill.
    pub async fn examine(&self, scan: &Scan, group: &GroupId) -> Result<Explanation> {
        let pass = Pass::open(self, scan).await?;
        let mut reading = pass.read_cases(vec![group.clone()]).await?;
        let (mut case, moment) = (reading.cases.remove(0), reading.stamp.moment);
        case.activity = pass.activity(group, true, true).await;
        let (verdict, life) =
            (judge(&case, &self.settings.policy, moment), Life::of(&case, moment.now));
        Ok(Explanation { case, verdict, life, report: Report::default(), history: None })
    }
}
