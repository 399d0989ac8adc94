//! `docs/sidecar.md`, beside a stand-in for oc-datacenter that must stay in its Service throughout.

use std::fs;

use serde_json::{Value, json};

use crate::machine::for_guest;
use crate::node::{is_ready, log, name, pods, restarts};
use crate::operator::{NEXT, Operator, Page, VERSION};
use crate::{passed, until};

const SECRETS: &str = "/api/v1/namespaces/opencloud/secrets";

pub fn check(operator: &Operator) {
    let (page, site) = (Page::read("sidecar"), &operator.site);
    let cluster = &*site.cluster;
    let overlay = cluster.datacenter_kustomization();
    let without = fs::read_to_string(overlay.join("kustomization.yaml")).unwrap();
    fs::rename(overlay, operator.directory.join("site")).unwrap();
    operator
        .run("kubectl apply -k site; kubectl expose -n opencloud deploy/oc-datacenter --port 80");

    let pod = || match &pods(cluster, "opencloud")[..] {
        [only] => only.clone(),
        _ => Value::Null,
    };
    let is_serving = |pod: &Value| {
        let slices = cluster.list("/apis/discovery.k8s.io/v1/namespaces/opencloud/endpointslices");
        let mut endpoints = slices.iter().filter_map(|it| it["endpoints"].as_array()).flatten();
        is_ready(pod)
            && endpoints
                .any(|it| it["targetRef"]["name"] == name(pod) && it["conditions"]["ready"] == true)
    };
    let log = || pods(cluster, "opencloud").iter().map(|pod| log(cluster, pod)).collect::<String>();
    until("sidecar: oc-datacenter serves", || is_serving(&pod()));

    site.set("kubernetes.kubeconfig", Value::Null);
    let settings = for_guest(&site.settings_file());
    operator.write("watchdog.toml", &settings);
    let dry = without.replace("namespace: opencloud\n", "") + &page.code("Install", "yaml");
    let live = dry.replace("[oc-watchdog]", "[oc-watchdog, oc-watchdog/live]");
    let follow = |heading: &str| {
        let kustomization = match heading {
            "Install" | "Clean up" => &dry,
            "Go live" => &live,
            "Upgrade" => &live.replace(VERSION, NEXT),
            _ => &without,
        };
        operator.write("site/kustomization.yaml", kustomization);
        operator.run(&page.commands(heading));
    };
    operator.go_live(&page, follow, log);

    let kept = site.run().finished().bucket().account().keep("bucket", "true");
    let clean_up = page.commands("Clean up");
    let explain = format!("{}\nocw explain -o json {}", clean_up.lines().next().unwrap(), kept.id);
    until("sidecar: the live pod serves", || is_serving(&pod()));
    assert!(operator.run(&explain).contains("keep_marker"));
    assert_eq!(restarts(&pod()), 0);
    passed("sidecar: explain fits beside the daemon, which has never restarted");

    operator.run(
        "kubectl delete -n opencloud secret oc-watchdog oc-watchdog-token
        kubectl delete -n opencloud pods --all",
    );
    until("sidecar: a new pod serves without either Secret", || is_serving(&pod()));
    let secret = |extra: &str| {
        let files = json!({ "watchdog.toml": settings.clone() + extra });
        json!({ "metadata": { "name": "oc-watchdog" }, "stringData": files })
    };
    cluster.create(SECRETS, secret("retention.buckets = '7d'"));
    until("sidecar: it idles over a wrong setting", || {
        log().contains("did you mean retention.bucket?")
    });
    let idle = pod();
    assert!(is_serving(&idle));
    cluster.patch(&format!("{SECRETS}/oc-watchdog"), secret(""));
    operator.run("kubectl apply -k site");
    operator.until_it_deletes("sidecar: corrected and with a new token, it works");
    assert_eq!((name(&pod()), restarts(&pod())), (name(&idle), 0));

    operator.copy_next_image(&page);
    follow("Upgrade");
    until("sidecar: an upgrade replaces the pod", || {
        let image = format!("registry.example.org/oc-watchdog:{NEXT}");
        let pods = cluster.list("/api/v1/namespaces/opencloud/pods");
        pods.iter().all(|pod| pod["spec"]["containers"][1]["image"] == image && is_serving(pod))
    });
    operator.until_it_deletes("sidecar: it is still live");

    follow("Uninstall");
    until("sidecar: oc-datacenter serves alone", || {
        let pod = pod();
        is_serving(&pod) && !pod["spec"].to_string().contains("oc-watchdog")
    });
    operator.until_uninstalled(&page);
    operator.run("kubectl delete -n opencloud deploy/oc-datacenter");
}
