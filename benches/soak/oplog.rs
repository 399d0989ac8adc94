//! What the journal has ever held. A restore erases entries, and MongoDB's oplog does not.

use jiff::Timestamp;
use mongodb::bson::{Document, doc};
use sandbox::{Site, wait};

/// Each entry and order, as it was first written.
pub fn ever_in_the_journal(site: &Site) -> Vec<Document> {
    let journal = format!("{}.oc_watchdog_journal", site.database.name());
    let inserts = [
        // Several inserts can share one entry of the oplog.
        doc! { "$project": { "each": { "$ifNull": ["$o.applyOps", ["$$ROOT"]] } } },
        doc! { "$unwind": "$each" },
        doc! { "$match": { "each.op": "i", "each.ns": journal } },
        doc! { "$replaceWith": "$each.o" },
    ];
    let oplog = site.mongo.client.database("local").collection::<Document>("oplog.rs");
    wait(async {
        let found = oplog.aggregate(inserts).await.expect("the oplog can be read");
        futures::TryStreamExt::try_collect(found).await.expect("the oplog can be read")
    })
}

/// When the breaker paused the site.
pub fn trips(journalled: &[Document]) -> Vec<Timestamp> {
    let orders = journalled.iter().filter_map(|entry| entry.get_document("order").ok());
    let pauses = orders.filter(|order| order.get_str("by").is_ok_and(|by| by == "the breaker"));
    let mut times: Vec<_> =
        pauses.filter_map(|pause| pause.get_str("at").ok()?.parse().ok()).collect();
    times.sort();
    times.dedup();
    times
}
