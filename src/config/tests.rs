use std::time::Duration;

use secrecy::ExposeSecret;

use super::*;

const EXAMPLE: &str = include_str!("../../config/watchdog.toml");
const MINIMAL: &str = "mongo.url = 'mongodb://db'\nmongo.database = 'oc'\n";
const MINIO: &str = "[minio.main]\nendpoint = 'https://s3.example.org/'\naccess_key = 'user'\n";

fn loaded(file: impl AsRef<[u8]>, variables: &[(&str, &str)]) -> Result<Settings, Error> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("watchdog.toml");
    std::fs::write(&path, file).unwrap();
    let environment = variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    load(&Sources { file: Some(path), datacenter: None, environment: environment.collect() })
}

fn with(lines: &str) -> Settings {
    loaded(format!("{MINIMAL}{lines}"), &[]).unwrap()
}

fn problem(lines: &str, variables: &[(&str, &str)]) -> String {
    loaded(format!("{MINIMAL}{lines}"), variables).unwrap_err().to_string()
}

fn exposed(secret: &Secret) -> String {
    secret.read().unwrap().expose_secret().to_owned()
}

/// The example with the chosen ones of its commented-out settings switched on.
fn example(chosen: impl Fn(&str) -> bool) -> Settings {
    let lines = EXAMPLE.lines().map(|line| match line.strip_prefix('#') {
        Some(setting) if !setting.starts_with(' ') && chosen(setting) => setting,
        _ => line,
    });
    loaded(lines.collect::<Vec<_>>().join("\n"), &[]).unwrap()
}

#[test]
fn the_example_loads_and_shows_the_true_defaults() {
    let (as_is, defaults) = (example(|_| false), example(|line| !line.contains("# example")));
    assert_eq!(format!("{as_is:?}"), format!("{defaults:?}"));
    let full = example(|_| true);
    assert_eq!(full.minio[0].account_parents, Some(vec!["oc-datacenter".to_owned()]));
    assert_eq!(full.policy.unstick_after, Some(Duration::from_secs(1800)));
}

#[test]
fn the_waits_are_the_programs_own_defaults() {
    let Policy { retention, retention_rules, breaker, .. } = with("").policy;
    let crate::plan::Retention { namespace, account, volume, bucket, booked, .. } = retention;
    let days = [namespace, account, volume, bucket, booked].map(|wait| wait.as_secs() / 86_400);
    assert_eq!((days, retention_rules.failed.all()), ([1, 1, 7, 7, 7], [None; 4]));
    assert_eq!([retention_rules.stale, retention_rules.unclaimed], [None; 2]);
    assert_eq!(breaker.after, Duration::from_mins(10));
}

#[test]
fn the_example_shows_every_key_that_can_be_suggested() {
    let mut section = "";
    let mut shown = std::collections::BTreeSet::new();
    for line in EXAMPLE.lines().filter(|line| !line.starts_with("# ")) {
        match line.trim_start_matches('#').split_whitespace().next() {
            Some(heading) if heading.starts_with('[') => section = heading.trim_matches(['[', ']']),
            Some(key) => drop(shown.insert(format!("{section}.{key}"))),
            None => {}
        }
    }
    let mut known = check::known_keys(&Default::default());
    known.retain(|key| !key.strip_suffix("_file").is_some_and(layers::is_secret));
    assert_eq!(shown, known);
}

#[test]
fn the_brakes_and_notices_have_their_defaults_and_can_be_set() {
    let brakes = |policy: &Policy| {
        (policy.retention.in_use.as_secs(), policy.breaker.min_groups, policy.breaker.percent)
    };
    let usual = with("");
    assert_eq!(brakes(&usual.policy), (86_400, 10, 30));
    assert!(usual.notify.is_none());
    let Schema { fields, .. } = usual.schema;
    assert_eq!(
        [fields.workflow_name, fields.creator],
        ["abstractobject.name", "abstractobject.creator_id"]
    );

    let set = with(
        "retention.in_use = '0s'\nbreaker = { min_groups = 0, percent = 100 }\n\
         notify.url = 'https://hooks.example.org/a'",
    );
    assert_eq!(brakes(&set.policy), (0, 0, 100));
    let Notify { url, ahead } = set.notify.unwrap();
    assert_eq!((&*exposed(&url), ahead.as_secs()), ("https://hooks.example.org/a", 86_400));
}

