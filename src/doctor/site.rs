//! Checks that this is the right site, and looks for orders that are probably a mistake.

use super::findings::{Findings, Level};
use crate::backend::mongo::Store;
use crate::model::{Inventory, is_wrong_database};
use crate::scan::{Engine, IdentityCheck};

pub(super) async fn identity(engine: &Engine, bind: bool, findings: &mut Findings) {
    let (check, remedy) = ("site.identity", "correct the failures above, and run this again");
    if bind && findings.need(Level::Failure, check, engine.bind().await, remedy).is_none() {
        return;
    }
    match findings.need(Level::Failure, check, engine.identify(false).await, remedy) {
        Some(IdentityCheck::Bound(here)) => {
            findings.ok(check, format!("the journal is bound to {here}"))
        }
        Some(IdentityCheck::New(here)) => {
            findings.ok(check, format!("the first applying scan binds the journal to {here}"))
        }
        Some(IdentityCheck::Refused(error)) => {
            findings.add(
                Level::Failure,
                check,
                error.to_string(),
                "correct the settings, unless this is meant",
            );
        }
        // The checks of Kubernetes have said why.
        Some(IdentityCheck::ClusterUnread(_)) | None => {}
    }
}

pub(super) async fn database(store: &Store, inventory: &Inventory, findings: &mut Findings) {
    let (check, owners) = ("site.database", Vec::from_iter(inventory.owners().cloned()));
    let recorded =
        findings.need(Level::Failure, check, store.recorded(&owners).await, "see MongoDB's log");
    if let Some(problem) = recorded.and_then(|it| is_wrong_database(owners.len(), it.len())) {
        findings.add(
            Level::Failure,
            check,
            problem,
            "check mongo.database, and the kubeconfig's context",
        );
    }
}

pub(super) async fn orders(engine: &Engine, findings: &mut Findings) {
    let read = async { engine.connections.store().await?.unreadable_orders().await };
    let (check, read) = ("site.orders", read.await);
    let Some(unreadable) =
        findings.need(Level::Failure, check, read, "grant the role in deploy/mongo-role.json")
    else {
        return;
    };
    for order in unreadable {
        let (held, command) = match order.group() {
            Some(group) => (format!("run {group}"), format!("keep {group} --clear")),
            None => ("the whole site".to_owned(), "resume".to_owned()),
        };
        let message = format!(
            "{}; it blocks the clean-up of {held}",
            order.why.as_deref().unwrap_or_default()
        );
        findings.add(
            Level::Failure,
            check,
            message,
            format!("`oc-watchdog {command}` ends it; give it again if it was meant"),
        );
    }
}
