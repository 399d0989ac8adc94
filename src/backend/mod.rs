//! The outside systems. This is the only code that names an SDK.
//!
//! Every call has a deadline, a failed or partial read is an error and never an empty result, and
//! every write to the site checks a [`Clearance`](crate::plan::Clearance) just before it is sent.

mod call;
mod connections;
mod error;
pub mod kubernetes;
pub mod minio;
pub mod mongo;
mod transport;
pub mod webhook;

pub use call::Retries;
pub use connections::Connections;
pub use error::{Backend, Error, Fault, Result};

/// The size limit for one reply from Kubernetes or MinIO. A page of a list is a few MiB.
const MAX_REPLY_BYTES: usize = 64 << 20;
