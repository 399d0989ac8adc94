//! Sends one run's deletes, in order. A failure stops only the steps that depend on it.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use futures::TryFutureExt;
use tracing::{info, warn};

use super::bucket::remove_bucket;
use super::cleared::cleared;
use super::reread::GroupReads;
use super::unless_stopped;
use crate::backend;
use crate::model::{GroupId, Kind, Resource};
use crate::plan::{Attempt, Attempts, Reason};

const PROXY_POD_POLL: Duration = Duration::from_millis(500);

/// The resource versions that our own patches gave objects, by UID.
type Patched = BTreeMap<String, String>;

/// `earlier` has the attempts at other backends. `is_last` says that no other run is being deleted beside this one or after it.
pub(super) async fn tear_down(
    reads: &GroupReads<'_>,
    earlier: Option<&Attempts>,
    is_last: bool,
) -> Attempts {
    let (mut attempts, mut patched) = (Attempts::default(), Patched::new());
    let mut deletes = VecDeque::from_iter(reads.group.deletes_at(&reads.shared.location));
    let mut last_target = None;
    while let Some(resource) = deletes.pop_front() {
        let must_ask = is_last && resource.is(Kind::Target) && last_target.is_none();
        let hold =
            earlier.into_iter().chain([&attempts]).find_map(|it| it.hold_on(resource, reads.group));
        let is_alone =
            if must_ask && hold.is_none() { has_one_target(reads).await } else { Ok(false) };
        if is_alone == Ok(true) {
            // It has to be changed before it is deleted, so it waits until nothing can spare it.
            let namespace = deletes.iter().position(|it| it.is(Kind::Namespace));
            deletes.insert(namespace.map_or(0, |index| index + 1), resource);
            last_target = Some(&resource.id);
            continue;
        }
        let must_empty = last_target == Some(&resource.id);
        let attempt = match (
            hold.or(attempts.hold_on_last_target(reads.group).filter(|_| must_empty)),
            is_alone,
        ) {
            (Some(reason), _) => Attempt::stopped_by(reason),
            (None, Err(error)) => Attempt::Refused(Reason::Failed(error.to_string())),
            (None, Ok(_)) => {
                let remove = async {
                    if must_empty {
                        patched.extend(empty(reads, resource).await?);
                    }
                    remove(reads, resource, &mut patched).await
                };
                unless_stopped(reads.shared.scan, remove.unwrap_or_else(|stopped| stopped)).await
            }
        };
        log(reads.group.id(), resource, &attempt);
        if !matches!(attempt, Attempt::NotSent(_)) {
            reads.shared.scan.locks.note_tried(&resource.id);
        }
        attempts.deletes.insert(resource.id.clone(), attempt);
        let is_before_target = deletes.front().is_some_and(|next| next.is(Kind::Target));
        if resource.is_proxy_pod() && is_before_target {
            await_proxy_pods(reads, &mut attempts).await;
        }
    }
    attempts
}

/// Gives Admiralty's agent one `call_timeout` to remove the delegates, after which the agent lets
/// each proxy pod be removed. Every attempt so far is a proxy pod's, and those seen absent become
/// done.
async fn await_proxy_pods(reads: &GroupReads<'_>, attempts: &mut Attempts) {
    let scan = reads.shared.scan;
    let Some(cluster) = &scan.cluster else { return };
    let watch = async {
        while attempts.deletes.values().any(|attempt| *attempt == Attempt::Accepted) {
            tokio::time::sleep(PROXY_POD_POLL).await;
            // After a failed read, the pods are reported as not confirmed to be deleted.
            let Ok(present) = cluster.pod_uids(reads.group.id()).await else { continue };
            for (pod, attempt) in &mut attempts.deletes {
                let is_absent = pod.uid.as_ref().is_some_and(|uid| !present.contains(uid));
                if is_absent && *attempt == Attempt::Accepted {
                    *attempt = Attempt::Done;
                }
            }
        }
    };
    let limit = scan.engine.settings.limits.call_timeout;
    scan.stop.run_until_cancelled(tokio::time::timeout(limit, Box::pin(watch))).await;
}

async fn has_one_target(reads: &GroupReads<'_>) -> backend::Result<bool> {
    let scan = reads.shared.scan;
    let Some(cluster) = &scan.cluster else { return Ok(false) };
    scan.stop.run_until_cancelled(cluster.has_one_target()).await.unwrap_or(Ok(false))
}

/// Admiralty's agent drops a deleted Target only when it restarts, and until then keeps its node Ready.
/// It restarts once any Target that remains is next looked at, so the cluster's last one has to change
/// before it is deleted.
/// Kubernetes leaves five seconds for that after its namespace's delete. Returns that Target's UID and new version.
async fn empty(
    reads: &GroupReads<'_>,
    target: &Resource,
) -> Result<Option<(String, String)>, Attempt> {
    let Some(cluster) = &reads.shared.scan.cluster else { return Ok(None) };

    let blank = async |clearance: &_| cluster.blank(target, clearance).await;
    let version = cleared(reads, target, blank).await?;
    if version.is_some() {
        info!(group = %reads.group.id(), name = target.id.name, "emptied the cluster's last Target");
    }
    Ok(target.id.uid.clone().zip(version))
}

async fn remove(
    reads: &GroupReads<'_>,
    resource: &Resource,
    patched: &mut Patched,
) -> Result<Attempt, Attempt> {
    let unconnected = || Attempt::failed("its backend is not connected");
    let cluster = reads.shared.scan.cluster.as_ref().ok_or_else(unconnected);
    let server =
        reads.shared.scan.server_of(&resource.id).map(|(_, it)| it).ok_or_else(unconnected);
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
        Kind::Volume if reads.shared.scan.rules().policy.erases_by_patch(resource) => {
            let cluster = cluster?;
            cleared(reads, resource, async |clearance| cluster.erase(resource, clearance).await)
                .await
        }
        Kind::Secret
        | Kind::Target
        | Kind::Source
        | Kind::Namespace
        | Kind::Claim
        | Kind::Snapshot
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
        Attempt::PartlyDone(reason)
        | Attempt::Blocked(reason)
        | Attempt::Refused(reason)
        | Attempt::Failed(reason) => {
            warn!(%group, %kind, name, reason = reason.code(), why = %reason, "delete {}", attempt.outcome())
        }
    }
}
