//! MinIO: buckets through the S3 API, and service accounts through the admin API.

mod accounts;
mod admin;
mod buckets;
mod emptying;
mod health;
mod policy;
mod region;
mod sealed;
mod transport;
mod writes;

use std::sync::Arc;
use std::time::{Duration, Instant};

use aws_sdk_s3::config::retry::RetryConfig;
use aws_sdk_s3::config::{BehaviorVersion, StalledStreamProtectionConfig};
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_smithy_runtime_api::client::http::{SharedHttpConnector, http_client_fn};
use dashmap::DashMap;
use secrecy::{ExposeSecret, SecretString};

pub use accounts::KnownAccounts;
pub use emptying::{Cursor, Version};
pub use health::Health;
pub use writes::Look;

use self::region::SigningRegion;
use super::call::{Deadline, throttling};
use super::error::chain;
use super::{Backend, Fault, Result};
use crate::config::{self, Settings, read_text};
use crate::model::{Pattern, ResourceId, ServerName};

#[derive(Clone)]
pub struct Server {
    pub name: ServerName,
    backend: Backend,
    endpoint: String,
    region: SigningRegion,
    credentials: aws_sdk_s3::config::Credentials,
    connector: SharedHttpConnector,
    s3: aws_sdk_s3::Client,
    account_parents: Vec<String>,
    known: Arc<KnownAccounts>,
    /// The buckets that had no marker and no replication, and when that was read.
    unprotected: Arc<DashMap<ResourceId, Instant>>,
    bucket_pattern: Pattern,
    deadline: Deadline,
}

/// All that a client is made from and that can change on disk.
pub(super) struct Credentials {
    access_key: SecretString,
    secret_key: SecretString,
    ca: Option<String>,
}

impl Credentials {
    pub fn read(minio: &config::Minio) -> Result<Self> {
        let wrong = |key| move |problem| bad_setting(minio, key, problem);
        Ok(Self {
            access_key: minio.access_key.read().map_err(wrong("access_key_file"))?,
            secret_key: minio.secret_key.read().map_err(wrong("secret_key_file"))?,
            ca: minio.ca_file.as_deref().map(read_text).transpose().map_err(wrong("ca_file"))?,
        })
    }

    pub fn fingerprint(&self) -> SecretString {
        [
            self.access_key.expose_secret(),
            self.secret_key.expose_secret(),
            self.ca.as_deref().unwrap_or(""),
        ]
        .join("\n")
        .into()
    }
}

fn bad_setting(minio: &config::Minio, key: &str, problem: String) -> super::Error {
    Backend::Minio(minio.name.clone()).bad_setting(&format!("minio.{}.{key}", minio.name), problem)
}

impl Server {
    pub(super) fn connect(
        minio: &config::Minio,
        given: Credentials,
        known: Arc<KnownAccounts>,
        settings: &Settings,
    ) -> Result<Self> {
        let connector = transport::connector(&minio.endpoint, given.ca.as_deref())
            .map_err(|problem| bad_setting(minio, "ca_file", problem))?;
        let access_key = given.access_key.expose_secret();
        let credentials = aws_sdk_s3::config::Credentials::new(
            access_key,
            given.secret_key.expose_secret(),
            None,
            None,
            "settings",
        );
        let shared = connector.clone();
        let region = SigningRegion::new(minio.region.clone());
        let config = aws_sdk_s3::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .endpoint_url(&minio.endpoint)
            .region(region.get())
            .interceptor(region.clone())
            .credentials_provider(credentials.clone())
            .force_path_style(true)
            .retry_config(RetryConfig::disabled())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .http_client(http_client_fn(move |_, _| shared.clone()))
            .build();
        Ok(Self {
            name: minio.name.clone(),
            backend: Backend::Minio(minio.name.clone()),
            endpoint: minio.endpoint.clone(),
            region,
            credentials,
            connector,
            s3: aws_sdk_s3::Client::from_conf(config),
            account_parents: minio
                .account_parents
                .clone()
                .unwrap_or_else(|| vec![access_key.to_owned()]),
            known,
            unprotected: Arc::default(),
            bucket_pattern: settings.naming.bucket.clone(),
            deadline: Deadline::new(settings.limits.call_timeout),
        })
    }

    /// Makes one S3 call. The error codes in `expected` are answers rather than failures, and give `None`.
    async fn call<T, E>(
        &self,
        action: &str,
        expected: &[&str],
        call: impl Future<Output = std::result::Result<T, SdkError<E>>>,
    ) -> Result<Option<T>>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        // The SDK's futures are tens of KiB each, and would be inlined into every caller's.
        let call = Box::pin(call);
        let signed_for = self.region.get();
        self.deadline
            .run(&self.backend, action, async {
                let error = match call.await {
                    Ok(output) => return Ok(Some(output)),
                    Err(error) => error,
                };
                let cause = match (error.code(), error.message(), error.raw_response()) {
                    (Some(code), ..) if expected.contains(&code) => return Ok(None),
                    (Some(code), message, _) => {
                        format!("{} ({code})", message.unwrap_or("refused"))
                    }
                    (None, _, Some(reply)) => format!(
                        "{} gave a reply that is not S3's, with status {}",
                        self.endpoint,
                        reply.status()
                    ),
                    (None, _, None) => format!("{}: {}", self.endpoint, chain(&error)),
                };
                let fault = error.raw_response().and_then(|reply| {
                    match reply.status().as_u16() {
                        // The refusal named the server's region, so a retry will succeed.
                        400 if self.region.get() != signed_for => {
                            Some(Fault::Throttled(Duration::ZERO))
                        }
                        status => throttling(status, reply.headers().get("retry-after"))
                            .or(reply.status().is_client_error().then_some(Fault::Refused)),
                    }
                });
                Err(self.backend.error(action, cause).with(fault.unwrap_or(Fault::Other)))
            })
            .await
    }
}
