//! What keeps a deleted resource from going, and what the operator can do about it.

use std::fmt;

use serde::Serialize;

use super::ADMIRALTY_DOMAIN;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Blocker {
    NamespaceFinalizer { finalizer: String },
    ContentFinalizers { message: String },
    ApiService { message: String },
    Content { message: String },
    Pod { name: String, node: String },
    Provisioner { name: String },
}

impl Blocker {
    /// What the operator can do about it.
    pub fn remedy(&self, namespace: &str) -> String {
        match self {
            Self::NamespaceFinalizer { finalizer } => format!(
                "start the controller that owns {finalizer}; if it is gone for good, remove the \
                 finalizer with `kubectl edit namespace {namespace}`"
            ),
            Self::ContentFinalizers { message } if message.contains(ADMIRALTY_DOMAIN) => {
                "start Admiralty's agent, or set admiralty.unstick_after".to_owned()
            }
            Self::ContentFinalizers { .. } => {
                "start the controller that owns the finalizer; if it is gone for good, remove the \
                 finalizer from the objects that carry it"
                    .to_owned()
            }
            Self::ApiService { .. } => {
                "find it with `kubectl get apiservice | grep False`, then repair or delete it"
                    .to_owned()
            }
            Self::Content { .. } => {
                format!("see what is left with `kubectl get all -n {namespace}`")
            }
            Self::Pod { name, .. } => format!(
                "if the node is dead, `kubectl delete pod {name} -n {namespace} --force --grace-period=0`; \
                 admiralty.unstick_after does this for the group's virtual nodes"
            ),
            Self::Provisioner { name } => format!(
                "start or repair {name}; `kubectl describe pv` shows its last error. Deleting the \
                 volume's object by hand would leave its disk"
            ),
        }
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NamespaceFinalizer { finalizer } => {
                write!(f, "finalizer {finalizer} on the namespace")
            }
            Self::ContentFinalizers { message } | Self::Content { message } => f.write_str(message),
            Self::ApiService { message } => write!(f, "an APIService does not answer: {message}"),
            Self::Pod { name, node } => write!(f, "pod {name} waits for node {node}"),
            Self::Provisioner { name } => write!(f, "provisioner {name} has not erased it"),
        }
    }
}
