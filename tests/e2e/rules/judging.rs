//! A plan that a person can judge: whose each run is, how old and how large, and what to do next.

use crate::prelude::*;

const GIB: u64 = 1 << 30;

/// What a terminal of this width shows of a command. `arguments` may end in a redirection.
fn on_terminal(site: &Site, columns: usize, arguments: &str) -> String {
    let [binary, settings] = [Watchdog::binary(), site.settings_file()];
    let line = format!("stty rows 50 cols {columns}; {binary:?} --config {settings:?} {arguments}");
    let shown =
        output_of(command("script").env("TERM", "xterm").args(["-qec", &line, "/dev/null"]));
    console::strip_ansi_codes(&shown).into_owned()
}

#[test]
fn a_group_shows_its_workflow_its_creator_and_when_it_ended() {
    let site = site_for_crowds();
    let named = site.run().booking_with(Success, -2 * DAY, doc! {}).dead_node();
    let named = named.described("ocean-model", "climate-team");
    let bare = site.run().finished().dead_node();
    let odd = doc! { "abstractobject": { "name": 7, "creator_id": [] } };
    let odd = site.run().booking_with(Success, -10, odd).dead_node();

    site.watchdog("scan").exits(0).prints("ocean-model").prints("climate-team");
    let result = site.json("scan").exits(0);
    let group = result.group(&named);
    assert_eq!([&group["workflow"], &group["creator"]], ["ocean-model", "climate-team"]);
    let end = named.bookings()[0].get_datetime("expected_end_date").unwrap().timestamp_millis();
    assert_eq!(time(&group["ended_at"]).as_second(), end / 1000);
    for run in [&bare, &odd] {
        let group = result.group(run);
        assert_eq!([group.get("workflow"), group.get("creator")], [Some(&Value::Null); 2]);
        assert_eq!(result.lines(run), ["node planned"]);
    }
}

#[test]
fn resources_have_an_age_and_a_size_and_unknown_is_null() {
    let site = site_for_crowds();
    let run = site.run().finished().namespace().volume().bucket().object_named("result");
    let group = site.json("scan").exits(0).group(&run);
    let [namespace, volume, bucket] = [0, 1, 2].map(|index| &group["resources"][index]);
    for (kind, resource) in [("namespace", namespace), ("volume", volume)] {
        let created = run.object(kind)["metadata"]["creationTimestamp"].take();
        assert_eq!(time(&resource["created_at"]), time(&created));
    }
    assert!(time(&bucket["created_at"]) >= time(&volume["created_at"]));
    assert_eq!((namespace.get("bytes"), &volume["bytes"]), (Some(&Value::Null), &json!(GIB)));
    // MinIO says 0 until its scanner has come by.
    assert!([Value::Null, json!("result".len())].contains(&bucket["bytes"]), "{bucket}");
}

#[test]
fn totals_and_the_journal_say_how_much_is_freed_and_held_and_a_retain_volume_frees_nothing() {
    let site = Site::on(Mongo::shared(), Cluster::start(ClusterOptions::default()));
    let due = several(2, || site.run().finished().volume());
    let erased = site.run().finished().erasable_volume("3Gi");
    site.run().finished().volume().keep("volume", "true");
    site.run().running().volume();
    assert_eq!(
        site.json("scan").exits(0).json()["bytes"],
        json!({ "to_free": 3 * GIB, "freed": 0, "held": GIB })
    );
    let (cluster, volume) = (site.cluster.clone(), erased.clone());
    let provisioner = std::thread::spawn(move || {
        eventually("the claim has gone", || volume.left() == ["volume"]);
        cluster.delete(volume.path("volume"));
    });
    assert_eq!(
        site.settle().json()["bytes"],
        json!({ "to_free": 0, "freed": 3 * GIB, "held": GIB })
    );
    provisioner.join().unwrap();
    assert_eq!(
        site.json(&format!("history {}", due[0].id)).exits(0).json()["entries"][0]["bytes"],
        GIB
    );
}

