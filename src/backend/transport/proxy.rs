//! Opens a connection to a server, directly or through an HTTP, HTTPS or SOCKS5 proxy.

use std::net::IpAddr;

use http::Uri;
use hyper_rustls::{HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

use crate::backend::error::chain;

const SOCKS_PORT: u16 = 1080;

pub(in crate::backend) type Dialer =
    BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

#[derive(Clone)]
pub(in crate::backend) struct Proxy(Intercept);

impl Proxy {
    /// The error never quotes the URL, which may hold a password.
    pub fn parse(url: &str, server: &Uri) -> Result<Self, &'static str> {
        let proxy = Matcher::builder().all(url).build().intercept(server);
        proxy.map(Self).filter(Self::is_supported).ok_or("is not an http, https or socks5 URL")
    }

    /// The proxy that `HTTPS_PROXY` and `NO_PROXY` give for this server. As in Go, loopback has none.
    pub fn of_environment(server: &Uri) -> Option<Self> {
        let host = server.host()?.trim_matches(['[', ']']);
        if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
            return None;
        }
        let variable = |name: &str| {
            let values = [name.to_owned(), name.to_lowercase()].map(std::env::var);
            values.into_iter().flatten().find(|value| !value.is_empty()).unwrap_or_default()
        };
        let rules = Matcher::builder().https(variable("HTTPS_PROXY")).no(variable("NO_PROXY"));
        rules.build().intercept(server).map(Self).filter(Self::is_supported)
    }

    fn is_supported(&self) -> bool {
        self.is_socks() || matches!(self.0.uri().scheme_str(), Some("http" | "https"))
    }

    fn is_socks(&self) -> bool {
        matches!(self.0.uri().scheme_str(), Some("socks5" | "socks5h"))
    }

    /// Without the login, so it may be shown.
    fn address(&self) -> Uri {
        let uri = self.0.uri();
        let with_port = (uri.host().filter(|_| self.is_socks() && uri.port().is_none()))
            .and_then(|host| format!("socks5://{host}:{SOCKS_PORT}").parse().ok());
        with_port.unwrap_or_else(|| uri.clone())
    }
}

/// `tls` is for an HTTPS proxy, which Go also checks against the server's CAs.
pub(super) fn dialer(proxy: Option<&Proxy>, tls: &ClientConfig) -> Dialer {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let Some(proxy) = proxy else {
        return Dialer::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from));
    };
    let address = proxy.address();
    let dialer = if proxy.is_socks() {
        let mut socks = SocksV5::new(address.clone(), tcp);
        if let Some((user, password)) = proxy.0.raw_auth() {
            socks = socks.with_auth(user.to_owned(), password.to_owned());
        }
        Dialer::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from))
    } else {
        let https = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
        let mut tunnel = Tunnel::new(address.clone(), https.enable_http1().wrap_connector(tcp));
        if let Some(login) = proxy.0.basic_auth() {
            tunnel = tunnel.with_auth(login.clone());
        }
        Dialer::new(tunnel.map_err(BoxError::from))
    };
    Dialer::new(
        dialer.map_err(move |error| format!("through {address}: {}", chain(&*error)).into()),
    )
}
