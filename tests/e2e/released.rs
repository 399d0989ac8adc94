//! What a release offered, stored and asked for keeps working. `tests/released/` has the evidence.

use std::collections::BTreeSet;

use crate::prelude::*;

fn fixture(name: &str) -> String {
    format!("{PROJECT}/tests/released/0.1.0/{name}")
}

fn read(name: &str) -> String {
    std::fs::read_to_string(fixture(name)).unwrap()
}

/// What this build was seen to offer, in the words of `offered.txt`.
#[derive(Default)]
struct Offered(BTreeSet<String>);

impl Offered {
    fn flags(&mut self, name: &str) {
        let help = Outcome::of(command(Watchdog::binary()).args([name, "--help"])).exits(0).stdout;
        let declared = regex::Regex::new(r"(?m)^ +(?:-\w, )?(--[a-z-]+)").unwrap();
        self.0.extend(declared.captures_iter(&help).map(|at| format!("flag {name} {}", &at[1])));
    }

    fn command(&mut self, site: &Site, arguments: &str) {
        let (name, outcome) = (arguments.split(' ').next().unwrap(), site.json(arguments).exits(0));
        self.0.insert(format!("exit {name} 0"));
        self.fields(&format!("json {name} "), &outcome.json());
    }

    fn daemon(&mut self, daemon: &Watchdog) {
        let promised = read("offered.txt");
        let routes = promised.lines().filter_map(|line| line.strip_prefix("route "));
        let served = routes.filter(|route| daemon.get(route).status == 200);
        self.0.extend(served.map(|route| format!("route {route}")));

        let metrics = daemon.get("/metrics").text();
        let names = metrics.lines().filter_map(|line| line.split([' ', '{']).next());
        self.0.extend(names.map(|name| format!("metric {name}")));
        self.fields("json /status ", &daemon.get("/status").json());
    }

    fn fields(&mut self, path: &str, value: &Value) {
        let kind = match value {
            Value::Object(fields) => {
                return (fields.iter())
                    .for_each(|(name, value)| self.fields(&format!("{path}.{name}"), value));
            }
            Value::Array(items) => {
                return items.iter().for_each(|item| self.fields(&format!("{path}[]"), item));
            }
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
        };
        self.0.insert(format!("{path}: {kind}"));
    }

    fn dropped(&self) -> Vec<String> {
        let promised = read("offered.txt");
        promised.lines().filter(|line| !self.0.contains(*line)).map(str::to_owned).collect()
    }
}

#[test]
fn every_released_flag_field_route_and_metric_is_still_offered() {
    let mut offered = Offered::default();
    for name in ["completions", "doctor", "explain", "history", "release", "run", "scan"] {
        offered.flags(name);
    }

    // Without controllers a deleted namespace stays Terminating, which some fields need.
    let site = site_with_own_cluster();
    site.set("retention.bucket", "7d");
    let retained = site.run().finished().namespace().volume().bucket().account();
    let unclaimed = site.run().bucket();
    site.run().booking(Scheduled).namespace();
    site.run().booking_with(Started, -3 * DAY, doc! {}).namespace();
    site.run().finished().dead_node().keep("node", "true");
    for arguments in [
        "doctor",
        "scan",
        "scan --apply",
        &format!("explain {}", retained.id),
        &format!("release {}", unclaimed.id),
        "history",
    ] {
        offered.command(&site, arguments);
    }

    let torn_down = site.run().finished().dead_node();
    let daemon = site.daemon();
    eventually("the node is gone", || torn_down.is_gone());
    daemon.until_scanned(2);
    offered.daemon(&daemon);
    assert_eq!(offered.dropped(), [""; 0]);
}

#[test]
fn failures_keep_their_exit_statuses() {
    let site = Site::shared();
    let live = site.run().booking(Started).namespace();
    site.watchdog(&format!("release {} --apply", live.id)).exits(1);
    site.watchdog("explain no-such-thing").exits(2);

    let explain = format!("explain {}", live.id);
    let commands = ["doctor", "scan", "history", &explain];
    site.set("mongo.database", "DC_absent");
    for command in commands {
        site.watchdog(command).exits(1);
    }
    site.set("retention.bucket", "7");
    for command in commands.into_iter().chain(["run"]) {
        site.watchdog(command).exits(2);
    }
}

/// `now` without the fields that were added since `then`.
fn as_released(now: &Value, then: &Value) -> Value {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => (then.iter())
            .filter_map(|(name, then)| Some((name.clone(), as_released(now.get(name)?, then))))
            .collect(),
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).map(|(now, then)| as_released(now, then)).collect()
        }
        _ => now.clone(),
    }
}

