//! A private CA, and certificates signed by it.

use std::path::PathBuf;
use std::sync::LazyLock;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::scratch;

pub struct Pki {
    issuer: CertifiedIssuer<'static, KeyPair>,
    pub ca: PathBuf,
    pub ca_key: PathBuf,
    /// For a server on 127.0.0.1.
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Pki {
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Pki> = LazyLock::new(Pki::generate);
        &SHARED
    }

    pub fn generate() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "sandbox CA");
        params.key_usages = vec![rcgen::KeyUsagePurpose::KeyCertSign];
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let directory = scratch("pki");
        // MinIO finds the last two by these names.
        let [ca, certificate, key] =
            ["ca.crt", "public.crt", "private.key"].map(|name| directory.join(name));
        let pki = Self { issuer, ca_key: directory.join("ca.key"), ca, certificate, key };
        let (certificate, key) = pki.issue("127.0.0.1");
        std::fs::write(&pki.ca, pki.issuer.pem()).unwrap();
        std::fs::write(&pki.ca_key, pki.issuer.key().serialize_pem()).unwrap();
        std::fs::write(&pki.certificate, certificate).unwrap();
        std::fs::write(&pki.key, key).unwrap();
        pki
    }

    /// A certificate with this common name, and its key, as PEM.
    pub fn issue(&self, name: &str) -> (String, String) {
        // The last is where a pod finds the API server.
        let hosts = ["127.0.0.1", "localhost", "10.0.0.1"].map(String::from);
        let mut params = CertificateParams::new(hosts).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate().unwrap();
        (params.signed_by(&key, &self.issuer).unwrap().pem(), key.serialize_pem())
    }
}
