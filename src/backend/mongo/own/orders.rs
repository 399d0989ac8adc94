//! Orders are kept in the journal's collection, so they need no right beyond the journal's. Their
//! keys share a prefix, which lets the `_id` index find them among any number of entries.

use jiff::Timestamp;
use mongodb::bson::{self, DateTime, Document, RawDocument, doc};
use mongodb::options::FindOptions;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::journal::{JOURNAL, bounded, parse};
use crate::backend::Result;
use crate::backend::mongo::{BATCH, HistoryFilter, MONGO, Store, among, from_date, to_date};
use crate::model::text::shortened;
use crate::model::{ChosenBy, Directive, Ending, GroupId, Order, OrderId};
use crate::plan::after;

#[derive(Serialize)]
struct NewOrder<'a> {
    _id: String,
    v: i32,
    updated_at: DateTime,
    /// Absent while the order is in effect and has no end time.
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<DateTime>,
    order: &'a Order,
}

#[derive(Deserialize)]
struct StoredOrder {
    order: Order,
}

/// The format version and the prefix of the key. A release is kept apart from the orders of format
/// 1, whose releases did not wait for the data, so that no program takes one for the other.
const ORDERS: (i32, &str) = (1, "order/");
const RELEASES: (i32, &str) = (2, "order_v2/");

fn keys(id: &OrderId) -> [String; 2] {
    [ORDERS, RELEASES].map(|(_, prefix)| [prefix, id.as_str()].concat())
}

/// Both prefixes, and nothing else in the journal.
fn keys_of_orders() -> Document {
    doc! { "$gte": "order/", "$lt": "order_v20" }
}

/// Any other value of `ended` is a mistake, and ends nothing.
fn is_not_ended() -> Document {
    doc! { "$nin": Vec::from_iter(Ending::iter().map(<&str>::from)) }
}

/// The order. One that cannot be read is replaced by an order that protects all that it might
/// cover.
fn decode(stored: &RawDocument) -> Order {
    let updated_at = stored.get_datetime("updated_at").map_or(Timestamp::UNIX_EPOCH, from_date);
    let problem = match parse(stored) {
        Ok(StoredOrder { order }) if order.group().is_none_or(GroupId::can_own_resources) => {
            let (by, why) = (bounded(&order.by), order.why.as_deref().map(bounded));
            return Order { by, why, ended_at: order.ended.map(|_| updated_at), ..order };
        }
        Ok(_) => "its run id is not a lower-case UUID".to_owned(),
        Err(error) => shortened(&error.to_string(), 200).into_owned(),
    };
    let key = stored.get_str("_id").unwrap_or_default();
    let text = |field| stored.get_document("order").ok()?.get_str(field).ok();
    let is_about_a_group = matches!(text("kind"), Some("keep" | "clear_keep" | "release"));
    let group = text("group").filter(|_| is_about_a_group).and_then(GroupId::however_spelt);
    let ended = text("ended").and_then(|ending| ending.parse().ok());
    Order {
        id: OrderId::new(key.split_once('/').map_or(key, |(_, id)| id)),
        at: updated_at,
        by: Order::UNREADABLE.to_owned(),
        why: Some(format!("journal entry {} is unreadable: {problem}", bounded(key))),
        directive: match group {
            Some(group) => {
                Directive::Keep { group, until: None, ends: Vec::new(), chosen_by: ChosenBy::Id }
            }
            None => Directive::Pause { until: None, tripped_by: Vec::new() },
        },
        ended,
        ended_at: ended.map(|_| updated_at),
    }
}

impl Store {
    pub async fn has_journal(&self) -> Result<bool> {
        Ok(self.collections().await?.iter().any(|name| name == JOURNAL))
    }

    /// Every pause, those of `also`, and every order that has not been ended. Keeps last forever
    /// and may be many, so only those about these `groups` are read.
    pub async fn orders(&self, groups: &[GroupId], also: &[OrderId]) -> Result<Vec<Order>> {
        let also: Vec<_> = also.iter().flat_map(keys).collect();
        let is_keep_of_another_group = doc! {
            "order.kind": { "$in": ["keep", "clear_keep"] },
            "order.group": { "$regex": format!("^{}\\z", GroupId::PATTERN), "$not": among(groups) },
        };
        let wanted = [
            doc! { "order.ended": is_not_ended(), "$nor": [is_keep_of_another_group] },
            doc! { "order.kind": "pause" },
            doc! { "_id": { "$in": also } },
        ];
        self.find_orders(doc! { "$or": wanted.to_vec() }, FindOptions::default(), |_| true).await
    }

    /// The replacement for each unreadable order that has not been ended, whatever its run.
    pub async fn unreadable_orders(&self) -> Result<Vec<Order>> {
        let filter = doc! { "order.ended": is_not_ended() };
        self.find_orders(filter, FindOptions::default(), Order::is_unreadable).await
    }

    /// Some of the runs whose ids start so and that have an order which has not been ended.
    pub async fn ordered_under(&self, prefix: &str) -> Result<Vec<GroupId>> {
        let starts_so = doc! { "$gte": prefix, "$lt": format!("{prefix}~") };
        let filter = doc! { "order.ended": is_not_ended(), "order.group": starts_so };
        let options = FindOptions::builder().limit(BATCH as i64).build();
        let orders = self.find_orders(filter, options, |_| true).await?;
        Ok(orders.iter().filter_map(Order::group).cloned().collect())
    }

    /// The latest orders, newest first.
    pub async fn order_history(&self, wanted: &HistoryFilter) -> Result<Vec<Order>> {
        let (filter, options) = wanted.query("order.group");
        self.find_orders(filter, options, |_| true).await
    }

    async fn find_orders(
        &self,
        mut filter: Document,
        mut options: FindOptions,
        is_wanted: fn(&Order) -> bool,
    ) -> Result<Vec<Order>> {
        filter.insert("_id", keys_of_orders());
        options.hint = Some(mongodb::options::Hint::Keys(doc! { "_id": 1 }));
        let visit = |orders: &mut Vec<Order>, stored: &RawDocument| {
            orders.extend(Some(decode(stored)).filter(is_wanted));
        };
        self.fold(JOURNAL, filter, options, Vec::new(), visit).await
    }

    /// Stores the orders, and then ends those that they name. Storing one again changes nothing.
    pub async fn give(&self, orders: &[Order], now: Timestamp) -> Result<()> {
        if orders.is_empty() {
            return Ok(());
        }
        // The journal's indexes are left to its next entry: a pause must not wait for them.
        let documents = orders.iter().map(|order| {
            let expires_at = order.until().map(|until| to_date(after(until, self.order_lifetime)));
            let (v, prefix) =
                if matches!(order.directive, Directive::Release(_)) { RELEASES } else { ORDERS };
            let new = NewOrder {
                _id: format!("{prefix}{}", order.id),
                v,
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
            // An order that cannot be read may not even be a document.
            let order = doc! { "$cond": [{ "$eq": [{ "$type": "$order" }, "object"] }, "$order", { "was": "$order" }] };
            let fields = doc! {
                "order": { "$mergeObjects": [order, { "ended": <&str>::from(ending) }] },
                "updated_at": to_date(now),
                "expires_at": to_date(after(now, self.order_lifetime)),
            };
            doc! { "q": { "_id": { "$in": keys(id).to_vec() }, "order.ended": is_not_ended() }, "u": [{ "$set": fields }] }
        };
        self.update_all(JOURNAL, "end an order", ended.iter().map(end).collect()).await
    }
}
