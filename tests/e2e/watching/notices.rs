//! What the daemon posts to `notify.url`.

use crate::prelude::*;

/// Whatever earlier scans queued has been posted by the time that a new pause is.
fn flush(site: &Site, hook: &Webhook) {
    site.watchdog("pause --reason flush").exits(0);
    eventually("the pause is told", || {
        hook.notices("paused").iter().any(|it| it["why"] == "flush")
    });
}

#[test]
fn groups_in_use_stuck_or_near_deletion_are_told_once_in_one_message_with_outside_text_inert() {
    let site = site_with_own_cluster();
    site.set("kubernetes.stuck_after", "0s");
    site.set("retention.volume", "1h");
    site.set("retention.failed.volume", "7d");
    let name = "<!channel> @here `*nightly*`";
    let labels = doc! { "abstractobject": { "name": name, "creator_id": "ada" } };
    let near = site.run().booking_with(Success, -10, labels).volume();
    site.run().booking(Failure).volume();
    in_parallel(&[(); 3], |()| drop(site.run().finished().namespace().pod("Running")));
    let stuck = site.run().finished().namespace();
    site.watchdog("scan --apply").exits(0);
    let hook = site.webhook();
    let daemon = site.daemon();
    daemon.until_scanned(4);
    flush(&site, &hook);

    assert_eq!(
        ["in_use", "stuck", "hold_ending"].map(|topic| hook.notices(topic).len()),
        [3, 1, 1]
    );
    assert_eq!(hook.notices("stuck")[0]["group"], stuck.id);
    let (ending, keep) =
        (&hook.notices("hold_ending")[0], format!("oc-watchdog keep {} --for 30d", near.id));
    assert_eq!(
        ["group", "workflow", "creator", "command"].map(|field| &ending[field]),
        [&*near.id, name, "ada", &keep]
    );
    assert_eq!(ending["bytes"], 1 << 30);
    let texts: Vec<_> =
        hook.messages().iter().map(|it| it["text"].as_str().unwrap().to_owned()).collect();
    assert_eq!(texts.iter().filter(|text| text.contains("Still in use")).count(), 1, "{texts:?}");
    let text = texts.join("\n");
    assert!(
        ["(3 runs)", "nightly", "`ada`", "1.0 GiB", &keep].iter().all(|part| text.contains(part)),
        "{text}"
    );
    assert!(!text.contains("<!channel>") && !text.contains("@here"), "{text}");
    assert!(hook.0.calls().iter().all(|call| call.is("POST", Webhook::PASSWORD)));
}

#[test]
fn a_pause_a_resume_and_the_start_and_end_of_failing_are_each_told_once() {
    let site = site_with_own_cluster();
    site.set("journal.instance", "dc1");
    site.set("bookings.start_grace", "0s");
    let (hook, cluster) = (site.webhook(), site.proxy_cluster());
    let daemon = site.daemon();
    let until_told = |topic| eventually(topic, || !hook.notices(topic).is_empty());
    site.watchdog("pause --reason migration").exits(0);
    until_told("paused");
    site.watchdog("resume").exits(0);
    until_told("resumed");
    cluster.meddle(|_| refusal(500, "etcd is full"));
    until_told("scans_failing");
    daemon.until_scanned(3);
    cluster.behave();
    until_told("scans_recovered");
    daemon.until_scanned(2);
    flush(&site, &hook);

    let topics = ["paused", "resumed", "scans_failing", "scans_recovered"];
    let [paused, resumed, failing, recovered] = topics.map(|topic| hook.notices(topic));
    assert_eq!([paused.len(), resumed.len(), failing.len(), recovered.len()], [2, 1, 1, 1]);
    assert_eq!([&paused[0]["by"], &resumed[0]["by"]], ["an operator on dc1"; 2]);
    assert_eq!(paused[0]["why"], "migration");
    assert!(failing[0]["why"].as_str().unwrap().contains("etcd is full"));
    let text = hook.messages()[0]["text"].to_string();
    assert!(text.contains("The site was paused by `an operator on dc1`: `migration`"), "{text}");
}

