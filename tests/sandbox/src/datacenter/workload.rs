//! What a run has while it works: pods in each state, disks, results, and a name and a creator.
//! The sandbox has no kubelet and no provisioner, so their part is written here.

use mongodb::bson::doc;
use serde_json::{Value, json};

use crate::State::{Scheduled, Started, Success};
use crate::{Run, minutes_from_now, new_id, wait};

const DRIVER: &str = "sandbox.example";

/// Records.
impl Run {
    /// An execution and a storage booking, both STARTED.
    pub fn running(self) -> Self {
        self.execution(Started).storage_booking(Started)
    }

    /// An execution and a storage booking that closed, and whose booked time ended, so many hours ago.
    pub fn ended(self, hours: i64) -> Self {
        let start = -(hours + 1) * 60;
        self.execution_at(Success, start).booking_with(Success, start, doc! { "resource_type": 3 })
    }

    /// The records of a schedule's next run, which is in ten hours.
    pub fn booked_again(self) -> Self {
        self.execution_at(Scheduled, 600).booking_with(Scheduled, 600, doc! { "resource_type": 3 })
    }

    /// A storage booking that has been STARTED for three days.
    pub fn stale(self) -> Self {
        self.booking_with(Started, -3 * 24 * 60, doc! { "resource_type": 3 })
    }

    /// Names the records made before it.
    pub fn described(self, workflow: &str, creator: &str) -> Self {
        for collection in ["workflow_execution", "booking"] {
            let fields = doc! { "abstractobject": { "name": workflow, "creator_id": creator } };
            self.site.update(collection, doc! { "executions_id": &self.id }, fields);
        }
        self
    }
}

/// Pods.
impl Run {
    /// A pod as Argo makes them, with an init container that fetches the step's inputs.
    pub fn pod_with(self, name: &str, status: Value) -> Self {
        let container = |name| {
            let limits = json!({ "cpu": "500m", "memory": "512Mi" });
            let env = json!([{ "name": "EXECUTIONS_ID", "value": self.id }]);
            json!({ "name": name, "image": "step", "env": env, "resources": { "limits": limits } })
        };
        let spec = json!({
            "initContainers": [container("init")], "containers": [container("main")],
            "restartPolicy": "Never", "terminationGracePeriodSeconds": 1,
        });
        let run = self.within("pod", "pods", json!({ "metadata": { "name": name }, "spec": spec }));
        run.report("pod", status);
        run
    }

    /// A Pending pod whose init container and main container are in these states: `waiting`,
    /// `running` or `terminated`.
    pub fn pending_pod(self, init: &str, main: &str) -> Self {
        let status = |name, state: &str| json!([{ "name": name, "image": "step", "imageID": "", "ready": false, "restartCount": 0, "state": { state: {} } }]);
        self.pod_with("step", json!({
            "phase": "Pending",
            "initContainerStatuses": status("init", init), "containerStatuses": status("main", main),
        }))
    }

    /// Ends the last pod.
    pub fn end_pod(&self) {
        self.report("pod", json!({ "phase": "Succeeded" }));
    }

    /// Deletes the last pod, as Argo may once a step has ended.
    pub fn remove_pod(mut self) -> Self {
        self.site.cluster.delete(self.path("pod"));
        self.forget_last("pod");
        self
    }

    fn report(&self, kind: &str, status: Value) {
        let path = format!("{}/status", self.path(kind));
        self.site.cluster.patch(&path, json!({ "status": status }));
    }
}

/// Storage.
impl Run {
    /// Puts an object of this size into the bucket made before it, as if so many days ago.
    pub fn old_object(self, key: &str, size: usize, days: i64) -> Self {
        let written = minutes_from_now(-days * 24 * 60).try_to_rfc3339_string().unwrap();
        let put = self.site.storage().server.s3.put_object().bucket(self.path("bucket")).key(key);
        let put = put.body(vec![0; size].into()).customize().mutate_request(move |request| {
            request.headers_mut().insert("x-minio-source-mtime", written.clone());
        });
        wait(put.send()).unwrap();
        self
    }

    /// The volume that a provisioner makes for the claim `data`. Its name is not the run's.
    pub fn provisioned_volume(self, reclaim_policy: &str, size: &str) -> Self {
        self.provisioned(&new_id(), reclaim_policy, size, json!({}))
    }

    /// A namespace with a claim on a volume that its provisioner erases, which takes no controller.
    pub fn erasable_volume(self, size: &str) -> Self {
        let run = self.namespace().provisioned_volume("Delete", size);
        let spec = json!({
            "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": size } },
            "volumeName": run.object("volume")["metadata"]["name"],
        });
        run.within(
            "claim",
            "persistentvolumeclaims",
            json!({ "metadata": { "name": "data" }, "spec": spec }),
        )
    }

    /// A provisioned volume with the policy Retain, once its claim has gone.
    pub fn released_volume(self, size: &str) -> Self {
        let claim = new_id();
        let run = self.provisioned(&claim, "Retain", size, json!({ "uid": claim }));
        run.report("volume", json!({ "phase": "Released" }));
        run
    }

    /// A claim, and the Retain volume that a provisioner then makes for it.
    pub fn provisioned_claim(self, size: &str) -> Self {
        let spec = json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": size } } });
        let claim = json!({ "metadata": { "name": "data" }, "spec": spec });
        let run = self.within("claim", "persistentvolumeclaims", claim);
        let uid = run.object("claim")["metadata"]["uid"].take();
        let run = run.provisioned(uid.as_str().unwrap(), "Retain", size, json!({ "uid": uid }));
        crate::eventually("the claim is bound", || {
            run.object("claim")["status"]["phase"] == "Bound"
        });
        run
    }

    fn provisioned(self, id: &str, reclaim_policy: &str, size: &str, mut claim: Value) -> Self {
        (claim["namespace"], claim["name"]) = (json!(self.id), json!("data"));
        let annotations = json!({ "pv.kubernetes.io/provisioned-by": DRIVER });
        let spec = json!({
            "capacity": { "storage": size }, "accessModes": ["ReadWriteOnce"], "claimRef": claim,
            "csi": { "driver": DRIVER, "volumeHandle": format!("disk-{id}"), "fsType": "ext4" },
            "persistentVolumeReclaimPolicy": reclaim_policy,
        });
        let metadata = json!({ "name": format!("pvc-{id}"), "annotations": annotations });
        self.with(
            "volume",
            "/api/v1/persistentvolumes",
            json!({ "metadata": metadata, "spec": spec }),
        )
    }

    /// All that a run in progress has in a cluster, which needs no controllers for it: a namespace,
    /// a Target, a Ready node, a volume bound to its claim, a pod that ended and one that runs.
    pub fn workload(self) -> Self {
        let run = self.namespace().target().ready_node().volume();
        let spec = json!({
            "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } },
            "volumeName": format!("scratch-{}", run.id),
        });
        let claim = json!({ "metadata": { "name": "data" }, "spec": spec });
        let run = run.within("claim", "persistentvolumeclaims", claim);
        for kind in ["volume", "claim"] {
            run.report(kind, json!({ "phase": "Bound" }));
        }
        run.pod_with("prepare", json!({ "phase": "Succeeded" }))
            .pod_with("train", json!({ "phase": "Running" }))
    }
}
