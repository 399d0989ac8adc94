//! The page in a real browser, on a desktop and on a phone, in each state that a site can be in.
//! `SANDBOX_SCREENSHOTS=FOLDER` saves a picture of each.

use crate::prelude::*;

const MARKUP: &str = "<img src=x onerror=alert(1)></b><h1>nightly & co</h1>";

#[track_caller]
pub(super) fn assert_tidy(browser: &Browser) {
    let root = "document.documentElement";
    assert_eq!(browser.evaluate(&format!("{root}.scrollWidth - {root}.clientWidth")), 0);
    let counts = "['script', 'img', 'h1'].map(tag => document.querySelectorAll(tag).length)";
    assert_eq!(browser.evaluate(counts), json!([1, 0, 1]));
}

/// Opens the front page on both screens, where the first screen has to hold these texts in this order.
#[track_caller]
fn assert_first_screen(browser: &Browser, server: &str, state: &str, texts: &[&str]) {
    let seen = "[...document.querySelectorAll('#banners > *, #health, .tiles a')]
        .filter(it => it.getBoundingClientRect().bottom <= innerHeight).map(it => it.innerText).join(' ')";
    for screen in [Browser::PHONE, Browser::DESKTOP] {
        browser.set_screen(screen);
        browser.open(server, "/");
        browser.screenshot(state);
        assert_tidy(browser);
        let seen = browser.evaluate(seen);
        let seen = Vec::from_iter(seen.as_str().unwrap().split_whitespace()).join(" ");
        let in_order = texts.iter().try_fold(&*seen, |rest, text| Some(rest.split_once(text)?.1));
        assert!(in_order.is_some(), "no {texts:?} at {screen:?} in: {seen}");
    }
}

fn until_idle(daemon: &Watchdog) {
    let has_ended = |scan: &Value| scan["running"] == false && !scan["last"].is_null();
    eventually("both scans have ended", || {
        daemon.get("/status").json()["scans"].as_array().unwrap().iter().all(has_ended)
    });
}

/// Scans only at the start and after an order, which leaves the cores to the browser.
pub(super) fn quiet_daemon(site: &Site, arguments: &str) -> Watchdog {
    site.set("journal.instance", "dc1");
    site.set("schedule.bookings", "0 0 1 1 *");
    site.set("schedule.infra", "0 0 1 1 *");
    let daemon = Watchdog::start(site.command(arguments));
    until_idle(&daemon);
    daemon
}

#[test]
fn an_empty_site_one_paused_by_a_person_a_wrong_address_and_a_daemon_that_is_gone() {
    let site = site_with_own_cluster();
    let (daemon, browser) = (quiet_daemon(&site, "run"), Browser::start());
    let nothing = ["Needs attention Nothing", "next day Nothing", "next week Nothing"];
    assert_first_screen(
        &browser,
        &daemon.url(),
        "empty",
        &[&["The watchdog is healthy"], &nothing[..]].concat(),
    );

    site.watchdog("pause --reason migration").exits(0);
    let paused =
        ["Paused by an operator on dc1: migration", "oc-watchdog resume", "The watchdog is paused"];
    assert_first_screen(&browser, &daemon.url(), "paused", &paused);
    paste(&format!("`{}`", browser.text("#pause .command"))).exits(0);
    browser.until_shown("h1", "The watchdog is healthy");

    for (path, status, heading) in [
        ("/a/wrong/path", 404, "There is no page at /a/wrong/path"),
        (&format!("/group?id={}", new_id()), 404, "No run was found for"),
        ("/group", 400, "Give a name"),
        (&format!("/group?id={}", "x".repeat(300)), 400, "Give a name"),
    ] {
        assert_eq!(daemon.get(path).status, status);
        browser.open(&daemon.url(), path);
        browser.screenshot("wrong-address");
        assert!(browser.text("h1").contains(heading), "{path}");
        browser.click("main a");
        browser.until_shown("h1", "The watchdog is healthy");
    }

    daemon.stop().exits(0);
    eventually("the page says so", || {
        browser.evaluate("document.getElementById('unreachable').hidden") == false
    });
}

