//! Servers that answer, and yet cannot be relied on.

use std::sync::Arc;

use mongodb::bson::Document;

use crate::prelude::*;

/// A site on the primary of a set, and the other members, each of which has these fields.
fn replica_set<const OTHERS: usize>(fields: [Document; OTHERS]) -> (Site, [Mongo; OTHERS]) {
    let arguments = ["--replSet=oc", "--wiredTigerCacheSizeGB=0.25"];
    let start = || Mongo::start_with(&arguments, "directConnection=true");
    let (primary, others) = (start(), [(); OTHERS].map(|()| start()));
    let mut members = vec![doc! { "_id": 0, "host": address(&primary) }];
    for (other, mut member) in others.iter().zip(fields) {
        member.extend(doc! { "_id": members.len() as i32, "host": address(other) });
        members.push(member);
    }
    let settings = doc! { "electionTimeoutMillis": 5000, "heartbeatIntervalMillis": 500 };
    primary.admin(
        doc! { "replSetInitiate": { "_id": "oc", "members": members, "settings": settings } },
    );
    let is = |member: &Mongo, role| member.admin(doc! { "isMaster": 1 }).get_bool(role).unwrap();
    eventually("the set is up", || is(&primary, "ismaster") && is(&others[0], "secondary"));
    (Site::on(primary.into(), Cluster::shared()), others)
}

fn address(member: &Mongo) -> String {
    format!("127.0.0.1:{}", member.port)
}

#[test]
fn a_secondary_is_refused_and_so_is_a_primary_that_becomes_one_in_mid_scan() {
    let (site, [secondary]) = replica_set([doc! { "priority": 0 }]);
    let run = site.run().finished().dead_node();
    site.set("mongo.url", &*secondary.url);
    let refusal = format!("it is not the primary (which is {})", address(&site.mongo));
    site.watchdog("scan").exits(1).complains(&refusal);
    site.watchdog("doctor").exits(1).prints(&refusal);

    site.set("mongo.url", &*site.mongo.url);
    site.watchdog("doctor").exits(0).prints("a majority of the replica set has the latest write");
    let (proxy, mongo) = (site.proxy_cluster(), Arc::clone(&site.mongo));
    proxy.before("GET", "/nodes", move || {
        mongo
            .admin(doc! { "replSetStepDown": 300, "force": true, "secondaryCatchUpPeriodSecs": 0 });
    });
    site.watchdog("scan").exits(1).complains("it is not the primary");
    run.assert_intact();
}

#[test]
fn writes_that_no_majority_confirms_fail_with_that_cause_and_leave_nothing_waiting() {
    let (site, [secondary, _arbiter]) =
        replica_set([doc! { "priority": 0 }, doc! { "arbiterOnly": true }]);
    site.set("mongo.url", format!("mongodb://{}/?replicaSet=oc", address(&site.mongo)));
    let first = site.run().finished().dead_node();
    site.settle();
    first.assert_gone();

    secondary.process.kill();
    site.set("limits.call_timeout", "4s");
    let run = site.run().finished().dead_node();
    let silent = format!("{} does not answer", address(&secondary));
    site.watchdog("doctor").exits(1).prints("has not confirmed the latest write").prints(&silent);
    // The second scan finds the entry that the first could not get confirmed, and updates it.
    for _ in 0..2 {
        site.watchdog("scan --apply").exits(1).complains("a majority of the replica set did not");
    }
    run.assert_intact();
    let waiting = doc! { "currentOp": 1, "appName": "oc-watchdog", "command.writeConcern": { "$exists": true } };
    assert_eq!(site.mongo.admin(waiting).get_array("inprog").unwrap(), &[]);

    secondary.restart();
    site.set("limits.call_timeout", "2m");
    site.settle();
    run.assert_gone();
}

#[test]
fn the_call_timeout_covers_each_batch_of_a_read_and_not_all_of_them() {
    let site = site_with_own_mongo();
    let run = site.run().finished().dead_node();
    let executions =
        (0..12_000).map(|_| doc! { "_id": new_id(), "executions_id": &run.id, "state": Success });
    wait(site.collection("workflow_execution").insert_many(executions)).unwrap();
    site.set("limits.call_timeout", "3s");
    let slow_down = |milliseconds: i32| {
        site.mongo.fail(doc! { "failCommands": ["getMore"], "blockConnection": true, "blockTimeMS": milliseconds })
    };

    let was_slowed = slow_down(1000);
    site.watchdog("scan").exits(0);
    was_slowed();
    let _ = slow_down(10_000);
    site.watchdog("scan").exits(1).complains("no answer within 3s");
}

#[test]
fn minio_that_can_list_but_not_write_fails_doctor_and_says_why() {
    let options = MinioOptions { four_drives: true, ..Default::default() };
    let site = Site::shared().with_storage(Minio::start_with(options));
    let run = site.run().finished().bucket().object_named("model.bin");
    site.watchdog("doctor").exits(0);
    let server = &site.storage().server;
    [1, 2].into_iter().for_each(|drive| server.lose_drive(drive));
    let health = Client::new(&server.url, None);
    eventually("quorum is lost", || health.get("/minio/health/cluster").status == 503);
    site.watchdog("doctor").exits(1).prints("the server has no write quorum");
    site.watchdog("scan --apply").exits(1).complains("unwritable");
    run.assert_intact();
}
