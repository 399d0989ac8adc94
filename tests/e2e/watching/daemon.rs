//! `run`: scanning, logging, stopping, and living through outages.

use std::os::unix::net::UnixDatagram;
use std::sync::{Arc, Mutex};

use crate::prelude::*;

/// The daemon as systemd would start it, and the messages that it has sent.
pub fn under_systemd(site: &Site, arguments: &str) -> (Watchdog, impl Fn(&str) -> usize + use<>) {
    let path = scratch("systemd").join("notify");
    let (socket, messages) =
        (UnixDatagram::bind(&path).unwrap(), Arc::new(Mutex::new(String::new())));
    let received = Arc::clone(&messages);
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length) = socket.recv(&mut buffer) {
            received.lock().unwrap().push_str(&String::from_utf8_lossy(&buffer[..length]));
        }
    });
    site.scan_every_second();
    let mut shell = command("sh");
    shell.args([
        "-c",
        r#"WATCHDOG_PID=$$ JOURNAL_STREAM=$(stat -Lc %d:%i /proc/$$/fd/2) exec "$@""#,
        "sh",
    ]);
    let run = site.command(arguments);
    shell
        .arg(run.get_program())
        .args(run.get_args())
        .env("NOTIFY_SOCKET", path)
        .env("WATCHDOG_USEC", "600000");
    (Watchdog::start(shell), move |text| messages.lock().unwrap().matches(text).count())
}

