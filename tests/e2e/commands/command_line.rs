//! Usage, settings and output, as an operator meets them.

use crate::prelude::*;

fn bare(arguments: &str) -> Outcome {
    Outcome::of(command(Watchdog::binary()).args(arguments.split_whitespace()))
}

#[test]
fn the_table_reads_as_a_plan() {
    let site = site_with_own_cluster();
    let [stale, overdue] =
        ["a", "b"].map(|digit| format!("{digit}0000000-0000-4000-8000-000000000000"));
    let date = |text| mongodb::bson::DateTime::parse_rfc3339_str(text).unwrap();
    let (start, end) = (date("2026-01-05T09:00:00Z"), date("2026-01-05T10:00:00Z"));
    let booking = |id| doc! { "_id": id, "expected_start_date": start, "expected_end_date": end };
    let mut named = booking("b1");
    named.insert("abstractobject", doc! { "name": "training", "creator_id": "user-7" });
    site.run_named(&stale).booking_with(Started, 0, named).namespace();
    site.run_named(&overdue).booking_with(Scheduled, 0, booking("b2")).namespace();
    site.run().booking(Started).namespace();
    let plan = site.watchdog("scan").exits(0);
    assert_eq!(plan.stderr, "");
    assert_eq!(
        plan.stdout,
        format!(
            "{stale}  stale  booking b1 is STARTED
  training  by user-7  last run 2026-01-05T10:00:00Z
  kept       namespace  {stale}  stale

{overdue}  finished  every booking has ended and no execution is running or scheduled
  last run 2026-01-05T10:00:00Z
  expire     booking    b2  SCHEDULED → FAILURE
  delete     namespace  {overdue}

Not affected: 1 healthy live run.
Plan: 1 to expire, 1 to delete, 1 kept.
Nothing was changed. Add --apply to do this.
"
        )
    );
}

#[test]
fn wrong_usage_exits_2() {
    for arguments in [
        "",
        "sweep",
        "scan --wait 1m",
        "scan --apply --wait 5",
        "scan --only all",
        "run --output json",
        "history --limit 0",
        "list --reason old",
        "scan --output csv",
        "keep",
        "keep 6f1c --creator ada",
    ] {
        bare(arguments).exits(2);
    }
    bare("--config /nonexistent/watchdog.toml scan")
        .exits(2)
        .complains("/nonexistent/watchdog.toml");
}

#[test]
fn every_command_has_examples_and_completions() {
    let completions = bare("completions bash").exits(0).stdout;
    for name in [
        "run", "scan", "list", "explain", "release", "keep", "history", "report", "doctor",
        "config",
    ] {
        bare(&format!("{name} --help")).exits(0).prints("Examples:\n");
        assert!(completions.contains(name));
    }
}

#[test]
fn a_wrong_setting_exits_2_and_names_its_key() {
    let site = Site::shared();
    site.storage();
    std::fs::write(
        site.directory.join("junk"),
        "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n",
    )
    .unwrap();
    let unescaped = format!("mongodb://oc:pa/{}@127.0.0.1", Minio::secret_key());
    for (key, value) in [
        ("minio.main.ca_file", "junk"),
        ("kubernetes.kubeconfig", "junk"),
        ("mongo.url", &unescaped),
        ("retention.bucket", "7"),
        ("retention.buckets", "7d"),
        ("schedule.infra", "0 0 30 2 *"),
        ("naming.bucket", "run-.*"),
    ] {
        site.set(key, value);
        for command in ["scan --apply", "run"] {
            site.watchdog(command).exits(2).complains(&format!("error: {key}: "));
        }
    }
}

#[test]
fn a_variable_that_is_no_setting_stops_a_scan_before_it_deletes() {
    let site = Site::shared();
    let run = site.run().finished().dead_node();
    for (name, value, advice) in [
        ("OC_WATCHDOG_DRY_RUN", "true", "use `run --dry-run`"),
        ("OC_WATCHDOG_RETENTON_BUCKET", "7d", "did you mean OC_WATCHDOG_RETENTION__BUCKET?"),
    ] {
        for command in ["scan --apply", "run"] {
            Outcome::of(site.command(command).env(name, value))
                .exits(2)
                .complains(&format!("{name}: is not a setting; {advice}"));
        }
    }
    run.assert_intact();
}

