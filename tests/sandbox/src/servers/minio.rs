//! A MinIO server, and one site's share of it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use aws_sdk_s3::config::retry::RetryConfig;
use aws_sdk_s3::config::{BehaviorVersion, Credentials, Region};
use aws_sdk_s3::error::ProvideErrorMetadata;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::minio_admin::Admin;
use super::{go_server, is_tuned_for_tests};
use crate::process::data_directory;
use crate::tools::{self, CURRENT};
use crate::{PROJECT, Pki, Process, Shared, command, free_port, new_id, output_of, scratch, wait};

const ROOT: &str = "sandbox-root";
const DEFAULT_REGION: &str = "us-east-1";

/// The secret key of every user and account.
static SECRET: LazyLock<String> = LazyLock::new(new_id);

#[derive(Default)]
pub struct MinioOptions<'a> {
    /// A directory with `public.crt` and `private.key`. Unless the sandbox's CA signed
    /// it, `s3` cannot reach the server.
    pub certificates: Option<&'a Path>,
    pub region: Option<&'static str>,
    pub four_drives: bool,
}

pub struct Minio {
    pub url: String,
    pub process: Process,
    /// As the root user.
    pub s3: aws_sdk_s3::Client,
    admin: Admin,
    region: Option<&'static str>,
    directory: PathBuf,
    data: TempDir,
}

impl Minio {
    pub fn shared() -> Arc<Self> {
        static SHARED: Shared<Minio> = Shared::new(20, Minio::start);
        SHARED.get()
    }

    pub fn start() -> Arc<Self> {
        Self::start_with(MinioOptions::default())
    }

    pub fn with_tls() -> Arc<Self> {
        Self::start_with(MinioOptions {
            certificates: Pki::shared().key.parent(),
            ..Default::default()
        })
    }

    pub fn start_with(
        MinioOptions { certificates, region, four_drives }: MinioOptions,
    ) -> Arc<Self> {
        let (address, directory) = (format!("127.0.0.1:{}", free_port()), scratch("minio"));
        let mut server = go_server(tools::servers().program("minio"));
        server.env("HOME", &directory).envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off")]);
        server.envs([("MINIO_ROOT_USER", ROOT), ("MINIO_ROOT_PASSWORD", &SECRET)]);
        server.envs(region.map(|region| ("MINIO_SITE_REGION", region)));
        // Without this, it refuses drives that are on the root disk.
        server.envs(four_drives.then_some(("MINIO_CI_CD", "1")));
        // Several drives need direct I/O, which older kernels do not offer in memory.
        let data = data_directory(is_tuned_for_tests() && !four_drives);
        let drives = data.path().join(if four_drives { "data{1...4}" } else { "data" });
        server.arg("server").arg(drives).args(["--quiet", "--address", &address]);
        if let Some(certificates) = certificates {
            server.arg("--certs-dir").arg(certificates);
        }
        let tls = certificates.is_some();
        let url = format!("http{}://{address}", if tls { "s" } else { "" });
        let minio = Self {
            process: Process::start(server),
            s3: s3(&url, ROOT, region),
            admin: Admin::new(&url, region.unwrap_or(DEFAULT_REGION), credentials(ROOT)),
            url,
            region,
            directory,
            data,
        };
        minio.until_ready();
        minio.admin.add_policy("oc-watchdog", &shipped_policy());
        minio.into()
    }

    pub fn until_ready(&self) {
        self.process.until("MinIO is ready", || self.admin.is_ready());
    }

