//! A backend fails. An error is never taken for absence.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::prelude::*;

#[test]
fn nothing_goes_while_mongodb_is_down_and_its_password_is_not_shown() {
    let site = Site::shared();
    let run = site.run().finished().namespace().bucket();
    let address = format!("127.0.0.1:{}", free_port());
    site.set("mongo.url", format!("mongodb://oc:{}@{address}/", Minio::secret_key()));
    site.set_short_timeout("2s");
    site.watchdog("scan --apply").exits(1).complains(&format!("MongoDB: cannot reach {address}"));
    run.assert_intact();
}

#[test]
fn a_wrong_database_or_a_missing_collection_is_an_error() {
    let site = Site::shared();
    let run = site.run().booking(Success).dead_node();
    site.set("mongo.database", "DC_typo");
    site.watchdog("scan --apply")
        .exits(1)
        .complains("DC_typo.booking: there is no such collection");
    site.set("mongo.database", site.database.name());
    wait(site.collection("workflow_execution").drop()).unwrap();
    site.watchdog("scan --apply").exits(1).complains("schema.executions");
    run.assert_intact();

    site.set("schema.executions", "");
    site.settle();
    run.assert_gone();
}

#[test]
fn nothing_goes_while_one_collection_cannot_be_read() {
    let site = site_with_own_mongo();
    // Its bookings alone would make it finished.
    let run = site.run().execution(Started).storage_booking(Success).namespace().bucket();
    let finished = site.run().finished().namespace().bucket();
    site.set_short_timeout("3s");
    let faults = [
        doc! { "errorCode": 13 },
        doc! { "closeConnection": true },
        doc! { "blockConnection": true, "blockTimeMS": 10_000 },
    ];
    let cases = faults.map(|fault| ("workflow_execution", fault)).into_iter();
    for (collection, mut fault) in cases.chain(
        ["booking", "peer", "oc_watchdog_journal"].map(|name| (name, doc! { "errorCode": 13 })),
    ) {
        let namespace = format!("{}.{collection}", site.database.name());
        fault.extend(doc! { "failCommands": ["find"], "namespace": &namespace });
        let _ = site.mongo.fail(fault);
        site.watchdog("scan --apply").exits(1).complains(&format!("cannot read {namespace}"));
        run.assert_intact();
        finished.assert_intact();
    }
}

#[test]
fn nothing_goes_while_kubernetes_refuses_the_lists_not_even_buckets() {
    let site = Site::shared();
    let run = site.run().finished().namespace().bucket().account();
    site.log_in(&site.cluster.url, User::Nobody);
    site.watchdog("scan --apply").exits(1).complains("Kubernetes: cannot").complains("403");
    run.assert_intact();

    let proxy = site.proxy_cluster();
    for kind in ["namespaces", "persistentvolumeclaims", "persistentvolumes", "nodes", "targets"] {
        proxy.meddle(move |call| {
            refusal(500, "broken").filter(|_| call.is("GET", &format!("/{kind}?")))
        });
        site.watchdog("scan --apply").exits(1).complains(&format!("cannot list {kind}"));
        run.assert_intact();
    }
}

#[test]
fn a_reply_that_is_not_a_list_is_not_an_empty_cluster() {
    let site = Site::shared();
    let run = site.run().finished().namespace().keep("namespace", "true").bucket();
    let proxy = site.proxy_cluster();
    let replies = [
        "",
        "{}",
        "<html>Log in</html>",
        r#"{"metadata":{}}"#,
        r#"{"metadata":{"resourceVersion":"1"},"items":["#,
    ];
    let oversized = " ".repeat(65 << 20);
    for body in replies.map(str::to_owned).into_iter().chain([oversized]) {
        let reply = Reply::new(200, body);
        proxy.meddle(move |call| call.is("GET", "/namespaces?").then(|| reply.clone()));
        site.watchdog("scan --apply").exits(1).complains("cannot list namespaces");
    }
    run.assert_intact();
}

