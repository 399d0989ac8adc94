//! Teardowns beside a stand-in for Admiralty, which does what version 0.17 was seen to do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock};

use crate::prelude::*;

const TARGETS: &str = "/apis/multicluster.admiralty.io/v1alpha1/targets";
const MAY_BE_LEFT: &str = "the delegates of 1 proxy pod, such as proxy, may be left";

/// By namespace: a Target's spec, and whether the agent can use it.
type Targets = BTreeMap<String, (Value, bool)>;

struct Admiralty {
    site: Site,
    runs: Vec<Run>,
    /// The Targets as they were when the agent last started. It never reads them again.
    loaded: Targets,
    /// The runs that have a delegate pod in the other cluster.
    delegates: BTreeSet<String>,
    restarts: usize,
    is_down: bool,
}

impl Admiralty {
    /// It acts before each of the watchdog's calls, and so misses none of its changes.
    fn beside(site: &Site, runs: &[Run]) -> (Arc<Mutex<Self>>, Proxy) {
        Self::beside_with(site, runs, |_| None)
    }

    /// The same, and `rule` may then answer the call in the API server's place.
    fn beside_with(
        site: &Site,
        runs: &[Run],
        rule: impl Fn(&Call) -> Option<Reply> + Send + Sync + 'static,
    ) -> (Arc<Mutex<Self>>, Proxy) {
        let with_pod = runs.iter().filter(|run| run.made().any(|(kind, _)| kind == "pod"));
        let delegates = with_pod.map(|run| run.id.clone()).collect();
        let (site, runs, loaded) = (site.clone(), runs.to_vec(), Targets::new());
        let mut admiralty = Self { site, runs, loaded, delegates, restarts: 0, is_down: false };
        admiralty.loaded = admiralty.targets();
        let (proxy, admiralty) = (admiralty.site.proxy_cluster(), Arc::new(Mutex::new(admiralty)));
        let acting = Arc::clone(&admiralty);
        proxy.meddle(move |call| {
            acting.lock().unwrap().act();
            rule(call)
        });
        (admiralty, proxy)
    }

    fn targets(&self) -> Targets {
        // Listed first, so that a Secret which goes after its Target is never seen to go before it.
        let secrets = self.site.cluster.list("/api/v1/secrets");
        let read = |target: Value| {
            let (namespace, spec) = (&target["metadata"]["namespace"], &target["spec"]);
            let has_secret = secrets.iter().any(|secret| {
                secret["metadata"]["namespace"] == *namespace
                    && secret["metadata"]["name"] == spec["kubeconfigSecret"]["name"]
            });
            (
                namespace.as_str().unwrap().to_owned(),
                (spec.clone(), has_secret || spec["self"] == true),
            )
        };
        self.site.cluster.list(TARGETS).into_iter().map(read).collect()
    }

    /// A change to a Target or to its Secret restarts the agent at once. A deleted Target does not.
    fn act(&mut self) {
        if self.targets().iter().any(|(namespace, now)| self.loaded.get(namespace) != Some(now)) {
            self.restart();
        }
        if !self.is_down {
            self.remove_delegates();
        }
    }

    /// A delegate is removed once its proxy pod is being deleted or is absent, if its Target is loaded.
    fn remove_delegates(&mut self) {
        let mut with_proxy = BTreeSet::new();
        for pod in self.site.cluster.list("/api/v1/pods") {
            let pod = &pod["metadata"];
            let [namespace, name] = ["namespace", "name"].map(|field| pod[field].as_str().unwrap());
            if pod["deletionTimestamp"].is_null() {
                with_proxy.insert(namespace.to_owned());
            } else if pod["finalizers"].is_array() {
                let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
                self.site.cluster.patch(&path, json!({ "metadata": { "finalizers": null } }));
            }
        }
        let is_served = |id| self.loaded.get(id).is_some_and(|(_, is_usable)| *is_usable);
        let left = self.delegates.iter().filter(|id| with_proxy.contains(*id) || !is_served(*id));
        self.delegates = left.cloned().collect();
    }

