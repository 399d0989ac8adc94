//! A plain HTTP client for any server in the sandbox.

use bytes::Bytes;
use http_body_util::BodyExt;
use serde_json::{Value, json};

use crate::{Pki, wait};

#[derive(Clone)]
pub struct Client(kube::Client);

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub status: u16,
    pub headers: http::HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Bytes>) -> Self {
        Self { status, body: body.into(), ..Self::default() }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {}", self.text()))
    }
}

/// A kubeconfig for the server at `url`, where `user` is the body of a user entry.
pub(crate) fn kubeconfig(url: &str, user: Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "sandbox",
        "contexts": [{ "name": "sandbox", "context": { "cluster": "sandbox", "user": "sandbox" } }],
        "clusters": [{ "name": "sandbox", "cluster": { "server": url, "certificate-authority": Pki::shared().ca } }],
        "users": [{ "name": "sandbox", "user": user }],
    })
}

impl Client {
    pub fn new(url: &str, token: Option<&str>) -> Self {
        Self::connect(url, token, false)
    }

    /// For a server that a test has given a wrong certificate.
    pub(crate) fn trusting_any_certificate(url: &str) -> Self {
        Self::connect(url, None, true)
    }

    fn connect(url: &str, token: Option<&str>, accept_invalid_certs: bool) -> Self {
        let config = serde_json::from_value(kubeconfig(url, json!({ "token": token }))).unwrap();
        wait(async {
            let options = Default::default();
            let mut config = kube::Config::from_custom_kubeconfig(config, &options).await.unwrap();
            (config.proxy_url, config.default_retry) = (None, false);
            config.accept_invalid_certs = accept_invalid_certs;
            Self(config.try_into().unwrap())
        })
    }

    /// A server that cannot be reached gives a 502.
    pub fn send(&self, request: http::Request<Vec<u8>>) -> Reply {
        let exchange = async {
            let (head, body) = self.0.send(request.map(Into::into)).await?.into_parts();
            let body = body.collect().await?.to_bytes();
            Ok(Reply { status: head.status.as_u16(), headers: head.headers, body })
        };
        wait(exchange).unwrap_or_else(|error: kube::Error| Reply::new(502, error.to_string()))
    }

    pub fn get(&self, path: &str) -> Reply {
        self.request("GET", path, &Value::Null)
    }

    pub fn request(&self, method: &str, path: &str, body: &Value) -> Reply {
        let kind = if method == "PATCH" { "merge-patch+json" } else { "json" };
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = http::Request::builder().method(method).uri(path);
        self.send(request.header("content-type", format!("application/{kind}")).body(body).unwrap())
    }
}
