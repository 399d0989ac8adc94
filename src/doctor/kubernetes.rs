//! Kubernetes: the connection, Admiralty, and every right that the settings need.

use super::findings::{Findings, Level, joined};
use crate::backend::kubernetes::{Cluster, Right};
use crate::model::Inventory;
use crate::scan::Engine;

const APPLY_ROLE: &str = "apply deploy/rbac.yaml, bound to this user";

/// Returns what could be listed.
pub(super) async fn examine(engine: &Engine, findings: &mut Findings) -> Inventory {
    let settings = &engine.settings;
    let connect = async {
        let Some(cluster) = engine.connections.cluster().await? else { return Ok(None) };
        // Any authenticated user may ask this, so it distinguishes a dead server from a missing
        // right.
        cluster.denied(&Right::to_publish_events()).await.map(|_| Some(cluster))
    };
    let remedy = "check kubernetes.kubeconfig, and that the API server is up";
    let cluster =
        match findings.need(Level::Failure, "kubernetes.connection", connect.await, remedy) {
            Some(Some(cluster)) => cluster,
            Some(None) => {
                findings.ok("kubernetes.connection", "switched off: this is a storage-only peer");
                return Inventory::default();
            }
            None => return Inventory::default(),
        };
    findings.ok("kubernetes.connection", "connected");

    // An error here is a missing right, which the next check names.
    let admiralty = cluster.has_admiralty().await;
    match admiralty {
        Ok(true) => with_admiralty(&cluster, findings).await,
        Ok(false) => findings.warn(
            "kubernetes.admiralty",
            "the cluster has no Admiralty CRDs",
            "nothing, unless runs here do use Admiralty",
        ),
        Err(_) => {}
    }
    secrets(&cluster, findings).await;
    snapshots(&cluster, findings).await;
    activity(&cluster, findings).await;
    let may_scan = rights(
        &cluster,
        Right::to_scan(admiralty.unwrap_or(true)),
        Level::Failure,
        "a scan",
        "deploy/rbac.yaml",
        findings,
    )
    .await;
    if settings.policy.unstick_after.is_some() {
        rights(
            &cluster,
            Right::to_unstick(),
            Level::Failure,
            "admiralty.unstick_after",
            "deploy/rbac-unstick.yaml",
            findings,
        )
        .await;
    }
    if settings.policy.erases_retained {
        let manifests = "deploy/rbac-erase.yaml and deploy/marker-policy.yaml";
        rights(
            &cluster,
            Right::to_erase(),
            Level::Failure,
            "volumes.erase_retained",
            manifests,
            findings,
        )
        .await;
    }
    if settings.kubernetes.as_ref().is_some_and(|kubernetes| kubernetes.events) {
        rights(
            &cluster,
            Right::to_publish_events(),
            Level::Warning,
            "kubernetes.events",
            "deploy/rbac.yaml",
            findings,
        )
        .await;
    }
    rights(
        &cluster,
        Right::to_mark(),
        Level::Warning,
        "the marker of `keep`",
        "deploy/rbac.yaml",
        findings,
    )
    .await;
    match cluster.everything().await {
        Err(_) if !may_scan => Inventory::default(),
        listed => findings
            .need(Level::Failure, "kubernetes.lists", listed, "see the API server's log")
            .unwrap_or_default(),
    }
}

async fn with_admiralty(cluster: &Cluster, findings: &mut Findings) {
    let (check, message) = ("kubernetes.admiralty", "its Targets and Sources are served");
    match denied(cluster, Right::to_leave_admiralty_tidy(), check, findings).await.as_deref() {
        None => {}
        Some([]) => findings.ok(check, message),
        Some(denied) => findings.warn(
            check,
            format!(
                "{message}, but without {} delegate pods or a virtual node may be left",
                joined(denied)
            ),
            APPLY_ROLE,
        ),
    }
}

/// Those of the `rights` that are denied, or `None` and a warning if that cannot be checked.
async fn denied(
    cluster: &Cluster,
    rights: Vec<Right>,
    check: &str,
    findings: &mut Findings,
) -> Option<Vec<Right>> {
    findings.need(Level::Warning, check, cluster.denied(&rights).await, "see the API server's log")
}

async fn snapshots(cluster: &Cluster, findings: &mut Findings) {
    let check = "kubernetes.snapshots";
    let Some(denied) = denied(cluster, Right::to_list_snapshots(), check, findings).await else {
        return;
    };
    let is_served = findings.need(
        Level::Warning,
        check,
        cluster.has_snapshots().await,
        "see the API server's log",
    );
    match (is_served, denied.is_empty()) {
(Some(true), true) => findings.ok(check, "a namespace with a VolumeSnapshot stays for retention.volume"),
(Some(true), false) => findings.warn(check, "without the right to list volumesnapshots, no VolumeSnapshot or marker on one is seen, so every namespace stays for retention.volume", APPLY_ROLE),
(Some(false), _) => findings.ok(check, "the cluster has no VolumeSnapshots"),
(None, _) => {}
}
}

async fn activity(cluster: &Cluster, findings: &mut Findings) {
    let check = "kubernetes.activity";
    match denied(cluster, Right::to_list_events(), check, findings).await.as_deref() {
        Some([]) => findings.ok(check, "Events show the pods that come and go between scans"),
        Some(_) => findings.warn(
            check,
            "without the right to list events, a pod that comes and goes between scans is not seen",
            APPLY_ROLE,
        ),
        None => {}
    }
}

async fn secrets(cluster: &Cluster, findings: &mut Findings) {
    let (check, [read, delete]) =
        ("kubernetes.secrets", [Right::to_read_secrets(), Right::to_delete_secrets()]);
    let Some(denied) = denied(cluster, [&*read, &delete].concat(), check, findings).await else {
        return;
    };
    let may = |rights: Vec<Right>| !rights.iter().any(|right| denied.contains(right));
    if may(delete) {
        let message = "this user can delete every Secret, which nothing needs";
        findings.warn(check, message, "give it the role in deploy/rbac.yaml, and no other");
    } else if may(read) {
        findings.ok(check, "keep markers on the Targets' kubeconfig Secrets are obeyed");
    } else {
        findings.ok(check, "none is read, so a keep marker on a Secret has no effect");
    }
}

async fn rights(
    cluster: &Cluster,
    rights: Vec<Right>,
    level: Level,
    purpose: &str,
    manifest: &str,
    findings: &mut Findings,
) -> bool {
    let (check, remedy) = ("kubernetes.rights", format!("apply {manifest}, bound to this user"));
    let Some(denied) = findings.need(level, check, cluster.denied(&rights).await, &remedy) else {
        return false;
    };
    match denied.as_slice() {
        [] => findings.ok(check, format!("granted all that {purpose} needs")),
        denied => findings.add(level, check, format!("{purpose} needs {}", joined(denied)), remedy),
    }
    denied.is_empty()
}