    /// What happens every 30 seconds, for as long as the cluster has any Target.
    fn resync(&mut self) {
        let targets = self.targets();
        if !targets.is_empty() && targets != self.loaded {
            self.restart();
        }
    }

    /// Only then does a deleted Target's node stop being Ready.
    fn restart(&mut self) {
        (self.loaded, self.restarts) = (self.targets(), self.restarts + 1);
        let is_served =
            |run: &&Run| self.loaded.get(&run.id).is_some_and(|(_, is_usable)| *is_usable);
        for run in self.runs.iter().filter(|run| !is_served(run)) {
            let status =
                json!({ "status": { "conditions": [{ "type": "Ready", "status": "Unknown" }] } });
            self.site.cluster.admin.request(
                "PATCH",
                &format!("{}/status", run.path("node")),
                &status,
            );
        }
    }
}

fn site() -> Site {
    let site = Site::on(Mongo::shared(), Cluster::start(ClusterOptions::default()));
    site.set("retention.in_use", "0s");
    site
}

fn sending(run: Run) -> Run {
    run.namespace().target().ready_node().proxy_pod()
}

#[test]
fn a_sweep_leaves_nothing_in_either_cluster_and_costs_a_live_neighbour_one_restart() {
    let site = site();
    let live = sending(site.run().running());
    let finished = several(10, || sending(site.run().finished()));
    let (admiralty, _proxy) =
        Admiralty::beside(&site, &[&finished[..], std::slice::from_ref(&live)].concat());

    let result = site.json("scan --apply").exits(0);
    assert!(!result.mentions(MAY_BE_LEFT), "{result}");
    assert_eq!(
        result.lines(&finished[0]),
        ["target gone", "namespace pending", "pod gone", "node pending target_remains"]
    );
    admiralty.lock().unwrap().resync();
    site.settle();
    finished.iter().for_each(Run::assert_gone);
    live.assert_intact();
    let admiralty = admiralty.lock().unwrap();
    assert_eq!((admiralty.restarts, &admiralty.delegates), (1, &[live.id.clone()].into()));
}

#[test]
fn the_nodes_go_when_the_clusters_last_targets_do_even_if_they_point_at_the_cluster_itself() {
    let site = site();
    for spec in [json!({}), json!({ "self": true, "kubeconfigSecret": null })] {
        let runs = several(3, || sending(site.run().finished()));
        runs.iter().for_each(|run| site.cluster.patch(run.path("target"), json!({ "spec": spec })));
        let (admiralty, proxy) = Admiralty::beside(&site, &runs);
        site.watchdog("scan --apply").exits(0);
        site.settle();
        runs.iter().for_each(Run::assert_gone);
        let admiralty = admiralty.lock().unwrap();
        assert_eq!(
            (admiralty.restarts, admiralty.delegates.len(), proxy.count("PATCH", "")),
            (1, 0, 1)
        );
    }
}

#[test]
fn the_last_target_is_emptied_only_after_its_namespaces_delete_and_its_node_is_deleted() {
    let site = site_with_own_cluster();
    for spec in [json!({}), json!({ "self": true, "kubeconfigSecret": null })] {
        let run = site.run().finished().namespace().target().ready_node();
        site.cluster.patch(run.path("target"), json!({ "spec": spec }));
        let (admiralty, proxy) = Admiralty::beside(&site, std::slice::from_ref(&run));
        for _ in 0..2 {
            site.watchdog("scan --apply").exits(0);
        }
        let expected = [
            ("DELETE", "namespace"),
            ("PATCH", "target"),
            ("DELETE", "target"),
            ("DELETE", "node"),
        ];
        assert_eq!(
            changes(&proxy),
            expected.map(|(method, kind)| format!("{method} {}", run.path(kind)))
        );
        assert_eq!(run.left(), ["namespace…", "kubeconfig"]);
        assert_eq!(admiralty.lock().unwrap().restarts, 1);
    }
}

