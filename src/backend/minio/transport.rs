//! The one HTTP connector that both APIs use: TLS with an optional private CA, and bounded replies.

use aws_sdk_s3::error::ConnectorError;
use aws_sdk_s3::primitives::SdkBody;
use aws_smithy_http_client::Connector;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use http_body_util::{BodyExt, Limited};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::backend::MAX_REPLY_BYTES;

/// With a CA, only that CA is trusted; without, the system's.
pub(super) fn connector(endpoint: &str, ca: Option<&str>) -> Result<SharedHttpConnector, String> {
    let trust = match ca {
        Some(pem) => validate(pem).map(|()| TrustStore::empty().with_pem_certificate(pem))?,
        None => TrustStore::default(),
    };
    let connector = if endpoint.starts_with("https:") {
        let context = TlsContext::builder()
            .with_trust_store(trust)
            .build()
            .map_err(|error| error.to_string())?;
        Connector::builder()
            .tls_provider(Provider::rustls(CryptoMode::AwsLc))
            .tls_context(context)
            .build()
    } else {
        Connector::builder().build_http()
    };
    Ok(SharedHttpConnector::new(Bounded(connector)))
}

/// The SDK panics on a certificate that it cannot parse.
fn validate(pem: &str) -> Result<(), String> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(pem.as_bytes()) {
        let certificate = certificate.map_err(|_| "is not valid PEM".to_owned())?;
        roots
            .add(certificate)
            .map_err(|error| format!("holds a malformed certificate: {error}"))?;
    }
    if roots.is_empty() { Err("holds no PEM certificate".to_owned()) } else { Ok(()) }
}

/// Reads each reply whole, up to the limit. No call of ours downloads an object.
#[derive(Debug)]
struct Bounded(Connector);

impl HttpConnector for Bounded {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let reply = self.0.call(request);
        HttpConnectorFuture::new(async move {
            let mut reply = reply.await?;
            let body = (Limited::new(reply.take_body(), MAX_REPLY_BYTES).collect().await).map_err(
                |error| {
                    ConnectorError::io(
                        format!("the reply is cut short or over 64 MiB: {error}").into(),
                    )
                },
            )?;
            *reply.body_mut() = SdkBody::from(body.to_bytes());
            Ok(reply)
        })
    }
}
