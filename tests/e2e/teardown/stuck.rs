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

fn site_that_waits_for_no_pod() -> Site {
    let site = Site::shared();
    site.set("retention.in_use", "0s");
    site
}

fn unsticking(site: &Site, after: &str) {
    site.set("admiralty.unstick_after", after);
    site.log_in(&site.cluster.url, User::Unsticker);
}

#[test]
fn foreign_finalizers_and_pods_are_named_and_never_forced() {
    let site = site_that_waits_for_no_pod();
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
    until_explained(&site, &on_real_node, "pod step is waiting for node worker-1")
        .prints("--grace-period=0");
    let result = site.json("scan --apply").exits(0).prints(FOREIGN);
    assert_eq!(result.lines(&on_namespace), ["namespace pending stuck"]);
    assert_eq!(on_content.object("configmap")["metadata"]["finalizers"], json!([FOREIGN]));
    assert_eq!(on_real_node.left(), ["namespace…", "pod…"]);
    assert_eq!(on_ready_node.left(), ["namespace…", "node", "pod…"]);
}

#[test]
fn admiraltys_hold_is_broken_only_with_the_setting_and_in_its_time() {
    let site = site_that_waits_for_no_pod();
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

/// Runs the commands that `explain` gives for removing finalizers, as an operator would paste them.
fn follow_remedies(site: &Site, explanation: &Outcome) {
    let programs = [tools::CURRENT.program("kubectl"), tools::JQ.program("jq")];
    let path =
        std::env::join_paths(programs.iter().filter_map(|program| program.parent())).unwrap();
    let quoted = explanation.stdout.split('`').skip(1).step_by(2);
    for remedy in
        quoted.filter(|text| text.contains("kubectl patch") || text.contains("/finalize "))
    {
        let mut shell = command("/bin/sh");
        shell.env("PATH", &path).env("KUBECONFIG", &site.cluster.admin_kubeconfig);
        output_of(shell.args(["-c", remedy]));
    }
}

#[test]
fn every_kind_names_its_finalizers_with_a_remedy_that_works() {
    let site = site_that_waits_for_no_pod();
    site.set("kubernetes.stuck_after", "0s");
    let run = || site.run().finished();
    let held = json!({ "finalizers": [FOREIGN, "backup.example.org/index"] });
    let runs = [
        ("volume", run().volume()),
        ("node", run().dead_node()),
        ("binding", run().namespace().source()),
        ("source", run().namespace().source()),
        ("target", run().namespace().target()),
        ("claim", run().namespace().volume().claim()),
        ("pod", run().namespace().pod_on("step", None, &[])),
    ]
    .map(|(kind, run)| (kind, run.metadata(kind, held.clone())));
    site.watchdog("scan --apply").exits(0);

    for (kind, run) in &runs {
        // Kubernetes puts finalizers of its own on some kinds, and takes them off in its own time.
        eventually("only the foreign finalizers hold it", || {
            let metadata = run.object(kind)["metadata"].take();
            metadata["deletionTimestamp"].is_string()
                && metadata["finalizers"] == held["finalizers"]
        });
        follow_remedies(&site, &until_explained(&site, run, &format!("{FOREIGN} on {kind} ")));
    }
    site.settle();
    runs.iter().for_each(|(_, run)| run.assert_gone());
}

#[test]
fn a_finalizer_in_a_namespaces_spec_has_a_remedy_that_works() {
    let site = Site::shared();
    let run = site.run().finished();
    let namespace = json!({ "metadata": { "name": run.id }, "spec": { "finalizers": [FOREIGN] } });
    let run = run.with("namespace", "/api/v1/namespaces", namespace);
    site.watchdog("scan --apply").exits(0);
    eventually("Kubernetes has done its part", || {
        run.object("namespace")["spec"]["finalizers"] == json!([FOREIGN])
    });
    follow_remedies(&site, &until_explained(&site, &run, &format!("{FOREIGN} on the namespace")));
    eventually("it is gone", || run.is_gone());
}

#[test]
fn a_proxy_pod_that_no_condition_names_is_named_with_its_finalizer() {
    let site = site_that_waits_for_no_pod();
    let run = site.run().finished().namespace().dead_node().proxy_pod();
    site.watchdog("scan --apply").exits(0);
    eventually("the pod is being deleted", || run.left() == ["namespace…", "pod…"]);
    let explanation = until_explained(&site, &run, &format!("finalizer {ADMIRALTYS} on pod proxy"));
    follow_remedies(&site, &explanation.prints("admiralty.unstick_after"));
    eventually("it is gone", || run.is_gone());
}
