//! What is new in a report, told once to the log, Kubernetes Events and the webhook.

pub mod announcer;
pub mod changes;
pub mod events;
pub mod notices;
pub mod pauses;
