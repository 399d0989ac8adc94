//! Buckets and volumes whose names contain a real run's id, but that `[naming]` does not match.

use std::collections::BTreeMap;

use super::findings::{Findings, Level};
use crate::backend::mongo::Store;
use crate::model::text::counted;
use crate::model::{Inventory, Kind, Pattern};
use crate::scan::Engine;

const SHAPES_SHOWN: usize = 5;

pub(super) async fn examine(
    engine: &Engine,
    store: &Store,
    inventory: &Inventory,
    findings: &mut Findings,
) {
    let groups: Vec<_> = inventory.groups().cloned().collect();
    let Some(records) =
        findings.need(Level::Failure, "naming", store.recorded(&groups).await, "see MongoDB's log")
    else {
        return;
    };
    let naming = &engine.settings.naming;
    for (kind, pattern) in [(Kind::Bucket, &naming.bucket), (Kind::Volume, &naming.volume)] {
        let mut shapes: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for (group, resource) in inventory
            .iter()
            .filter(|(group, resource)| resource.kind() == kind && records.contains(*group))
        {
            let name = &resource.id.name;
            if let Some(shape) =
                Pattern::describing(name, group).filter(|_| pattern.owner(name).is_none())
            {
                shapes.entry(shape).or_default().push(name);
            }
        }
        let check = format!("naming.{kind}");
        if shapes.is_empty() {
            findings.ok(
                &check,
                format!("every {kind} with a run's id in its name matches the pattern"),
            );
        }
        let mut shapes: Vec<_> = shapes.into_iter().collect();
        shapes.sort_by_key(|(_, names)| std::cmp::Reverse(names.len()));
        for (shape, names) in shapes.into_iter().take(SHAPES_SHOWN) {
            let message = format!(
                "the pattern does not match {}, such as {}, which would never be deleted",
                counted(names.len(), kind.into()),
                names[0]
            );
            findings.warn(
                &check,
                message,
                format!("if that is how runs name them, set [naming] {kind} = '{shape}'"),
            );
        }
    }
}
