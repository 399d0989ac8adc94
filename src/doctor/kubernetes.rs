//! Kubernetes: the connection, Admiralty, and every right that the settings need.

use super::findings::{Findings, Level, joined};
use crate::backend::kubernetes::{Cluster, Right};
use crate::model::Inventory;
use crate::scan::Engine;

/// Returns what could be listed.
pub(super) async fn examine(engine: &Engine, findings: &mut Findings) -> Inventory {
    let settings = &engine.settings;
    let connect = async {
        let Some(cluster) = engine.connections.cluster().await? else { return Ok(None) };
        // Any authenticated user may ask this, so it tells a dead server from a missing right.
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
        Ok(false) => without_admiralty(&cluster, findings).await,
        Err(_) => {}
    }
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
    match cluster.denied(&Right::to_delete_pods()).await.as_deref() {
        Ok([]) => findings.ok(check, format!("{message}, and proxy pods go before their Target")),
        Ok(_) | Err(_) => findings.warn(
            check,
            format!(
                "{message}, but proxy pods cannot be deleted first, so their delegates may be left"
            ),
            "if this peer sends pods to others, apply deploy/rbac-proxy-pods.yaml",
        ),
    }
}

async fn without_admiralty(cluster: &Cluster, findings: &mut Findings) {
    let (check, message) = ("kubernetes.admiralty", "the cluster has no Admiralty CRDs");
    match cluster.denied(&Right::to_read_secrets()).await.as_deref() {
        Ok([]) => findings.warn(
            check,
            format!("{message}, so this user need not be able to read every Secret"),
            "unless runs here do use Admiralty, leave oc-watchdog-secrets out of deploy/rbac.yaml",
        ),
        Ok(_) | Err(_) => {
            findings.warn(check, message, "nothing, unless runs here do use Admiralty")
        }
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