/// Tears down the run that has the cluster's last Target. `answer` replies to the first delete, and
/// to each retry of it, in the API server's place. The Target must come through unchanged.
fn spare_the_last_target(
    answer: impl Fn(&Site, &Run, &Watchdog) -> Option<Reply> + Send + Sync + 'static,
) -> (Run, Outcome) {
    let site = site_with_own_cluster();
    let run = site.run().finished().namespace().target().ready_node();
    let (before, scan) = (run.object("target"), Arc::new(OnceLock::new()));
    let (racer, first) = ((site.clone(), run.clone(), Arc::clone(&scan)), OnceLock::new());
    let (admiralty, proxy) =
        Admiralty::beside_with(&site, std::slice::from_ref(&run), move |call| {
            let (site, run, scan) = &racer;
            let is_first =
                call.method == "DELETE" && *first.get_or_init(|| call.path.clone()) == call.path;
            is_first.then(|| answer(site, run, scan.wait()))?
        });
    let result =
        scan.get_or_init(|| Watchdog::start(site.command("scan --apply --output json"))).finish();

    assert_eq!(run.object("target"), before);
    run.assert_intact();
    assert_eq!(deleted(&proxy), [run.path("namespace")]);
    let mut admiralty = admiralty.lock().unwrap();
    admiralty.resync();
    assert_eq!(admiralty.restarts, 0);
    (run, result)
}

fn spared_with(namespace: &str) -> [&str; 3] {
    ["target kept with_namespace", namespace, "node pending target_remains"]
}

/// Asks for a retry after longer than a clearance lasts.
fn try_later() -> Option<Reply> {
    let mut reply = refusal(429, "too many requests")?;
    reply.headers.insert("retry-after", 3.into());
    Some(reply)
}

#[test]
fn the_last_target_is_unchanged_when_its_namespaces_delete_is_refused() {
    let (run, result) = spare_the_last_target(|_, _, _| refusal(403, "denied by a policy"));
    assert_eq!(result.exits(1).lines(&run), spared_with("namespace failed failed"));
}

#[test]
fn the_last_target_is_unchanged_when_a_keep_comes_just_before_its_namespaces_delete() {
    let (run, result) = spare_the_last_target(|site, run, _| {
        site.watchdog(&format!("keep {} --for 1d", run.id)).exits(0);
        None
    });
    assert_eq!(result.exits(0).lines(&run), spared_with("namespace superseded changed"));
}

#[test]
fn the_last_target_is_unchanged_when_a_new_run_starts_just_before_its_namespaces_delete() {
    let (run, result) = spare_the_last_target(|_, run, _| {
        run.clone().running();
        try_later()
    });
    assert_eq!(result.exits(0).lines(&run), spared_with("namespace kept live"));
}

#[test]
fn the_last_target_is_unchanged_when_the_watchdog_is_killed_just_before_its_namespaces_delete() {
    let (_, result) = spare_the_last_target(|_, _, scan| {
        scan.process.kill();
        refusal(503, "the call never arrived")
    });
    assert_eq!(result.code, None);
}

#[test]
fn a_proxy_pod_without_a_finalizer_is_deleted_before_its_target() {
    let site = site_with_own_cluster();
    site.set("retention.in_use", "0s");
    let run = site.run().finished().namespace().target().ready_node();
    let spec = json!({
        "schedulerName": "admiralty-proxy", "nodeName": run.node_name(),
        "containers": [{ "name": "main", "image": "step" }], "terminationGracePeriodSeconds": 0,
    });
    let pods = format!("{}/pods", run.path("namespace"));
    let run = run.with("pod", &pods, json!({ "metadata": { "name": "proxy" }, "spec": spec }));
    let (admiralty, proxy) = Admiralty::beside(&site, std::slice::from_ref(&run));
    assert_eq!(admiralty.lock().unwrap().delegates.len(), 1);

    site.watchdog("scan --apply").exits(0);
    assert_eq!(deleted(&proxy), ["pod", "namespace", "target"].map(|kind| run.path(kind)));
    assert_eq!(admiralty.lock().unwrap().delegates.len(), 0);
}

#[test]
fn a_node_that_is_still_ready_just_after_its_teardown_is_waited_for_and_needs_nobody() {
    let site = site();
    let run = site.run().finished().namespace().target().ready_node();
    let daemon = site.daemon();
    eventually("only the node is left", || run.left() == ["node"]);
    daemon.until_scanned(2);
    assert!(!daemon.log().contains("node_ready"), "{}", daemon.log());
    assert_eq!(site.json("scan").exits(0).lines(&run), ["node pending agent_restarting"]);
    daemon.stop().exits(0);

    site.shift_time().set(30);
    site.watchdog("scan").exits(0).prints("kubectl rollout restart");
}