    pub fn secret_key() -> &'static str {
        &SECRET
    }

    /// Runs MinIO's own client as root. The server's alias is `s`.
    #[track_caller]
    pub fn mc(&self, arguments: &[&str]) -> String {
        output_of(self.mc_command().args(arguments))
    }

    pub fn mc_command(&self) -> std::process::Command {
        let mut mc = command(CURRENT.program("mc"));
        mc.env("HOME", &self.directory).env("MC_INSECURE", "true");
        mc.env("MC_HOST_s", self.url_as_root());
        mc
    }

    pub fn url_as_root(&self) -> String {
        self.url.replace("://", &format!("://{ROOT}:{}@", *SECRET))
    }

    /// A new user with a policy that the server has.
    pub fn user(&self, policy: &str) -> String {
        let name = format!("{policy}-{}", &new_id()[..8]);
        self.admin.add_user(&name, &SECRET, policy);
        name
    }

    /// A new user with the shipped policy, less one action.
    pub fn user_without(&self, action: &str) -> String {
        self.user_with_all_but(shipped_policy(), action)
    }

    pub fn user_with_all_but(&self, mut policy: Value, action: &str) -> String {
        policy["Statement"].as_array_mut().unwrap().retain_mut(|statement| {
            let actions = statement["Action"].as_array_mut().unwrap();
            actions.retain(|allowed| allowed != action);
            !actions.is_empty()
        });
        self.user_with(&policy)
    }

    pub fn user_with(&self, policy: &Value) -> String {
        let name = format!("own-{}", &new_id()[..8]);
        self.admin.add_policy(&name, policy);
        self.user(&name)
    }

    pub fn s3_as(&self, access_key: &str) -> aws_sdk_s3::Client {
        s3(&self.url, access_key, self.region)
    }

    /// Puts a file in the place of one of four drives.
    pub fn lose_drive(&self, number: u8) {
        let drive = self.data.path().join(format!("data{number}"));
        std::fs::rename(&drive, drive.with_extension("lost")).unwrap();
        std::fs::write(drive, "").unwrap();
    }

    pub fn put(&self, bucket: &str, key: &str) {
        let body = b"result".to_vec().into();
        wait(self.s3.put_object().bucket(bucket).key(key).body(body).send()).unwrap();
    }

    pub fn has_bucket(&self, bucket: &str) -> bool {
        match wait(self.s3.head_bucket().bucket(bucket).send()) {
            Ok(_) => true,
            Err(error) if error.code() == Some("NotFound") => false,
            Err(error) => panic!("{error:?}"),
        }
    }

    /// Whether the server still accepts this key.
    pub fn accepts(&self, access_key: &str) -> bool {
        match wait(self.s3_as(access_key).list_buckets().send()) {
            Ok(_) => true,
            Err(error) if error.code() == Some("AccessDenied") => true,
            Err(error) if error.code() == Some("InvalidAccessKeyId") => false,
            Err(error) => panic!("{error:?}"),
        }
    }

    fn write(&self, policy: &Value) -> String {
        let path = self.directory.join(new_id());
        std::fs::write(&path, policy.to_string()).unwrap();
        path.to_str().unwrap().to_owned()
    }
}

/// A server as one site uses it. Its accounts have a parent of their own, so sites can share one.
pub struct Storage {
    pub server: Arc<Minio>,
    pub parent: String,
}

impl Storage {
    /// A service account whose inline policy covers these buckets. With none, it has its parent's.
    pub fn account(&self, buckets: &[&str]) -> String {
        let key = new_id().replace('-', "")[..20].to_uppercase();
        let mut account =
            json!({ "targetUser": self.parent, "accessKey": key, "secretKey": *SECRET });
        if !buckets.is_empty() {
            account["policy"] = policy_for(buckets);
        }
        self.server.admin.add_service_account(&account);
        key
    }

    /// The path of a policy that covers these buckets.
    pub fn policy(&self, buckets: &[&str]) -> String {
        self.server.write(&policy_for(buckets))
    }
}

fn policy_for(buckets: &[&str]) -> Value {
    let arns = |bucket| [format!("arn:aws:s3:::{bucket}"), format!("arn:aws:s3:::{bucket}/*")];
    let resources: Vec<_> = buckets.iter().flat_map(arns).collect();
    let statement = json!({ "Effect": "Allow", "Action": ["s3:*"], "Resource": resources });
    json!({ "Version": "2012-10-17", "Statement": [statement] })
}

fn shipped_policy() -> Value {
    let text = std::fs::read(format!("{PROJECT}/deploy/minio-policy.json")).unwrap();
    serde_json::from_slice(&text).unwrap()
}

fn credentials(access_key: &str) -> Credentials {
    Credentials::new(access_key, &*SECRET, None, None, "sandbox")
}

pub(crate) fn s3(url: &str, access_key: &str, region: Option<&'static str>) -> aws_sdk_s3::Client {
    let trust = TrustStore::empty().with_pem_certificate(std::fs::read(&Pki::shared().ca).unwrap());
    let http = aws_smithy_http_client::Builder::new()
        .tls_provider(Provider::rustls(CryptoMode::AwsLc))
        .tls_context(TlsContext::builder().with_trust_store(trust).build().unwrap())
        .build_https();
    let config = aws_sdk_s3::Config::builder()
        .behavior_version(BehaviorVersion::latest())
        .endpoint_url(url)
        .region(Region::new(region.unwrap_or(DEFAULT_REGION)))
        .credentials_provider(credentials(access_key))
        .force_path_style(true)
        .retry_config(RetryConfig::disabled())
        .http_client(http);
    aws_sdk_s3::Client::from_conf(config.build())
}
