//! Large sites, built in bulk. A group has one execution and five bookings, each of about 1 KB.

use std::sync::Arc;

use mongodb::bson::{Document, doc};
use sandbox::State::{Scheduled, Started, Success};
use sandbox::{Cluster, Minio, Mongo, Run, Site, in_parallel, wait};
use serde_json::json;

use crate::stencil;

pub const BOOKINGS: &str = "booking";
pub const EXECUTIONS: &str = "workflow_execution";
pub const JOURNAL: &str = "oc_watchdog_journal";
const NAMESPACES: &str = "/api/v1/namespaces";

pub struct Datacenter {
    pub site: Site,
}

impl Datacenter {
    /// Servers of its own, MinIO among them, and no controllers.
    pub fn empty() -> Self {
        let mongo = Mongo::start_with(&["--wiredTigerCacheSizeGB=2"], "directConnection=true");
        let site =
            Site::on(mongo.into(), Cluster::without_controllers()).with_storage(Minio::start());
        site.set("limits.teardowns_per_scan", 1000);
        Self { site }
    }

    /// 15,000 groups that are over, and the 5,000 live ones, which have a namespace each.
    pub fn large() -> (Self, Vec<Run>) {
        eprintln!("Building a site of 20,000 groups");
        let datacenter = Self::empty();
        // In turns, so that a query without an index finds the live groups neither first nor last.
        let live = [(); 10].map(|()| {
            datacenter.add_history(1500);
            datacenter.add_live(500)
        });
        let live = live.concat();
        datacenter.add_namespaces(&live, false);
        datacenter.flush();
        (datacenter, live)
    }

    /// Groups with no records yet.
    pub fn groups(&self, count: usize) -> Vec<Run> {
        (0..count).map(|_| self.site.run()).collect()
    }

    /// The records of groups that are running.
    pub fn add_live(&self, count: usize) -> Vec<Run> {
        self.add_live_at(count, 0)
    }

    /// The records of groups that will be running in so many minutes.
    pub fn add_live_at(&self, count: usize, minutes: i64) -> Vec<Run> {
        let (runs, model) = (self.groups(count), self.site.run());
        let steps =
            [(Success, -130), (Success, -70), (Started, -10), (Scheduled, 600), (Scheduled, 660)];
        self.add_records(&runs, EXECUTIONS, [model.execution_document(Started, minutes - 130)]);
        self.add_records(
            &runs,
            BOOKINGS,
            steps.map(|(state, start)| {
                let mut booking = model.booking_document(state, minutes + start);
                booking.extend((state == Started).then(|| ("resource_type".to_owned(), 3.into())));
                booking
            }),
        );
        runs
    }

    /// The records of groups that ended a week ago.
    pub fn add_history(&self, count: usize) {
        let (runs, model) = (self.groups(count), self.site.run());
        self.add_records(&runs, EXECUTIONS, [model.execution_document(Success, -10_000)]);
        self.add_records(
            &runs,
            BOOKINGS,
            [(); 5].map(|()| model.booking_document(Success, -10_000)),
        );
    }

    /// Gives each group a copy of each record. MongoDB makes the copies, which takes seconds.
    pub fn add_records(
        &self,
        runs: &[Run],
        collection: &str,
        records: impl IntoIterator<Item = Document>,
    ) {
        let records = Vec::from_iter(records.into_iter().map(|mut record| {
            let details: String =
                std::iter::repeat_with(fastrand::alphanumeric).take(700).collect();
            let about = doc! { "name": "ocean-model", "creator_id": "climate-team" };
            record.extend(doc! { "abstractobject": about, "details": details });
            record
        }));
        let id = doc! { "$concat": [{ "$substrBytes": ["$record._id", 0, 13] }, { "$substrBytes": ["$group", 13, 23] }] };
        let copy = [
            doc! { "$unwind": "$group" },
            doc! { "$project": { "group": 1, "record": { "$literal": records } } },
            doc! { "$unwind": "$record" },
            doc! { "$replaceWith": { "$mergeObjects": ["$record", { "_id": id, "executions_id": "$group" }] } },
            doc! { "$merge": { "into": collection, "whenMatched": "fail" } },
        ];
        self.site.insert_many("groups", ids(runs).chunks(1000).map(|ids| doc! { "group": ids }));
        wait(self.site.collection("groups").aggregate(copy)).unwrap();
        wait(self.site.collection("groups").drop()).unwrap();
    }

    pub fn add_indexes(&self) {
        self.site.set("limits.call_timeout", "2m");
        self.site.watchdog("doctor --create-indexes").exits(0);
        self.site.set("limits.call_timeout", serde_json::Value::Null);
        self.flush();
    }

    /// Keeps MongoDB's next checkpoint from slowing a measurement.
    pub fn flush(&self) {
        self.site.mongo.admin(doc! { "fsync": 1 });
    }

    /// The label `due` hands the answer to the tools that read no database.
    pub fn add_namespaces(&self, runs: &[Run], due: bool) {
        stencil::multiply(&self.site.cluster, &ids(runs), |name| {
            let metadata = json!({ "name": name, "labels": { "due": due.to_string() } });
            self.site.cluster.create(NAMESPACES, json!({ "metadata": metadata }));
        });
    }

    /// Gives each run the pods, claim, volume, Target and node of one in progress, with `change` made.
    pub fn add_workloads(&self, runs: &[Run], change: impl FnOnce(Run)) {
        stencil::multiply(&self.site.cluster, &ids(runs), |name| {
            change(self.site.run_named(name).workload())
        });
    }

    /// The same servers, with a copy of the records in another database.
    pub fn copy(&self) -> Self {
        let site = Site::on(Arc::clone(&self.site.mongo), Arc::clone(&self.site.cluster));
        for name in [BOOKINGS, EXECUTIONS] {
            let copy = doc! { "$out": { "db": site.database.name(), "coll": name } };
            wait(self.site.collection(name).aggregate([copy])).unwrap();
        }
        Self { site: site.with_storage(Arc::clone(&self.site.storage().server)) }
    }

    pub fn with_default_waits(self) -> Self {
        Self { site: self.site.with_default_waits() }
    }

    /// Removes what the watchdog has stored.
    pub fn forget(&self) {
        for collection in [JOURNAL, "oc_watchdog_retention"] {
            wait(self.site.collection(collection).delete_many(doc! {})).unwrap();
        }
    }

    pub fn add_buckets(&self, runs: &[Run]) {
        in_parallel(runs, |run| run.clone().bucket());
    }

    /// How many buckets MinIO has.
    pub fn buckets(&self) -> usize {
        wait(self.site.storage().server.s3.list_buckets().send()).unwrap().buckets().len()
    }

    pub fn finish(&self, runs: &[Run]) {
        for collection in [BOOKINGS, EXECUTIONS] {
            let of_runs = doc! { "executions_id": { "$in": ids(runs) } };
            self.site.update(collection, of_runs, doc! { "state": Success });
        }
    }

    /// Checks that exactly these namespaces are Terminating, and removes them.
    pub fn collect(&self, expected: &[Run]) {
        let going = self
            .site
            .cluster
            .list(&format!("{NAMESPACES}?fieldSelector=status.phase%3DTerminating"));
        let mut expected = ids(expected);
        expected.sort();
        assert!(
            going.iter().map(|namespace| &namespace["metadata"]["name"]).eq(expected.iter()),
            "the wrong set was deleted"
        );
        stencil::remove_namespaces(&self.site.cluster, &expected);
    }
}

pub fn ids(runs: &[Run]) -> Vec<&str> {
    runs.iter().map(|run| run.id.as_str()).collect()
}