#[test]
fn config_gives_each_setting_its_source_without_a_secret_or_a_call() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, secret) = (server.local_addr().unwrap(), Minio::secret_key());
    let directory = scratch("settings");
    let write = |name: &str, text: String| {
        std::fs::write(directory.join(name), text).unwrap();
        directory.join(name).to_str().unwrap().to_owned()
    };
    let key_file = write("key", secret.to_owned());
    let url = format!("mongodb://oc:{secret}@{address}");
    let inherited = write("dc.json", json!({ "MongoUrl": url, "MongoDatabase": "DC" }).to_string());
    let file = write(
        "watchdog.toml",
        format!(
            "retention = {{ bucket = '1d', volume = '2h' }}
            [minio.main]
            endpoint = 'http://{address}'
            access_key = '{secret}'
            secret_key_file = 'key'
            account_parents = ['a', 'b']"
        ),
    );
    let config = |format: &str, variables: &[(&str, &str)]| {
        let mut config = command(Watchdog::binary());
        config.args(["--config", &file, "--datacenter-config", &inherited, "config", "-o", format]);
        config.env("OC_WATCHDOG_RETENTION__BUCKET", "7d");
        config.env("OC_WATCHDOG_NOTIFY__URL", format!("http://{address}/{secret}"));
        Outcome::of(config.envs(variables.iter().copied()))
    };

    let listing = config("json", &[]).exits(0).json()["settings"].take();
    let row = |key: &str| listing.as_array().unwrap().iter().find(|row| row["key"] == key);
    for (key, value, source) in [
        ("mongo.url", Some("(secret)"), &*inherited),
        ("mongo.database", Some("DC"), &inherited),
        ("minio.main.access_key", Some("(secret)"), &file),
        ("minio.main.secret_key_file", Some(&key_file), &file),
        ("minio.main.account_parents", Some(r#"["a", "b"]"#), &file),
        ("minio.main.concurrency", Some("4"), "default"),
        ("notify.url", Some("(secret)"), "OC_WATCHDOG_NOTIFY__URL"),
        ("retention.volume", Some("2h"), &file),
        ("retention.bucket", Some("7d"), "OC_WATCHDOG_RETENTION__BUCKET"),
        ("retention.failed.bucket", Some("7d"), "as retention.bucket"),
        ("admiralty.unstick_after", None, "default"),
    ] {
        let row = row(key).unwrap();
        assert_eq!([&row["value"], &row["source"]], [&json!(value), &json!(source)], "{key}");
    }
    assert_eq!(row("retention.volume").unwrap()["in_words"], "2 hours");
    assert_eq!(row("minio.main.secret_key"), None);
    let table = config("table", &[]).exits(0).stdout;
    let line = table.lines().find(|line| line.starts_with("breaker.percent")).unwrap();
    assert_eq!(Vec::from_iter(line.split_whitespace()), ["breaker.percent", "30", "default"]);

    for (variable, value, problem) in [
        ("OC_WATCHDOG_BREAKER__PERCENT", "300", "breaker.percent (from "),
        ("OC_WATCHDOG_KUBERNETES__KUBECONFIG", "absent", "kubernetes.kubeconfig: cannot read"),
        ("OC_WATCHDOG_MINIO__MAIN__CA_FILE", "absent", "minio.main.ca_file: cannot read"),
    ] {
        assert_eq!(config("table", &[(variable, value)]).exits(2).complains(problem).stdout, "");
    }
    server.set_nonblocking(true).unwrap();
    assert_eq!(server.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn variables_alone_are_enough() {
    let site = Site::shared();
    let run = site.run().finished().dead_node();
    let kubeconfig =
        Cluster::kubeconfig(&site.cluster.url, json!({ "token": User::Watchdog.token() }));
    let empty = site.directory.join("empty.toml");
    std::fs::write(&empty, "").unwrap();
    let mut scan = command(Watchdog::binary());
    scan.args(["scan", "--apply"]).env("KUBECONFIG", kubeconfig).env("OC_WATCHDOG_CONFIG", empty);
    scan.env("OC_WATCHDOG_MONGO__URL", format!("{}\n", site.mongo.url));
    scan.env("OC_WATCHDOG_MONGO__DATABASE", site.database.name())
        .env("OC_WATCHDOG_RETENTION__NAMESPACE", "0s")
        .env("OC_WATCHDOG_RETENTION__BOOKED", "0s")
        .env("OC_WATCHDOG_PORT", "tcp://10.0.0.1:9788");
    Outcome::of(&mut scan).exits(0);
    run.assert_gone();
}

#[test]
fn connections_can_come_from_oc_datacenters_file_and_our_own_settings_win() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let (site, pki) = (Site::shared(), Pki::shared());
    let (certificate, key) = pki.issue(User::Watchdog.name());
    let pem = [std::fs::read_to_string(&pki.ca).unwrap(), certificate, key];
    let [ca, certificate, key] = pem.each_ref().map(|pem| BASE64_STANDARD.encode(pem));
    let (url, database, port) = (&site.mongo.url, site.database.name(), site.cluster.port);
    let files = [
        json!({
            "mongourl": url, "mongodatabase": database, "kubehost": "127.0.0.1", "kubeport": port,
            "kubeca": pem[0], "kubecert": pem[1], "kubedata": pem[2],
        }),
        json!({
            "MONGO_URL": url, "MONGO_DATABASE": database, "NATS_URL": "",
            "KUBE_HOST": "127.0.0.1", "KUBE_PORT": port.to_string(),
            "KUBE_CA": ca, "KUBE_CERT": certificate, "KUBE_DATA": key,
        }),
    ];
    ["mongo.url", "mongo.database", "kubernetes.kubeconfig"]
        .iter()
        .for_each(|key| site.set(key, Value::Null));
    let path = site.directory.join("datacenter.json");
    let scan = format!("--datacenter-config {} scan --apply", path.display());
    for file in files {
        let run = site.run().finished().dead_node();
        std::fs::write(&path, file.to_string()).unwrap();
        site.watchdog(&scan).exits(0);
        run.assert_gone();
    }
    site.set("mongo.database", "DC_ours");
    site.watchdog(&scan).exits(1).complains("DC_ours");
}
