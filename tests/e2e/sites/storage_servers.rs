//! Whatever server mc can use, the watchdog can; and one that mc distrusts, it does.

use std::path::Path;

use crate::prelude::*;

const LOOPBACK: &str = "subjectAltName=IP:127.0.0.1";

/// A site whose MinIO serves this certificate, and a finished run with a bucket on it.
fn served_by(directory: &Path) -> (Site, Run) {
    let options = MinioOptions { certificates: Some(directory), ..Default::default() };
    let site = Site::shared().with_storage(Minio::start_with(options));
    let run = site.run().finished();
    site.storage().server.mc(&["mb", &format!("s/{}", run.id)]);
    (site, run)
}

/// What mc and the watchdog do when they trust this file.
fn trusting(site: &Site, ca: &Path) -> (Outcome, Outcome) {
    let mut mc = site.storage().server.mc_command();
    mc.env_remove("MC_INSECURE").env("SSL_CERT_FILE", ca).args(["ls", "s"]);
    site.set("minio.main.ca_file", ca.to_str());
    (Outcome::of(&mut mc), site.watchdog("scan --apply"))
}

fn has_bucket(site: &Site, run: &Run) -> bool {
    site.storage().server.mc(&["ls", "s"]).contains(&run.id)
}

#[test]
fn a_self_signed_certificate_is_its_own_ca_file_and_no_others() {
    let made = Openssl::self_signed(&[LOOPBACK]);
    let (site, run) = served_by(&made.directory);
    let (mc, scan) = trusting(&site, &Openssl::self_signed(&[LOOPBACK]).certificate);
    mc.exits(1);
    scan.exits(1).complains("invalid peer certificate");
    assert!(has_bucket(&site, &run));

    let (mc, scan) = trusting(&site, &made.certificate);
    mc.exits(0).prints(&run.id);
    scan.exits(0);
    assert!(!has_bucket(&site, &run));
}

#[test]
fn a_trusted_certificate_still_needs_the_right_name_dates_and_purpose() {
    for (made, cause) in [
        (Openssl::self_signed(&["subjectAltName=DNS:other.localhost"]), "not valid for name"),
        (Openssl::expired(), "expired"),
        (Openssl::self_signed(&[LOOPBACK, "extendedKeyUsage=clientAuth"]), "InvalidPurpose"),
    ] {
        let (site, run) = served_by(&made.directory);
        let (mc, scan) = trusting(&site, &made.certificate);
        mc.exits(1);
        scan.exits(1).complains(cause);
        assert!(has_bucket(&site, &run));
    }
}

#[test]
fn a_servers_own_certificate_the_systems_cas_and_https_proxy_all_serve() {
    let (site, pki) = (Site::shared().with_storage(Minio::with_tls()), Pki::shared());
    let run = site.run().finished().bucket().account();
    let (mc, scan) = trusting(&site, &pki.certificate);
    mc.exits(0);
    scan.exits(0);
    run.assert_gone();

    // Only the proxy leads from this name and port to the server.
    let made = Openssl::self_signed(&["subjectAltName=DNS:minio.localhost"]);
    let (site, run) = served_by(&made.directory);
    let proxy = Tunnel::proxy(port_of(&site.storage().server.url));
    site.set("minio.main.endpoint", format!("https://minio.localhost:{}", free_port()));
    site.set("minio.main.ca_file", Value::Null);
    let mut scan = site.command("scan --apply");
    scan.env("HTTPS_PROXY", format!("http://127.0.0.1:{}", proxy.port));
    Outcome::of(scan.env("SSL_CERT_FILE", &made.certificate)).exits(0);
    assert!(!has_bucket(&site, &run));
}

#[test]
fn a_servers_region_is_learned_unless_it_is_set() {
    let options = MinioOptions { region: Some("eu-west-3"), ..Default::default() };
    let site = Site::shared().with_storage(Minio::start_with(options));
    let run = site.run().finished().bucket().object_named("model.bin").account();
    site.set("minio.main.region", "us-east-1");
    site.watchdog("doctor").exits(1).prints("expecting 'eu-west-3'");
    site.set("minio.main.region", Value::Null);
    site.watchdog("doctor").exits(0);
    site.settle();
    run.assert_gone();
}

#[test]
fn a_parent_may_have_any_name_and_doctor_names_each_that_has_no_accounts() {
    let site = Site::shared();
    let server = std::sync::Arc::clone(&site.storage().server);
    let parent = format!("oc+ops é~*@{}.localhost", &new_id()[..8]);
    server.mc(&["admin", "user", "add", "s", &parent, Minio::secret_key()]);
    server.mc(&["admin", "policy", "attach", "s", "readwrite", "--user", &parent]);
    let (run, storage) = (site.run().finished().bucket(), Storage { server, parent });
    let account = storage.account(&[&run.id]);
    let wrong = ["oc-datacentre", &account, "uid=oc,ou=people,dc=localhost"];
    site.set("minio.main.account_parents", [&[&*storage.parent][..], &wrong].concat());

    let report = site.watchdog("doctor").exits(0);
    for parent in wrong {
        assert!(report.mentions(&format!("{parent} has no service accounts")), "{report}");
    }
    assert!(!report.mentions(&format!("{} has no", storage.parent)));
    site.settle();
    assert!(!storage.server.accepts(&account));
}

#[test]
fn a_server_that_is_not_minio_is_cleaned_by_plain_s3_once_no_account_is_asked_of_it() {
    let (site, server) = (Site::shared(), Seaweed::start());
    site.set("minio.weed.endpoint", &*server.url);
    site.set("minio.weed.access_key", Seaweed::USER);
    site.set("minio.weed.secret_key", Minio::secret_key());
    let (run, live) = (site.run().finished(), site.run().storage_booking(Started));
    for bucket in [&run.id, &live.id] {
        wait(server.s3.create_bucket().bucket(bucket).send()).unwrap();
        let put = server.s3.put_object().bucket(bucket).key("a b/model+1.bin");
        wait(put.body(b"result".to_vec().into()).send()).unwrap();
    }
    site.watchdog("doctor")
        .exits(1)
        .prints("this is not MinIO; set minio.weed.account_parents = []");

    site.set("minio.weed.account_parents", json!([]));
    site.json("doctor").exits(0).finds("minio.weed.identity", "warning", "");
    site.settle();
    let left = wait(server.s3.list_buckets().send()).unwrap();
    assert_eq!(
        left.buckets().iter().filter_map(|bucket| bucket.name()).collect::<Vec<_>>(),
        [&live.id]
    );
}
