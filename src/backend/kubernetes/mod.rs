//! Kubernetes: paged lists of everything a run can leave, and deletes of exactly what was listed.

mod access;
mod api;
mod connect;
mod convert;
mod disks;
mod events;
mod inspect;
mod kubeconfig;
mod list;
mod login;
mod marker;
mod names;
mod pods;
mod remove;
mod volumes;

use std::sync::Arc;

pub use access::Right;
pub use events::NewEvent;
pub(super) use kubeconfig::Context;
pub use pods::Pods;

use super::Backend;
use super::call::Deadline;
use crate::model::Pattern;

const KUBERNETES: Backend = Backend::Kubernetes;

#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    /// Host and port, for error messages.
    address: Arc<str>,
    volume_pattern: Pattern,
    deadline: Deadline,
    pub concurrency: usize,
}