#[test]
fn stored_documents_give_the_same_history_and_retention() {
    let site = Site::shared();
    let released: Value = serde_json::from_str(&read("database.json")).unwrap();
    for (collection, documents) in released["stored"].as_object().unwrap() {
        for document in documents.as_array().unwrap() {
            site.insert(collection, serde_json::from_value(document.clone()).unwrap());
        }
    }
    let history = site.json("history").exits(0);
    assert_eq!(history.stderr, "");
    assert_eq!(as_released(&history.json()["entries"], &released["history"]), released["history"]);

    let retained = &released["retained"];
    site.set("peer.id", released["stored"]["booking"][0]["dest_peer_id"].clone());
    site.set("retention.bucket", retained["retention.bucket"].clone());
    let run = site.run_named(retained["group"].as_str().unwrap()).bucket();
    for scan in ["scan", "scan --apply", "scan"] {
        let group = site.json(scan).exits(0).group(&run);
        assert_eq!(group["resources"][0]["reason"]["until"], retained["until"], "{scan}");
    }
    run.assert_intact();
}

/// A site on which the watchdog has the released Kubernetes roles in `manifests`, the released
/// MinIO policy and the released MongoDB role, and no other right.
fn site_with_released_logins(manifests: &[&str]) -> Site {
    let (mut mongo, password) =
        (Mongo::start_with(&["--auth"], "directConnection=true"), Minio::secret_key());
    let anonymous = mongo.url.clone();
    let as_user = |name: &str| anonymous.replace("://", &format!("://{name}:{password}@"));
    mongo.admin(doc! { "createUser": "root", "pwd": password, "roles": ["root"] });
    mongo.reconnect(as_user("root"));
    let site = Site::on(mongo.into(), Cluster::start(ClusterOptions::default()));

    let role = read("deploy/mongo-role.json").replace("DC_myDC", site.database.name());
    let role: Value = serde_json::from_str(&role).unwrap();
    let privileges = mongodb::bson::serialize_to_bson(&role["privileges"]).unwrap();
    site.mongo.admin(doc! { "createRole": "released", "privileges": privileges, "roles": [] });
    site.mongo.admin(doc! { "createUser": "watchdog", "pwd": password, "roles": ["released"] });
    site.set("mongo.url", as_user("watchdog"));

    for manifest in manifests {
        // Renamed, because the cluster already has today's roles.
        let renamed = site.directory.join(manifest);
        let text = read(&format!("deploy/{manifest}")).replace("oc-watchdog", "released");
        std::fs::write(&renamed, text).unwrap();
        output_of(site.cluster.kubectl().args(["create", "--validate=false", "-f"]).arg(renamed));
    }
    let token = output_of(site.cluster.kubectl().args(["create", "token", "released"]));
    let kubeconfig = Cluster::kubeconfig(&site.cluster.url, json!({ "token": token.trim() }));
    site.set("kubernetes.kubeconfig", kubeconfig.to_str());

    let (minio, policy) = (&site.storage().server, format!("released-{}", &new_id()[..8]));
    minio.mc(&["admin", "policy", "create", "s", &policy, &fixture("deploy/minio-policy.json")]);
    site.set("minio.main.access_key", minio.user(&policy));
    site
}

#[test]
fn logins_made_from_the_released_files_can_do_all_that_they_could() {
    let site = site_with_released_logins(&["rbac.yaml"]);
    site.set("retention.failed.bucket", "7d");
    let finished = site.run().finished().everything();
    let overdue = site.run().storage_booking(Scheduled).dead_node().bucket();
    let unclaimed = site.run().dead_node().bucket();
    site.watchdog("doctor").exits(0);
    site.watchdog(&format!("explain {}", finished.id)).exits(0);
    site.settle();
    finished.assert_gone();
    assert_eq!(overdue.booking_states(), [Failure]);
    assert_eq!(overdue.left(), ["bucket"]);
    site.watchdog(&format!("release {} --apply --wait 2m", unclaimed.id)).exits(0);
    unclaimed.assert_gone();
    site.watchdog("history").exits(0).prints(&finished.id).prints(&unclaimed.id);

    site.set("retention.failed.bucket", "1s");
    let daemon = site.daemon();
    daemon.process.until("the bucket and its clock are gone", || {
        overdue.is_gone() && site.find("oc_watchdog_retention", doc! {}).is_empty()
    });
    daemon.until_scanned(2);
    assert_eq!(daemon.metric(r#"scans_total{scan="infra",result="failure"}"#), 0.0);
    daemon.stop().exits(0);
}

#[test]
fn the_released_unstick_role_still_frees_a_namespace() {
    let site = site_with_released_logins(&["rbac.yaml", "rbac-unstick.yaml"]);
    site.set("admiralty.unstick_after", "0s");
    let run = site.run().finished().namespace().dead_node();
    let node = run.node_name();
    let run = run.pod_on("proxy", Some(&node), &["multicluster.admiralty.io/target"]);
    site.settle();
    run.assert_gone();
}
