//! What blocks the removal of a deleted resource, and what the operator can do about it.

use std::fmt;

use serde::Serialize;
use serde_json::json;

use super::text::quoted;
use super::{ADMIRALTY_DOMAIN, Kind, ResourceId, is_admiraltys};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Blocker {
    NamespaceFinalizer {
        finalizer: String,
    },
    /// One in the namespace's `spec`, which an ordinary edit cannot change.
    #[serde(rename = "namespace_finalizer")]
    SpecFinalizer {
        finalizer: String,
    },
    /// On anything but a namespace. `position` is its place in the object's list.
    Finalizer {
        finalizer: String,
        on: ResourceId,
        position: usize,
    },
    ContentFinalizers {
        message: String,
    },
    ApiService {
        message: String,
    },
    Content {
        message: String,
    },
    Pod {
        name: String,
        node: String,
    },
    Provisioner {
        name: String,
    },
}

impl Blocker {
    /// The last comes first, so that removing them in this order moves none of the rest.
    pub fn finalizers(on: &ResourceId, finalizers: &[String]) -> impl Iterator<Item = Self> {
        finalizers.iter().cloned().enumerate().rev().map(|(position, finalizer)| Self::Finalizer {
            finalizer,
            on: on.clone(),
            position,
        })
    }

    /// What the operator can do about it.
    pub fn remedy(&self, namespace: &str) -> String {
        let list_contents = format!(
            "`kubectl get -n {namespace} \
             $(kubectl api-resources --namespaced --verbs=list -o name | paste -sd, -)`"
        );
        match self {
            Self::SpecFinalizer { finalizer } => format!(
                "start the controller that owns {finalizer}; if it is gone permanently, \
                 `kubectl get namespace {namespace} -o json | jq {} | \
                 kubectl replace --raw /api/v1/namespaces/{namespace}/finalize -f -`",
                quoted(&format!(".spec.finalizers -= {}", json!([finalizer])))
            ),
            Self::Finalizer { finalizer, on, position } => lifting(finalizer, on, *position),
            Self::NamespaceFinalizer { finalizer } => format!(
                "start the controller that owns {finalizer}; if it is gone permanently, remove the \
                 finalizer with `kubectl edit namespace {namespace}`"
            ),
            Self::ContentFinalizers { message } if message.contains(ADMIRALTY_DOMAIN) => {
                "start Admiralty's agent, or set admiralty.unstick_after".to_owned()
            }
            Self::ContentFinalizers { .. } => format!(
                "start the controller that owns the finalizer; if it is gone permanently, remove the \
                 finalizer with `kubectl edit` from the objects in {list_contents}"
            ),
            Self::ApiService { .. } => {
                "find it with `kubectl get apiservice | grep False`, then repair or delete it"
                    .to_owned()
            }
            Self::Content { .. } => format!("see what is left with {list_contents}"),
            Self::Pod { name, .. } => format!(
                "if the node is dead, `kubectl delete pod {name} -n {namespace} --force --grace-period=0`; \
                 admiralty.unstick_after does this for the run's virtual nodes"
            ),
            Self::Provisioner { name } => format!(
                "start or repair {name}; `kubectl describe pv` shows its last error. Deleting the \
                 volume's object by hand would leave its disk"
            ),
        }
    }
}

fn lifting(finalizer: &str, on: &ResourceId, position: usize) -> String {
    let kind = on.kind.for_kubectl();
    let namespace = on.location.iter().map(|namespace| format!(" -n {namespace}"));
    let object = format!("{kind} {}{}", quoted(&on.name), namespace.collect::<String>());
    let path = format!("/metadata/finalizers/{position}");
    let patch = json!([
        { "op": "test", "path": path, "value": finalizer },
        { "op": "remove", "path": path },
    ]);
    let remove = format!("`kubectl patch {object} --type=json -p {}`", quoted(&patch.to_string()));
    match finalizer {
        "kubernetes.io/pvc-protection" => {
            format!("delete the pods that `kubectl describe {object}` lists under Used By")
        }
        "kubernetes.io/pv-protection" => {
            format!("delete the claim that `kubectl get {object}` shows, if it is still Bound")
        }
        _ if is_admiraltys(finalizer) => format!(
            "start Admiralty's agent, or set admiralty.unstick_after, or {remove}; the last two \
             may leave its copy in the other cluster"
        ),
        _ if on.kind == Kind::Volume => format!(
            "start the controller that owns {finalizer}; if it is gone permanently, {remove}, which \
             may leave the disk"
        ),
        _ => {
            format!(
                "start the controller that owns {finalizer}; if it is gone permanently, {remove}"
            )
        }
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NamespaceFinalizer { finalizer } | Self::SpecFinalizer { finalizer } => {
                write!(f, "finalizer {finalizer} on the namespace")
            }
            Self::Finalizer { finalizer, on, .. } => write!(f, "finalizer {finalizer} on {on}"),
            Self::ContentFinalizers { message } | Self::Content { message } => f.write_str(message),
            Self::ApiService { message } => write!(f, "an APIService does not answer: {message}"),
            Self::Pod { name, node } => {
                write!(f, "pod {name} is waiting for node {node} to confirm that it has stopped")
            }
            Self::Provisioner { name } => write!(f, "provisioner {name} has not erased it"),
        }
    }
}