#[test]
fn a_hook_that_hangs_fails_or_refuses_delays_no_scan_and_is_sent_what_is_still_true() {
    let site = site_with_own_cluster();
    site.set("limits.call_timeout", "5m");
    site.set("notify.ahead", "0s");
    site.run().finished().namespace().pod("Running");
    let hook = site.webhook();
    let (answer, answers) = std::sync::mpsc::channel();
    let answers = std::sync::Mutex::new(answers);
    hook.0.meddle(move |_| Some(Reply::new(answers.lock().unwrap().recv().unwrap_or(500), "")));
    let daemon = site.daemon();
    eventually("a post is in flight", || hook.0.calls().len() == 1);
    let run = site.run().finished().dead_node();
    eventually("the node is gone", || run.is_gone());

    let count = |result| daemon.metric(&format!(r#"notify_messages_total{{result="{result}"}}"#));
    [503, 429, 200].into_iter().for_each(|status| answer.send(status).unwrap());
    eventually("it is sent", || count("sent") == 1.0);
    let sent = hook.messages();
    assert!(sent.len() == 3 && sent.iter().all(|message| *message == sent[0]), "{sent:?}");

    answer.send(404).unwrap();
    site.watchdog("pause --reason migration").exits(0);
    eventually("it is dropped", || count("dropped") == 1.0);
    eventually("it is sent again", || hook.0.calls().len() == 5);
    site.watchdog("resume").exits(0);
    eventually("the daemon knows", || daemon.metric("paused") == 0.0);
    [500, 200].into_iter().for_each(|status| answer.send(status).unwrap());
    flush(&site, &hook);
    let whys = Vec::from_iter(hook.notices("paused").into_iter().map(|it| it["why"].clone()));
    assert_eq!(whys, ["migration", "migration", "flush"]);
    assert!(
        !daemon.stop().exits(0).complains("the webhook answered 404").mentions(Webhook::PASSWORD)
    );
}

#[test]
fn the_hook_is_left_alone_for_as_long_as_it_asks() {
    let site = site_with_own_cluster();
    let (hook, (sender, posted_at)) = (site.webhook(), std::sync::mpsc::channel());
    hook.0.meddle(move |_| {
        let _ = sender.send(Instant::now());
        let mut reply = Reply::new(429, "");
        reply.headers.insert("retry-after", 6.into());
        Some(reply)
    });
    site.watchdog("pause --reason migration").exits(0);
    let _daemon = site.daemon();
    let [first, second] =
        [(); 2].map(|()| posted_at.recv_timeout(Duration::from_secs(120)).unwrap());
    assert!(second - first >= Duration::from_secs(6));
}

#[test]
fn neither_a_second_instance_nor_a_restart_tells_anything_again() {
    let site = site_with_own_cluster();
    site.run().finished().namespace().pod("Running");
    let kept = site.run().finished().dead_node().volume();
    site.watchdog(&format!("keep {} --for 3h", kept.id)).exits(0);
    let hook = site.webhook();
    let daemons = [site.daemon(), site.daemon()];
    eventually("the keep's end is told", || !hook.notices("hold_ending").is_empty());
    site.watchdog("pause --reason migration").exits(0);
    eventually("it is stored", || {
        !site
            .find("oc_watchdog_journal", doc! { "_id": { "$regex": "^told/site/paused" } })
            .is_empty()
    });
    for daemon in daemons {
        daemon.until_scanned(3);
        daemon.stop().exits(0);
    }
    site.watchdog("resume").exits(0);
    let daemon = site.daemon();
    eventually("the end of the pause is told", || !hook.notices("resumed").is_empty());
    daemon.until_scanned(2);
    flush(&site, &hook);
    let counts =
        ["in_use", "hold_ending", "paused", "resumed"].map(|topic| hook.notices(topic).len());
    assert_eq!(counts, [1, 1, 2, 1], "{:#?}", hook.messages());
    assert_eq!(site.watchdog("history").exits(0).stderr, "");
}

#[test]
fn under_the_default_waits_groups_are_told_in_one_digest_by_creator_with_what_was_done() {
    let site = site_with_own_cluster().with_default_waits();
    site.set("bookings.start_grace", "0s");
    let (hook, time) = (site.webhook(), site.shift_time());
    let daemon = site.daemon();
    eventually("the digests have begun", || {
        !site.find("oc_watchdog_journal", doc! { "_id": "told/site/digest" }).is_empty()
    });
    // So that the next digest leaves them half of `notify.ahead`, with time to spare.
    time.set(30);
    let theirs = several(5, || site.run().ended(3).described("tides", "climate lab").namespace());
    site.run().booking(Scheduled);
    daemon.until_scanned(6);
    assert_eq!(hook.messages(), [Value::Null; 0]);

    site.update(
        "oc_watchdog_journal",
        doc! { "_id": "told/site/digest" },
        doc! { "time": minutes_from_now(-12 * 60) },
    );
    daemon.stop().exits(0);
    let daemon = site.daemon();
    eventually("the digest is sent", || !hook.0.calls().is_empty());
    daemon.until_scanned(4);
    let [digest] = hook.messages().try_into().unwrap();
    assert_eq!([&digest["counts"]["hold_ending"], &digest["digest"]["expired_bookings"]], [5, 1]);
    let text = digest["text"].as_str().unwrap();
    assert!(
        text.contains("1 booking expired") && text.contains("Created by `climate lab`: 5 runs"),
        "{text}"
    );
    let (_, command) = text.split_once("To keep all of them for 30 days: ").unwrap();
    paste(&command.replacen(
        "oc-watchdog",
        &format!("oc-watchdog --config {:?}", site.settings_file()),
        1,
    ))
    .exits(0);
    assert_eq!(site.json("scan").exits(0).lines(&theirs[4]), ["namespace kept keep_order"]);
}

#[test]
fn a_journal_that_refuses_writes_for_a_while_is_told_once_and_so_is_the_recovery() {
    let site = Site::on(Mongo::start(), Cluster::without_controllers());
    site.set("bookings.start_grace", "2s");
    site.set("notify.ahead", "0s");
    let (hook, daemon) = (site.webhook(), site.daemon());
    daemon.until_scanned(1);
    let (count, run) = (|text| daemon.log().matches(text).count(), site.run().booking(Scheduled));
    for round in 1..=4 {
        let failures = count("scan failed");
        let _ = site.mongo.fail(
            doc! { "failCommands": ["insert", "update"], "errorCode": 14031, "appName": "oc-watchdog" },
        );
        eventually("it fails", || count("scan failed") > failures + 1);
        site.mongo.heal();
        eventually("it works again", || count("scans are working again") >= round);
    }
    eventually("the recovery is told", || !hook.notices("scans_recovered").is_empty());
    flush(&site, &hook);
    assert_eq!(["scans_failing", "scans_recovered"].map(|topic| hook.notices(topic).len()), [1, 1]);
    assert_eq!(run.booking_states(), [Failure]);
}

#[test]
fn a_delete_that_keeps_failing_and_settings_that_stay_wrong_are_told() {
    let site = site_with_own_cluster();
    site.set("bookings.start_grace", "0s");
    site.run().finished().dead_node();
    let (hook, cluster) = (site.webhook(), site.proxy_cluster());
    cluster.meddle(|call| refusal(403, "a webhook denies it").filter(|_| call.method == "DELETE"));
    site.set("retention.buckets", "7d");
    site.scan_every_second();
    let _daemon = Watchdog::start(site.command("run --wait-for-settings"));
    eventually("the settings are told of", || !hook.notices("scans_failing").is_empty());
    assert!(
        hook.notices("scans_failing")[0]["why"].as_str().unwrap().contains("retention.buckets")
    );

    site.set("retention.buckets", Value::Null);
    for topic in ["scans_recovered", "needs_attention"] {
        eventually(topic, || !hook.notices(topic).is_empty());
    }
    flush(&site, &hook);
    let [told] = hook.notices("needs_attention").try_into().unwrap();
    assert_eq!(told["command"], "oc-watchdog list --reason backing_off");
}
