//! `list`, and the look-up that it shares with `explain`, `history` and the page.

use crate::prelude::*;

const GIB: u64 = 1 << 30;

fn ids(list: &Value) -> Vec<&str> {
    list["groups"].as_array().unwrap().iter().map(|row| row["id"].as_str().unwrap()).collect()
}

fn sorted<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Vec<&'a str> {
    let mut ids = Vec::from_iter(runs.into_iter().map(|run| &*run.id));
    ids.sort_unstable();
    ids
}

#[test]
fn a_run_is_found_by_its_name_as_it_is_typed_whether_healthy_waiting_or_gone_with_its_records() {
    let site = site_for_crowds();
    site.set("retention.volume", "7d");
    let (name, creator) = ("Évaluation été", new_id());
    let healthy = site.run().running().described(name, &creator).volume();
    let waiting = site.run().finished().described(name, &creator).volume();
    let gone = site.run().stale().described(name, &creator).dead_node();
    site.run().finished().described("evaluation hiver", "bob").volume();
    site.watchdog("scan --apply").exits(0);
    site.watchdog(&format!("release {} --apply", gone.id)).exits(0);
    wait(site.collection("booking").delete_many(doc! { "executions_id": &gone.id })).unwrap();

    let daemon = Watchdog::start(site.command("run --dry-run"));
    for typed in [
        "evaluation ete",
        " ÉVALUATION  Été ",
        "e\u{301}te\u{301}",
        &creator,
        &creator.to_uppercase(),
    ] {
        let list = with_name(&site, "list --output json", typed).exits(0).json();
        assert_eq!(ids(&list), [&waiting.id, &healthy.id, &gone.id], "{typed}");
        let field =
            |name: &str| Value::from_iter((0..3).map(|row| list["groups"][row][name].clone()));
        assert_eq!(field("verdict"), json!(["finished", "live", "gone"]));
        assert_eq!(field("workflow"), json!([name, name, name]));
        assert_eq!(field("bytes"), json!([GIB, GIB, null]));

        let history = with_name(&site, "history --output json", typed).exits(0).json();
        assert_eq!(
            [&history["entries"][0]["group"], &history["entries"][0]["workflow"]],
            [&gone.id, name]
        );
        let several = with_name(&site, "explain", typed).exits(2);
        assert!(
            ids(&list).iter().all(|id| several.mentions(id)) && !several.mentions("unclaimed"),
            "{several}"
        );
    }
    let page = daemon.get("/search?q=evaluation+ete").text();
    assert!(
        [&healthy, &waiting, &gone].iter().all(|run| page.contains(&run.id))
            && page.contains("3 runs")
    );
    site.watchdog(&format!("explain {}", gone.id)).exits(0).prints("deleted").prints(name);
}

#[test]
fn a_group_is_found_by_an_id_a_prefix_or_a_resource_and_what_is_unknown_exits_2() {
    let site = site_with_own_cluster();
    let run = site.run().finished().erasable_volume("1Gi").dead_node();
    site.run().finished().dead_node();
    let (booking, volume) =
        (run.bookings()[0].get_str("_id").unwrap().to_owned(), run.object("volume"));
    let volume = volume["metadata"]["name"].as_str().unwrap();
    for name in [
        &run.id.to_uppercase(),
        &run.id[..8],
        &booking,
        &run.node_name().to_uppercase(),
        volume,
        "data",
    ] {
        assert_eq!(ids(&site.json(&format!("list {name}")).exits(0).json()), [&run.id], "{name}");
    }
    for command in ["list", "explain"] {
        for unknown in [&*new_id(), "no-such-thing", ".*", "("] {
            site.watchdog(&format!("{command} {unknown}"))
                .exits(2)
                .complains("no run, record or resource");
        }
        with_name(&site, command, " ").exits(2).complains("must not be empty");
        with_name(&site, command, &"x".repeat(257)).exits(2).complains("256 bytes");
    }
}

#[test]
fn explain_takes_the_one_group_whose_whole_name_it_is() {
    let site = site_for_crowds();
    let [etl, _] =
        ["ETL", "etl-nightly"].map(|name| site.run().finished().described(name, "ada").dead_node());
    assert_eq!(site.json("explain etl").exits(0).json()["id"], etl.id);
    assert_eq!(ids(&site.json("list etl").exits(0).json()).len(), 2);
}

