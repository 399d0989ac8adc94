//! Settings that are wrong when the daemon starts, and settings that change while it runs.

use super::daemon::under_systemd;
use crate::prelude::*;

fn reload(daemon: &Watchdog) {
    let reloads = || daemon.log().matches("reloaded the settings").count();
    let before = reloads();
    daemon.process.signal("HUP");
    daemon.process.until("it has reloaded", || reloads() > before);
}

#[test]
fn under_systemd_wrong_settings_are_logged_as_errors_and_exit_2() {
    let site = Site::shared();
    site.set("retention.buckets", "7d");
    let (daemon, _) = under_systemd(&site, "run");
    daemon.finish().exits(2).complains("<3>error: retention.buckets");
}

#[test]
fn told_to_wait_it_stays_up_idle_and_unwell_until_settings_and_credentials_are_right() {
    let site = Site::shared();
    let run = site.run().finished().dead_node();
    let port = free_port();
    site.set("http.listen", format!("127.0.0.1:{port}"));
    site.set("retention.buckets", "7d");
    site.set("mongo.url", Value::Null);
    site.set("mongo.url_file", "mongo-url");
    let (daemon, told) = under_systemd(&site, "run --wait-for-settings");
    let web = Client::new(&format!("http://127.0.0.1:{port}"), None);
    let is_idle_for = |cause: &str| {
        daemon.process.until("it says why it is idle", || {
            web.get("/").text().contains(cause) && daemon.log().contains(cause)
        });
        assert_eq!([web.get("/healthz").status, web.get("/readyz").status], [200, 503]);
        assert_eq!(web.get("/status").json()["headline"], "Idle: the settings are wrong");
        assert!(web.get("/metrics").text().contains("oc_watchdog_settings_valid 0"));
        run.assert_intact();
    };

    is_idle_for("retention.buckets");
    eventually("systemd hears of it", || {
        told("READY=1") > 0 && told("STATUS=Idle") > 0 && told("WATCHDOG=1") > 0
    });
    site.set("retention.buckets", Value::Null);
    is_idle_for("mongo-url");
    std::fs::write(site.directory.join("mongo-url"), &site.mongo.url).unwrap();
    eventually("the node is gone", || run.is_gone());
    assert_eq!((daemon.metric("settings_valid"), web.get("/readyz").status), (1.0, 200));
    daemon.stop().exits(0).complains("<3>idle until the settings are corrected");
}

#[test]
fn it_waits_for_a_missing_file_on_the_port_that_a_variable_gives_and_stops_when_told() {
    let site = Site::shared();
    std::fs::remove_file(site.settings_file()).unwrap();
    let address = format!("127.0.0.1:{}", free_port());
    let mut run = site.command("run --wait-for-settings");
    run.env("OC_WATCHDOG_HTTP__LISTEN", &address);
    let daemon = Watchdog::start(run);
    daemon.until_logged("watchdog.toml");
    assert_eq!(Client::new(&format!("http://{address}"), None).get("/healthz").status, 200);
    daemon.stop().exits(0);
}

#[test]
fn it_waits_for_a_port_that_is_taken() {
    let site = Site::shared();
    let taken = std::net::TcpListener::bind(("127.0.0.1", free_port())).unwrap();
    site.set("http.listen", taken.local_addr().unwrap().to_string());
    let daemon = Watchdog::start(site.command("run --wait-for-settings"));
    daemon.until_logged("cannot listen on");
    drop(taken);
    assert_eq!(daemon.metric("settings_valid"), 1.0);
}

