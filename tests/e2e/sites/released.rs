//! What a release offered, stored and asked for keeps working. `tests/released/` has the evidence.

use std::collections::BTreeSet;

use crate::prelude::*;

const RELEASES: [&str; 3] = ["0.1.0", "0.2.0", "0.3.0"];

fn fixture(release: &str, name: &str) -> String {
    format!("{PROJECT}/tests/released/{release}/{name}")
}

fn read(release: &str, name: &str) -> String {
    std::fs::read_to_string(fixture(release, name)).unwrap()
}

fn promised() -> String {
    RELEASES.map(|release| read(release, "offered.txt")).concat()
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
        let promised = promised();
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
        let promised = promised();
        promised.lines().filter(|line| !self.0.contains(*line)).map(str::to_owned).collect()
    }
}

#[test]
fn every_released_flag_field_route_and_metric_is_still_offered() {
    let mut offered = Offered::default();
    let names =
        "completions config doctor explain history keep list pause release report resume run scan";
    names.split(' ').for_each(|name| offered.flags(name));

    // Without controllers a deleted namespace stays Terminating, which some fields need.
    let site = site_with_own_cluster();
    site.set("retention.bucket", "7d");
    let retained = site.run().finished().namespace().pod("Succeeded").volume().bucket().account();
    let unclaimed = site.run().dead_node().bucket().object_named("result");
    let held = site.run().finished().volume().keep("volume", "true");
    site.run().booking(Scheduled).namespace();
    site.run().booking_with(Started, -3 * DAY, doc! {}).namespace();
    site.run().finished().dead_node().keep("node", "2122-01-01");
    let kept = site.run().finished().dead_node().bucket().id;
    let [one, other] = [(); 2].map(|()| site.run().finished().dead_node().id);
    for arguments in [
        "config",
        "doctor",
        &format!("keep {kept} --for 30d --reason asked"),
        &format!("release {one} {other}"),
        "pause --reason maintenance --for 1h",
        "scan",
        "resume",
        "scan",
        "scan --apply",
        &format!("explain {}", retained.id),
        &format!("explain {}", held.id),
        &format!("release {}", unclaimed.id),
        &format!("release {} --apply", unclaimed.id),
        "scan",
        "history",
        "list",
        "report",
    ] {
        offered.command(&site, arguments);
    }

    let torn_down = site.run().finished().dead_node().volume();
    let torn_down = torn_down.metadata("volume", json!({ "finalizers": null }));
    let daemon = site.daemon();
    eventually("the page shows the deleted volume", || {
        let shown = daemon.get("/status").json()["recent_teardowns"].take();
        shown
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["group"] == *torn_down.id && it["bytes"].is_number())
    });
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

/// Inserts a fixture's `stored` documents, and returns the whole fixture.
fn load(site: &Site, fixture: &str) -> Value {
    let released: Value = serde_json::from_str(fixture).unwrap();
    for (collection, documents) in released["stored"].as_object().unwrap() {
        for document in documents.as_array().unwrap() {
            site.insert(collection, serde_json::from_value(document.clone()).unwrap());
        }
    }
    released
}

#[test]
fn stored_documents_give_the_same_history_orders_and_retention() {
    for release in RELEASES {
        let site = Site::shared();
        let released = load(&site, &read(release, "database.json"));
        let history = site.json("history").exits(0);
        assert_eq!(history.stderr, "");
        for (now, then) in [("entries", "history"), ("orders", "orders")] {
            let then = released.get(then).cloned().unwrap_or(json!([]));
            assert_eq!(as_released(&history.json()[now], &then), then, "{release}");
        }

        // The fixture was bound to the database and the cluster that it was made on.
        if release == "0.3.0" {
            site.watchdog("scan --apply").exits(1).complains("DC_bars");
            site.watchdog("doctor --bind").exits(0);
        }
        // An account has no creation time, which would count as work that is newer than the clock.
        site.set("peer.id", released["stored"]["booking"][0]["dest_peer_id"].clone());
        site.set("retention.account", "5000 weeks");
        let run = site.run_named(released["retained"]["group"].as_str().unwrap()).account();
        let since = run.clock().unwrap().get_datetime("finished_since").unwrap().timestamp_millis();
        // The release's own pause, which lasted this many milliseconds, has stopped the clock.
        let paused = match release {
            "0.2.0" => 159,
            "0.3.0" => 280,
            _ => 0,
        };
        for scan in ["scan", "scan --apply", "scan"] {
            let due = due_at(&site.json(scan).exits(0), &run, "account").unwrap();
            assert_eq!(
                due.as_millisecond() - since - paused,
                5000 * 7 * DAY * 60_000,
                "{release}: {scan}"
            );
        }
        run.assert_intact();
    }
}

