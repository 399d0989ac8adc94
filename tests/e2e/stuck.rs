//! Namespaces that stay Terminating: what holds them is named, and only Admiralty's hold is broken.

use crate::prelude::*;

const ADMIRALTYS: &str = "multicluster.admiralty.io/target";
const FOREIGN: &str = "backup.example.org/snapshot";

#[track_caller]
fn until_explained(site: &Site, run: &Run, blocker: &str) -> Outcome {
    let explain = || site.watchdog(&format!("explain {}", run.id)).exits(0);
    eventually(blocker, || explain().stdout.contains(blocker));
    explain()
}

fn unsticking(site: &Site, after: &str) {
    site.set("admiralty.unstick_after", after);
    site.log_in(&site.cluster.url, User::Unsticker);
}

#[test]
fn foreign_finalizers_and_pods_are_named_and_never_forced() {
    let site = Site::shared();
    unsticking(&site, "0s");
    site.set("kubernetes.stuck_after", "0s");
    let run = || site.run().finished().namespace();
    let on_namespace = run().metadata("namespace", json!({ "finalizers": [FOREIGN] }));
    let on_content = run()
        .minio_settings()
        .metadata("configmap", json!({ "finalizers": [ADMIRALTYS, FOREIGN] }));
    let on_real_node = run().pod_on("step", Some("worker-1"), &[]);
    let on_ready_node = run().ready_node();
    let on_ready_node = on_ready_node.clone().pod_on("step", Some(&on_ready_node.node_name()), &[]);
    site.watchdog("scan --apply").exits(0);

    until_explained(&site, &on_namespace, &format!("finalizer {FOREIGN} on the namespace"))
        .prints("kubectl edit");
    until_explained(&site, &on_content, &format!("{FOREIGN} in 1 resource"));
    until_explained(&site, &on_real_node, "pod step waits for node worker-1")
        .prints("--grace-period=0");
    let result = site.json("scan --apply").exits(0).prints(FOREIGN);
    assert_eq!(result.lines(&on_namespace), ["namespace pending stuck"]);
    assert_eq!(on_content.object("configmap")["metadata"]["finalizers"], json!([FOREIGN]));
    assert_eq!(on_real_node.left(), ["namespace…", "pod…"]);
    assert_eq!(on_ready_node.left(), ["namespace…", "node", "pod…"]);
}

#[test]
fn admiraltys_hold_is_broken_only_with_the_setting_and_in_its_time() {
    let site = Site::shared();
    let held = |run: Run| {
        let run = run
            .namespace()
            .dead_node()
            .minio_settings()
            .metadata("secret", json!({ "finalizers": [ADMIRALTYS] }));
        let node = run.node_name();
        run.pod_on("proxy", Some(&node), &[ADMIRALTYS])
    };
    let (run, live) = (held(site.run().finished()), held(site.run().booking(Started)));
    site.cluster.delete(live.path("namespace"));
    site.log_in(&site.cluster.url, User::Unsticker);
    site.watchdog("scan --apply").exits(0);
    // Kubernetes deletes nothing else in a namespace until its pods have gone.
    let stuck = ["namespace…", "secret", "configmap", "pod…"];
    eventually("the rest has gone", || run.left() == stuck);
    until_explained(&site, &run, "admiralty.unstick_after");

    site.watchdog("scan --apply").exits(0);
    unsticking(&site, "1h");
    site.watchdog("scan --apply").exits(0);
    assert_eq!((run.left(), run.journal().len()), (stuck.map(String::from).into(), 2));

    unsticking(&site, "1s");
    site.settle();
    run.assert_gone();
    assert_eq!(outcomes(&run), ["done"; 5]);
    assert_eq!(live.left(), ["namespace…", "node", "secret", "configmap", "pod…"]);
}

#[test]
fn a_dead_api_service_is_named() {
    let site = Site::on(Mongo::shared(), Cluster::start(ClusterOptions::default()));
    site.set("kubernetes.stuck_after", "0s");
    site.cluster.create("/apis/apiregistration.k8s.io/v1/apiservices", json!({
        "metadata": { "name": "v1.metrics.example.org" },
        "spec": {
            "group": "metrics.example.org", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
            "service": { "namespace": "default", "name": "missing" }, "insecureSkipTLSVerify": true,
        },
    }));
    let run = site.run().finished().namespace();
    site.watchdog("scan --apply").exits(0);
    until_explained(&site, &run, "metrics.example.org/v1").prints("kubectl get apiservice");
    site.watchdog("scan --apply").exits(0).prints("an APIService does not answer");
    assert_eq!(run.left(), ["namespace…"]);
}
