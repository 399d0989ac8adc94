//! Sends one group's deletes, in order. A failure stops only the steps that depend on it.

use std::collections::BTreeMap;

use tracing::{info, warn};

use super::bucket::remove_bucket;
use super::cleared::cleared;
use super::reread::GroupReads;
use super::unless_stopped;
use crate::model::{GroupId, Kind, Resource};
use crate::plan::{Attempt, Attempts, Reason};

/// The resource versions that our own patches gave objects, by UID.
type Patched = BTreeMap<String, String>;

pub(super) async fn tear_down(reads: &GroupReads<'_>) -> Attempts {
    let (mut attempts, mut patched) = (Attempts::default(), Patched::new());
    for resource in reads.group.deletes() {
        let attempt = match attempts.hold_on(resource, reads.group) {
            Some(reason) => Attempt::stopped_by(reason),
            None => {
                let remove = async {
                    remove(reads, resource, &mut patched).await.unwrap_or_else(|stopped| stopped)
                };
                unless_stopped(reads.shared.scan, remove).await
            }
        };
        log(reads.group.id(), resource, &attempt);
        attempts.deletes.insert(resource.id.clone(), attempt);
    }
    attempts
}

async fn remove(
    reads: &GroupReads<'_>,
    resource: &Resource,
    patched: &mut Patched,
) -> Result<Attempt, Attempt> {
    let unconnected = || Attempt::failed("its backend is not connected");
    let cluster = reads.shared.scan.cluster.as_ref().ok_or_else(unconnected);
    let server = reads.shared.client().ok_or_else(unconnected);
    match resource.kind() {
        Kind::Bucket => Ok(remove_bucket(reads, server?, resource).await),
        Kind::Account => {
            let server = server?;
            cleared(reads, resource, async |clearance| server.revoke(resource, clearance).await)
                .await
        }
        Kind::Finalizer => {
            let cluster = cluster?;
            let (attempt, version) = cleared(reads, resource, async |clearance| {
                cluster.release_finalizers(resource, clearance).await
            })
            .await?;
            patched.extend(resource.id.uid.clone().zip(version));
            Ok(attempt)
        }
        Kind::Secret
        | Kind::Target
        | Kind::Source
        | Kind::Namespace
        | Kind::Claim
        | Kind::Binding
        | Kind::Pod
        | Kind::Node
        | Kind::Volume => {
            let patched = resource.id.uid.as_ref().and_then(|uid| patched.get(uid));
            let version = patched.or(resource.version.as_ref()).cloned();
            let (cluster, resource) = (cluster?, &Resource { version, ..resource.clone() });
            cleared(reads, resource, async |clearance| cluster.remove(resource, clearance).await)
                .await
        }
    }
}

fn log(group: &GroupId, resource: &Resource, attempt: &Attempt) {
    let (kind, name, uid) = (resource.kind(), &resource.id.name, resource.id.uid.as_deref());
    match attempt {
        Attempt::Done => info!(%group, %kind, name, uid, "deleted"),
        Attempt::Accepted => info!(%group, %kind, name, uid, "delete accepted"),
        Attempt::NotSent(Reason::Interrupted) => {}
        Attempt::NotSent(reason) | Attempt::Conflict(reason) => {
            info!(%group, %kind, name, reason = reason.code(), why = %reason, "delete withdrawn")
        }
        Attempt::PartlyDone(reason) | Attempt::Blocked(reason) | Attempt::Failed(reason) => {
            warn!(%group, %kind, name, reason = reason.code(), why = %reason, "delete {}", attempt.outcome())
        }
    }
}
