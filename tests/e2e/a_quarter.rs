//! Ninety days with no command from a person. Runs end, monitors crash, schedules are edited, the
//! daemon is down each night, and MinIO fails for a day. The test plays the provisioner, and keeps
//! its own account of what the servers lost.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::prelude::*;

const DAYS: i64 = 90;
const MINIO_FAILS_ON: i64 = 20;

/// A run, with the first day on which its namespace and its data may be deleted.
struct Expected {
    run: Run,
    not_before: [i64; 2],
    bucket_bytes: u64,
    /// What was left of it at the last look.
    left: Vec<String>,
}

struct Quarter {
    site: Site,
    hook: Webhook,
    runs: Vec<Expected>,
    /// MinIO's own scanner needs minutes to learn a size, so its proxy answers with these.
    bucket_sizes: Arc<Mutex<BTreeMap<String, u64>>>,
    lost_bytes: u64,
}

impl Quarter {
    /// Gives the run a namespace, a node, a bucket that is written today, an account and a volume.
    fn add(&mut self, run: Run, day: i64, [namespace, data]: [i64; 2]) -> Run {
        let (number, run) = (self.runs.len(), run.dead_node());
        let run = match number % 3 {
            0 => run.namespace().provisioned_claim(&format!("{}Gi", number + 1)),
            1 => run.erasable_volume(&format!("{}Mi", number + 1)),
            _ => run.namespace().volume().claim(),
        };
        let bucket_bytes = 1000 + number;
        let run = run.bucket().old_object("result", bucket_bytes, -day).account();
        self.bucket_sizes.lock().unwrap().insert(run.id.clone(), bucket_bytes as u64);
        let (left, not_before) = (run.left(), [day + namespace, day + data]);
        self.runs.push(Expected {
            run: run.clone(),
            not_before,
            bucket_bytes: bucket_bytes as u64,
            left,
        });
        run
    }

    fn play_the_users(&mut self, day: i64) {
        let (site, never) = (self.site.clone(), [DAYS + 1; 2]);
        let ended = |workflow, creator| site.run().ended(3).described(workflow, creator);
        match day {
            0 => {
                let until =
                    doc! { "resource_type": 3, "expected_end_date": minutes_from_now(200 * DAY) };
                self.add(site.run().booking_with(Started, -10, until), day, never);
                self.add(
                    ended("nightly", "bob").booking_with(Scheduled, 200 * DAY, doc! {}),
                    day,
                    never,
                );
                self.add(site.run().stale().described("long", "bob"), day, never).pod("Running");
            }
            2 | 13 | 19 | 70 => drop(self.add(ended("tides", "ada"), day, [1, 7])),
            4 | 30 => drop(self.add(ended("ci-lint", "ada"), day, [0, 0])),
            5 | 60 => drop(self.add(ended("tides", "climate-lab"), day, [1, 45])),
            6 | 40 => drop(self.add(site.run().stale().described("etl", "bob"), day, [14, 14])),
            // An edited schedule leaves resources without records, which get the longest rule.
            8 | 25 => drop(self.add(site.run(), day, [30, 45])),
            _ => {}
        }
    }

    fn play_the_provisioner(&mut self) {
        for volume in self.site.cluster.list("/api/v1/persistentvolumes") {
            let is_due = volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
                && volume["status"]["phase"] == "Released";
            if is_due && volume["metadata"]["deletionTimestamp"].is_null() {
                let name = volume["metadata"]["name"].as_str().unwrap();
                self.site.cluster.delete(&format!("/api/v1/persistentvolumes/{name}"));
                let capacity = volume["spec"]["capacity"]["storage"].as_str().unwrap();
                let (number, unit) = capacity.split_at(capacity.len() - 2);
                self.lost_bytes +=
                    number.parse::<u64>().unwrap() << if unit == "Gi" { 30 } else { 20 };
            }
        }
    }

