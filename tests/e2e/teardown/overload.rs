//! Nothing outside the daemon can stall it: not HTTP clients, and not a log that nobody reads.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::prelude::*;

/// The daemon under the usual limit of 1,024 descriptors, after a line of shell.
fn daemon_after(site: &Site, script: &str, arguments: &str) -> Watchdog {
    site.scan_every_second();
    let (mut shell, run) = (command("sh"), site.command(arguments));
    shell.args(["-c", &format!(r#"ulimit -n 1024; {script}; exec "$@""#), "sh"]);
    shell.arg(run.get_program()).args(run.get_args()).current_dir(&site.directory);
    Watchdog::start(shell)
}

fn is_open(mut client: &TcpStream) -> bool {
    client.set_nonblocking(true).unwrap();
    client.read(&mut [0]).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
}

#[test]
fn idle_connections_are_few_and_timed_out_while_scans_and_probes_go_on() {
    let site = site_with_own_cluster();
    let daemon = daemon_after(&site, ":", "run");
    let address = daemon.url().replace("http://", "");
    let mut clients = Vec::new();
    for _ in 0..1050 / 150 {
        clients.extend((0..150).map(|_| TcpStream::connect(&address).unwrap()));
        // The probe comes last, so every client has been accepted by the time it is answered.
        assert_eq!(daemon.get("/healthz").status, 200);
        // Dropping those that the daemon has closed keeps this test within its own descriptors.
        clients.retain(is_open);
        assert!(clients.len() <= 128, "{} are open", clients.len());
    }
    let run = site.run().finished().dead_node();
    eventually("the node is gone", || run.is_gone());
    eventually("every client is timed out", || !clients.iter().any(is_open));
    assert!(!daemon.stop().exits(0).mentions("scan failed"));
}

#[test]
fn headers_that_never_end_are_cut_off_whether_they_pour_or_trickle() {
    let site = site_with_own_cluster();
    let daemon = site.daemon();
    let address = daemon.url().replace("http://", "");
    for piece in [vec![b'a'; 64 * 1024], vec![b'a']] {
        let mut client = TcpStream::connect(&address).unwrap();
        client.write_all(b"GET / HTTP/1.1\r\nx-endless: ").unwrap();
        let mut sent = 0;
        eventually("the daemon hangs up", || {
            assert_eq!(daemon.get("/healthz").status, 200);
            sent += piece.len();
            client.write_all(&piece).is_err()
        });
        assert!(sent <= 256 * 1024, "it took {sent} bytes");
    }
    daemon.until_scanned(1);
}

#[test]
fn a_log_that_nobody_reads_loses_lines_and_counts_them_and_stalls_nothing() {
    let site = site_with_own_cluster();
    let port = free_port();
    site.set("http.listen", format!("127.0.0.1:{port}"));
    site.set("bookings.start_grace", "0s");
    site.set("limits.expiries_per_scan", 10_000);
    let overdue = (0..10_000).map(|_| site.run().booking_document(Scheduled, -10));
    wait(site.collection("booking").insert_many(overdue)).unwrap();

    // The daemon itself holds the reading end of the pipe, and never reads it.
    let daemon = daemon_after(&site, "mkfifo log; exec 2<> log", "run --dry-run");
    let web = Client::new(&format!("http://127.0.0.1:{port}"), None);
    daemon.process.until("lines are dropped", || {
        let metrics = web.get("/metrics").text();
        let mut counts = metrics
            .lines()
            .filter_map(|line| line.strip_prefix("oc_watchdog_log_lines_dropped_total "));
        counts.any(|count| count != "0")
    });
    wait(site.collection("booking").delete_many(doc! {})).unwrap();
    let run = site.run().finished().dead_node();
    eventually("a later scan finds it", || web.get("/status").text().contains(&run.id));
    assert_eq!([web.get("/healthz").status, web.get("/readyz").status], [200, 200]);
    daemon.stop().exits(0);
}

#[test]
fn groups_behind_the_cap_are_one_line_in_the_log() {
    let site = site_with_own_cluster();
    site.set("limits.teardowns_per_scan", 0);
    in_parallel(&[(); 12], |()| drop(site.run().finished().dead_node()));
    let daemon = site.daemon();
    daemon.until_scanned(3);
    assert_eq!(daemon.metric(r#"backlog_groups{reason="cap_reached"}"#), 12.0);
    let log = daemon.stop().exits(0).complains("deferred to later scans groups=12").stderr;
    assert_eq!(log.matches("cap_reached").count(), 1, "{log}");
}
