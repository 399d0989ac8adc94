//! Requests to MinIO's admin API, which no SDK covers: SigV4 for the service `s3`.

use std::time::SystemTime;

use aws_sdk_s3::error::BoxError;
use aws_sdk_s3::primitives::SdkBody;
use aws_sigv4::http_request::{
    PayloadChecksumKind, SignableBody, SignableRequest, SigningSettings, sign,
};
use aws_sigv4::sign::v4;
use aws_smithy_runtime_api::client::http::HttpConnector;
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use http::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::{Server, sealed};
use crate::backend::call::throttling;
use crate::backend::error::chain;
use crate::backend::{Fault, Result};

/// Opening a reply takes 64 MiB, so the whole process opens one at a time.
static OPENING: Semaphore = Semaphore::const_new(1);

const NO_SUCH_ACCOUNT: [&str; 2] =
    ["XMinioAdminServiceAccountNotFound", "XMinioInvalidIAMCredentials"];

impl Server {
    /// The reply's body, or `None` when the server says that there is no such account.
    pub(super) async fn admin(
        &self,
        action: &str,
        method: Method,
        call: &str,
        argument: Option<(&str, &str)>,
    ) -> Result<Option<Vec<u8>>> {
        let query = argument.map(|(name, value)| {
            format!("?{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))
        });
        let url = format!("{}/minio/admin/v3/{call}{}", self.endpoint, query.unwrap_or_default());
        let request =
            self.signed(method, &url).map_err(|error| self.backend.error(action, error))?;
        let reply = self
            .deadline
            .run(&self.backend, action, async {
                (self.connector.call(request).await).map_err(|error| {
                    self.backend.error(action, format!("{}: {}", self.endpoint, chain(&error)))
                })
            })
            .await?;

        let (status, body) = (reply.status().as_u16(), reply.body().bytes().unwrap_or_default());
        if reply.status().is_success() {
            return Ok(Some(body.to_vec()));
        }
        let error: Value = serde_json::from_slice(body).unwrap_or_default();
        let cause = match (error["Code"].as_str(), error["Message"].as_str()) {
            (Some(code), _) if status == 404 && NO_SUCH_ACCOUNT.contains(&code) => return Ok(None),
            (Some(code), Some(message)) => format!("{message} ({code})"),
            _ => format!("{} answered with status {status}", self.endpoint),
        };
        let is_denied = matches!(status, 400..=405 | 501);
        let fault = throttling(status, reply.headers().get("retry-after"))
            .or(is_denied.then_some(Fault::Denied));
        Err(self.backend.error(action, cause).with(fault.unwrap_or(Fault::Other)))
    }

    fn signed(&self, method: Method, url: &str) -> std::result::Result<HttpRequest, BoxError> {
        let mut settings = SigningSettings::default();
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        let identity = self.credentials.clone().into();
        let region = self.region.get();
        let params = v4::SigningParams::builder()
            .identity(&identity)
            .region(region.as_ref())
            .name("s3")
            .time(SystemTime::now())
            .settings(settings)
            .build()?;
        let signable = SignableRequest::new(
            method.as_str(),
            url,
            std::iter::empty(),
            SignableBody::Bytes(&[]),
        )?;
        let (signature, _) = sign(signable, &params.into())?.into_parts();
        let mut request = http::Request::builder().method(method).uri(url).body(SdkBody::empty())?;
        signature.apply_to_request_http1x(&mut request);
        Ok(request.try_into()?)
    }

    /// Decrypts and parses a reply, off the async threads.
    pub(super) async fn open<T: DeserializeOwned>(
        &self,
        action: &str,
        reply: Vec<u8>,
    ) -> Result<T> {
        let failed = |cause: String| self.backend.error(action, cause);
        let turn = OPENING.acquire().await.map_err(|error| failed(error.to_string()))?;
        let credentials = self.credentials.clone();
        let opened = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            sealed::open(credentials.secret_access_key().as_bytes(), &reply)
        });
        let plain = opened
            .await
            .map_err(|error| failed(error.to_string()))?
            .map_err(|error| failed(error.to_string()))?;
        // The parser's own message could quote the reply.
        serde_json::from_slice(&plain)
            .map_err(|_| failed("the reply is not the JSON that was expected".to_owned()))
    }
}
