//! What an operator gets wrong can be taken back or is refused, and each command says what it did.

use std::sync::{Arc, Mutex};

use crate::prelude::*;

fn ids(list: &Value) -> Vec<String> {
    serde_json::from_value(list.clone()).unwrap()
}

#[test]
fn a_release_of_the_wrong_group_keeps_its_data_and_keep_takes_it_back_for_good() {
    let site = site_for_crowds().with_default_waits();
    let stale =
        || site.run().stale().dead_node().volume().bucket().object_named("result").account();
    let (wrong, right, time) = (stale(), stale(), site.shift_time());
    let told = site.watchdog(&format!("release {} --apply", wrong.id)).exits(0);
    site.watchdog(&format!("release {} --apply", right.id)).exits(0);
    assert_eq!([wrong.left(), right.left()], [["volume", "bucket"]; 2]);
    assert_eq!(due_in(&site.settle(), &wrong, "bucket"), Some(168));
    let daemon = site.daemon();
    daemon.until_scanned(2);
    assert_eq!(daemon.metric(r#"backlog_groups{reason="stale"}"#), 0.0, "it only waits");
    daemon.stop().exits(0);

    paste(told.stdout.lines().find(|line| line.contains("cancels the release")).unwrap())
        .exits(0)
        .prints("Ended the release");
    site.watchdog(&format!("keep {} --clear", wrong.id)).exits(0);
    time.skip_to(7 * DAY + 1);
    assert_eq!(due_in(&site.settle(), &right, "bucket"), Some(8 * 24), "nobody has watched");
    time.set(8 * DAY + 10);
    // Without controllers a deleted volume stays Terminating, so the whole wait is used.
    let scans = site.json("scan --apply --wait 2s").exits(0);
    assert_eq!(scans.lines(&wrong), ["volume kept stale", "bucket kept stale"]);
    assert_eq!(right.left(), ["volume…"]);
}

#[test]
fn a_release_of_a_group_that_only_waits_frees_its_namespace_and_now_its_data() {
    let site = site_for_crowds().with_default_waits();
    let run = site.run().ended(3).described("ocean-currents", "ada").namespace().volume().bucket();
    site.settle();
    site.watchdog(&format!("release {} --apply", run.id)).exits(0).prints("--now");
    assert_eq!(run.left(), ["namespace…", "volume", "bucket"]);

    let preview = site.watchdog(&format!("release {} --now", run.id)).exits(0);
    let (_, destroyed) = preview.stdout.split_once("cannot be undone").unwrap();
    assert!(
        destroyed.contains(&format!(
            "main/{}  never written, or emptied since  size not known  ocean",
            run.id
        )),
        "{preview}"
    );
    assert!(!destroyed.contains("scratch-"), "a Retain volume's disk stays: {preview}");
    site.watchdog(&format!("release {} --now --apply", &run.id[..7]))
        .exits(2)
        .complains("at least 8");
    assert_eq!(run.left().len(), 3);
    site.watchdog(&format!("release {} --now --apply", &run.id[..8])).exits(0);
    assert_eq!(run.left(), ["namespace…", "volume…"]);
}

#[test]
fn a_full_disk_is_freed_largest_first_and_only_of_groups_that_merely_wait() {
    let site = site_for_crowds().with_default_waits();
    let proxy = site.proxy_storage();
    let ended = || site.run().ended(3);
    let runs = [
        (ended().bucket(), 10),
        (ended().bucket(), 300),
        (ended().bucket(), 250),
        (ended().bucket(), 0),
        (ended().bucket().keep("bucket", "true"), 900),
        (ended().namespace().pod("Pending").bucket(), 900),
        (site.run().finished().bucket(), 900),
        (site.run().stale().bucket(), 900),
        (ended().released_volume("900Gi").volume(), 0),
    ];
    // MinIO's scanner takes minutes to learn sizes, and this has no 500 GiB to give it.
    let sizes =
        runs.iter().map(|(run, size): &(Run, u64)| json!({ "name": run.id, "size": size << 30 }));
    let usage = json!({ "Buckets": Value::from_iter(sizes) }).to_string();
    proxy.meddle(move |call| call.is("GET", "accountinfo").then(|| Reply::new(200, usage.clone())));
    site.settle();
    let left = || runs.each_ref().map(|(run, _)| u8::from(run.is_intact()));

    for wrong in ["--free 500GiB", "--now --free 500", "--now --free lots"] {
        site.watchdog(&format!("release --all retained {wrong} --apply")).exits(2);
    }
    let free = "release --all retained --now --free 500GiB";
    let preview =
        site.watchdog(free).exits(0).prints("cannot be undone").prints("550.0 GiB would be freed");
    assert_eq!(left(), [1; 9]);
    paste(preview.stdout.split_once("To delete exactly these runs").unwrap().1).exits(0);
    assert_eq!(left(), [1, 0, 0, 1, 1, 1, 1, 1, 1]);
    site.watchdog(&format!("{free} --apply")).exits(1).complains("10.0 GiB of the 500.0 GiB");
    assert_eq!(left(), [1, 0, 0, 1, 1, 1, 1, 1, 1]);
    site.watchdog("release --all retained --now --apply").exits(0);
    assert_eq!(left(), [0, 0, 0, 0, 1, 1, 1, 1, 0]);
}

#[test]
fn a_release_lapses_in_the_middle_of_its_teardown_and_stays_lapsed() {
    let site = site_for_crowds();
    let proxy = site.proxy_cluster();
    let run = site.run().stale().namespace().bucket();
    let (racer, with_pod) = (run.clone(), Arc::new(Mutex::new(None)));
    let made = Arc::clone(&with_pod);
    before_the_retry(&proxy, move || *made.lock().unwrap() = Some(racer.pod("Pending")));
    let told = site.watchdog(&format!("release {} --now --apply", run.id)).exits(1);
    told.complains("its release is cancelled").prints("Not released");
    with_pod.lock().unwrap().take().unwrap().remove_pod();
    assert_eq!(site.settle().lines(&run), ["namespace kept stale", "bucket kept stale"]);

    let run = site.run().stale().dead_node().bucket().account();
    let writer = run.clone();
    proxy.before("DELETE", "/nodes/", move || drop(writer.object_named("checkpoint")));
    site.watchdog(&format!("release {} --now --apply", run.id))
        .exits(1)
        .complains("its release is cancelled");
    assert_eq!(run.left(), ["bucket", "account"]);
}

#[test]
fn a_write_during_a_released_buckets_wait_saves_it_and_once_seen_its_volume_too() {
    let site = site_for_crowds().with_default_waits();
    let [seen, unseen] = [site.run().stale().volume(), site.run().stale()].map(Run::bucket);
    site.watchdog(&format!("release {} {} --apply", seen.id, unseen.id)).exits(0);
    let seen = seen.object_named("checkpoint");
    site.settle();
    let unseen = unseen.object_named("checkpoint");
    site.shift_time().set(7 * DAY + 1);
    let result = site.settle();
    assert_eq!(result.lines(&seen), ["volume kept stale", "bucket kept stale"]);
    assert_eq!(result.lines(&unseen), ["bucket kept stale"]);
    site.watchdog(&format!("history {}", unseen.id))
        .exits(0)
        .prints("cancelled: the records changed, or the run was used again");
}

#[test]
fn a_released_retain_volume_that_is_all_that_is_left_goes_after_its_wait() {
    let site = site_for_crowds().with_default_waits();
    let (run, time) = (site.run().ended(3).released_volume("1Gi"), site.shift_time());
    site.watchdog(&format!("release {} --with-volumes --apply", run.id)).exits(0);
    time.set(7 * DAY - 10);
    assert_eq!(site.settle().lines(&run), ["volume kept retained"]);
    time.set(7 * DAY + 10);
    // Without controllers a deleted volume stays Terminating, so the whole wait is used.
    site.json("scan --apply --wait 2s").exits(0);
    assert_eq!(run.left(), ["volume…"]);
}

#[test]
fn neither_an_expiry_nor_a_misspelt_record_that_it_saw_ends_a_release() {
    let site = site_for_crowds().with_default_waits();
    let overdue = site.run().booking(Scheduled).volume();
    let misspelt = site.run().stale().volume();
    site.insert("booking", doc! { "executions_id": misspelt.id.to_uppercase(), "state": Success });
    site.watchdog(&format!("release {} {} --apply", overdue.id, misspelt.id)).exits(0);
    site.set("schedule.infra", "0 0 1 1 *");
    Watchdog::start(site.command("run")).until_scanned(1);
    site.settle();
    assert_eq!(overdue.booking_states(), [Failure]);
    assert_eq!(site.find("oc_watchdog_journal", doc! { "order.ended": "lapsed" }), []);
}

#[test]
fn a_release_that_is_interrupted_names_the_groups_that_stand_released() {
    let site = site_for_crowds();
    let (runs, proxy) = (several(60, || site.run().stale().dead_node()), site.proxy_cluster());
    for (moment, stand) in [(("GET", "/nodes?"), 0), (("DELETE", "/nodes/"), 60)] {
        proxy.meddle(move |call| {
            call.is(moment.0, moment.1).then(|| std::thread::sleep(Duration::from_secs(2)))?;
            None
        });
        let earlier = proxy.count(moment.0, moment.1);
        let release = Watchdog::start(site.command("release --all stale --apply"));
        release.process.until("it is under way", || proxy.count(moment.0, moment.1) > earlier);
        release.process.signal("INT");
        let told = release.finish().exits(1);
        assert_eq!(
            told.stdout.matches("to cancel that: `oc-watchdog keep ").count(),
            stand,
            "{told}"
        );
        assert_eq!(told.mentions("nothing was released"), stand == 0, "{told}");
        assert_eq!(site.find("oc_watchdog_journal", doc! { "order.kind": "release" }).len(), stand);
    }
    assert!(count_intact(&runs) > 0);
}

#[test]
fn a_release_that_is_capped_or_held_says_which_groups_got_no_order() {
    let site = site_for_crowds();
    site.set("limits.teardowns_per_scan", 2);
    let runs = several(3, || site.run().stale().dead_node());
    let result = site.json("release --all stale --apply").exits(0).json();
    let intact = runs.iter().filter(|run| run.is_intact()).map(|run| run.id.clone());
    assert_eq!(
        (ids(&result["released"]).len(), ids(&result["not_released"])),
        (2, intact.collect())
    );

    let marked = site.run().stale().dead_node().keep("node", "true");
    site.watchdog(&format!("release {} --apply", marked.id)).exits(1).prints("Not released");
    let result = site.json(&format!("release {} --apply", marked.id)).complains("keep marker");
    assert_eq!(ids(&result.json()["not_released"]), [&*marked.id]);
    site.watchdog(&format!("release {} --apply", new_id())).exits(2).complains("no run");
    site.watchdog("release --all stale --older-than 6m").exits(0).prints("older than 6 minutes");
}

#[test]
fn a_plan_overwrites_only_a_plan() {
    let site = site_for_crowds();
    let (settings, plan) = (site.settings_file(), site.directory.join("plan.json"));
    let before = std::fs::read(&settings).unwrap();
    site.watchdog(&format!("scan --save {}", settings.display()))
        .exits(2)
        .complains("not a saved plan");
    assert_eq!(std::fs::read(&settings).unwrap(), before);
    for (content, status) in [(Some(r#"{"version": 1}"#), 2), (Some(""), 0), (None, 0)] {
        content.iter().for_each(|content| std::fs::write(&plan, content).unwrap());
        site.watchdog(&format!("scan --save {}", plan.display())).exits(status);
    }
}

#[test]
fn a_printed_command_can_be_pasted_however_narrow_the_terminal_and_odd_the_path() {
    let site = site_for_crowds();
    let run = site.run().finished().dead_node();
    let mut save = site.command("scan --save");
    save.arg(site.directory.join("Ada's plan; $HOME.json")).env("COLUMNS", "40");
    let saved = Outcome::of(&mut save).exits(0).stdout;
    paste(saved.split_once("Saved.").unwrap().1).exits(0);
    run.assert_gone();
}