#[test]
fn it_expires_and_tears_down_with_one_line_for_each_action_and_is_otherwise_silent() {
    let site = Site::on(Mongo::shared(), Cluster::start(ClusterOptions::default()));
    site.set("bookings.start_grace", "1s");
    site.set("log.format", "json");
    let live = site.run().booking(Started).namespace();
    let daemon = site.daemon();
    daemon.until_scanned(3);
    let run = site.run().booking(Started).namespace();
    run.turn(Scheduled);
    eventually("it is counted", || {
        daemon.metric(r#"actions_total{kind="namespace",outcome="gone"}"#) == 1.0
    });
    daemon.until_scanned(3);

    let log = daemon.stop().exits(0).stderr;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    // The infra scan may come first, and find the run stale.
    let lines: Vec<_> = lines.iter().filter(|line| line["reason"] != "stale").collect();
    let messages: Vec<_> = lines.iter().map(|line| &line["message"]).collect();
    assert_eq!(messages, ["started", "expired", "delete accepted", "gone", "stopped"], "{log}");
    assert_eq!([&lines[2]["group"], &lines[2]["kind"]], [&*run.id, "namespace"]);
    run.assert_gone();
    live.assert_intact();
}

#[test]
fn a_scan_that_the_other_has_overtaken_does_not_repeat_its_delete() {
    let site = Site::on(Mongo::shared(), Cluster::start(ClusterOptions::default()));
    site.set("limits.call_timeout", "5m");
    let run = site.run().finished().namespace();
    let (proxy, (go_on, held_up)) = (site.proxy_cluster(), std::sync::mpsc::channel());
    // A scan asks for the pods and the namespace together, so this one has seen it standing.
    proxy.before("GET", &format!("{}/pods", run.id), move || held_up.recv().unwrap());
    let daemon = site.daemon();
    eventually("the other scan has ended", || proxy.count("POST", "/events") > 0);
    go_on.send(()).unwrap();
    for scan in ["bookings", "infra"] {
        let scans = format!(r#"scans_total{{scan="{scan}",result="success"}}"#);
        eventually("both have scanned again", || daemon.metric(&scans) >= 2.0);
    }

    assert_eq!([proxy.count("DELETE", &run.id), proxy.count("POST", "/events")], [1, 1]);
    eventually("it is gone", || run.is_gone());
}

#[test]
fn it_outlives_a_mongodb_outage_and_says_so_to_systemd_probes_metrics_and_page() {
    let site = site_with_own_mongo();
    site.set_short_timeout("4s");
    let run = site.run().booking(Success).dead_node();
    site.mongo.admin(doc! { "fsync": 1 });
    site.mongo.process.kill();
    let (daemon, told) = under_systemd(&site, "run");
    let status = |path| daemon.get(path).status;
    let outage = |times| {
        eventually("systemd hears of the outage", || {
            told("STATUS=Not ready: MongoDB") >= times && status("/readyz") == 503
        });
        let pings = told("WATCHDOG=1");
        eventually("pings go on", || told("WATCHDOG=1") > pings + 2);
        assert_eq!(status("/healthz"), 200);
        assert!(daemon.get("/").text().contains("Not ready: MongoDB"));
        assert_eq!(daemon.get("/status").json()["ready"], false);
        site.mongo.restart();
        eventually("it is ready", || status("/readyz") == 200);
    };

    outage(1);
    eventually("the node is gone", || run.is_gone());
    let (errors, heard) = (
        daemon.metric(r#"backend_errors_total{backend="mongodb"}"#),
        told("STATUS=Not ready: MongoDB"),
    );
    site.mongo.process.kill();
    outage(heard + 1);
    assert!(daemon.metric(r#"backend_errors_total{backend="mongodb"}"#) > errors);
    let late = site.run().booking(Success).dead_node();
    eventually("the late node is gone", || late.is_gone());

    let log = daemon.stop().exits(0).complains("<3>scan failed").complains("<6>deleted").stderr;
    assert!(log.lines().all(|line| line.starts_with('<')), "{log}");
    eventually("systemd hears of the stop", || (told("READY=1"), told("STOPPING=1")) == (1, 1));
}

#[test]
fn a_scan_that_hangs_fails_liveness_and_stops_the_pings() {
    let site = Site::shared();
    let file = site.directory.join("url");
    std::fs::write(&file, &site.mongo.url).unwrap();
    site.set("mongo.url", Value::Null);
    site.set("mongo.url_file", "url");
    site.set_short_timeout("3s");
    site.set("limits.scan_timeout", "3s");
    let (daemon, told) = under_systemd(&site, "run");
    eventually("it pings", || told("WATCHDOG=1") > 0);

    // Opening a pipe that nobody writes to hangs, as a dead network mount does.
    output_of(
        command("sh").args(["-c", "mkfifo pipe && mv pipe url"]).current_dir(&site.directory),
    );
    eventually("systemd hears of it", || told("STATUS=A scan has hung") > 0);
    let (pings, since) = (told("WATCHDOG=1"), Instant::now());
    eventually("five pings would have been due", || {
        assert_eq!(daemon.get("/healthz").status, 503);
        since.elapsed() > Duration::from_secs(1)
    });
    assert_eq!(told("WATCHDOG=1"), pings);
}

#[test]
fn nothing_expires_until_mongodb_has_been_back_for_the_grace() {
    let site = site_with_own_mongo();
    site.set("bookings.start_grace", "4s");
    let expires_after_the_grace = |run: &Run, since: Instant| {
        eventually("it expires", || run.booking_states() == [Failure]);
        assert!(since.elapsed() >= Duration::from_secs(4));
    };
    let (run, started) = (site.run().booking(Scheduled), Instant::now());
    let daemon = site.daemon();
    expires_after_the_grace(&run, started);

    let _ = site.mongo.fail(doc! { "failCommands": ["find"], "errorCode": 91 });
    daemon.until_scanned(2);
    let (run, healed) = (site.run().booking(Scheduled), Instant::now());
    site.mongo.heal();
    // The last failure was at most a scan earlier.
    expires_after_the_grace(&run, healed - Duration::from_secs(1));
}

#[test]
fn rotated_files_are_picked_up_without_a_restart() {
    let site = Site::shared();
    let write = |name: &str, value: &str| {
        std::fs::write(site.directory.join(name), format!("{value}\n")).unwrap()
    };
    let run = site.run().finished().dead_node().bucket();
    write("token", "expired");
    write("secret", "not-the-secret-key");
    write("url", &format!("mongodb://127.0.0.1:{}", free_port()));
    let kubeconfig = Cluster::kubeconfig(
        &site.cluster.url,
        json!({ "tokenFile": site.directory.join("token") }),
    );
    site.set("kubernetes.kubeconfig", kubeconfig.to_str());
    site.set_short_timeout("4s");
    for (key, file) in [("mongo.url", "url"), ("minio.main.secret_key", "secret")] {
        site.set(key, Value::Null);
        site.set(&format!("{key}_file"), file);
    }

    let daemon = site.daemon();
    daemon.until_logged("MongoDB: cannot reach");
    write("url", &site.mongo.url);
    daemon.until_logged("401 Unauthorized");
    write("token", &User::Watchdog.token());
    daemon.until_logged("SignatureDoesNotMatch");
    write("secret", Minio::secret_key());
    eventually("everything is gone", || run.is_gone());
    daemon.stop().exits(0);
}

fn daemon_amid_deletes(site: &Site, each_takes: Duration) -> (Watchdog, Proxy, Vec<Run>) {
    let runs = in_parallel(&[(); 6], |()| site.run().finished().dead_node());
    site.set("kubernetes.concurrency", 1);
    site.set("limits.call_timeout", "5m");
    let proxy = site.proxy_cluster();
    proxy.meddle(move |call| {
        (call.method == "DELETE").then(|| std::thread::sleep(each_takes));
        None
    });
    let daemon = site.daemon();
    eventually("a delete is in flight", || proxy.count("DELETE", "") == 1);
    (daemon, proxy, runs)
}

#[test]
fn the_first_signal_finishes_what_is_in_flight_and_starts_nothing() {
    let (daemon, proxy, runs) = daemon_amid_deletes(&Site::shared(), Duration::from_secs(2));
    daemon.process.signal("INT");
    daemon.finish().exits(0).complains("stopped");
    assert_eq!((proxy.count("DELETE", ""), count_intact(&runs)), (1, 5));
    let mut all: Vec<_> = runs.iter().flat_map(outcomes).collect();
    all.sort();
    assert_eq!(all, ["done", "withdrawn", "withdrawn", "withdrawn", "withdrawn", "withdrawn"]);
}

#[test]
fn a_hung_call_does_not_hold_up_a_stop_and_a_second_signal_exits_at_once() {
    let (daemon, _proxy, _) = daemon_amid_deletes(&Site::shared(), Duration::from_secs(600));
    daemon.stop().exits(0).complains("stopped before the answer came");

    let (daemon, _proxy, _) = daemon_amid_deletes(&Site::shared(), Duration::from_secs(600));
    daemon.process.signal("INT");
    let ended = daemon.stop();
    assert!(matches!(ended.code, Some(130 | 143)) && !ended.mentions("stopped"), "{ended}");
}