#[test]
fn it_lists_every_group_that_has_resources_with_the_scans_deadlines_in_the_order_asked_for() {
    let site = site_with_own_cluster().with_storage(Minio::start()).with_default_waits();
    let small = site.run().ended(3).described("small", "ada").namespace().volume();
    let large = site.run().ended(30).described("large", "bob").released_volume("500Gi");
    let stale = site.run().stale().dead_node();
    let healthy = site.run().running().bucket();
    site.run().finished();
    let scan = site.json("scan --apply").exits(0);

    let list = site.json("list").exits(0).json();
    let mut all = ids(&list);
    all.sort_unstable();
    assert_eq!(all, sorted([&small, &large, &stale, &healthy]));
    let first = &list["groups"][0];
    assert_eq!(
        [&first["id"], &first["creator"], &first["reason"]["code"]],
        [&small.id, "ada", "retained"]
    );
    assert_eq!(
        ["due_at", "data_due_at"].map(|field| Some(time(&first[field]))),
        ["namespace", "volume"].map(|kind| due_at(&scan, &small, kind))
    );
    assert_eq!(
        list["totals"],
        json!({ "groups": 4, "bytes": 501 * GIB, "volume_capacity_bytes": 501 * GIB })
    );
    for (flags, first) in
        [("--sort size", &large), ("--sort age", &stale), ("--reason STALE", &stale)]
    {
        assert_eq!(
            ids(&site.json(&format!("list {flags}")).exits(0).json())[0],
            first.id,
            "{flags}"
        );
    }
    assert_eq!(ids(&site.json("list --reason in_use").exits(0).json()), [""; 0]);

    let table = site.watchdog("list").exits(0).prints("4 runs, 501.0 GiB volume capacity.").stdout;
    let line = Vec::from_iter(table.lines().nth(1).unwrap().split_whitespace());
    assert_eq!(line[..7], [&*small.id, "small", "ada", "finished", "1.0", "GiB", "retained"]);
    let narrow = Outcome::of(site.command("list").env("COLUMNS", "100")).exits(0).stdout;
    assert!(
        narrow.lines().count() == table.lines().count() && narrow.contains(&small.id[..8]),
        "{narrow}"
    );
}

#[test]
fn outside_text_stays_text_in_csv_in_json_and_on_a_terminal() {
    let site = site_for_crowds();
    let run = site
        .run()
        .finished()
        .described("=SUM(A1),\"x\"", "@ada\u{1b}[2J\u{202e}\u{9b}\n")
        .dead_node();
    let csv = site.watchdog(&format!("list {} --output csv", run.id)).exits(0).stdout;
    let row = format!(
        r#""{}","'=SUM(A1),""x""","'@ada\u{{1b}}[2J\u{{202e}}\u{{9b}}\n","finished","","due","#,
        run.id
    );
    assert!(
        csv.lines().count() == 2 && csv.starts_with(r#""id","workflow","#) && csv.contains(&row),
        "{csv}"
    );
    assert_eq!(
        site.json("list sum(a1").exits(0).json()["groups"][0]["creator"],
        "@ada\u{1b}[2J\u{202e}\u{9b}\n"
    );
    site.watchdog("scan --apply").exits(0);
    for command in [
        "list ada",
        "list ada -o json",
        "history",
        "history -o json",
        "report",
        "report -o csv",
        "explain ada",
    ] {
        let printed = site.watchdog(command).exits(0).prints("@ada").stdout;
        assert!(!printed.contains(['\u{1b}', '\u{202e}', '\u{9b}']), "{command}: {printed:?}");
    }
}

#[test]
fn a_group_is_not_called_gone_while_a_server_cannot_be_read_and_history_needs_only_the_database() {
    let site = site_for_crowds();
    let run = site.run().finished().described("cafe", "ada").dead_node().bucket();
    site.watchdog("scan --apply").exits(0);
    let proxy = site.proxy_storage();
    proxy.meddle(|_| Some(Reply::new(500, "")));
    assert_eq!(site.json("list ada").exits(1).json()["groups"][0]["verdict"], "finished");
    // `cafe` could also be the beginning of an id.
    site.watchdog("history cafe").exits(0).prints(&run.id).complains("may be missing");
}

#[test]
fn a_name_is_found_among_many_entries_without_reading_the_others() {
    let site = site_for_crowds();
    let run = site.run().finished().described("needle", "ada").dead_node();
    site.settle();
    let [entry] = run.journal().try_into().unwrap();
    site.insert_many("oc_watchdog_journal", (0..3000).map(|number| {
        let (mut other, id) = (entry.clone(), new_id());
        other.extend(doc! { "_id": &id, "group": &id, "workflow": format!("hay {number}"), "creator": "bob" });
        other
    }));
    let examined = site
        .profile(|| drop(site.watchdog("list NEEDLE").exits(0).prints(&run.id)))
        .sum("docsExamined");
    assert!(examined < 500, "{examined} documents");
    assert_eq!(site.json("list bob").exits(0).json()["totals"]["groups"], 3000);
}
