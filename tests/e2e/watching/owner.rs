//! The page and the output as a run's owner reads them.

use super::browser::{assert_tidy, quiet_daemon};
use crate::prelude::*;

/// Opens the run's page on both screens, and returns its first sentence, which has to be in view.
#[track_caller]
fn first_sentence(browser: &Browser, daemon: &Watchdog, run: &Run, state: &str) -> String {
    for screen in [Browser::PHONE, Browser::DESKTOP] {
        browser.set_screen(screen);
        browser.open(&daemon.url(), &format!("/group?id={}", run.id));
        browser.screenshot(&format!("run-{state}"));
        assert_tidy(browser);
        let bottom = "document.querySelector('#results .big').getBoundingClientRect().bottom";
        assert_eq!(browser.evaluate(&format!("{bottom} < innerHeight")), true, "{state}");
    }
    browser.text("#results .big")
}

#[test]
fn a_runs_page_opens_with_what_happens_to_its_results_and_whom_to_ask() {
    let site = site_with_own_cluster().with_storage(Minio::start());
    let (peer, described) = (new_id(), |run: Run| run.described("tides", "ada"));
    let deleted = described(site.run().ended(3)).bucket();
    site.watchdog("scan --apply").exits(0);
    let site = site.with_default_waits();
    site.set("http.contact", "<b>ops</b>@example.org");
    site.insert("peer", doc! { "_id": &peer, "abstractobject": { "name": "Équipe climat" } });
    let waiting = site.run().ended(3).described("ocean-model", &peer).namespace().volume();
    let kept = described(site.run().ended(3)).bucket();
    let marked = described(site.run().ended(3)).volume().keep("volume", "true");
    let (running, stale) =
        (described(site.run().running()).bucket(), described(site.run().stale()).bucket());
    site.watchdog(&format!("keep {}", kept.id)).exits(0);
    site.watchdog("scan --apply").exits(0);

    let (daemon, browser) = (quiet_daemon(&site, "run"), Browser::start());
    for (run, state, expected) in [
        (&deleted, "deleted", "Its results (bucket) were deleted on "),
        (&kept, "kept", "Its results (bucket) are kept with no end date."),
        (
            &stale,
            "stale",
            "Its results (bucket) have no deadline, and are not deleted for now. Stale",
        ),
        (&running, "running", "This run is running or is scheduled to run again"),
        (&waiting, "waiting", "Its results (volume, 1.0 GiB volume capacity) will be deleted on "),
    ] {
        let sentence = first_sentence(&browser, &daemon, run, state);
        assert!(sentence.starts_with(expected), "{state}: {sentence}");
        let raw_times = browser.evaluate(r"/\dT\d\d:/.test(document.body.innerText)");
        assert_eq!(
            (raw_times, browser.text("main").contains("last run")),
            (json!(false), state != "running")
        );
        site.watchdog(&format!("explain {}", run.id)).exits(0).prints(expected);
    }
    let due = due_at(&site.json("scan").exits(0), &waiting, "volume").unwrap();
    let in_the_browsers_zone = format!(
        "new Date('{due}').toLocaleDateString('en-GB', {{ day: 'numeric', month: 'long' }})"
    );
    let results = browser.text("#results");
    assert!(
        results.contains(browser.evaluate(&in_the_browsers_zone).as_str().unwrap()),
        "{results}"
    );
    assert!(results.contains("at the earliest") && results.contains("ask: <b>ops</b>@example.org"));
    assert!(
        browser.text("main").contains("by Équipe climat") && browser.text("main").contains(&peer)
    );

    browser.click("#results button.copy");
    browser.until_shown("#results button.copy", "Copied");
    let copied = browser.evaluate("getSelection().toString()");
    paste(&format!("`{}`", copied.as_str().unwrap()))
        .exits(0)
        .prints("It ends by itself in 30 days");
    browser.until_shown("#results .big", "are kept until");

    browser.open(&daemon.url(), "/search?q=equipe+climat");
    let row = browser.text(".row");
    assert!(row.contains(&waiting.id) && row.contains("Results are deleted: in 29d"), "{row}");

    first_sentence(&browser, &daemon, &marked, "marked");
    assert!(browser.text("#results").contains("For questions, ask"));
    let remove = browser.text("#next .command");
    let kubectl =
        remove.replacen("kubectl", site.cluster.kubectl().get_program().to_str().unwrap(), 1);
    output_of(
        command("sh").env("KUBECONFIG", &site.cluster.admin_kubeconfig).args(["-c", &kubectl]),
    );
    assert_eq!(site.json("scan").exits(0).lines(&marked), ["volume kept retained"]);
    daemon.stop().exits(0);

    let sentence =
        first_sentence(&browser, &quiet_daemon(&site, "run --dry-run"), &marked, "dry-run");
    assert!(
        sentence.ends_with("are not deleted, because the watchdog is in a dry run."),
        "{sentence}"
    );
}

