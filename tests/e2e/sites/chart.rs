//! The Helm chart, on a real API server, and that it agrees with the rest of `deploy/`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::prelude::*;

const OPTIONS: &str = "--set podMonitor.enabled=true,prometheusRule.enabled=true,\
    dashboard.enabled=true,networkPolicy.enabled=true \
    --set networkPolicy.from[0].podSelector.matchLabels.app=prometheus \
    --set networkPolicy.egress[0].ports[0].port=443";

fn objects_in(manifest: &Path) -> Vec<Value> {
    let mut create = Cluster::shared().kubectl();
    let json = output_of(create.args(["create", "--dry-run=client", "-ojson", "-f"]).arg(manifest));
    serde_json::Deserializer::from_str(&json).into_iter().map(Result::unwrap).collect()
}

fn rendered(flags: &str) -> Vec<Value> {
    let template = format!("template oc-watchdog deploy/chart --set existingSecret=site {flags}");
    let manifest = scratch("chart").join("all.yaml");
    fs::write(&manifest, Cluster::shared().helm(&template).exits(0).stdout).unwrap();
    objects_in(&manifest)
}

/// Each as `group/resource verb`.
fn rights(objects: &[Value]) -> BTreeSet<String> {
    let mut rights = BTreeSet::new();
    for rule in objects.iter().filter_map(|object| object["rules"].as_array()).flatten() {
        let each = |field: &str| rule[field].as_array().unwrap().iter().filter_map(Value::as_str);
        for group in each("apiGroups") {
            for resource in each("resources") {
                rights.extend(each("verbs").map(|verb| format!("{group}/{resource} {verb}")));
            }
        }
    }
    rights
}

#[test]
fn a_first_install_is_a_dry_run_and_its_notes_take_it_live_with_the_default_waits() {
    let site = Site::on(Mongo::shared(), Cluster::start(ClusterOptions::default()));
    let (run, storage) = (site.run().ended(2).everything(), site.storage());
    let connections = json!({
        "OC_WATCHDOG_MONGO__URL": site.mongo.url,
        "OC_WATCHDOG_MONGO__DATABASE": site.database.name(),
        "OC_WATCHDOG_MINIO__MAIN__ENDPOINT": storage.server.url,
        "OC_WATCHDOG_MINIO__MAIN__ACCESS_KEY": storage.server.user("oc-watchdog"),
        "OC_WATCHDOG_MINIO__MAIN__ACCOUNT_PARENTS": storage.parent,
        "OC_WATCHDOG_MINIO__MAIN__SECRET_KEY_FILE": "minio-secret-key",
        "OC_WATCHDOG_SCHEDULE__INFRA": "* * * * * *",
        "minio-secret-key": Minio::secret_key(),
    });
    let secret = json!({ "metadata": { "name": "site" }, "stringData": connections });
    site.cluster.create("/api/v1/namespaces/default/secrets", secret);

    let (release, chart) = (scratch("release"), concat!("oc-watchdog-", env!("CARGO_PKG_VERSION")));
    site.cluster.helm(&format!("package deploy/chart -d {}", release.display())).exits(0);
    let helm = |arguments: &str| {
        site.cluster.helm(&arguments.replace(chart, release.join(chart).to_str().unwrap()))
    };
    let install = format!("install oc-watchdog {chart}.tgz --set existingSecret=site");
    let notes = helm(&install).exits(0).prints("This is a dry run").stdout;
    let advice =
        |start: &'static str| notes.lines().filter_map(move |line| line.trim().strip_prefix(start));
    let container = Container::of(&site.cluster, "default", "oc-watchdog");
    let daemon = container.start();
    daemon.until_scanned(2);
    for probe in ["livenessProbe", "readinessProbe"] {
        assert_eq!(container.probe(probe), 200);
    }
    let commands = advice("kubectl exec -n default deploy/oc-watchdog -- /oc-watchdog ");
    let printed: String = commands.map(|command| container.exec(command).exits(0).stdout).collect();
    assert!(printed.contains(&format!("kept       namespace  {}", run.id)), "{printed}");
    daemon.stop().exits(0);
    assert_eq!(run.clock(), None);

    helm(advice("helm ").next().unwrap()).exits(0).prints("is live");
    let container = Container::of(&site.cluster, "default", "oc-watchdog");
    let daemon = container.start();
    daemon.process.until("it is marked", || run.clock().is_some());
    let plan = container.exec("scan --output json").exits(0);
    assert_eq!(
        ["namespace", "bucket"].map(|kind| due_in(&plan, &run, kind)),
        [Some(24), Some(168)]
    );

    // Its role must do for a teardown too.
    let old = site.run().ended(200).namespace().target().source().dead_node().volume().claim();
    container.exec("scan --apply --backdate --wait 2m").exits(0);
    old.assert_gone();
    run.assert_intact();
}

