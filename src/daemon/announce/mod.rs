//! Reports changes to people: each change once in the log and as a Kubernetes Event, and
//! notifications to the webhook.

pub mod changes;
pub mod events;
pub mod notices;
pub mod pauses;