#[test]
fn namespaces_still_go_while_minio_never_answers() {
    let site = Site::shared().with_storage(Minio::start());
    let run = site.run().finished().namespace().bucket();
    let doubtful = site.run().storage_booking(Scheduled).bucket();
    let server = &site.storage().server;
    server.process.signal("STOP");
    site.set_short_timeout("4s");
    let result = site
        .json("scan --apply")
        .exits(1)
        .complains("MinIO main: cannot list buckets: no answer within 4s");
    server.process.signal("CONT");
    eventually("the namespace is gone", || run.left() == ["bucket"]);
    assert_eq!(result.lines(&doubtful), ["booking kept life_unchecked"]);
}

#[test]
fn a_429_is_waited_out() {
    let site = Site::shared();
    let run = site.run().finished().dead_node().bucket();
    let proxies = [site.proxy_cluster(), site.proxy_storage()];
    for proxy in &proxies {
        let seen = std::sync::Mutex::new(Vec::new());
        proxy.meddle(move |call| {
            let mut seen = seen.lock().unwrap();
            (!seen.contains(&call.method)).then(|| seen.push(call.method.clone()))?;
            let mut reply = refusal(429, "too many requests")?;
            reply.headers.insert("retry-after", 2.into());
            Some(reply)
        });
    }
    site.settle();
    run.assert_gone();
    for proxy in &proxies {
        let [refused, accepted] = proxy.writes().try_into().unwrap();
        assert!(accepted.at - refused.at >= Duration::from_secs(2));
    }
}

#[test]
fn an_expired_page_restarts_the_list_a_bounded_number_of_times() {
    let site = site_with_own_cluster();
    let kept = site.run().finished().namespace().dead_node();
    let kept = kept.keep("namespace", "true");
    let due = site.run().finished().namespace();
    let proxy = site.proxy_cluster();
    let expire_pages = |times: usize| {
        let (expired, cluster) = (AtomicUsize::new(0), std::sync::Arc::clone(&site.cluster));
        let limit = regex::Regex::new(r"limit=\d+").unwrap();
        proxy.meddle(move |call| {
            let expires =
                call.is("GET", "continue=") && expired.fetch_add(1, Ordering::SeqCst) < times;
            let one_at_a_time = || {
                let page = http::Request::get(&*limit.replace(&call.path, "limit=1"));
                cluster.admin.send(page.header("accept", &call.accept).body(Vec::new()).unwrap())
            };
            refusal(410, "the continue token is too old")
                .filter(|_| expires)
                .or_else(|| call.is("GET", "/namespaces?").then(one_at_a_time))
        });
    };

    expire_pages(usize::MAX);
    site.watchdog("scan --apply").exits(1).complains("cannot list namespaces: the continue token");
    assert_eq!(proxy.count("GET", "continue="), 4);
    due.assert_intact();

    expire_pages(2);
    assert_eq!(site.json("scan --apply").exits(0).lines(&due), ["namespace pending"]);
    kept.assert_intact();
}

#[test]
fn a_failed_step_stops_only_what_depends_on_it() {
    let site = Site::shared();
    let run = site.run().finished().namespace().target().dead_node().bucket();
    let proxy = site.proxy_cluster();
    proxy.meddle(|call| refusal(500, "webhook is down").filter(|_| call.is("DELETE", "/targets/")));
    let result =
        site.json("scan --apply").exits(1).complains("1 step failed").complains("webhook is down");
    assert_eq!(
        result.lines(&run),
        ["target failed failed", "namespace pending", "node kept target_remains", "bucket gone"]
    );
    proxy.behave();
    site.settle();
    run.assert_gone();
}

#[test]
fn a_host_clock_two_hours_fast_expires_nothing_early() {
    let site = Site::shared();
    let early = site.run().booking(Scheduled).namespace();
    let overdue = site.run().booking_with(Scheduled, -130, doc! {});
    site.shift_time().set(-120);
    site.settle().complains("clock skew: this host is 2h ahead of MongoDB");
    assert_eq!(
        (early.booking_states(), overdue.booking_states()),
        (vec![Scheduled], vec![Failure])
    );
    early.assert_intact();
    site.watchdog("doctor").exits(0).prints("2h ahead of MongoDB");
}