#[test]
fn a_healthy_site_reads_well_finds_a_run_by_name_and_gives_commands_that_work_as_pasted() {
    let site = site_with_own_cluster().with_storage(Minio::start());
    site.run().ended(50).described("protein-folding", "bioinformatics").dead_node().bucket();
    site.watchdog("scan --apply").exits(0);
    let site = site.with_default_waits();
    let stale = site.run().stale().described(MARKUP, "ada\u{202e}").namespace();
    let waiting =
        site.run().ended(3).described("Évaluation été", "climate-lab").namespace().volume();
    several(6, || site.run().ended(9).described(&"long".repeat(40), "bob").erasable_volume("20Gi"));
    site.run().running().described("ocean-currents", "climate-lab").namespace();
    let (daemon, browser) = (quiet_daemon(&site, "run"), Browser::start());
    let texts = [
        "The watchdog is healthy",
        "Needs attention 1 run",
        "next day 1 run",
        "next week 7 runs frees 120.0 GiB volume capacity",
    ];
    assert_first_screen(&browser, &daemon.url(), "healthy", &texts);

    for (screen, is_side_by_side) in [(Browser::PHONE, false), (Browser::DESKTOP, true)] {
        browser.set_screen(screen);
        browser.open(&daemon.url(), "/");
        let tops = browser
            .evaluate("[...document.querySelector('.row').children].map(cell => cell.offsetTop)");
        assert_eq!(tops[0] == tops[2], is_side_by_side);
        assert_eq!(
            [
                browser.text("#attention .about b"),
                browser.text("#attention .about p")[..14].to_owned()
            ],
            [MARKUP, r"by ada\u{202e}"]
        );
        assert!(
            browser.text("#upcoming .row").contains(&waiting.id)
                && browser.text("#upcoming .row").contains("in 23h 5")
        );
        assert_eq!(browser.evaluate("document.querySelectorAll('#deadlines .stack i').length"), 2);
        browser.click("nav a[href='#recent']");
        assert!(
            browser.text("#recent").contains("protein-folding")
                && browser.evaluate("scrollY > 0") == true
        );

        browser.type_into("input", "evaluation ete");
        browser.click("button");
        browser.until_shown("h1", "1 run for “evaluation ete”");
        browser.screenshot("search");
        assert_tidy(&browser);
        browser.click(".row a");
        browser.until_shown("h1", &waiting.id);
        browser.screenshot("group");
        assert_tidy(&browser);
        let resources = browser.text("#resources");
        let parts = ["in 23h 5", "namespace", "in 6d 23h", "volume · 1.0 GiB"];
        assert!(parts.iter().all(|part| resources.contains(part)), "{resources}");
        assert!(browser.text("#story").contains("is SUCCESS"));
    }
    let booking = waiting.bookings()[0].get_str("_id").unwrap().to_owned();
    for name in [&booking, &waiting.id[..8]] {
        browser.open(&daemon.url(), &format!("/group?id={name}"));
        browser.until_shown("h1", &waiting.id);
    }
    paste(&format!("`{}`", browser.text("#results .command"))).exits(0).prints("is kept");
    browser.until_shown("#results", "are kept until");

    browser.open(&daemon.url(), "/");
    browser.type_into("input", "half a na");
    browser.click("#upcoming summary");
    let remedies = browser
        .evaluate("[...document.querySelectorAll('#attention .command')].map(it => it.innerText)");
    assert!(remedies[0].as_str().unwrap().starts_with(&format!("oc-watchdog keep {}", stale.id)));
    paste(&format!("`{}`", remedies[1].as_str().unwrap())).exits(0);
    assert_eq!(stale.left(), ["namespace…"]);
    browser.until_shown("#attention", "No run needs attention");
    let kept =
        "[document.querySelector('input').value, document.querySelector('#upcoming details').open]";
    assert_eq!(browser.evaluate(kept), json!(["half a na", true]));
}