#[test]
fn it_passes_lint_and_the_server_accepts_every_option() {
    let cluster = Cluster::without_controllers();
    for flags in ["", OPTIONS] {
        cluster
            .helm(&format!("lint --strict deploy/chart --set existingSecret=site {flags}"))
            .exits(0);
    }
    for kind in ["PodMonitor", "PrometheusRule"] {
        cluster.define("monitoring.coreos.com/v1", kind);
    }
    let install = "install site-a deploy/chart -n 1 --create-namespace --set existingSecret=site";
    cluster.helm(&format!("{install} {OPTIONS}")).exits(0);
    let only = |api: &str, plural: &str| {
        let [object] =
            cluster.list(&format!("/apis/{api}/namespaces/1/{plural}")).try_into().unwrap();
        object["spec"].clone()
    };

    let pod = only("apps/v1", "deployments")["template"].take();
    let monitor = only("monitoring.coreos.com/v1", "podmonitors");
    let policy = only("networking.k8s.io/v1", "networkpolicies");
    for selector in [&monitor["selector"], &policy["podSelector"]] {
        for label in ["app.kubernetes.io/name", "app.kubernetes.io/instance"] {
            assert_eq!(
                selector["matchLabels"][label].as_str().unwrap(),
                pod["metadata"]["labels"][label]
            );
        }
    }
    let port = &pod["spec"]["containers"][0]["ports"][0]["name"];
    assert_eq!(
        [&monitor["podMetricsEndpoints"][0]["port"], &policy["ingress"][0]["ports"][0]["port"]],
        [port; 2]
    );

    let alerts = fs::read_to_string(format!("{PROJECT}/deploy/alerts.yaml")).unwrap();
    let rules = only("monitoring.coreos.com/v1", "prometheusrules")["groups"][0]["rules"].take();
    assert_eq!(rules.as_array().unwrap().len(), alerts.matches("- alert:").count());
    let dashboard =
        cluster.get("/api/v1/namespaces/1/configmaps/site-a-oc-watchdog-dashboard").unwrap();
    let dashboard = dashboard["data"]["oc-watchdog.json"].as_str().unwrap();
    assert_eq!(serde_json::from_str::<Value>(dashboard).unwrap()["uid"], "oc-watchdog");
}

#[test]
fn the_values_that_most_charts_have_mean_what_they_usually_do() {
    let (cluster, values) = (Cluster::without_controllers(), scratch("chart").join("values.json"));
    let digest = format!("sha256:{}", "ab".repeat(32));
    let given = json!({
        "existingSecret": "site",
        "commonLabels": { "team": "platform" },
        "podLabels": { "mesh": "off", "app.kubernetes.io/name": "another" },
        "priorityClassName": "low",
        "podSecurityContext": { "runAsUser": 1_000_660_000, "fsGroup": 2000 },
        "extraEnv": [{ "name": "HTTPS_PROXY", "value": "http://proxy.example.org:3128" }],
        "extraVolumes": [{ "name": "ca", "configMap": { "name": "ca" } }],
        "extraVolumeMounts": [{ "name": "ca", "mountPath": "/ca" }],
        "serviceAccount": { "name": "sweeper", "annotations": { "example.org/role": "clean-up" } },
        "image": { "digest": digest },
        "service": { "enabled": true, "port": 80 },
    });
    fs::write(&values, given.to_string()).unwrap();
    cluster.helm(&format!("install oc-watchdog deploy/chart -f {}", values.display())).exits(0);
    let manifest = cluster.helm("get manifest oc-watchdog").exits(0).stdout;
    assert_eq!(
        manifest.matches("\n    team: platform").count(),
        manifest.matches("\nkind: ").count()
    );

    let get = |path: &str| cluster.get(path).unwrap();
    let pod =
        get("/apis/apps/v1/namespaces/default/deployments/oc-watchdog")["spec"]["template"].take();
    let (labels, spec) = (&pod["metadata"]["labels"], &pod["spec"]);
    let container = &spec["containers"][0];
    assert_eq!(
        [&labels["team"], &labels["mesh"], &labels["app.kubernetes.io/name"]],
        ["platform", "off", "oc-watchdog"]
    );
    assert_eq!([&spec["priorityClassName"], &spec["serviceAccountName"]], ["low", "sweeper"]);
    assert_eq!(spec["securityContext"], given["podSecurityContext"]);
    assert_eq!(
        ["runAsUser", "runAsNonRoot"].map(|key| container["securityContext"][key].clone()),
        [json!(null), json!(true)]
    );
    assert_eq!(container["image"], format!("oc-watchdog@{digest}"));
    let last = |list: &Value| list.as_array().unwrap().last().unwrap()["name"].clone();
    assert_eq!(
        [&container["env"], &container["volumeMounts"], &spec["volumes"]].map(last),
        ["HTTPS_PROXY", "ca", "ca"]
    );

    let account = get("/api/v1/namespaces/default/serviceaccounts/sweeper");
    assert_eq!(account["metadata"]["annotations"]["example.org/role"], "clean-up");
    let service = get("/api/v1/namespaces/default/services/oc-watchdog")["spec"].take();
    assert_eq!(
        (&service["ports"][0]["port"], &service["ports"][0]["targetPort"]),
        (&json!(80), &container["ports"][0]["name"])
    );
    assert!(
        service["selector"].as_object().unwrap().iter().all(|(key, value)| labels[key] == *value)
    );

    let objects = rendered("--set serviceAccount.create=false,serviceAccount.name=theirs");
    let of_kind = |kind: &str| objects.iter().find(|object| object["kind"] == kind);
    assert_eq!([of_kind("ServiceAccount"), of_kind("Service")], [None; 2]);
    assert_eq!(of_kind("ClusterRoleBinding").unwrap()["subjects"][0]["name"], "theirs");
}