#[test]
fn every_deadline_that_0_3_showed_stands() {
    let site = site_for_crowds().with_default_waits();
    site.set("retention.namespace", "3d");
    let mut fixture = read("0.3.0", "deadlines.json");
    let shown = serde_json::from_str::<Value>(&fixture).unwrap()["shown"].take();
    let mut runs = Vec::new();
    for (case, shown) in shown.as_object().unwrap() {
        let run = site.run_named(shown["group"].as_str().unwrap()).volume();
        let run = if shown["due_at"].get("node").is_some() { run.dead_node() } else { run };
        // A release names the resources that it saw.
        let uid = run.object("volume")["metadata"]["uid"].take();
        fixture = fixture.replace(shown["volume_uid"].as_str().unwrap(), uid.as_str().unwrap());
        runs.push((case, run, shown["due_at"].as_object().unwrap()));
    }
    let shown_at = time(&load(&site, &fixture)["shown_at"]);
    let upgrade = shown_at.duration_since(jiff::Timestamp::now()).as_mins() + 5;
    let clock = site.shift_time();
    clock.skip_to(upgrade);

    for scan in ["scan", "scan --apply", "scan"] {
        let result = site.json(scan).exits(0);
        for (case, run, deadlines) in &runs {
            for (kind, then) in *deadlines {
                let then = (!then.is_null()).then(|| time(then));
                assert_eq!(due_at(&result, run, kind), then, "{scan}: the {kind} of {case}");
            }
        }
    }
    for (days, left) in [(2, 2), (3, 0)] {
        clock.set(upgrade + days * DAY + 30);
        site.watchdog("scan --apply").exits(0);
        let (_, run, _) = runs.iter().find(|(case, ..)| *case == "after_downtime").unwrap();
        assert_eq!(run.left().iter().filter(|kind| !kind.ends_with('…')).count(), left);
    }
}

/// A site on which the watchdog has the released Kubernetes roles in `manifests`, the released
/// MinIO policy and the released MongoDB role, and no other right.
fn site_with_released_logins(release: &str, manifests: &[&str]) -> Site {
    let (mut mongo, password) =
        (Mongo::start_with(&["--auth"], "directConnection=true"), Minio::secret_key());
    let anonymous = mongo.url.clone();
    let as_user = |name: &str| anonymous.replace("://", &format!("://{name}:{password}@"));
    mongo.admin(doc! { "createUser": "root", "pwd": password, "roles": ["root"] });
    mongo.reconnect(as_user("root"));
    let site = Site::on(mongo.into(), Cluster::start(ClusterOptions::default()));

    let role = read(release, "deploy/mongo-role.json").replace("DC_myDC", site.database.name());
    let role: Value = serde_json::from_str(&role).unwrap();
    let privileges = mongodb::bson::serialize_to_bson(&role["privileges"]).unwrap();
    site.mongo.admin(doc! { "createRole": "released", "privileges": privileges, "roles": [] });
    site.mongo.admin(doc! { "createUser": "watchdog", "pwd": password, "roles": ["released"] });
    site.set("mongo.url", as_user("watchdog"));

    for manifest in manifests {
        // Renamed, because the cluster already has today's roles.
        let renamed = site.directory.join(manifest);
        let text = read(release, &format!("deploy/{manifest}")).replace("oc-watchdog", "released");
        std::fs::write(&renamed, text).unwrap();
        output_of(site.cluster.kubectl().args(["create", "--validate=false", "-f"]).arg(renamed));
    }
    let token = output_of(site.cluster.kubectl().args(["create", "token", "released"]));
    let kubeconfig = Cluster::kubeconfig(&site.cluster.url, json!({ "token": token.trim() }));
    site.set("kubernetes.kubeconfig", kubeconfig.to_str());

    let (minio, policy) = (&site.storage().server, format!("released-{}", &new_id()[..8]));
    minio.mc(&[
        "admin",
        "policy",
        "create",
        "s",
        &policy,
        &fixture(release, "deploy/minio-policy.json"),
    ]);
    site.set("minio.main.access_key", minio.user(&policy));
    site
}

#[test]
fn logins_made_from_the_released_files_can_do_all_that_they_could() {
    RELEASES.into_iter().for_each(use_the_logins_of);
}

fn use_the_logins_of(release: &str) {
    let site = site_with_released_logins(release, &["rbac.yaml"]);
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
    site.watchdog(&format!("release {} --now --apply --wait 2m", unclaimed.id)).exits(0);
    unclaimed.assert_gone();
    let kept = site.run().running().namespace().bucket();
    let told = site.watchdog(&format!("keep {}", kept.id)).exits(0);
    if release < "0.3.0" {
        told.complains("keep marker of namespace").complains("keep marker of bucket");
    } else {
        assert_eq!(told.prints("keep marker").stderr, "");
    }
    site.watchdog(&format!("keep {} --clear", kept.id)).exits(0);
    site.watchdog("history").exits(0).prints(&finished.id).prints(&unclaimed.id);

    let site = site.with_waits("2s");
    let waiting = site.run().ended(3).dead_node().bucket().object_named("result").account();
    let daemon = site.daemon();
    daemon.process.until("a group has waited and gone", || waiting.is_gone());
    daemon.until_scanned(2);
    assert_eq!(daemon.metric(r#"scans_total{scan="infra",result="failure"}"#), 0.0);
    daemon.stop().exits(0);
}

#[test]
fn the_released_unstick_role_still_frees_a_namespace() {
    let site = site_with_released_logins(RELEASES[0], &["rbac.yaml", "rbac-unstick.yaml"]);
    site.set("admiralty.unstick_after", "0s");
    site.set("retention.in_use", "0s");
    let run = site.run().finished().namespace().dead_node();
    let node = run.node_name();
    let run = run.pod_on("proxy", Some(&node), &["multicluster.admiralty.io/target"]);
    site.settle();
    run.assert_gone();
}
