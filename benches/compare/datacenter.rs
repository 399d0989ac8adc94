//! A large site. A group has one execution and five bookings, each of about 1 KB.

use mongodb::bson::{Document, doc};
use sandbox::State::{Scheduled, Started, Success};
use sandbox::{Cluster, Mongo, Run, Site, in_parallel, wait};
use serde_json::json;

pub const RECORDS_PER_GROUP: usize = 6;
const NAMESPACES: &str = "/api/v1/namespaces";

pub struct Datacenter {
    pub site: Site,
    /// The 5,000 groups that are running, and have no namespace until they are given one.
    pub live: Vec<Run>,
}

impl Datacenter {
    /// 20,000 groups, of which every fourth is live.
    pub fn build() -> Self {
        eprintln!("Writing 120,000 records");
        let mongo = Mongo::start_with(&["--wiredTigerCacheSizeGB=2"], "directConnection=true");
        let site = Site::on(mongo.into(), Cluster::without_controllers());
        site.set("limits.teardowns_per_scan", 1000);
        let live = add_groups(&site, 20_000, |index| index % 4 == 0);
        Self { site, live }
    }

    pub fn add_history(&self, groups: usize) {
        eprintln!("Writing {} more records", groups * RECORDS_PER_GROUP);
        add_groups(&self.site, groups, |_| false);
    }

    /// The label `due` hands the answer to the tools that read no database.
    pub fn add_namespaces(&self, runs: &[Run], due: bool) {
        in_parallel(runs, |run| {
            let metadata = json!({ "name": run.id, "labels": { "due": due.to_string() } });
            self.site.cluster.create(NAMESPACES, json!({ "metadata": metadata }));
        });
    }

    pub fn finish(&self, runs: &[Run]) {
        let ids: Vec<_> = runs.iter().map(|run| &run.id).collect();
        for collection in ["booking", "workflow_execution"] {
            self.site.update(
                collection,
                doc! { "executions_id": { "$in": &ids } },
                doc! { "state": Success },
            );
        }
    }

    /// Checks that exactly these namespaces are Terminating, and removes them as the controller would.
    pub fn collect(&self, expected: &[Run]) {
        let cluster = &self.site.cluster;
        let mut going = cluster.list(NAMESPACES);
        going.retain(|namespace| namespace["metadata"]["deletionTimestamp"].is_string());
        let mut expected: Vec<_> = expected.iter().map(|run| run.id.as_str()).collect();
        expected.sort();
        assert!(
            going.iter().map(|namespace| &namespace["metadata"]["name"]).eq(expected.iter()),
            "the wrong set was deleted"
        );
        in_parallel(&expected, |name| {
            let finalized = json!({ "metadata": { "name": name }, "spec": { "finalizers": [] } });
            let reply =
                cluster.admin.request("PUT", &format!("{NAMESPACES}/{name}/finalize"), &finalized);
            assert_eq!(reply.status, 200);
        });
    }
}

fn add_groups(site: &Site, count: usize, is_live: impl Fn(usize) -> bool) -> Vec<Run> {
    let padded = |mut record: Document| {
        record.insert(
            "details",
            std::iter::repeat_with(fastrand::alphanumeric).take(780).collect::<String>(),
        );
        record
    };
    let mut live = Vec::new();
    for first in (0..count).step_by(2000) {
        let (mut executions, mut bookings) = (Vec::new(), Vec::new());
        for index in first..first + 2000 {
            let run = site.run();
            let steps = match is_live(index) {
                true => [
                    (Success, -130),
                    (Success, -70),
                    (Started, -10),
                    (Scheduled, 600),
                    (Scheduled, 660),
                ],
                false => [(Success, -10_000); 5],
            };
            executions.push(padded(run.execution_document(steps[2].0, steps[0].1)));
            bookings.extend(steps.map(|(state, start)| padded(run.booking_document(state, start))));
            live.extend(is_live(index).then_some(run));
        }
        wait(site.collection("workflow_execution").insert_many(executions)).unwrap();
        wait(site.collection("booking").insert_many(bookings)).unwrap();
    }
    site.mongo.admin(doc! { "fsync": 1 });
    live
}