#[test]
fn alerts_link_to_the_runbook_where_the_site_serves_it() {
    const HOSTED: &str = "https://git.example.org/oc-watchdog/blob/main/docs";
    for (value, docs) in [("", "docs"), (HOSTED, HOSTED), (&format!("{HOSTED}/"), HOSTED)] {
        let template =
            "template deploy/chart --set existingSecret=site,prometheusRule.enabled=true";
        let template = format!("{template},prometheusRule.docsUrl={value}");
        let manifest = Cluster::shared().helm(&template).exits(0).stdout;
        let rules: Vec<_> = manifest.split("- alert: ").skip(1).collect();
        assert!(!rules.is_empty(), "{manifest}");
        for rule in rules {
            let entry = rule.lines().next().unwrap().to_lowercase();
            let link = format!("runbook_url: {docs}/alerts.md#{entry}");
            assert!(rule.lines().any(|line| line.trim() == link), "{rule}");
        }
    }
}

#[test]
fn a_site_sets_retention_rules_and_the_threshold_for_attention() {
    let template = "template deploy/chart --set existingSecret=site,prometheusRule.enabled=true \
        --set prometheusRule.attentionThreshold=5 \
        --set settings.retention.rules.ci.workflow=ci-.*,settings.retention.rules.ci.bucket=2h";
    Cluster::shared().helm(template).exits(0).prints("attention_groups > 5").prints("ci-.*");
}

#[test]
fn wrong_values_are_refused_by_name() {
    for (values, problem) in [
        ("existingSecret=", "existingSecret must name"),
        ("dryrun=false", "dryrun"),
        ("dryRun=no", "dryRun"),
        ("settings.retention.buckets=7d", "buckets"),
        ("settings.retension.bucket=7d", "retension"),
        ("settings.minio.cold.end_point=https://s3.example.org", "end_point"),
        ("serviceAccount.create=false", "serviceAccount.name must name"),
        ("image.digest=latest", "digest"),
        ("enabled=false", "set dryRun=true"),
        ("cronJob.schedule=@hourly,podMonitor.enabled=true", "podMonitor.enabled needs the daemon"),
        ("dryRun=null", "dryRun"),
        ("prometheusRule.docsUrl=git.example.org/docs", "docsUrl"),
        ("settings.minio.main.secret_key=x", "OC_WATCHDOG_MINIO__MAIN__SECRET_KEY"),
        ("settings.mongo.url=mongodb://a:b@db", "OC_WATCHDOG_MONGO__URL"),
        ("settings.notify.url=https://hooks.example.org", "OC_WATCHDOG_NOTIFY__URL"),
    ] {
        let template = format!("template deploy/chart --set existingSecret=site --set {values}");
        Cluster::shared().helm(&template).exits(1).complains(problem);
    }
}

