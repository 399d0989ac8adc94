//! A run: its records, and the resources that oc-datacenter and Admiralty would make for it.

use mongodb::bson::{Bson, DateTime, Document, doc};
use serde_json::{Value, json};

use crate::{LOCAL_PEER, Site, eventually, new_id, wait};

const ADMIRALTY: &str = "multicluster.admiralty.io/v1alpha1";

/// With OpenCloud's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Draft = 0,
    Scheduled = 1,
    Started = 2,
    Failure = 3,
    Success = 4,
    Forgotten = 5,
    Delayed = 6,
    Cancelled = 7,
    InPreparation = 8,
}

impl From<State> for Bson {
    fn from(state: State) -> Self {
        Self::Int32(state as i32)
    }
}

pub fn minutes_from_now(minutes: i64) -> DateTime {
    DateTime::from_millis(DateTime::now().timestamp_millis() + minutes * 60_000)
}

#[derive(Clone)]
pub struct Run {
    pub id: String,
    pub(crate) site: Site,
    /// What was made for it: a kind, and an API path or a name in MinIO.
    made: Vec<(&'static str, String)>,
}

impl State {
    pub fn of(record: &Document) -> Self {
        use State::*;
        let all = [
            Draft,
            Scheduled,
            Started,
            Failure,
            Success,
            Forgotten,
            Delayed,
            Cancelled,
            InPreparation,
        ];
        let state = record.get("state");
        all.into_iter().find(|it| state == Some(&(*it).into())).expect("a known state")
    }
}

/// Records. Unless told otherwise, they start ten minutes ago, last an hour and are for this peer.
impl Run {
    pub(crate) fn new(site: Site, id: &str) -> Self {
        Self { id: id.to_owned(), site, made: Vec::new() }
    }

    pub fn booking(self, state: State) -> Self {
        self.booking_with(state, -10, doc! {})
    }

    pub fn storage_booking(self, state: State) -> Self {
        self.booking_with(state, -10, doc! { "resource_type": 3 })
    }

    /// One that starts in so many minutes, with `fields` laid over the usual ones.
    pub fn booking_with(self, state: State, starts_in: i64, fields: Document) -> Self {
        let mut booking = self.booking_document(state, starts_in);
        booking.extend(fields);
        self.site.insert("booking", booking);
        self
    }

    pub fn booking_document(&self, state: State, starts_in: i64) -> Document {
        doc! {
            "_id": new_id(), "executions_id": &self.id, "state": state,
            "expected_start_date": minutes_from_now(starts_in),
            "expected_end_date": minutes_from_now(starts_in + 60),
            "resource_type": 4, "resource_id": "compute", "dest_peer_id": LOCAL_PEER,
        }
    }

    pub fn execution(self, state: State) -> Self {
        self.execution_at(state, -10)
    }

    pub fn execution_at(self, state: State, starts_in: i64) -> Self {
        self.site.insert("workflow_execution", self.execution_document(state, starts_in));
        self
    }

    pub fn execution_document(&self, state: State, starts_in: i64) -> Document {
        let date = minutes_from_now(starts_in);
        doc! { "_id": new_id(), "executions_id": &self.id, "state": state, "execution_date": date }
    }

    /// An execution and a storage booking, both SUCCESS.
    pub fn finished(self) -> Self {
        self.execution(State::Success).storage_booking(State::Success)
    }

    /// Gives every record this state.
    pub fn turn(&self, state: State) {
        for collection in ["workflow_execution", "booking"] {
            self.site.update(
                collection,
                doc! { "executions_id": &self.id },
                doc! { "state": state },
            );
        }
    }

    pub fn bookings(&self) -> Vec<Document> {
        self.site.find("booking", doc! { "executions_id": &self.id })
    }

    pub fn booking_states(&self) -> Vec<State> {
        self.bookings().iter().map(State::of).collect()
    }

    /// Its stored clock, if a scan has found it finished.
    pub fn clock(&self) -> Option<Document> {
        self.site.find("oc_watchdog_retention", doc! { "_id": &self.id }).pop()
    }

    pub fn journal(&self) -> Vec<Document> {
        self.site.find("oc_watchdog_journal", doc! { "group": &self.id })
    }
}

/// Resources.
impl Run {
    pub fn namespace(self) -> Self {
        let object = json!({ "metadata": { "name": self.id } });
        self.with("namespace", "/api/v1/namespaces", object)
    }