#[test]
fn a_long_plan_fits_the_terminal_and_ends_with_a_summary_and_the_commands_that_deal_with_it() {
    let site = site_with_own_cluster();
    let workflow = "regional-ocean-model-with-tides-and-sea-ice-".repeat(3);
    several(12, || site.run().finished().described(&workflow, "climate-team").namespace().volume());
    several(12, || site.run().stale().namespace().dead_node());
    several(12, || site.run().namespace());
    let largest = site.run().stale().released_volume("500Gi");

    let table = site.watchdog("scan").exits(0).stdout;
    let lines = Vec::from_iter(table.lines());
    let summary = lines[lines.len().saturating_sub(30)..].join("\n");
    for text in ["release --all stale", "release --all unclaimed", "12 GiB", &largest.id[..8]] {
        assert!(summary.replace(".0 ", " ").contains(text), "no {text:?} in\n{summary}");
    }
    for columns in [80, 120] {
        for line in on_terminal(&site, columns, "scan 2>/dev/null").lines() {
            assert!(console::measure_text_width(line) <= columns, "wider than {columns}: {line}");
        }
    }
}

#[test]
fn waiting_shows_what_for() {
    let site = site_for_crowds();
    let hold = json!({ "finalizers": ["example.org/hold"] });
    site.run().finished().dead_node().metadata("node", hold);
    let shown = on_terminal(&site, 200, "scan --apply --wait 5s >/dev/null");
    let mut lines = shown.split(['\r', '\n']);
    assert!(lines.any(|line| line.contains("Waiting for") && line.contains("node")), "{shown}");
}

#[test]
fn a_unique_prefix_names_a_group_and_several_matches_are_listed() {
    let site = site_for_crowds();
    let id = new_id();
    let [one, other] = ["0", "f"].map(|digit| {
        site.run_named(&format!("{}{digit}{}", &id[..7], &id[8..])).stale().dead_node()
    });
    for command in ["explain", "history", "keep", "release --apply"] {
        site.watchdog(&format!("{command} {}", &id[..7]))
            .exits(2)
            .complains(&one.id)
            .complains(&other.id);
    }
    let [short, other_short] = [&one, &other].map(|run| &run.id[..8]);
    assert_eq!(site.json(&format!("explain {short}")).exits(0).lines(&one), ["node kept stale"]);
    site.watchdog(&format!("keep {other_short}")).exits(0);
    assert_eq!(site.json("scan").exits(0).lines(&other), ["node kept keep_order"]);
    site.watchdog(&format!("release {short} --apply")).exits(0);
    one.assert_gone();
    assert_eq!(
        site.json(&format!("history {short}")).exits(0).json()["entries"][0]["group"],
        one.id
    );

    let unclaimed = site.run().dead_node();
    let result = site.json(&format!("explain {}", &unclaimed.id[..8])).exits(0);
    assert_eq!(result.lines(&unclaimed), ["node kept unclaimed"]);
}

#[test]
fn explain_takes_a_workflows_name_or_a_creator() {
    let site = site_for_crowds();
    let [tides, ice, genome] =
        [("tides", "climate"), ("sea-ice", "climate"), ("genome", "biology")].map(
            |(workflow, creator)| site.run().finished().described(workflow, creator).dead_node(),
        );
    for (name, run) in [("tides", &tides), ("biology", &genome)] {
        assert_eq!(site.json(&format!("explain {name}")).exits(0).lines(run), ["node planned"]);
    }
    site.watchdog("explain climate").exits(2).complains(&tides.id).complains(&ice.id);
}

#[test]
fn history_says_when_there_is_more() {
    let site = site_for_crowds();
    several(3, || site.run().finished().dead_node());
    site.settle();
    for (limit, more) in [(2, true), (3, false)] {
        let command = format!("history --limit {limit}");
        let history = site.json(&command).exits(0).json();
        assert_eq!(
            (history["entries"].as_array().unwrap().len(), &history["more"]),
            (limit, &json!(more))
        );
        assert_eq!(site.watchdog(&command).exits(0).mentions("--limit"), more);
    }
}

#[test]
fn a_scan_gives_the_signs_of_life_that_explain_shows() {
    let site = site_for_crowds();
    let run = site.run().booking(Scheduled).namespace().pod("Running");
    let signs = site.json("scan").exits(0).group(&run)["signs_of_life"].to_string();
    assert!(signs.contains("the pod named step is Running"), "{signs}");
    site.watchdog(&format!("explain {}", run.id)).exits(0).prints("the pod named step is Running");
}
