//! What people are told: each change once to the log and Kubernetes Events, and notices to the webhook.

pub mod changes;
pub mod events;
pub mod notices;
pub mod pauses;
