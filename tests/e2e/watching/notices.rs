//! What the daemon posts to `notify.url`.

use crate::prelude::*;

const PASSWORD: &str = "T000/B000/the-hooks-password";

/// A webhook that takes every post.
fn hook(site: &Site) -> Proxy {
    let hook = Proxy::to(&site.cluster.url);
    hook.meddle(|_| Some(Reply::new(200, "ok")));
    site.set("notify.url", format!("{}/{PASSWORD}", hook.url));
    hook
}

fn messages(hook: &Proxy) -> Vec<Value> {
    hook.calls().iter().map(|call| serde_json::from_str(&call.body).unwrap()).collect()
}

fn notices(hook: &Proxy, topic: &str) -> Vec<Value> {
    let all = messages(hook)
        .into_iter()
        .flat_map(|message| message["notices"].as_array().unwrap().clone());
    all.filter(|notice| notice["topic"] == topic).collect()
}

/// Whatever earlier scans queued has been posted by the time that a new pause is.
fn flush(site: &Site, hook: &Proxy) {
    site.watchdog("pause --reason flush").exits(0);
    eventually("the pause is told", || {
        notices(hook, "paused").iter().any(|it| it["why"] == "flush")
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
    let hook = hook(&site);
    let daemon = site.daemon();
    daemon.until_scanned(4);
    flush(&site, &hook);

    assert_eq!(
        ["in_use", "stuck", "hold_ending"].map(|topic| notices(&hook, topic).len()),
        [3, 1, 1]
    );
    assert_eq!(notices(&hook, "stuck")[0]["group"], stuck.id);
    let (ending, keep) =
        (&notices(&hook, "hold_ending")[0], format!("oc-watchdog keep {}", near.id));
    assert_eq!(
        ["group", "workflow", "creator", "command"].map(|field| &ending[field]),
        [&*near.id, name, "ada", &keep]
    );
    assert_eq!(ending["bytes"], 1 << 30);
    let texts: Vec<_> =
        messages(&hook).iter().map(|it| it["text"].as_str().unwrap().to_owned()).collect();
    assert_eq!(texts.iter().filter(|text| text.contains("Still in use")).count(), 1, "{texts:?}");
    let text = texts.join("\n");
    assert!(
        ["(3 groups)", "nightly", "`ada`", "1.0 GiB", &keep].iter().all(|part| text.contains(part)),
        "{text}"
    );
    assert!(!text.contains("<!channel>") && !text.contains("@here"), "{text}");
    assert!(hook.calls().iter().all(|call| call.is("POST", PASSWORD)));
}

#[test]
fn a_pause_a_resume_and_the_start_and_end_of_failing_are_each_told_once() {
    let site = site_with_own_cluster();
    site.set("journal.instance", "dc1");
    let (hook, cluster) = (hook(&site), site.proxy_cluster());
    let daemon = site.daemon();
    let until_told = |topic| eventually(topic, || !notices(&hook, topic).is_empty());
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
    let [paused, resumed, failing, recovered] = topics.map(|topic| notices(&hook, topic));
    assert_eq!([paused.len(), resumed.len(), failing.len(), recovered.len()], [2, 1, 1, 1]);
    assert_eq!([&paused[0]["by"], &resumed[0]["by"]], ["an operator on dc1"; 2]);
    assert_eq!(paused[0]["why"], "migration");
    assert!(failing[0]["why"].as_str().unwrap().contains("etcd is full"));
    let text = messages(&hook)[0]["text"].to_string();
    assert!(text.contains("The site was paused by `an operator on dc1`: `migration`"), "{text}");
}

#[test]
fn a_hook_that_hangs_or_fails_delays_no_scan_and_is_tried_again_unless_it_refuses() {
    let site = site_with_own_cluster();
    site.set("limits.call_timeout", "5m");
    site.run().finished().namespace().pod("Running");
    let hook = hook(&site);
    let (answer, answers) = std::sync::mpsc::channel();
    let answers = std::sync::Mutex::new(answers);
    hook.meddle(move |_| Some(Reply::new(answers.lock().unwrap().recv().unwrap_or(500), "")));
    let daemon = site.daemon();
    eventually("a post is in flight", || hook.calls().len() == 1);
    let run = site.run().finished().dead_node();
    eventually("the node is gone", || run.is_gone());

    let count = |result| daemon.metric(&format!(r#"notify_messages_total{{result="{result}"}}"#));
    [503, 429, 200].into_iter().for_each(|status| answer.send(status).unwrap());
    eventually("it is sent", || count("sent") == 1.0);
    let sent = messages(&hook);
    assert!(sent.len() == 3 && sent.iter().all(|message| *message == sent[0]), "{sent:?}");

    answer.send(404).unwrap();
    site.watchdog("pause --reason migration").exits(0);
    eventually("it is dropped", || count("dropped") == 1.0);
    assert_eq!(hook.calls().len(), 4);
    assert!(!daemon.stop().exits(0).complains("the webhook answered 404").mentions(PASSWORD));
}