#[test]
fn only_sighup_reloads_and_wrong_settings_leave_the_old_ones_in_force() {
    let site = site_with_own_cluster();
    site.set("retention.namespace", "7d");
    let run = site.run().finished().namespace();
    let (daemon, told) = under_systemd(&site, "run");
    let retained = || daemon.metric(r#"backlog_groups{reason="retained"}"#);
    eventually("it is retained", || retained() == 1.0);
    site.set("retention.namespace", "0s");
    let later = site.run().finished().namespace();
    eventually("the old wait still applies", || retained() == 2.0);

    site.set("retention.namespaces", "1d");
    daemon.process.signal("HUP");
    daemon.until_logged("<3>the new settings are wrong, so the old ones stay in use");
    daemon.until_scanned(2);
    assert_eq!((daemon.metric("settings_valid"), retained()), (0.0, 2.0));
    assert!(daemon.get("/").text().contains("retention.namespaces"));
    assert_eq!([daemon.get("/healthz").status, daemon.get("/readyz").status], [200, 200]);
    run.assert_intact();

    site.set("retention.namespaces", Value::Null);
    site.set("log.level", "debug");
    reload(&daemon);
    daemon.until_logged("reloaded the settings");
    daemon.until_scanned(2);
    let newest = site.run().finished().namespace();
    eventually("a new group does not wait", || !newest.is_intact());
    assert_eq!(count_intact(&[run, later]), 2, "what already waits keeps its deadline");
    assert_eq!(daemon.metric("settings_valid"), 1.0);
    assert_eq!(daemon.get("/status").json()["restart_needed_for"], json!(["log.level"]));
    daemon.until_logged("<4>a restart is needed for these to take effect settings=log.level");
    eventually("systemd has heard of both reloads", || {
        (told("RELOADING=1\nMONOTONIC_USEC="), told("READY=1")) == (2, 3)
    });
}

#[test]
fn a_reload_changes_the_schedule_and_keeps_the_back_off() {
    let site = site_with_own_cluster();
    site.run().finished().dead_node();
    let proxy = site.proxy_cluster();
    proxy.meddle(|call| refusal(403, "not today").filter(|_| call.is("DELETE", "/nodes/")));
    site.set("schedule.bookings", "0 0 1 1 *");
    site.set("schedule.infra", "0 0 1 1 *");
    let daemon = Watchdog::start(site.command("run"));
    daemon.until_logged("not today");

    site.scan_every_second();
    reload(&daemon);
    daemon.until_scanned(3);
    assert_eq!(daemon.metric(r#"backlog_groups{reason="backing_off"}"#), 1.0);
    assert_eq!(proxy.count("DELETE", "/nodes/"), 1);
}

#[test]
fn a_reload_logs_each_setting_that_it_changes_and_no_secret() {
    let site = site_for_crowds();
    site.set("notify.url", "http://127.0.0.1:1/first-secret");
    let daemon = site.daemon();
    daemon.until_scanned(1);
    site.set("retention.failed.bucket", "6m");
    site.set("notify.url", "http://127.0.0.1:1/second-secret");
    reload(&daemon);
    let log = daemon.log();
    let changes = Vec::from_iter(
        log.lines().filter_map(|line| Some(line.split_once("a setting has changed ")?.1)),
    );
    assert_eq!(changes.len(), 2, "{log}");
    assert!(changes[0].contains("notify.url") && changes[0].matches("(secret)").count() == 2);
    assert!(changes[1].contains("0s (0 seconds)") && changes[1].contains("6m (6 minutes)"));
    assert!(!log.contains("-secret"), "{log}");
}

#[test]
fn config_check_refuses_what_the_daemon_would() {
    let site = Site::shared();
    assert_eq!(site.watchdog("config --check").exits(0).stdout, "");
    site.set("mongo.url", "postgres://db");
    site.watchdog("config --check").exits(2).complains("mongo.url");
    site.set("retention.buckets", "7d");
    site.watchdog("config --check").exits(2).complains("retention.buckets");
}

#[test]
fn a_daemon_that_waits_for_settings_answers_a_reload() {
    let (site, runtime) = (Site::shared(), scratch("runtime"));
    let start = |arguments: &str| {
        let mut command = site.command(arguments);
        command.env("RUNTIME_DIRECTORY", &runtime);
        command
    };
    site.set("retention.buckets", "7d");
    let daemon = Watchdog::start(start("run --wait-for-settings"));
    daemon.until_logged("idle until the settings are corrected");
    Outcome::of(&mut start("reload")).exits(2).complains("retention.buckets");
    site.set("retention.buckets", Value::Null);
    Outcome::of(&mut start("reload")).exits(0);
    assert_eq!(daemon.metric("settings_valid"), 1.0);
}
