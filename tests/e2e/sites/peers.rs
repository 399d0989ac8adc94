//! Peers that are not like the usual one.

use crate::prelude::*;

#[test]
fn a_cluster_without_admiralty_is_no_error() {
    let site = Site::on(
        Mongo::shared(),
        Cluster::start(ClusterOptions { controllers: false, admiralty: false }),
    );
    let run = site.run().finished().namespace();
    assert_eq!(site.json("scan --apply").exits(0).lines(&run), ["namespace pending"]);
    site.watchdog("doctor").exits(0).prints("the cluster has no Admiralty CRDs");
}

#[test]
fn a_storage_only_peer_needs_no_cluster_and_no_executions() {
    let site = Site::shared();
    site.set("kubernetes.kubeconfig", Value::Null);
    site.set("kubernetes.enabled", false);
    site.set("schema.executions", "");
    wait(site.collection("workflow_execution").drop()).unwrap();
    let overdue = site.run().storage_booking(Scheduled).bucket().account();
    let live = site.run().storage_booking(Started).bucket().account();
    site.settle();
    overdue.assert_gone();
    live.assert_intact();
    site.watchdog("doctor").exits(0).prints("storage-only peer");
}

#[test]
fn storage_is_kept_until_the_local_peer_is_known() {
    let site = Site::shared();
    site.update("peer", doc! {}, doc! { "relation": 1 });
    let run = site.run().finished().bucket();
    assert_eq!(site.settle().prints("set peer.id").lines(&run), ["bucket kept peer_unknown"]);
    site.set("peer.id", LOCAL_PEER);
    site.settle();
    run.assert_gone();
}

#[test]
fn a_storage_booking_is_also_known_by_its_resource() {
    let site = Site::shared();
    site.insert("live_storage", doc! { "_id": "minio-1" });
    let booked = |id| {
        site.run()
            .booking_with(Success, -10, doc! { "resource_type": 12, "resource_id": id })
            .bucket()
    };
    let (storage, compute) = (booked("minio-1"), booked("cluster-1"));
    site.settle();
    storage.assert_gone();
    compute.assert_intact();
}

#[test]
fn another_versions_names_and_numbers_are_settings() {
    let site = Site::shared();
    site.set("schema.bookings", "reservations");
    site.set("schema.fields.state", "status.code");
    site.set("schema.fields.executions_id", "run");
    site.set("schema.states.scheduled", 11);
    site.set("schema.states.failure", 13);
    let run = site.run().dead_node();
    site.insert("reservations", doc! { "run": &run.id, "status": { "code": 11 }, "expected_start_date": minutes_from_now(-10) });
    site.settle();
    assert_eq!(site.find("reservations", doc! { "status.code": 13 }).len(), 1);
    run.assert_gone();
}

#[test]
fn mongodb_with_tls_and_a_login_that_has_only_the_documented_role() {
    let (pki, password) = (Pki::shared(), Minio::secret_key());
    let identity = scratch("mongo").join("server.pem");
    std::fs::write(
        &identity,
        [&pki.certificate, &pki.key].map(|path| std::fs::read(path).unwrap()).concat(),
    )
    .unwrap();
    let (ca, identity) = (pki.ca.to_str().unwrap(), identity.to_str().unwrap());
    let arguments = [
        "--auth",
        "--tlsMode=requireTLS",
        "--tlsAllowConnectionsWithoutCertificates",
        "--tlsCAFile",
        ca,
        "--tlsCertificateKeyFile",
        identity,
    ];
    let mut mongo = Mongo::start_with(&arguments, &format!("tls=true&tlsCAFile={ca}"));
    let anonymous = mongo.url.clone();
    let as_user = |name: &str| anonymous.replace("://", &format!("://{name}:{password}@"));
    mongo.admin(doc! { "createUser": "root", "pwd": password, "roles": ["root"] });
    mongo.reconnect(as_user("root"));
    let site = Site::on(mongo.into(), Cluster::shared());

    let role = std::fs::read_to_string(format!("{PROJECT}/deploy/mongo-role.json")).unwrap();
    let role: Value = serde_json::from_str(&role.replace("DC_myDC", site.database.name())).unwrap();
    let privileges = mongodb::bson::serialize_to_bson(&role["privileges"]).unwrap();
    site.mongo.admin(doc! { "createRole": "oc-watchdog", "privileges": privileges, "roles": [] });
    site.mongo.admin(doc! { "createUser": "watchdog", "pwd": password, "roles": ["oc-watchdog"] });
    site.mongo.admin(doc! { "createUser": "reader", "pwd": password, "roles": [{ "role": "read", "db": site.database.name() }] });
    site.set("retention.volume", "1h");
    let run = site.run().storage_booking(Scheduled).dead_node().bucket();

    site.set("mongo.url", as_user("nobody"));
    site.watchdog("scan --apply").exits(1).complains("Authentication failed");
    site.set("mongo.url", as_user("reader"));
    site.watchdog("doctor").exits(1).prints("the login lacks update on booking");
    site.watchdog("scan --apply").exits(1).complains("journal");
    run.assert_intact();

    site.set(
        "mongo.url",
        format!("{}&socketTimeoutMS=30000&timeoutMS=30000&connect=direct", as_user("watchdog")),
    );
    site.watchdog("doctor")
        .exits(0)
        .prints("the login has every right")
        .prints("no index on booking");
    site.settle();
    site.settle();
    run.assert_gone();
}

#[test]
fn a_replica_set_whose_primary_steps_down_is_followed() {
    let arguments = ["--replSet=oc", "--wiredTigerCacheSizeGB=0.25"];
    let [mut first, second] =
        [(); 2].map(|()| Mongo::start_with(&arguments, "directConnection=true"));
    let hosts = [&first, &second].map(|member| format!("127.0.0.1:{}", member.port));
    let members = vec![doc! { "_id": 0, "host": &hosts[0] }, doc! { "_id": 1, "host": &hosts[1] }];
    first.admin(doc! { "replSetInitiate": { "_id": "oc", "members": members } });
    first.reconnect(format!(
        "mongodb://{}/?replicaSet=oc&w=majority&readPreference=primary",
        hosts.join(",")
    ));
    let site = Site::on(first.into(), Cluster::shared());
    let primary = || site.mongo.admin(doc! { "isMaster": 1 }).get_str("me").unwrap().to_owned();
    let live = site.run().booking(Started).dead_node();
    let runs = in_parallel(&[(); 20], |()| site.run().finished().dead_node());

    let (proxy, mongo, before) =
        (site.proxy_cluster(), std::sync::Arc::clone(&site.mongo), primary());
    site.set("limits.call_timeout", "1m");
    proxy.before("DELETE", "/nodes/", move || {
        drop(mongo.admin(doc! { "replSetStepDown": 300, "secondaryCatchUpPeriodSecs": 60 }))
    });
    let daemon = site.daemon();
    eventually("all is done", || runs.iter().all(|run| run.is_gone() && outcomes(run) == ["done"]));
    assert_ne!(primary(), before);
    live.assert_intact();
    daemon.stop().exits(0);
}
