//! What is in `deploy/`, as far as it can be proved without a container engine. The roles and the
//! MinIO policy are not tested here, because every other test runs under them.

use std::fs;
use std::os::unix::fs::MetadataExt;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::prelude::*;

/// Applies the kustomization over a stand-in for oc-datacenter, and returns their namespace.
fn deploy(cluster: &Cluster) -> &'static str {
    let overlay = scratch("overlay");
    output_of(
        command("cp").args(["-r", &format!("{PROJECT}/deploy")]).arg(overlay.join("oc-watchdog")),
    );
    let labels = json!({ "app": "oc-datacenter" });
    let containers = json!([{ "name": "oc-datacenter", "image": "oc-datacenter" }]);
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "oc-datacenter" },
        "spec": { "selector": { "matchLabels": labels }, "template": { "metadata": { "labels": labels }, "spec": { "containers": containers } } },
    });
    fs::write(overlay.join("deployment.json"), deployment.to_string()).unwrap();
    let kustomization =
        "namespace: opencloud\nresources: [deployment.json]\ncomponents: [oc-watchdog]\n";
    fs::write(overlay.join("kustomization.yaml"), kustomization).unwrap();
    cluster.create("/api/v1/namespaces", json!({ "metadata": { "name": "opencloud" } }));
    output_of(cluster.kubectl().args(["apply", "--validate=strict", "-k"]).arg(overlay));
    "opencloud"
}

#[test]
fn the_sidecar_is_accepted_and_runs_in_the_images_files_with_in_cluster_credentials() {
    let site = Site::on(Mongo::shared(), Cluster::start(ClusterOptions::default()));
    let namespace = deploy(&site.cluster);
    let deployment = site
        .cluster
        .get(&format!("/apis/apps/v1/namespaces/{namespace}/deployments/oc-datacenter"));
    let pod = deployment.unwrap()["spec"]["template"]["spec"].take();
    let [first, sidecar] = pod["containers"].as_array().unwrap().clone().try_into().unwrap();
    assert_eq!(first["name"], "oc-datacenter", "it stays kubectl's default container");
    // Either probe would take the whole pod out of its Service.
    assert_eq!([&sidecar["readinessProbe"], &sidecar["startupProbe"]], [&Value::Null; 2]);

    let root = scratch("image");
    output_of(command(format!("{PROJECT}/deploy/rootfs.sh")).arg(Watchdog::binary()).arg(&root));
    let mount = |volume: &str| {
        let mount = sidecar["volumeMounts"]
            .as_array()
            .unwrap()
            .iter()
            .find(|mount| mount["name"] == volume);
        let path = root.join(&mount.unwrap()["mountPath"].as_str().unwrap()[1..]);
        fs::create_dir_all(&path).map(|()| path).unwrap()
    };
    let token = || {
        site.cluster
            .get(&format!("/api/v1/namespaces/{namespace}/secrets/oc-watchdog-token"))
            .unwrap()["data"]
            .take()
    };
    eventually("the token is issued", || token().is_object());
    for (name, value) in token().as_object().unwrap() {
        fs::write(
            mount("oc-watchdog-token").join(name),
            BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap(),
        )
        .unwrap();
    }
    let run = site.run().finished().everything();
    site.scan_every_second();
    site.set("kubernetes.kubeconfig", Value::Null);
    site.set("mongo.url", site.mongo.url.replace("127.0.0.1", "localhost"));
    fs::write(root.join("etc/hosts"), "127.0.0.1 localhost\n").unwrap();
    fs::copy(site.settings_file(), mount("oc-watchdog-settings").join("watchdog.toml")).unwrap();

    let is_root = fs::metadata(&root).unwrap().uid() == 0;
    let mut container = command(if is_root { "chroot" } else { "unshare" });
    match is_root {
        true => container.arg("--userspec=65532:65532"),
        false => container.args(["--map-root-user", "--root"]),
    };
    container
        .arg(&root)
        .arg("/oc-watchdog")
        .args(sidecar["args"].as_array().unwrap().iter().filter_map(Value::as_str));
    for variable in sidecar["env"].as_array().unwrap() {
        container.env(variable["name"].as_str().unwrap(), variable["value"].as_str().unwrap());
    }
    container.env("OC_WATCHDOG_HTTP__LISTEN", "127.0.0.1:0");
    container
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env("KUBERNETES_SERVICE_PORT", site.cluster.port.to_string());
    let daemon = Watchdog::start(container);
    daemon.process.until("everything is gone", || run.is_gone());
    assert_eq!(
        daemon.get(sidecar["livenessProbe"]["httpGet"]["path"].as_str().unwrap()).status,
        200
    );
    daemon.stop().exits(0);
}

#[test]
fn the_alerts_use_only_series_that_exist_from_the_start() {
    let daemon = Site::shared().daemon();
    let (rules, metrics) = (
        fs::read_to_string(format!("{PROJECT}/deploy/alerts.yaml")).unwrap(),
        daemon.get("/metrics").text(),
    );
    let used = regex::Regex::new(r#"oc_watchdog_\w+|(reason|outcome|result)="\w+""#).unwrap();
    let missing: Vec<_> = used
        .find_iter(&rules)
        .map(|name| name.as_str())
        .filter(|name| !metrics.contains(name))
        .collect();
    assert_eq!(missing, [""; 0]);
}