#[test]
fn list_and_the_search_label_both_dates_and_a_long_scan_leaves_out_runs_that_only_wait() {
    let site = site_with_own_cluster().with_default_waits();
    let waiting =
        several(59, || site.run().ended(3).described("tides", "ada").namespace().volume());
    let stale = site.run().stale().dead_node();
    let scan =
        site.watchdog("scan --apply").exits(0).prints(&stale.id).prints("Not shown: 59 runs");
    assert!(scan.stdout.lines().count() < 25, "{scan}");

    let result = site.json("scan").exits(0);
    let [first, data] =
        ["namespace", "volume"].map(|kind| due_at(&result, &waiting[0], kind).unwrap());
    let listed = site.watchdog(&format!("list {}", waiting[0].id)).exits(0);
    listed.prints("FIRST DUE             DATA DUE").prints(&format!("{first:.0}  {data:.0}"));
    let page = quiet_daemon(&site, "run").get(&format!("/search?q={}", waiting[0].id)).text();
    for (label, due) in [("Results are deleted", data), ("The namespace is deleted", first)] {
        let (_, rest) = page.split_once(label).unwrap();
        assert!(
            rest.split_once("datetime=\"").unwrap().1.starts_with(&format!("{due:.0}")),
            "{label}"
        );
    }
}

#[test]
fn a_keep_says_whether_it_replaces_an_earlier_one_and_a_mistyped_marker_has_its_remedy() {
    let site = site_for_crowds();
    let run = site.run().finished().namespace().target().keep("target", "yes");
    let printed = site.watchdog(&format!("explain {}", run.id)).exits(0).stdout;
    let correct = printed.split_once("To correct the marker").unwrap().1.split('`').nth(1).unwrap();
    let kubectl =
        correct.replacen("kubectl", site.cluster.kubectl().get_program().to_str().unwrap(), 1);
    output_of(
        command("sh").env("KUBECONFIG", &site.cluster.admin_kubeconfig).args(["-c", &kubectl]),
    );
    assert_eq!(site.json("scan").exits(0).lines(&run)[0], "target kept keep_marker");

    let keep = |flags: &str| site.watchdog(&format!("keep {} {flags}", run.id)).exits(0);
    assert!(!keep("--for 30d --reason review").mentions("earlier"));
    keep("--for 1d").prints("Still in effect, since it lasts longer");
    keep("").prints("This replaces an earlier keep and its reason").prints(": review");
}

#[test]
fn the_recent_deletions_say_what_was_deleted_and_label_the_cause() {
    let site = site_with_own_cluster();
    site.run().finished().dead_node();
    site.watchdog("scan --apply").exits(0);
    let daemon = quiet_daemon(&site, "run");
    eventually("it is shown", || daemon.get("/").text().contains(" ago</time>: node"));
    assert!(daemon.get("/").text().contains("Why it was left behind: it ended, and OpenCloud"));
}

#[test]
fn the_first_sentence_is_true_of_a_dated_keep_a_failed_check_and_a_failed_delete() {
    let site = site_for_crowds().with_default_waits();
    let (stale, run) = (site.run().stale().volume(), site.run().ended(3).namespace().volume());
    let explain = |run: &Run| site.watchdog(&format!("explain {}", run.id));
    site.watchdog(&format!("keep {} --for 30d", stale.id)).exits(0);
    explain(&stale).prints("are kept at least until ");

    let (time, cluster) = (site.shift_time(), site.proxy_cluster());
    site.watchdog("scan --apply").exits(0);
    cluster.meddle(|call| refusal(403, "not today").filter(|_| call.path.contains("/pods")));
    explain(&run).prints("may have passed their deadline");

    cluster.meddle(|call| refusal(403, "not today").filter(|_| call.method == "DELETE"));
    time.set(7 * DAY + 10);
    site.watchdog("scan --apply").exits(1);
    explain(&run).prints("Deleting them has not worked yet");
}

#[test]
fn a_bucket_that_was_last_read_during_a_pause_is_not_said_to_have_no_deadline() {
    let site = site_for_crowds().with_default_waits();
    let run = site.run().ended(3).volume().bucket();
    site.watchdog("scan --apply").exits(0);
    site.watchdog("pause --reason maintenance").exits(0);
    let (storage, daemon) = (site.proxy_storage(), site.daemon());
    daemon.until_scanned(1);
    storage.meddle(|_| Some(Reply::new(500, "")));
    // A scan that had already listed the buckets would read the bucket's deadline after the pause.
    daemon.until_scanned(1);
    site.watchdog("resume");
    eventually("the pause has ended", || daemon.get("/status").json()["paused"] == false);
    daemon.until_scanned(2);
    let page = daemon.get(&format!("/group?id={}", run.id)).text();
    let results = page.split_once(r#"id="results""#).unwrap().1;
    assert!(results.contains("(bucket) are not deleted before"), "{results}");
}

#[test]
fn a_runs_page_tells_its_owner_when_the_credentials_are_deleted() {
    let site = site_for_crowds().with_default_waits();
    let run = site.run().ended(3).bucket().account();
    let due = due_at(&site.json("scan --apply").exits(0), &run, "account").unwrap();
    let page = quiet_daemon(&site, "run").get(&format!("/group?id={}", run.id)).text();
    let (for_the_owner, _) = page.split_once("Details for operators").unwrap();
    let sentence = format!("are deleted sooner, on <time datetime=\"{due:.0}\"");
    assert!(for_the_owner.contains(&sentence), "{for_the_owner}");
}
