//! Volumes on a chosen disk, and snapshots. The sandbox has no snapshot controller, so its part is
//! written here.

use serde_json::{Value, json};

use crate::{Cluster, Run, eventually, new_id};

const SNAPSHOTS: &str = "snapshot.storage.k8s.io";

impl Cluster {
    /// Defines VolumeSnapshot with the names, versions and fields that it has in
    /// kubernetes-csi/external-snapshotter.
    pub fn define_snapshots(&self) {
        let text = json!({ "type": "string" });
        let source = json!({
            "type": "object",
            "properties": { "persistentVolumeClaimName": text, "volumeSnapshotContentName": text },
        });
        let spec = json!({
            "type": "object", "required": ["source"],
            "properties": { "source": source, "volumeSnapshotClassName": text },
        });
        let status = json!({
            "type": "object",
            "properties": {
                "boundVolumeSnapshotContentName": text, "creationTime": text, "restoreSize": text,
                "readyToUse": { "type": "boolean" },
            },
        });
        let schema = json!({ "type": "object", "required": ["spec"], "properties": { "spec": spec, "status": status } });
        let versions = [("v1", true), ("v1beta1", false)].map(|(name, is_current)| {
            json!({
                "name": name, "served": is_current, "storage": is_current,
                "schema": { "openAPIV3Schema": schema }, "subresources": { "status": {} },
            })
        });
        // The API server requires this annotation in every group under k8s.io.
        let annotations = json!({ "api-approved.kubernetes.io": "unapproved, for tests" });
        let names = json!({ "kind": "VolumeSnapshot", "plural": "volumesnapshots" });
        self.create(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            json!({
                "metadata": { "name": format!("volumesnapshots.{SNAPSHOTS}"), "annotations": annotations },
                "spec": { "group": SNAPSHOTS, "scope": "Namespaced", "names": names, "versions": versions },
            }),
        );
        let served = format!("/apis/{SNAPSHOTS}/v1/volumesnapshots");
        eventually("the CRD is served", || self.admin.get(&served).status == 200);
    }
}

impl Run {
    /// The snapshot `results`, ready to use. The claim that it was taken from no longer exists.
    pub fn snapshot(self) -> Self {
        let collection = format!("/apis/{SNAPSHOTS}/v1/namespaces/{}/volumesnapshots", self.id);
        let snapshot = json!({
            "apiVersion": format!("{SNAPSHOTS}/v1"), "kind": "VolumeSnapshot",
            "metadata": { "name": "results" },
            "spec": { "source": { "persistentVolumeClaimName": "data" }, "volumeSnapshotClassName": "default" },
        });
        let run = self.with("snapshot", &collection, snapshot);
        let metadata = run.object("snapshot")["metadata"].take();
        let status = json!({
            "boundVolumeSnapshotContentName": format!("snapcontent-{}", metadata["uid"].as_str().unwrap()),
            "creationTime": metadata["creationTimestamp"], "readyToUse": true, "restoreSize": "1Gi",
        });
        run.site
            .cluster
            .patch(&format!("{}/status", run.path("snapshot")), json!({ "status": status }));
        run
    }

    /// A provisioned volume for the run's claim `data`. `disk` has the fields of its spec that say
    /// where the data is, such as `csi` or `nfs`.
    pub fn volume_on(self, name: &str, reclaim_policy: &str, disk: &Value) -> Self {
        let mut spec = disk.clone();
        spec["capacity"] = json!({ "storage": "1Gi" });
        spec["accessModes"] = json!(["ReadWriteMany"]);
        spec["persistentVolumeReclaimPolicy"] = json!(reclaim_policy);
        spec["claimRef"] = json!({ "namespace": self.id, "name": "data" });
        let annotations = json!({ "pv.kubernetes.io/provisioned-by": "sandbox.example" });
        let volume =
            json!({ "metadata": { "name": name, "annotations": annotations }, "spec": spec });
        self.with("volume", "/api/v1/persistentvolumes", volume)
    }

    /// The claim `data`, which names this volume. It needs no controller.
    pub fn claim_naming(self, volume: &str) -> Self {
        let spec = json!({
            "accessModes": ["ReadWriteMany"], "resources": { "requests": { "storage": "1Gi" } },
            "volumeName": volume,
        });
        let claim = json!({ "metadata": { "name": "data" }, "spec": spec });
        self.within("claim", "persistentvolumeclaims", claim)
    }

    /// A namespace, a claim, and a volume on this `disk` that a provisioner has named.
    pub fn claimed_volume_on(self, reclaim_policy: &str, disk: &Value) -> Self {
        let name = format!("pvc-{}", new_id());
        self.namespace().volume_on(&name, reclaim_policy, disk).claim_naming(&name)
    }

    /// Removes the last resource of that kind with its finalizers, which needs no controller.
    pub fn remove(mut self, kind: &str) -> Self {
        self.site.cluster.patch(self.path(kind), json!({ "metadata": { "finalizers": null } }));
        self.site.cluster.delete(self.path(kind));
        self.forget_last(kind);
        self
    }
}
