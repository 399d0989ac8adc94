//! Posts JSON to a webhook. Its URL is its password, so no error quotes it.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, Request, StatusCode, Uri};
use http_body_util::Full;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use secrecy::ExposeSecret;

use super::error::chain;
use super::transport::{Proxy, Route, Trust};
use crate::config::Secret;
use crate::plan::elapsed;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("notify.url: {0}")]
    Setting(String),
    #[error("the webhook cannot be reached: {0}")]
    Unreachable(String),
    /// With the delay that the server asked for.
    #[error("the webhook answered {0}")]
    Status(StatusCode, Option<Duration>),
}

impl Error {
    pub fn retry_after(&self) -> Option<Duration> {
        if let Self::Status(_, wait) = self { *wait } else { None }
    }

    /// Whether it may pass without anybody's help.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Setting(_) | Self::Unreachable(_) => true,
            Self::Status(status, _) => {
                status.is_server_error()
                    || [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(status)
            }
        }
    }
}

/// Posts are rare, so each has a connection of its own. The reply's body is not read.
pub async fn post(url: &Secret, json: Bytes, timeout: Duration) -> Result<(), Error> {
    let url = url.read().map_err(Error::Setting)?;
    let url: Uri =
        url.expose_secret().parse().map_err(|_| Error::Setting("is not a URL".to_owned()))?;
    let request =
        Request::post(&url).header(CONTENT_TYPE, "application/json").body(Full::new(json));
    let request = request.map_err(|error| Error::Setting(error.to_string()))?;
    let proxy = Proxy::of_environment(&url);
    let client = Route { url, proxy, trust: Trust::System, server_name: None }.client(None);
    match tokio::time::timeout(timeout, client.request(request)).await {
        Ok(Ok(reply)) if reply.status().is_success() => Ok(()),
        Ok(Ok(reply)) => Err(Error::Status(reply.status(), retry_after(reply.headers()))),
        Ok(Err(error)) => Err(Error::Unreachable(chain(&error))),
        Err(_) => Err(Error::Unreachable("no answer within limits.call_timeout".to_owned())),
    }
}

/// The header contains seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_then =
        || Some(elapsed(Timestamp::now(), DateTimeParser::new().parse_timestamp(text).ok()?));
    text.parse().ok().map(Duration::from_secs).or_else(until_then)
}
