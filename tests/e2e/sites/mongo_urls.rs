//! MongoDB URLs that are shared with Go programs.

use std::path::Path;

use crate::prelude::*;

/// A mongod that offers this certificate to those who ask for TLS. The sandbox itself does not ask.
fn site_with_certificate(certificate: &Path, key: &Path) -> Site {
    let identity = scratch("mongo").join("server.pem");
    let parts = [certificate, key].map(|path| std::fs::read(path).unwrap());
    std::fs::write(&identity, parts.concat()).unwrap();
    let arguments = [
        "--wiredTigerCacheSizeGB=0.25",
        "--tlsMode=allowTLS",
        "--tlsAllowConnectionsWithoutCertificates",
        &format!("--tlsCAFile={}", Pki::shared().ca.display()),
        &format!("--tlsCertificateKeyFile={}", identity.display()),
    ];
    Site::on(Mongo::start_with(&arguments, "directConnection=true").into(), Cluster::shared())
}

#[test]
fn a_password_needs_no_more_escaping_than_go_asks_and_unknown_options_are_a_warning() {
    let site = Site::shared();
    let (user, password) = (new_id(), format!("plum#7?[{}]+", Minio::secret_key()));
    site.mongo.admin(doc! { "createUser": &user, "pwd": &password, "roles": ["root"] });
    let url = |password: &str| {
        let options =
            "uuidRepresentation=standard;authMechanism=scram-sha-256&maxPoolSize=0&tsl=true";
        format!("mongodb://{user}:{password}@127.0.0.1:{}/?{options}", site.mongo.port)
    };
    let run = site.run().finished().dead_node();
    site.set("mongo.url", url(&password.replace('7', "8")));
    let refused = site.watchdog("scan --apply").exits(1);
    assert!(!refused.complains("Authentication failed: check the user").mentions("plum"));

    site.set("mongo.url", url(&password));
    site.watchdog("doctor").exits(0).prints("unknown options have no effect: tsl");
    site.settle();
    run.assert_gone();
}

#[test]
fn gos_tls_options_work_or_are_named_with_their_replacement() {
    let pki = Pki::shared();
    let site = site_with_certificate(&pki.certificate, &pki.key);
    site.set("limits.call_timeout", "6s");
    let scan_with = |options: &str| {
        site.set("mongo.url", format!("{}&{options}", site.mongo.url));
        site.command("scan --apply")
    };
    let (client, (certificate, key)) = (site.directory.join("client.pem"), pki.issue("watchdog"));
    std::fs::write(&client, certificate + &key).unwrap();
    let user = doc! { "createUser": "CN=watchdog", "roles": [{ "role": "root", "db": "admin" }] };
    wait(site.mongo.client.database("$external").run_command(user)).unwrap();

    let ca = format!("ssl=true&sslCertificateAuthorityFile={}", pki.ca.display());
    let with_client = |file: &Path| format!("{ca}&sslClientCertificateKeyFile={}", file.display());
    let by_certificate = format!("{}&authMechanism=mongodb-x509", with_client(&client));
    for options in [&*ca, &by_certificate, "ssl=true&sslInsecure=true"] {
        let run = site.run().finished().dead_node();
        Outcome::of(&mut scan_with(options)).exits(0);
        run.assert_gone();
    }
    Outcome::of(scan_with("tls=true").env("SSL_CERT_FILE", &pki.ca)).exits(0);
    Outcome::of(&mut scan_with("tls=true")).exits(1).complains("UnknownIssuer");

    let password = format!("sslClientCertificateKeyPassword={}", Minio::secret_key());
    for (options, advice) in [
        ("tlsCertificateFile=a&tlsPrivateKeyFile=b", "tlsCertificateFile is not supported; put"),
        (&password, "sslClientCertificateKeyPassword is not supported; decrypt"),
        (&with_client(&Openssl::version_1("watchdog").in_one_file()), "sign it again"),
    ] {
        Outcome::of(&mut scan_with(options)).exits(2).complains(advice);
    }
}

#[test]
fn a_server_certificate_that_is_marked_as_a_ca_gets_a_remedy_that_works() {
    let scan = |extensions: &[&str]| {
        let made = Openssl::self_signed(extensions);
        let site = site_with_certificate(&made.certificate, &made.key);
        site.set("limits.call_timeout", "6s");
        site.set(
            "mongo.url",
            format!("{}&tlsCAFile={}", site.mongo.url, made.certificate.display()),
        );
        site.watchdog("scan")
    };
    let (name, remedy) = ("subjectAltName=IP:127.0.0.1", "basicConstraints=critical,CA:FALSE");
    scan(&[name]).exits(1).complains(remedy);
    scan(&[name, remedy]).exits(0);
}
