//! Turns the watchdog's assumptions about a site into findings. A failure is what would make a
//! scan fail; a warning is what would make it slow, or keep something that it could delete.

mod database;
mod findings;
mod kubernetes;
mod names;
mod policy;
mod retention;
mod site;
mod storage;

pub use findings::{Findings, Level};
pub use policy::BucketNames;

use crate::scan::Engine;

pub async fn examine(engine: &Engine, create_indexes: bool, bind: bool) -> Findings {
    let mut findings = Findings::default();
    let database = database::examine(engine, create_indexes, &mut findings).await;
    let mut inventory = kubernetes::examine(engine, &mut findings).await;
    inventory.merge(storage::examine(engine, bind, &mut findings).await);
    if let Some(database) = database {
        names::examine(engine, &database, &inventory, &mut findings).await;
        site::identity(engine, bind, &mut findings).await;
        site::database(&database, &inventory, &mut findings).await;
        site::orders(engine, &mut findings).await;
        retention::rules(&database, &engine.settings, inventory.owners(), &mut findings).await;
    }
    retention::periods(&engine.settings, &mut findings);
    findings
}