#[test]
fn an_ldap_name_in_a_variable_keeps_its_commas() {
    const ONE: &str = "uid=oc,ou=people, dc=example";
    for (text, parents) in [
        (ONE, &[ONE][..]),
        (&format!("a,{ONE},b"), &["a", ONE, "b"]),
        (&format!(r#"["{ONE}", 'cn=Doe\, J,dc=example']"#), &[ONE, r"cn=Doe\, J,dc=example"]),
        ("[]", &[]),
        ("", &[]),
    ] {
        let variables = [("OC_WATCHDOG_MINIO__MAIN__ACCOUNT_PARENTS", text)];
        let mut settings = loaded(format!("{MINIMAL}{MINIO}secret_key = 'k'"), &variables).unwrap();
        assert_eq!(settings.minio.remove(0).account_parents.unwrap(), parents, "{text}");
    }
    assert_eq!(
        problem("", &[("OC_WATCHDOG_SCHEMA__STORAGE", "[a, b]")]),
        r#"schema.storage (from OC_WATCHDOG_SCHEMA__STORAGE): is not a list such as ["a", "b"]"#
    );
}

#[test]
fn any_other_variable_with_our_prefix_is_refused_with_what_to_use() {
    for (name, advice) in [
        ("DRY_RUN", "use `run --dry-run`"),
        ("DRYRUN", "use `run --dry-run`"),
        ("DATACENTER_CONFIG", "use `--datacenter-config`"),
        ("CONFG", "use OC_WATCHDOG_CONFIG"),
        ("RETENTON_BUCKET", "did you mean OC_WATCHDOG_RETENTION__BUCKET?"),
        ("RETENTION", "did you mean OC_WATCHDOG_RETENTION__STALE?"),
        ("RETENTION__BUCKET__DAYS", "did you mean OC_WATCHDOG_RETENTION__BUCKET?"),
        ("HTTP__PORT", "use the setting http.listen"),
    ] {
        let name = format!("OC_WATCHDOG_{name}");
        assert_eq!(
            problem("retention.bucket = '1d'", &[(&name, "true")]),
            format!("{name}: is not a setting; {advice}")
        );
    }
    loaded(MINIMAL, &[("OC_WATCHDOG_CONFIG", "watchdog.toml"), ("OC_WATCHDOGS", "2")]).unwrap();
}

#[test]
fn a_secret_in_the_wrong_place_or_form_is_never_quoted() {
    for (line, fault) in [
        ("minio.secret_key = 'hunter2'", "did you mean minio.main.secret_key?"),
        ("minio = 'hunter2'", "is not a setting"),
        ("notify = 'https://hunter2'", "did you mean notify.url?"),
        ("notify = ['https://hunter2']", "did you mean notify.url?"),
        ("notify.url = 'hooks.example.org/hunter2'", "starts with http:// or https://"),
        ("notify.url = ['hunter2']", "must be in quotes"),
        ("notify.url.token = 'hunter2'", "is not a setting"),
        ("notify = { url = 'hunter2', url_file = 'x' }", "not both"),
    ] {
        let problem = problem(line, &[]);
        assert!(problem.contains(fault) && !problem.contains("hunter2"), "{problem}");
    }
}

#[test]
fn a_byte_order_mark_crlf_and_a_trailing_slash_are_accepted() {
    let file = format!("\u{feff}{MINIMAL}{MINIO}secret_key = 'key'\n").replace('\n', "\r\n");
    let settings = loaded(file, &[]).unwrap();
    assert_eq!(
        (&*settings.mongo.database, &*settings.minio[0].endpoint),
        ("oc", "https://s3.example.org")
    );
}

#[test]
fn durations_are_read_as_people_write_them() {
    for (text, seconds) in [
        ("7d", 604_800),
        ("7 days", 604_800),
        ("1h30m", 5400),
        ("1h 30m", 5400),
        ("2 weeks", 1_209_600),
        ("1.5h", 5400),
        ("0s", 0),
    ] {
        let retention = with(&format!("retention.bucket = '{text}'")).policy.retention;
        assert_eq!(retention.bucket, Duration::from_secs(seconds), "{text}");
    }
}

#[test]
fn only_the_keys_that_are_given_count_for_failed_runs() {
    let policy = with("[retention]\nbucket = '2s'\nfailed.bucket = '3s'").policy;
    assert_eq!(
        policy.retention_rules.failed.all(),
        [None, None, None, Some(Duration::from_secs(3))]
    );
}

#[test]
fn a_variable_overrides_the_file_and_stays_text() {
    let variables = [
        ("OC_WATCHDOG_MINIO__MAIN__SECRET_KEY", "007\n"),
        ("OC_WATCHDOG_MINIO__MAIN__ACCOUNT_PARENTS", "a, b"),
    ];
    let settings =
        loaded(format!("{MINIMAL}{MINIO}secret_key_file = 'absent'"), &variables).unwrap();
    assert_eq!(exposed(&settings.minio[0].secret_key), "007");
    assert_eq!(settings.minio[0].account_parents, Some(vec!["a".to_owned(), "b".to_owned()]));
}

#[test]
fn a_secret_file_may_be_a_systemd_credential_and_end_in_a_newline() {
    let credentials = tempfile::tempdir().unwrap();
    std::fs::write(credentials.path().join("key"), "\u{feff}s3cret\r\n").unwrap();
    let variables = [("CREDENTIALS_DIRECTORY", credentials.path().to_str().unwrap())];
    let settings = loaded(format!("{MINIMAL}{MINIO}secret_key_file = 'key'"), &variables).unwrap();
    assert_eq!(exposed(&settings.minio[0].secret_key), "s3cret");
}

#[test]
fn an_unknown_key_is_refused_with_the_nearest_right_one() {
    for (wrong, right) in [
        ("retention.buckets", "retention.bucket"),
        ("retension.bucket", "retention.bucket"),
        ("retention.failure.volume", "retention.failed.volume"),
        ("limits.start_grace", "bookings.start_grace"),
        ("minio.endpoint", "minio.main.endpoint"),
    ] {
        assert_eq!(
            problem(&format!("{wrong} = '7d'"), &[]),
            format!("{wrong}: is not a setting; did you mean {right}?")
        );
    }
    for wrong in [
        "OC_WATCHDOG_RETENTION__BUKET",
        "OC_WATCHDOG_RETENTION_BUCKET",
        "OC_WATCHDOG_RETENSION__BUCKET",
    ] {
        assert_eq!(
            problem("", &[(wrong, "7d")]),
            format!("{wrong}: is not a setting; did you mean OC_WATCHDOG_RETENTION__BUCKET?")
        );
    }
}

#[test]
fn variables_that_kubernetes_injects_are_ignored() {
    let names = [
        "SERVICE_HOST",
        "SERVICE_PORT_HTTP",
        "PORT",
        "PORT_9788_TCP_ADDR",
        "HTTP_SERVICE_HOST",
        "HTTP_PORT",
    ];
    let names = names.map(|name| format!("OC_WATCHDOG_{name}"));
    let settings =
        loaded(MINIMAL, &names.each_ref().map(|name| (name.as_str(), "10.0.0.1"))).unwrap();
    assert_eq!(settings.listen, "127.0.0.1:9788".parse().ok());
}

#[test]
fn a_wrong_value_names_its_key_and_its_fault() {
    for (key, value, fault) in [
        ("retention.bucket", "7", "has no unit"),
        ("retention.bucket", "'-1d'", "is negative"),
        ("retention.bucket", "'1 month'", "has no fixed length"),
        ("retention.bucket", "''", "is not a duration"),
        ("retention.bucket", "['1d']", "must be a single value"),
        ("limits.call_timeout", "'0s'", "longer than zero"),
        ("limits.teardowns_per_scan", "-1", "whole number"),
        ("breaker.percent", "101", "from 0 to 100"),
        ("breaker.min_groups", "2.5", "whole number"),
        ("log.level", "'loud'", "not one of"),
        ("kubernetes.concurrency", "0", "from 1 to 256"),
        ("kubernetes.enabled", "'no'", "neither true nor false"),
        ("schedule.infra", "'0 0 30 2 *'", "never fires"),
        ("schedule.infra", "'5m'", "is not cron"),
        ("naming.bucket", "'run-.*'", "no `id` capture"),
        ("naming.bucket", "'(?<id>.*'", "not a regular expression"),
        ("schema.states.started", "1", "also the number of SCHEDULED"),
        ("schema.fields.state", "'$where'", "not a name"),
        ("http.listen", "'9788'", "not an address"),
    ] {
        let problem = problem(&format!("{key} = {value}"), &[]);
        assert!(problem.starts_with(&format!("{key}: ")) && problem.contains(fault), "{problem}");
    }
}

#[test]
fn every_problem_is_reported_at_once() {
    let Error(problems) = loaded("retention.bucket = 7", &[]).unwrap_err();
    let keys: Vec<_> = problems.iter().filter_map(|problem| problem.split(':').next()).collect();
    assert_eq!(keys, ["mongo.url", "mongo.database", "retention.bucket"]);

    let file = "limits = { call_timeout = 1, scan_timeout = 2, cap = 3 }\nminio.a.endpoint = 's3'";
    let Error(problems) = loaded(format!("{MINIMAL}{file}"), &[]).unwrap_err();
    let keys: Vec<_> = problems.iter().filter_map(|problem| problem.split(':').next()).collect();
    assert_eq!(
        keys.join(" "),
        "limits.cap minio.a.access_key minio.a.secret_key \
         limits.call_timeout limits.scan_timeout minio.a.endpoint"
    );
}

#[test]
fn a_syntax_error_gives_its_line_and_never_the_secret() {
    for line in [
        "secret_key = hunter2",
        "secret_key = \"hunter2",
        "secret_key: 'hunter2'",
        "secret_key = \"hunter2\\q\"",
        "secret_key = 'a' hunter2",
    ] {
        let problem = problem(&format!("{MINIO}{line}\n"), &[]);
        assert!(problem.contains("line 6") && !problem.contains("hunter2"), "{problem}");
    }
    let problem = problem("[minio.main]\nendpoint = 'https://user:hunter2@s3'", &[]);
    assert!(
        problem.contains("must not contain credentials") && !problem.contains("hunter2"),
        "{problem}"
    );
}

#[test]
fn a_file_that_is_too_large_or_not_utf8_is_refused() {
    assert!(problem(&"#".repeat(1 << 20), &[]).ends_with("is larger than the limit of 1 MiB"));
    assert!(loaded(b"\xff\xfem\0", &[]).unwrap_err().to_string().ends_with("save it as UTF-8"));
}

#[test]
fn every_released_setting_is_accepted_and_all_but_the_waits_keep_their_defaults() {
    let released = |name: &str| {
        let file = format!("{}/tests/released/{name}", env!("CARGO_MANIFEST_DIR"));
        load(&Sources { file: Some(file.into()), ..Sources::default() }).unwrap()
    };
    let required = loaded("mongo.url = 'mongodb://db'\nmongo.database = 'DC_myDC'", &[]).unwrap();
    for defaults in ["0.1.0/defaults.toml", "0.2.0/defaults.toml"] {
        let mut then = released(defaults);
        assert_eq!(then.policy.retention.namespace, Duration::ZERO);
        then.policy.retention = required.policy.retention;

        assert_eq!(format!("{then:#?}"), format!("{required:#?}"));
    }

    let optional = released("0.1.0/optional.toml");
    assert_eq!(exposed(&optional.mongo.url), "not-a-real-secret");
    assert_eq!(optional.minio.len(), 2);
    assert_eq!(optional.policy.retention_rules.failed.bucket, Some(Duration::from_secs(604_800)));
}

#[test]
fn a_size_is_read_as_people_type_it_and_needs_a_unit() {
    let sizes = ["500GiB", "500 gib", "1.5T", "20mb", "512B", "500", "0GiB", "much"]
        .map(|text| size(text).ok());
    assert_eq!(sizes[..5], [500 << 30, 500 << 30, 1_500_000_000_000, 20_000_000, 512].map(Some));
    assert_eq!(sizes[5..], [None; 3]);
}

#[test]
fn the_charts_schema_allows_exactly_the_settings() {
    fn keys(path: &str, schema: &serde_json::Value) -> Vec<String> {
        match (&schema["additionalProperties"], schema["properties"].as_object()) {
            (serde_json::Value::Bool(false), Some(all)) => {
                all.iter().flat_map(|(name, it)| keys(&format!("{path}.{name}"), it)).collect()
            }
            (server, _) if path == ".minio" => keys(".minio.main", server),
            (rule, _) if rule.is_object() => keys(&format!("{path}.climate"), rule),
            _ => vec![path.trim_start_matches('.').to_owned()],
        }
    }
    let schema = include_str!("../../deploy/chart/values.schema.json");
    let schema: serde_json::Value = serde_json::from_str(schema).unwrap();
    let allowed = keys("", &schema["definitions"]["settings"]);
    assert_eq!(check::known_keys(&[].into()), allowed.into_iter().collect());
}