#[test]
fn a_site_that_the_breaker_has_paused_and_resume_names_its_groups() {
    let site = site_with_own_cluster();
    site.set("breaker.min_groups", 3);
    site.set("breaker.after", "0s");
    let runs = several(3, || {
        site.run().finished().described("training", "ada").namespace().pod("Running").volume()
    });
    let (daemon, browser) = (quiet_daemon(&site, "run"), Browser::start());
    eventually("it is paused", || daemon.metric("paused") == 1.0);
    let texts = [
        "Paused by the breaker: pods are still running in 3 runs",
        "repair them",
        "The watchdog is paused",
    ];
    assert_first_screen(&browser, &daemon.url(), "breaker", &texts);

    let resumed = site.watchdog("resume").exits(0);
    for run in &runs {
        let line = |printed: &str| {
            printed.lines().find(|line| line.contains(&run.id)).unwrap().trim().to_owned()
        };
        assert_eq!(line(&resumed.stdout), line(&site.watchdog("list").exits(0).stdout));
    }
    resumed.prints("training").prints("1.0 GiB");
}

#[test]
fn a_dry_run_a_backend_that_is_down_and_wrong_settings() {
    let site = site_with_own_cluster();
    let run = site.run().finished().described("training", "ada").namespace().volume();
    let (daemon, browser) = (quiet_daemon(&site, "run --dry-run"), Browser::start());
    let would_go = "Would have resources deleted in the next day 1 run";
    assert_first_screen(
        &browser,
        &daemon.url(),
        "dry-run",
        &["Dry run", "healthy, in a dry run", would_go],
    );

    site.cluster.api_server.kill();
    eventually("it is unready", || daemon.get("/readyz").status == 503);
    assert_first_screen(
        &browser,
        &daemon.url(),
        "backend-down",
        &["Kubernetes cannot be read", "oc-watchdog doctor"],
    );
    browser.open(&daemon.url(), &format!("/group?id={}", run.id));
    browser.screenshot("backend-down-group");
    assert!(
        browser.text("main").contains("out of date")
            && !browser.text("main").contains("no resources")
    );

    let port = free_port();
    site.set("http.listen", format!("127.0.0.1:{port}"));
    site.set("retention.buckets", "7d");
    let idle = Watchdog::start(site.command("run --wait-for-settings"));
    idle.until_logged("idle until");
    let texts = ["Idle: the settings are wrong", "oc-watchdog config", "retention.buckets"];
    assert_first_screen(&browser, &format!("http://127.0.0.1:{port}"), "wrong-settings", &texts);
}

#[test]
fn three_thousand_waiting_groups() {
    let site = site_with_own_cluster().with_default_waits();
    let runs = several(3000, || site.run().volume());
    site.insert_many("booking", runs.iter().zip(0..).map(|(run, number)| {
        let mut booking = run.booking_document(Success, -120 - number * 3);
        booking.insert("abstractobject", doc! { "name": format!("sweep-{number}"), "creator_id": format!("team-{}", number % 7) });
        booking
    }));
    site.watchdog("scan --apply --backdate").exits(0);
    let (daemon, browser) = (quiet_daemon(&site, "run"), Browser::start());
    assert_first_screen(
        &browser,
        &daemon.url(),
        "crowded",
        &["The watchdog is healthy", "next week 3000 runs"],
    );
    assert_eq!(browser.evaluate("document.querySelectorAll('#upcoming .row').length"), 100);
    assert!(browser.text("#upcoming").contains("To see 2900 more"));
    browser.open(&daemon.url(), "/search?q=team-3");
    browser.until_shown("h1", "429 runs");
    browser.screenshot("search-pages");
    let mut found = Vec::new();
    for page in 1..=5 {
        browser.until_shown(".pages", &format!("Page {page} of 5"));
        let names =
            browser.evaluate("[...document.querySelectorAll('.about b')].map(it => it.innerText)");
        found.append(&mut serde_json::from_value::<Vec<String>>(names).unwrap());
        (page < 5).then(|| browser.click("a[rel=next]"));
    }
    let newest_first = (3..3000).step_by(7).map(|number| format!("sweep-{number}"));
    assert_eq!(found, Vec::from_iter(newest_first));
}