#[test]
fn an_agent_that_is_down_is_waited_for_until_its_proxy_pod_is_stuck() {
    let site = site();
    site.set_short_timeout("4s");
    let run = sending(site.run().finished());
    let (admiralty, _proxy) = Admiralty::beside(&site, std::slice::from_ref(&run));
    admiralty.lock().unwrap().is_down = true;
    for status in ["deferred", "pending"] {
        let result = site.json("scan --apply").exits(0);
        assert_eq!(
            result.lines(&run)[..2],
            ["target", "namespace"].map(|it| format!("{it} {status} proxy_pod_remains"))
        );
        assert!(!result.mentions(MAY_BE_LEFT), "{result}");
    }
    site.set("kubernetes.stuck_after", "1s");
    site.watchdog("scan").exits(0).complains(MAY_BE_LEFT);
    site.set("kubernetes.stuck_after", "1h");

    admiralty.lock().unwrap().is_down = false;
    site.watchdog("scan --apply").exits(0);
    site.settle();
    run.assert_gone();
    assert_eq!(admiralty.lock().unwrap().delegates.len(), 0);
}

#[test]
fn a_proxy_pod_that_its_controller_would_replace_goes_after_its_namespace() {
    let site = site_with_own_cluster();
    site.set("retention.in_use", "0s");
    let owner = json!({ "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": new_id(), "controller": true });
    let run = sending(site.run().finished()).metadata("pod", json!({ "ownerReferences": [owner] }));
    let proxy = site.proxy_cluster();
    site.watchdog("scan --apply").exits(0).complains(MAY_BE_LEFT);
    assert_eq!(deleted(&proxy), ["namespace", "target", "pod"].map(|kind| run.path(kind)));
}

#[test]
fn a_user_who_may_neither_delete_pods_nor_patch_targets_goes_on_and_is_told_what_may_be_left() {
    let site = site_with_own_cluster();
    site.set("retention.in_use", "0s");
    let (run, proxy) = (sending(site.run().finished()), site.proxy_cluster());
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/oc-watchdog";
    let mut rules: Vec<Value> =
        serde_json::from_value(site.cluster.get(role).unwrap()["rules"].take()).unwrap();
    rules.retain(|rule| ![json!(["pods"]), json!(["targets"])].contains(&rule["resources"]));
    site.cluster.patch(role, json!({ "rules": rules }));
    eventually("doctor names them", || site.json("doctor").mentions("delete pods, patch targets"));

    site.watchdog("scan --apply").exits(0).complains(MAY_BE_LEFT).complains("deploy/rbac.yaml");
    assert_eq!(deleted(&proxy), ["namespace", "target"].map(|kind| run.path(kind)));
}

#[test]
fn the_right_to_patch_targets_can_only_empty_one() {
    let site = Site::shared();
    let run = site.run().namespace().target();
    let watchdog = Client::new(&site.cluster.url, Some(&User::Watchdog.token()));
    let try_out = |secret: Value| {
        let patch = json!({ "spec": { "kubeconfigSecret": secret } });
        watchdog.request("PATCH", &format!("{}?dryRun=All", run.path("target")), &patch).status
    };
    eventually("the policy is in force", || try_out(json!({ "name": "another" })) == 422);
    assert_eq!(try_out(Value::Null), 200);
}

fn deleted(proxy: &Proxy) -> Vec<String> {
    let deletes = proxy.calls().into_iter().filter(|call| call.method == "DELETE");
    deletes.map(|call| call.path.trim_end_matches('?').to_owned()).collect()
}

/// The method and the path of each delete and patch.
fn changes(proxy: &Proxy) -> Vec<String> {
    let changes = proxy.writes().into_iter().filter(|call| call.method != "POST");
    changes
        .map(|call| format!("{} {}", call.method, call.path.split('?').next().unwrap()))
        .collect()
}
