//! What the watchdog's own documents cost as they grow: keeps, clocks and journal entries.

use mongodb::bson::{Document, doc};
use sandbox::{Site, wait};

use crate::datacenter::Datacenter;
use crate::measure::{medians, peak_memory, timed};
use crate::results::{Results, Target};

const JOURNAL: &str = "oc_watchdog_journal";
const CLOCKS: &str = "oc_watchdog_retention";

pub fn run(results: &mut Results) {
    let datacenter = Datacenter::empty();
    let site = &datacenter.site;
    let gone = site.run().finished().described("needle", "ada").dead_node();
    site.settle();
    let datacenter = datacenter.with_default_waits();
    let site = &datacenter.site;
    datacenter.add_namespaces(&datacenter.add_live(1000), false);
    datacenter.add_indexes();
    let kept = site.run().finished().dead_node();
    site.settle();
    site.watchdog(&format!("keep {}", kept.id)).exits(0);

    // Each copy is about a group of its own, and has one of 10,000 workflows' names.
    let group = doc! { "$concat": ["00000000-0000-4000-8000-", "$n"] };
    let name = doc! { "$concat": ["sweep-", { "$substrBytes": ["$n", 8, 4] }] };
    let entries = doc! { "_id": { "$concat": ["node/", "$n"] }, "group": &group, "workflow": name, "creator": "bob" };
    let keeps =
        doc! { "_id": { "$concat": ["order/", "$n"] }, "order.id": "$n", "order.group": &group };
    let mut have = [0; 3];
    for wanted in [[3000, 3000, 100_000], [30_000, 30_000, 1_000_000], [400_000, 30_000, 1_000_000]]
    {
        let models = [
            (JOURNAL, doc! { "order.group": &kept.id }, keeps.clone()),
            (CLOCKS, doc! { "_id": &kept.id }, doc! { "_id": &group }),
            (JOURNAL, doc! { "group": &gone.id }, entries.clone()),
        ];
        for (index, (collection, model, fields)) in models.into_iter().enumerate() {
            multiply(site, collection, &model, &fields, have[index]..wanted[index]);
        }
        have = wanted;
        datacenter.flush();

        let [keeps, clocks, entries] = wanted;
        results.figures(&format!("{keeps} keeps, {clocks} clocks and {entries} entries"), &[]);
        let commands = [
            "scan --apply --only bookings",
            "list needle",
            "history --limit 50000 -o json",
            "report",
        ];
        for command in commands {
            let [seconds] = medians(3, [&|| timed(site.command(command)).0]);
            results.figures(command, &[("time", seconds, "s")]);
            results.target(
                "peak",
                peak_memory(site.command(command)),
                "MiB",
                Target::AtMost(256.0),
            );
        }
        site.watchdog("list needle").exits(0).prints(&gone.id);
        kept.assert_intact();
    }
}

/// Has MongoDB copy the `model` for each number, with `fields` set from its twelve digits in `$n`.
pub fn multiply(
    site: &Site,
    collection: &str,
    model: &Document,
    fields: &Document,
    numbers: std::ops::Range<i32>,
) {
    for first in numbers.clone().step_by(100_000) {
        let pipeline = [
            doc! { "$match": model },
            doc! { "$set": { "n": { "$range": [first, numbers.end.min(first + 100_000)] } } },
            doc! { "$unwind": "$n" },
            doc! { "$set": { "n": { "$toString": { "$add": ["$n", 100_000_000_000_i64] } } } },
            doc! { "$set": fields },
            doc! { "$unset": "n" },
            doc! { "$merge": { "into": collection, "whenMatched": "fail" } },
        ];
        wait(site.collection(collection).aggregate(pipeline)).unwrap();
    }
}
