//! The kustomization, beside a stand-in for oc-datacenter that must stay in its Service throughout.

use sandbox::Site;
use serde_json::{Value, json};

use crate::machine::for_guest;
use crate::node::{is_ready, kubectl, log, name, pods, restarts};
use crate::{passed, until};

const SECRETS: &str = "/api/v1/namespaces/opencloud/secrets";

pub fn check(site: &Site) {
    let cluster = &*site.cluster;
    let namespace = cluster.deploy_sidecar();
    kubectl(cluster, "expose -n opencloud deploy/oc-datacenter --port 80");
    let pod = || pods(cluster, namespace).pop().unwrap_or_default();
    let is_serving = |pod: &Value| {
        let slices = cluster.list("/apis/discovery.k8s.io/v1/namespaces/opencloud/endpointslices");
        let mut endpoints = slices.iter().filter_map(|it| it["endpoints"].as_array()).flatten();
        is_ready(pod)
            && endpoints
                .any(|it| it["targetRef"]["name"] == name(pod) && it["conditions"]["ready"] == true)
    };
    let settings = |extra: &str| {
        let file = for_guest(&site.settings_file()) + extra;
        json!({ "metadata": { "name": "oc-watchdog" }, "stringData": { "watchdog.toml": file } })
    };
    site.set("kubernetes.kubeconfig", Value::Null);
    let run = site.run().finished().everything();

    until("sidecar: oc-datacenter serves without the settings Secret", || is_serving(&pod()));
    cluster.create(SECRETS, settings("retention.buckets = '7d'"));
    until("sidecar: it idles over a wrong setting", || {
        log(cluster, &pod()).contains("did you mean retention.bucket?")
    });
    assert!(is_serving(&pod()));
    run.assert_intact();

    cluster.patch(&format!("{SECRETS}/oc-watchdog"), settings(""));
    until("sidecar: corrected, it tears a run down", || run.is_gone());
    let kept = site.run().finished().bucket().account().keep("bucket", "true");
    let exec =
        "exec -n opencloud deploy/oc-datacenter -c oc-watchdog -- /oc-watchdog explain -o json";
    assert!(kubectl(cluster, &format!("{exec} {}", kept.id)).contains("keep_marker"));
    let first = pod();
    assert!(is_serving(&first) && restarts(&first) == 0);
    passed("sidecar: explain fits beside the daemon, which has never restarted");

    cluster.delete(&format!("{SECRETS}/oc-watchdog-token"));
    kubectl(cluster, &format!("delete -n opencloud pod {} --wait=false", name(&first)));
    until("sidecar: a new pod serves without the token Secret", || is_serving(&pod()));
    until("sidecar: it says that it has no cluster", || {
        log(cluster, &pod()).contains("Kubernetes")
    });
    assert_eq!(restarts(&pod()), 0);
    kubectl(cluster, "delete -n opencloud deploy/oc-datacenter --cascade=foreground");
}
