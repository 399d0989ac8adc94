//! The one HTTP connector that both APIs use. It reads each reply whole, up to a limit: no call of
//! ours downloads an object.

use aws_sdk_s3::error::{BoxError, ConnectorError};
use aws_sdk_s3::primitives::SdkBody;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use http::Uri;
use http_body_util::{BodyExt, Limited};

use crate::backend::MAX_REPLY_BYTES;
use crate::backend::transport::{Client, Proxy, Route, Trust};

/// With a CA, only that CA is trusted; without, the system's.
pub(super) fn connector(endpoint: &str, ca: Option<&str>) -> Result<SharedHttpConnector, String> {
    let url: Uri = endpoint.parse().expect("the settings hold only endpoints that parse");
    let trust = ca.map_or(Ok(Trust::System), |pem| Trust::only(pem.as_bytes()))?;
    let route = Route { proxy: Proxy::of_environment(&url), url, trust, server_name: None };
    Ok(SharedHttpConnector::new(Bounded(route.client(None))))
}

#[derive(Debug)]
struct Bounded(Client<SdkBody>);

impl HttpConnector for Bounded {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let client = self.0.clone();
        HttpConnectorFuture::new(async move {
            exchange(&client, request).await.map_err(ConnectorError::io)
        })
    }
}

async fn exchange(
    client: &Client<SdkBody>,
    request: HttpRequest,
) -> Result<HttpResponse, BoxError> {
    let (head, body) = client.request(request.try_into_http1x()?).await?.into_parts();
    let body = (Limited::new(body, MAX_REPLY_BYTES).collect().await)
        .map_err(|error| format!("the reply is cut short or over 64 MiB: {error}"))?;
    Ok(http::Response::from_parts(head, SdkBody::from(body.to_bytes())).try_into()?)
}
