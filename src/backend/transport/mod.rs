//! The HTTP client under both Kubernetes and MinIO. It reaches what kubectl and mc reach, which the
//! SDKs' own clients do not: Go is more lenient than rustls about the form of a certificate.

mod proxy;
mod tls;

use http::Uri;
use http::uri::Scheme;
use hyper::body::Body;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::pki_types::ServerName;

pub(super) use proxy::Proxy;
pub(super) use tls::{Identity, Trust};

pub(super) type Client<B> = hyper_util::client::legacy::Client<HttpsConnector<proxy::Dialer>, B>;

/// How one server is reached.
#[derive(Clone)]
pub(super) struct Route {
    pub url: Uri,
    pub proxy: Option<Proxy>,
    pub trust: Trust,
    /// The name to ask for and to expect in the certificate, where it is not the URL's host.
    pub server_name: Option<ServerName<'static>>,
}

impl Route {
    pub fn client<B>(&self, identity: Option<&Identity>) -> Client<B>
    where
        B: Body<Data: Send> + Send,
    {
        // The system's certificates are not worth loading for a route that has no TLS on it.
        let is_plain = self.url.scheme() == Some(&Scheme::HTTP) && self.proxy.is_none();
        let nobody = Trust::Only(Vec::new());
        let tls = tls::config(if is_plain { &nobody } else { &self.trust }, identity);
        let dialer = proxy::dialer(self.proxy.as_ref(), &tls);
        let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
        if let Some(name) = &self.server_name {
            https = https.with_server_name_resolver(FixedServerNameResolver::new(name.clone()));
        }
        hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .build(https.enable_http1().wrap_connector(dialer))
    }
}