    /// The Secret and the ConfigMap through which a run reaches MinIO.
    pub fn minio_settings(self) -> Self {
        let object = json!({ "metadata": { "name": "minio" } });
        self.within("secret", "secrets", object.clone()).within("configmap", "configmaps", object)
    }

    /// With its kubeconfig Secret.
    pub fn target(self) -> Self {
        let spec = json!({ "kubeconfigSecret": { "name": "kubeconfig" } });
        self.within("kubeconfig", "secrets", json!({ "metadata": { "name": "kubeconfig" } }))
            .admiralty("target", "Target", spec)
    }

    /// With its ClusterRoleBinding.
    pub fn source(self) -> Self {
        let run = self.admiralty("source", "Source", json!({}));
        let uid = run.object("source")["metadata"]["uid"].take();
        let binding = json!({
            "metadata": {
                "name": format!("admiralty-source-{}-source-cluster-summary-viewer-5f3a", run.id),
                "ownerReferences": [{ "apiVersion": ADMIRALTY, "kind": "Source", "name": "source", "uid": uid }],
            },
            "roleRef": { "kind": "ClusterRole", "name": "admiralty-cluster-summary-viewer" },
        });
        run.with("binding", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding)
    }

    pub fn node_name(&self) -> String {
        format!("admiralty-{}-target-1c9e", self.id)
    }

    pub fn dead_node(self) -> Self {
        self.node("False")
    }

    pub fn ready_node(self) -> Self {
        self.node("True")
    }

    fn node(self, ready: &str) -> Self {
        let labels = json!({ "multicluster.admiralty.io/target-namespace": self.id });
        let status = json!({ "conditions": [{ "type": "Ready", "status": ready }] });
        let node =
            json!({ "metadata": { "name": self.node_name(), "labels": labels }, "status": status });
        self.with("node", "/api/v1/nodes", node)
    }

    /// The Retain volume `scratch-<id>`, with no claim left.
    pub fn volume(self) -> Self {
        let name = format!("scratch-{}", self.id);
        self.volume_named(&name, "Retain")
    }

    pub fn volume_named(self, name: &str, reclaim_policy: &str) -> Self {
        let spec = json!({
            "capacity": { "storage": "1Gi" }, "accessModes": ["ReadWriteOnce"],
            "csi": { "driver": "sandbox.example", "volumeHandle": format!("disk-{name}") },
            "persistentVolumeReclaimPolicy": reclaim_policy,
            "claimRef": { "namespace": self.id, "name": "data" },
        });
        self.with(
            "volume",
            "/api/v1/persistentvolumes",
            json!({ "metadata": { "name": name }, "spec": spec }),
        )
    }

    /// A claim, bound to the volume made before it.
    pub fn claim(self) -> Self {
        let spec = json!({
            "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } },
            "volumeName": self.object("volume")["metadata"]["name"],
        });
        let run = self.within(
            "claim",
            "persistentvolumeclaims",
            json!({ "metadata": { "name": "data" }, "spec": spec }),
        );
        eventually("the claim is bound", || run.object("claim")["status"]["phase"] == "Bound");
        run
    }

    pub fn pod(self, phase: &str) -> Self {
        let run = self.pod_on("step", None, &[]);
        run.site
            .cluster
            .patch(&format!("{}/status", run.path("pod")), json!({ "status": { "phase": phase } }));
        run
    }

    pub fn pod_on(self, name: &str, node: Option<&str>, finalizers: &[&str]) -> Self {
        let spec = json!({ "nodeName": node, "containers": [{ "name": "main", "image": "step" }], "terminationGracePeriodSeconds": 1 });
        self.within(
            "pod",
            "pods",
            json!({ "metadata": { "name": name, "finalizers": finalizers }, "spec": spec }),
        )
    }

    /// As Admiralty leaves one: on the virtual node, with its finalizer and no grace period.
    pub fn proxy_pod(self) -> Self {
        let metadata =
            json!({ "name": "proxy", "finalizers": ["multicluster.admiralty.io/target"] });
        let containers = json!([{ "name": "main", "image": "step" }]);
        let spec = json!({ "nodeName": self.node_name(), "containers": containers, "terminationGracePeriodSeconds": 0 });
        self.within("pod", "pods", json!({ "metadata": metadata, "spec": spec }))
    }

    pub fn bucket(self) -> Self {
        let name = self.id.clone();
        self.bucket_named(&name, false)
    }

    pub fn bucket_named(mut self, name: &str, object_lock: bool) -> Self {
        let create = self.site.storage().server.s3.create_bucket().bucket(name);
        wait(create.set_object_lock_enabled_for_bucket(object_lock.then_some(true)).send())
            .unwrap();
        self.made.push(("bucket", name.to_owned()));
        self
    }

