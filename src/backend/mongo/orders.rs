//! Orders are kept in the journal's collection, so they need no right beyond the journal's. Their
//! keys share a prefix, which lets the `_id` index find them among any number of entries.

use jiff::Timestamp;
use mongodb::bson::{self, DateTime, Document, RawDocument, doc};
use mongodb::options::FindOptions;
use serde::{Deserialize, Serialize};

use super::journal::{JOURNAL, parse};
use super::{HistoryFilter, MONGO, Store, from_date, to_date};
use crate::backend::Result;
use crate::model::{Ending, Order, OrderId};
use crate::plan::after;

const VERSION: i32 = 1;

#[derive(Serialize)]
struct NewOrder<'a> {
    _id: String,
    v: i32,
    updated_at: DateTime,
    /// Absent while it stands with no end in time.
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<DateTime>,
    order: &'a Order,
}

#[derive(Deserialize)]
struct StoredOrder {
    order: Order,
    updated_at: Option<DateTime>,
}

fn key(id: &OrderId) -> String {
    format!("order/{id}")
}

/// `0` is the character after `/`.
fn keys_of_orders() -> Document {
    doc! { "$gte": "order/", "$lt": "order0" }
}

impl Store {
    pub async fn has_journal(&self) -> Result<bool> {
        Ok(self.collections().await?.iter().any(|name| name == JOURNAL))
    }

    /// Every pause, every other order that has not been ended, and those of `also` that have. One
    /// that cannot be read may be a pause, so it is an error.
    pub async fn orders(&self, also: &[OrderId]) -> Result<Vec<Order>> {
        let also: Vec<_> = also.iter().map(OrderId::as_str).collect();
        let filter = doc! { "_id": keys_of_orders(), "$or": [{ "order.ended": null }, { "order.kind": "pause" }, { "order.id": { "$in": also } }] };
        let (orders, unreadable) = self.find_orders(filter, FindOptions::default()).await?;
        match unreadable.first() {
            Some(problem) => Err(MONGO
                .error("read the orders", format!("{problem}; correct or delete that document"))),
            None => Ok(orders),
        }
    }

    /// The latest orders, newest first, and a description of each that cannot be decoded.
    pub async fn order_history(&self, wanted: &HistoryFilter) -> Result<(Vec<Order>, Vec<String>)> {
        let (mut filter, options) = wanted.query("order.group");
        filter.insert("_id", keys_of_orders());
        self.find_orders(filter, options).await
    }

    async fn find_orders(
        &self,
        filter: Document,
        mut options: FindOptions,
    ) -> Result<(Vec<Order>, Vec<String>)> {
        options.hint = Some(mongodb::options::Hint::Keys(doc! { "_id": 1 }));
        let visit = |(orders, unreadable): &mut (Vec<Order>, Vec<String>), stored: &RawDocument| {
            match parse(stored) {
                Ok(StoredOrder { order, updated_at }) => {
                    let ended_at = order.ended.map(|_| updated_at.map_or(order.at, from_date));
                    orders.push(Order { ended_at, ..order });
                }
                Err(error) => unreadable.push(format!(
                    "journal entry {} is unreadable: {error}",
                    stored.get_str("_id").unwrap_or("?")
                )),
            }
        };
        self.fold(JOURNAL, filter, options, Default::default(), visit).await
    }

    /// Stores the orders, and then ends those that they name. Storing one again changes nothing.
    pub async fn give(&self, orders: &[Order], now: Timestamp) -> Result<()> {
        if orders.is_empty() {
            return Ok(());
        }
        // The journal's indexes are left to its next entry: a pause must not wait for them.
        let documents = orders.iter().map(|order| {
            let expires_at = order.until().map(|until| to_date(after(until, self.order_lifetime)));
            let new = NewOrder {
                _id: key(&order.id),
                v: VERSION,
                updated_at: to_date(now),
                expires_at,
                order,
            };
            bson::serialize_to_raw_document_buf(&new)
                .map_err(|error| MONGO.error("write an order", error))
        });
        self.insert_new(documents.collect::<Result<_>>()?).await?;
        let ended: Vec<_> = orders
            .iter()
            .flat_map(Order::ends)
            .map(|id| (id.clone(), Ending::Countermanded))
            .collect();
        self.end_orders(&ended, now).await
    }

    pub async fn end_orders(&self, ended: &[(OrderId, Ending)], now: Timestamp) -> Result<()> {
        let end = |(id, ending): &(OrderId, Ending)| {
            let ending = bson::serialize_to_bson(ending)
                .map_err(|error| MONGO.error("end an order", error))?;
            Ok(doc! {
                "q": { "_id": key(id), "order.ended": null },
                "u": { "$set": { "order.ended": ending, "updated_at": to_date(now), "expires_at": to_date(after(now, self.order_lifetime)) } },
            })
        };
        self.update_all(JOURNAL, "end an order", ended.iter().map(end).collect::<Result<_>>()?)
            .await
    }
}
