//! Pods with a sidecar, and the Events that outlast a pod. The sandbox runs no scheduler, so these
//! Events have the fields that kube-scheduler 1.34 writes.

use serde_json::{Value, json};

use crate::{Run, minutes_from_now, new_id};

impl Run {
    /// A Running pod whose init container has ended and whose container `proxy` runs. Its container
    /// `main` has exited with this code, or with `None` it still runs.
    pub fn pod_with_sidecar(self, restart_policy: &str, exit_code: Option<i32>) -> Self {
        let container = |name| json!({ "name": name, "image": name });
        let spec = json!({
            "initContainers": [container("init")], "containers": [container("main"), container("proxy")],
            "restartPolicy": restart_policy,
        });
        let run =
            self.within("pod", "pods", json!({ "metadata": { "name": "step" }, "spec": spec }));
        let now = run.object("pod")["metadata"]["creationTimestamp"].take();
        let status = |name, exit_code: Option<i32>| {
            let state = match exit_code {
                Some(code) => json!({ "terminated": { "exitCode": code, "finishedAt": now } }),
                None => json!({ "running": { "startedAt": now } }),
            };
            json!({ "name": name, "image": name, "imageID": "", "ready": exit_code.is_none(), "restartCount": 0, "state": state })
        };
        let status = json!({
            "phase": "Running", "initContainerStatuses": [status("init", Some(0))],
            "containerStatuses": [status("main", exit_code), status("proxy", None)],
        });
        run.site.cluster.patch(&format!("{}/status", run.path("pod")), json!({ "status": status }));
        run
    }

    /// All that is left of a pod that was scheduled in so many minutes from now, and then removed.
    pub fn scheduled_event(self, minutes: i64) -> Self {
        let note = format!("Successfully assigned {}/job to worker", self.id);
        self.event(
            minutes,
            json!({ "type": "Normal", "action": "Binding", "reason": "Scheduled", "note": note }),
        )
    }

    /// The same for a pod that never got a node.
    pub fn failed_scheduling_event(self, minutes: i64) -> Self {
        let note = "no nodes available to schedule pods";
        self.event(minutes, json!({ "type": "Warning", "action": "Scheduling", "reason": "FailedScheduling", "note": note }))
    }

    fn event(self, minutes: i64, mut event: Value) -> Self {
        let millis = minutes_from_now(minutes).timestamp_millis();
        let whole_seconds = mongodb::bson::DateTime::from_millis(millis / 1000 * 1000);
        let time = whole_seconds.try_to_rfc3339_string().unwrap();
        let name = format!("job.{:x}", millis * 1_000_000);
        event["metadata"] = json!({ "name": name });
        event["eventTime"] = json!(time.replace('Z', ".000000Z"));
        event["reportingController"] = json!("default-scheduler");
        event["reportingInstance"] = json!("default-scheduler-control-plane");
        event["regarding"] = json!({ "apiVersion": "v1", "kind": "Pod", "namespace": self.id, "name": "job", "uid": new_id() });
        let collection = format!("/apis/events.k8s.io/v1/namespaces/{}/events", self.id);
        let run = self.with("event", &collection, event);

        // The API server sets the creation time from the host's clock, so it is changed in etcd,
        // which holds Events in the core group's form.
        let cluster = &run.site.cluster;
        let mut stored =
            cluster.get(&format!("/api/v1/namespaces/{}/events/{name}", run.id)).unwrap();
        stored["metadata"]["creationTimestamp"] = json!(time);
        stored["metadata"]["resourceVersion"].take();
        cluster.etcd.put([(format!("/registry/events/{}/{name}", run.id), stored.to_string())]);
        assert_eq!(run.object("event")["metadata"]["creationTimestamp"], time);
        run
    }
}
