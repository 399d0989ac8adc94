//! What is in `deploy/`, as far as it can be proved without a container engine. The roles and the
//! MinIO policy are not tested here, because every other test runs under them.

use std::fs;

use crate::prelude::*;

const SECRETS: &str = "/api/v1/namespaces/opencloud/secrets";
const LIVE: &str = "oc-watchdog, oc-watchdog/live";
const TOKEN: &str = "/api/v1/namespaces/opencloud/secrets/oc-watchdog-token";

/// The sidecar as the kustomization deploys it, on a site whose settings suit its container.
fn sidecar(components: &str) -> (Site, Container) {
    let site = Site::on(Mongo::shared(), Cluster::start(ClusterOptions::default()));
    site.cluster.deploy_sidecar(components);
    site.scan_every_second();
    site.set("kubernetes.kubeconfig", Value::Null);
    site.set("mongo.url", site.mongo.url.replace("127.0.0.1", "localhost"));
    let container = Container::of(&site.cluster, "opencloud", "oc-datacenter");
    until_token_is_issued(&site);
    (site, container)
}

fn until_token_is_issued(site: &Site) {
    eventually("the token is issued", || site.cluster.get(TOKEN).unwrap()["data"].is_object());
}

fn store_settings(site: &Site) {
    let settings = fs::read_to_string(site.settings_file()).unwrap();
    let secret = json!({ "metadata": { "name": "oc-watchdog" }, "stringData": { "watchdog.toml": settings } });
    match site.cluster.get(&format!("{SECRETS}/oc-watchdog")) {
        Some(_) => site.cluster.patch(&format!("{SECRETS}/oc-watchdog"), secret),
        None => drop(site.cluster.create(SECRETS, secret)),
    }
}

#[test]
fn the_sidecar_is_accepted_and_runs_in_the_images_files_with_in_cluster_credentials() {
    let (site, sidecar) = sidecar(LIVE);
    let first = &sidecar.pod["containers"][0];
    assert_eq!(first["name"], "oc-datacenter", "it stays kubectl's default container");
    // Either probe would take the whole pod out of its Service.
    assert_eq!([&sidecar.spec["readinessProbe"], &sidecar.spec["startupProbe"]], [&Value::Null; 2]);

    let run = site.run().finished().everything();
    store_settings(&site);
    let daemon = sidecar.start();
    daemon.process.until("everything is gone", || run.is_gone());
    assert_eq!(sidecar.probe("livenessProbe"), 200);
    daemon.stop().exits(0);
}

#[test]
fn without_the_live_component_the_sidecar_is_a_dry_run() {
    let (site, sidecar) = sidecar("oc-watchdog");
    let run = site.run().finished().dead_node();
    store_settings(&site);
    let daemon = sidecar.start();
    daemon.until_logged("would delete");
    daemon.until_scanned(2);
    run.assert_intact();
}

#[test]
fn neither_a_missing_secret_nor_a_wrong_setting_stops_the_sidecar() {
    let (site, sidecar) = sidecar(LIVE);
    let run = site.run().finished().dead_node();
    site.cluster.delete(TOKEN);
    let daemon = sidecar.start();
    let until_idle_over = |problem: &str| {
        sidecar.update_volumes();
        daemon.until_logged(problem);
        assert_eq!(sidecar.probe("livenessProbe"), 200);
        assert_eq!(sidecar.status("/readyz"), 503);
        run.assert_intact();
    };
    until_idle_over("cannot read /etc/oc-watchdog/watchdog.toml");
    site.set("retention.buckets", "7d");
    store_settings(&site);
    until_idle_over("did you mean retention.bucket?");
    site.set("retention.buckets", Value::Null);
    store_settings(&site);
    until_idle_over("kubeconfig");

    let annotations = json!({ "kubernetes.io/service-account.name": "oc-watchdog" });
    let metadata = json!({ "name": "oc-watchdog-token", "annotations": annotations });
    let kind = "kubernetes.io/service-account-token";
    site.cluster.create(SECRETS, json!({ "type": kind, "metadata": metadata }));
    until_token_is_issued(&site);
    sidecar.update_volumes();
    daemon.process.until("the node is gone", || run.is_gone());
    daemon.stop().exits(0);
}

/// The metrics and label values that a file in `deploy/` uses and the daemon does not show.
fn missing_series(file: &str, daemon: &Watchdog) -> Vec<String> {
    let metrics = daemon.get("/metrics").text();
    let shown: Vec<_> = metrics.split(['\n', ' ', '{', ',', '}']).collect();
    let text = fs::read_to_string(format!("{PROJECT}/deploy/{file}")).unwrap().replace('\\', "");
    let series =
        regex::Regex::new(r#"oc_watchdog_\w+|(reason|outcome|result|scan)="\w+""#).unwrap();
    let used: Vec<_> = series.find_iter(&text).map(|name| name.as_str()).collect();
    assert!(used.contains(&"oc_watchdog_scans_total"), "{used:?}");
    used.into_iter().filter(|name| !shown.contains(name)).map(str::to_owned).collect()
}

#[test]
fn the_alerts_use_only_series_that_exist_from_the_start() {
    assert_eq!(missing_series("alerts.yaml", &Site::shared().daemon()), [""; 0]);
}

#[test]
fn the_dashboard_uses_only_series_that_exist_after_a_scan() {
    let daemon = Site::shared().daemon();
    daemon.until_scanned(1);
    assert_eq!(missing_series("chart/files/dashboard.json", &daemon), [""; 0]);
}