#[test]
fn without_a_cluster_it_renders_the_admission_policy_from_kubernetes_1_30() {
    for (version, policies) in [("1.29.9", 0), ("1.30.0-eks-036c24b", 1), ("1.34.0", 1)] {
        let objects = rendered(&format!("--kube-version {version}"));
        for kind in ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"] {
            assert_eq!(objects.iter().filter(|it| it["kind"] == kind).count(), policies);
        }
    }
}

#[test]
fn a_parent_chart_switches_it_on_and_off_with_a_condition() {
    let (cluster, parent) = (Cluster::shared(), scratch("parent"));
    let dependency = json!({
        "name": "oc-watchdog", "version": env!("CARGO_PKG_VERSION"), "condition": "oc-watchdog.enabled",
    });
    let chart = json!({ "apiVersion": "v2", "name": "site", "version": "1.0.0", "dependencies": [dependency] });
    fs::write(parent.join("Chart.yaml"), chart.to_string()).unwrap();
    cluster.helm(&format!("package deploy/chart -d {}/charts", parent.display())).exits(0);
    let template = |values: &str| {
        cluster.helm(&format!("template {} --set {values}", parent.display())).exits(0)
    };
    template("oc-watchdog.enabled=true,oc-watchdog.existingSecret=site").prints("kind: Deployment");
    assert_eq!(template("oc-watchdog.enabled=false").stdout.trim(), "");
}

#[test]
fn a_schedule_replaces_the_daemon_with_a_cron_job_that_applies_only_when_live() {
    let cluster = Cluster::without_controllers();
    let pod = |values: &str| {
        let upgrade = "upgrade --install oc-watchdog deploy/chart --reuse-values --set";
        cluster.helm(&format!("{upgrade} {values}")).exits(0).prints("It runs as a CronJob");
        let job = cluster.get("/apis/batch/v1/namespaces/default/cronjobs/oc-watchdog").unwrap();
        job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0].clone()
    };
    cluster.helm("install oc-watchdog deploy/chart --set existingSecret=site").exits(0);
    let dry = pod("cronJob.schedule=@hourly");
    assert_eq!((&dry["args"], &dry["livenessProbe"]), (&json!(["scan"]), &Value::Null));
    assert_eq!(pod("dryRun=false")["args"], json!(["scan", "--apply", "--wait", "2m"]));
    assert!(cluster.list("/apis/apps/v1/namespaces/default/deployments").is_empty());
}

#[test]
fn its_role_has_exactly_the_rights_in_the_manifests() {
    let deploy = Path::new(PROJECT).join("deploy");
    let usual = rights(&objects_in(&deploy.join("rbac.yaml")));
    assert_eq!(rights(&rendered("")), usual);

    let with_secrets = &usual | &rights(&objects_in(&deploy.join("rbac-secret-markers.yaml")));
    assert_eq!(rights(&rendered("--set rbac.secrets=true")), with_secrets);
    assert!(!usual.iter().any(|right| right.starts_with("/secrets ")));

    let without_pods = &usual - &["/pods get", "/pods delete"].map(str::to_owned).into();
    assert_eq!(rights(&rendered("--set rbac.proxyPods=false")), without_pods);

    let manifests = (fs::read_dir(deploy).unwrap().map(Result::unwrap))
        .filter(|file| file.file_name().to_string_lossy().starts_with("rbac"));
    let every: Vec<_> = manifests.flat_map(|file| objects_in(&file.path())).collect();
    assert_eq!(
        rights(&rendered(
            "--set settings.admiralty.unstick_after=30m,rbac.secrets=true,settings.volumes.erase_retained=true"
        )),
        rights(&every)
    );
}

#[test]
fn its_container_is_the_sidecars_at_this_version() {
    let objects = rendered("");
    let deployment = objects.iter().find(|object| object["kind"] == "Deployment").unwrap();
    let container = &deployment["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["image"], concat!("oc-watchdog:", env!("CARGO_PKG_VERSION")));

    let manifest = scratch("chart").join("deployment.json");
    fs::write(&manifest, deployment.to_string()).unwrap();
    let mut patch = Cluster::shared().kubectl();
    patch.args(["patch", "--local", "--type=json", "-ojson", "-f"]).arg(manifest);
    let patched = output_of(patch.arg(format!("--patch-file={PROJECT}/deploy/sidecar.yaml")));
    let patched: Value = serde_json::from_str(&patched).unwrap();
    let sidecar = &patched["spec"]["template"]["spec"]["containers"][1];
    for field in ["args", "ports", "livenessProbe", "resources", "securityContext"] {
        assert_eq!(container[field], sidecar[field], "{field}");
    }
}
