//! The MinIO admin calls that set up a site. `mc` encrypts their bodies under an Argon2 key, which
//! costs it and the server 64 MiB and a tenth of a second each. The server also accepts a PBKDF2 key,
//! which costs a few milliseconds.

use std::time::SystemTime;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::{pbkdf2, rand};
use aws_sdk_s3::config::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, SignableBody, SignableRequest, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use serde_json::{Value, json};

use crate::{Client, Reply};

pub(super) struct Admin {
    client: Client,
    url: String,
    region: &'static str,
    root: Credentials,
}

impl Admin {
    pub fn new(url: &str, region: &'static str, root: Credentials) -> Self {
        Self { client: Client::trusting_any_certificate(url), url: url.to_owned(), region, root }
    }

    /// Whether the server has write quorum, and has loaded its users and buckets.
    pub fn is_ready(&self) -> bool {
        self.client.get("/minio/health/cluster").status == 200
            && self.send("GET", "/", Vec::new()).status == 200
            && self.has_loaded_policies()
    }

    /// The server accepts a policy before its first load has ended, and that load then hides it.
    /// The built-in policies appear at the end of that load.
    fn has_loaded_policies(&self) -> bool {
        self.send("GET", "/minio/admin/v3/info-canned-policy?name=readwrite", Vec::new()).status
            == 200
    }

    pub fn add_policy(&self, name: &str, policy: &Value) {
        self.put(&format!("add-canned-policy?name={name}"), policy.to_string().into());
    }

    pub fn add_user(&self, name: &str, secret_key: &str, policy: &str) {
        let user = json!({ "secretKey": secret_key, "status": "enabled" });
        self.put(&format!("add-user?accessKey={name}"), self.encrypt(&user));
        let query = format!("policyName={policy}&userOrGroup={name}&isGroup=false");
        self.put(&format!("set-user-or-group-policy?{query}"), Vec::new());
    }

    pub fn add_service_account(&self, account: &Value) {
        self.put("add-service-account", self.encrypt(account));
    }

    fn put(&self, call: &str, body: Vec<u8>) {
        let reply = self.send("PUT", &format!("/minio/admin/v3/{call}"), body);
        assert_eq!(reply.status, 200, "{call}: {}", reply.text());
    }

    fn send(&self, method: &str, path: &str, body: Vec<u8>) -> Reply {
        let mut settings = SigningSettings::default();
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        let identity = self.root.clone().into();
        let params = SigningParams::builder().identity(&identity).region(self.region).name("s3");
        let params = params.time(SystemTime::now()).settings(settings).build().unwrap();
        let url = format!("{}{path}", self.url);
        let signable =
            SignableRequest::new(method, url, std::iter::empty(), SignableBody::Bytes(&body));
        let (signature, _) = sign(signable.unwrap(), &params.into()).unwrap().into_parts();
        let mut request = http::Request::builder().method(method).uri(path).body(body).unwrap();
        signature.apply_to_request_http1x(&mut request);
        self.client.send(request)
    }

    /// A salt, a cipher id, a nonce and one fragment, so the body has to fit in 16 KiB.
    fn encrypt(&self, body: &Value) -> Vec<u8> {
        const PBKDF2_AND_AES_GCM: u8 = 2;
        const LAST_FRAGMENT: u8 = 0x80;
        let (mut salt, mut nonce, mut key) = ([0; 32], [0; 8], [0; 32]);
        rand::fill(&mut salt).and(rand::fill(&mut nonce)).unwrap();
        let (rounds, secret) = (8192.try_into().unwrap(), self.root.secret_access_key());
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, rounds, &salt, secret.as_bytes(), &mut key);
        let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &key).unwrap());
        let seal = |number: u32, associated: &[u8], mut data: Vec<u8>| {
            let nonce = [&nonce[..], &number.to_le_bytes()].concat();
            let nonce = Nonce::try_assume_unique_for_key(&nonce).unwrap();
            key.seal_in_place_append_tag(nonce, Aad::from(associated), &mut data).unwrap();
            data
        };
        let associated = [vec![LAST_FRAGMENT], seal(0, &[], Vec::new())].concat();
        let fragment = seal(1, &associated, body.to_string().into());
        [&salt[..], &[PBKDF2_AND_AES_GCM], &nonce, &fragment].concat()
    }
}