    /// Puts an object into the bucket made before it.
    pub fn object_named(self, key: &str) -> Self {
        self.site.storage().server.put(self.path("bucket"), key);
        self
    }

    pub fn account(mut self) -> Self {
        self.made.push(("account", self.site.storage().account(&[&self.id])));
        self
    }

    /// All that a run can leave on a peer that submitted it, computed it and hosted its storage.
    pub fn everything(self) -> Self {
        let run = self.namespace().minio_settings().target().source().dead_node().volume().claim();
        run.bucket().object_named("results/model.bin").account()
    }

    /// Puts a keep marker on the resource of that kind.
    pub fn keep(self, kind: &str, value: &str) -> Self {
        if kind == "bucket" {
            let (bucket, tag) =
                (format!("s/{}", self.path(kind)), format!("oc-watchdog/keep={value}"));
            self.site.storage().server.mc(&["tag", "set", &bucket, &tag]);
            return self;
        }
        self.metadata(kind, json!({ "annotations": { "oc-watchdog/keep": value } }))
    }

    pub fn metadata(self, kind: &str, metadata: Value) -> Self {
        self.site.cluster.patch(self.path(kind), json!({ "metadata": metadata }));
        self
    }

    fn admiralty(self, label: &'static str, kind: &str, spec: Value) -> Self {
        let collection = format!("/apis/{ADMIRALTY}/namespaces/{}/{label}s", self.id);
        let object = json!({ "apiVersion": ADMIRALTY, "kind": kind, "metadata": { "name": label }, "spec": spec });
        self.with(label, &collection, object)
    }

    pub(crate) fn within(self, kind: &'static str, plural: &str, object: Value) -> Self {
        let collection = format!("/api/v1/namespaces/{}/{plural}", self.id);
        self.with(kind, &collection, object)
    }

    pub fn with(mut self, kind: &'static str, collection: &str, object: Value) -> Self {
        let created = self.site.cluster.create(collection, object);
        let path = format!("{collection}/{}", created["metadata"]["name"].as_str().unwrap());
        if kind == "volume" && self.site.cluster.has_controllers() {
            // That changes the volume's version, and a delete that was planned before is then withdrawn.
            eventually("the volume has a phase", || {
                self.site.cluster.get(&path).is_none_or(|it| it["status"]["phase"] != "Pending")
            });
        }
        self.made.push((kind, path));
        self
    }
}

/// What became of them, as the servers themselves tell it.
impl Run {
    /// The API path, or the name in MinIO, of the last resource of that kind.
    pub fn path(&self, kind: &str) -> &str {
        &self.made.iter().rfind(|(made, _)| *made == kind).unwrap().1
    }

    pub(crate) fn forget_last(&mut self, kind: &str) {
        self.made.remove(self.made.iter().rposition(|(made, _)| *made == kind).unwrap());
    }

    /// Each resource's kind and name.
    pub fn made(&self) -> impl Iterator<Item = (&str, &str)> {
        self.made.iter().map(|(kind, path)| (*kind, path.rsplit('/').next().unwrap()))
    }

    pub fn object(&self, kind: &str) -> Value {
        self.site.cluster.get(self.path(kind)).unwrap()
    }

    /// The kinds of what still exists, in the order of making. What is Terminating ends in `…`.
    pub fn left(&self) -> Vec<String> {
        let state = |(kind, path): &(&str, String)| match *kind {
            "bucket" => self.site.storage().server.has_bucket(path).then(|| kind.to_string()),
            "account" => self.site.storage().server.accepts(path).then(|| kind.to_string()),
            _ => {
                let going =
                    self.site.cluster.get(path)?["metadata"]["deletionTimestamp"].is_string();
                Some(format!("{kind}{}", if going { "…" } else { "" }))
            }
        };
        self.made.iter().filter_map(state).collect()
    }

    pub fn is_gone(&self) -> bool {
        self.left().is_empty()
    }

    pub fn is_intact(&self) -> bool {
        self.left().iter().eq(self.made.iter().map(|(kind, _)| kind))
    }

    #[track_caller]
    pub fn assert_gone(&self) {
        assert_eq!(self.left(), [""; 0], "of {}", self.id);
    }

    #[track_caller]
    pub fn assert_intact(&self) {
        assert!(self.is_intact(), "{} has only {:?} of {:?}", self.id, self.left(), self.made);
    }
}