    /// Checks what has gone since the last look against the notices that were `sent_before`.
    fn check(&mut self, day: i64, sent_before: &[Value]) {
        for Expected { run, not_before, bucket_bytes, left } in
            self.runs.iter_mut().filter(|it| !it.left.is_empty())
        {
            let before = std::mem::replace(left, run.left());
            for kind in before.iter().filter(|kind| !left.contains(kind) && !kind.ends_with('…'))
            {
                let is_data = ["volume", "bucket"].contains(&kind.as_str());
                assert!(
                    day >= not_before[usize::from(is_data)],
                    "the {kind} of {} went on day {day}",
                    run.id
                );
                let announces = |notice: &Value| {
                    notice["group"] == *run.id
                        && notice["kinds"].as_array().unwrap().contains(&json!(kind))
                };
                assert!(
                    sent_before.iter().any(announces),
                    "the {kind} of {} went on day {day} unannounced",
                    run.id
                );
                self.lost_bytes += if kind == "bucket" { *bucket_bytes } else { 0 };
            }
        }
    }
}

#[test]
fn nothing_needed_is_gone_nothing_else_is_left_all_was_announced_and_the_report_is_exact() {
    let site = Site::on(Mongo::shared(), Cluster::start(ClusterOptions::default()));
    let site = site.with_storage(Minio::start()).with_default_waits();
    site.cluster.allow_erasing();
    for (key, value) in [
        ("retention.stale", "14d"),
        ("retention.unclaimed", "30d"),
        ("retention.rules.climate.creator", "climate-lab"),
        ("retention.rules.climate.volume", "45d"),
        ("retention.rules.climate.bucket", "45d"),
        ("retention.rules.ci.workflow", "ci-.*"),
        ("retention.rules.ci.namespace", "2h"),
        ("retention.rules.ci.volume", "2h"),
        ("retention.rules.ci.bucket", "2h"),
        ("minio.main.exclusive", "true"),
        ("volumes.erase_retained", "true"),
        ("bookings.start_grace", "0s"),
    ] {
        site.set(key, value);
    }
    let (minio, time, hook) = (site.proxy_storage(), site.shift_time(), site.webhook());
    let mut quarter = Quarter {
        site: site.clone(),
        hook,
        runs: Vec::new(),
        bucket_sizes: Arc::default(),
        lost_bytes: 0,
    };

    for day in 0..=DAYS {
        let sizes = Arc::clone(&quarter.bucket_sizes);
        minio.meddle(move |call| {
            let sizes = sizes.lock().unwrap();
            let buckets = Vec::from_iter(
                sizes.iter().map(|(name, size)| json!({ "name": name, "size": size })),
            );
            let usage = call
                .is("GET", "accountinfo")
                .then(|| Reply::new(200, json!({ "Buckets": buckets }).to_string()));
            (day == MINIO_FAILS_ON).then(|| Reply::new(500, "")).or(usage)
        });
        time.skip_to(day * DAY);
        quarter.play_the_users(day);
        quarter.play_the_provisioner();
        let sent_before =
            ["hold_ending", "in_use"].map(|topic| quarter.hook.notices(topic)).concat();

        // The daemon scans when it starts, and its digest follows.
        let (morning, daemon) = (minutes_from_now(day * DAY), Watchdog::start(site.command("run")));
        let digest = doc! { "_id": "told/site/digest", "time": { "$gte": morning } };
        eventually("the day's digest is done", || {
            !site.find("oc_watchdog_journal", digest.clone()).is_empty()
        });
        daemon.stop().exits(0);
        time.set((day + 1) * DAY - 90);
        quarter.check(day, &sent_before);
    }

    for Expected { run, not_before, .. } in &quarter.runs {
        match not_before.map(|day| day > DAYS) {
            [true, true] => run.assert_intact(),
            [false, true] => {
                assert!(run.left().ends_with(&["bucket".to_owned()]), "{:?}", run.left())
            }
            _ => run.assert_gone(),
        }
    }
    let report = site.json("report --since 1d").exits(0).json();
    assert_eq!(report["freed"]["bytes"], quarter.lost_bytes);
    let left_on_disk =
        quarter.runs.iter().skip(2).step_by(3).filter(|it| it.left.is_empty()).count();
    assert_eq!(
        site.json("report --disks").exits(0).json()["capacity_bytes"],
        left_on_disk as u64 * GIB
    );
    assert!(quarter.lost_bytes > 10 * GIB && left_on_disk > 0);
    assert_eq!(site.json("history").exits(0).json()["orders"], json!([]));
}
