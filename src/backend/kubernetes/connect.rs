//! The client for a kubeconfig's context. It never retries by itself, since that could send a
//! delete again after its clearance ran out.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Method, Request, Response, Uri};
use jiff::Timestamp;
use kube::client::{Body, ConfigExt};
use secrecy::ExposeSecret;
use tokio::sync::{Mutex, watch};
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

use super::Cluster;
use super::kubeconfig::{Context, given};
use super::login::{Helper, Login};
use crate::backend::call::Deadline;
use crate::backend::error::chain;
use crate::backend::transport::{Identity, Proxy, Route, Trust};
use crate::config::{self, Settings};
use crate::model::text;
use crate::plan::elapsed;

/// A login is renewed this long before it expires, which is longer than any clearance lasts.
const RENEWAL: Duration = Duration::from_secs(10);

impl Cluster {
    /// Calls no server and runs no login helper.
    pub(in crate::backend) fn connect(
        context: &Context,
        kubernetes: &config::Kubernetes,
        settings: &Settings,
    ) -> crate::backend::Result<Self> {
        let timeout = settings.limits.call_timeout;
        let route = route(context).map_err(|problem| context.wrong(problem))?;
        let authority = route.url.authority().map_or("", |authority| authority.as_str());
        Ok(Self {
            address: authority.rsplit('@').next().unwrap_or_default().into(),
            client: client(context, route, timeout).map_err(|problem| context.wrong(problem))?,
            volume_pattern: settings.naming.volume.clone(),
            deadline: Deadline::new(timeout),
            concurrency: kubernetes.concurrency,
        })
    }
}

fn route(Context { cluster, in_cluster, .. }: &Context) -> Result<Route, String> {
    let ca = decoded("certificate-authority-data", cluster.certificate_authority_data.as_deref())?;
    let trust = match (ca, cluster.insecure_skip_tls_verify == Some(true)) {
        (Some(_), true) => {
            return Err("has both a certificate-authority and insecure-skip-tls-verify".to_owned());
        }
        (Some(ca), false) => {
            Trust::only(&ca).map_err(|problem| format!("its certificate-authority {problem}"))?
        }
        (None, true) => Trust::Anyone,
        (None, false) => Trust::System,
    };
    let server = given(cluster.server.as_deref()).ok_or("its cluster has no server")?;
    let url =
        if server.contains("://") { server.parse() } else { format!("https://{server}").parse() };
    let url = (url.ok().filter(|url: &Uri| matches!(url.scheme_str(), Some("http" | "https"))))
        .ok_or("its server is not an http or https URL")?;
    let proxy = match given(cluster.proxy_url.as_deref()) {
        Some(proxy) => {
            Some(Proxy::parse(proxy, &url).map_err(|problem| format!("its proxy-url {problem}"))?)
        }
        None if *in_cluster => None,
        None => Proxy::of_environment(&url),
    };
    let server_name = given(cluster.tls_server_name.as_deref())
        .map(|name| name.to_owned().try_into().map_err(|_| "its tls-server-name is not a name"))
        .transpose()?;
    Ok(Route { url, proxy, trust, server_name })
}

fn client(context: &Context, route: Route, timeout: Duration) -> Result<kube::Client, String> {
    let mut config = kube::Config::new(route.url.clone());
    config.disable_compression = context.cluster.disable_compression == Some(true);
    config.auth_info = context.user.clone();
    let user = &mut config.auth_info;
    user.username.take_if(|name| name.is_empty());
    user.impersonate.take_if(|name| name.is_empty());

    let key = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    let identity = match (
        decoded("client-certificate-data", user.client_certificate_data.as_deref())?,
        decoded("client-key-data", key)?,
    ) {
        (Some(certificate), Some(key)) => Some(Identity::parse(&certificate, &key)?),
        (Some(_), None) => return Err("has a client certificate without its key".to_owned()),
        (None, _) => None,
    };
    let login = Login { token: user.token.take(), identity, expires: None };
    // As with kubectl, a helper is not asked when the file itself has a credential.
    let exec = user.exec.take().filter(|_| login.token.is_none() && login.identity.is_none());
    let Some(exec) = exec else { return logged_in(&config, &route, &login) };

    let helper = Helper::new(exec, &context.cluster)?;
    let (current, renewing) = Default::default();
    let session = Arc::new(Session { config, route, helper, timeout, current, renewing });
    let send = move |request| Arc::clone(&session).send(request);
    Ok(kube::Client::new(tower::service_fn(send), "default"))
}

fn logged_in(config: &kube::Config, route: &Route, login: &Login) -> Result<kube::Client, String> {
    let mut config = config.clone();
    if let Some(token) = &login.token {
        // The library would panic on such a token.
        HeaderValue::from_str(token.expose_secret())
            .map_err(|_| "the token contains a control character")?;
        config.auth_info.token = Some(token.clone());
    }
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.auth_layer().map_err(|error| chain(&error))?)
        .layer(config.extra_headers_layer().map_err(|error| chain(&error))?)
        .map_err(BoxError::from)
        .service(route.client(login.identity.as_ref()));
    Ok(kube::Client::new(service, "default"))
}

fn decoded(field: &str, data: Option<&str>) -> Result<Option<Vec<u8>>, String> {
    data.map(|data| BASE64_STANDARD.decode(data).map_err(|_| format!("its {field} is not base64")))
        .transpose()
}

/// A client whose login comes from a helper, and is renewed.
struct Session {
    config: kube::Config,
    route: Route,
    helper: Helper,
    timeout: Duration,
    /// The client, and when its login expires.
    current: watch::Sender<Option<(kube::Client, Option<Timestamp>)>>,
    renewing: Mutex<()>,
}

impl Session {
    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        // Shorter than the call's own deadline, so that the error names the helper.
        let deadline = self.timeout.mul_f64(0.9);
        let client = tokio::time::timeout(deadline, self.client(request.method()))
            .await
            .unwrap_or_else(|_| Err(format!("it did not end within {}", text::span(self.timeout))))
            .map_err(|cause| format!("the login helper {}: {cause}", self.helper.program))?;
        Ok(client.send(request).await?)
    }

    /// A write makes do with the login of the reads before it: waiting for the helper could take it
    /// past its clearance.
    async fn client(&self, method: &Method) -> Result<kube::Client, String> {
        let is_write = [Method::DELETE, Method::PATCH].contains(method);
        let is_fresh = |expires| elapsed(Timestamp::now(), expires) > RENEWAL;
        let usable = || {
            let (client, expires) = self.current.borrow().clone()?;
            (is_write || expires.is_none_or(is_fresh)).then_some(client)
        };
        if let Some(client) = usable() {
            return Ok(client);
        }
        let _turn = self.renewing.lock().await;
        if let Some(client) = usable() {
            return Ok(client);
        }
        let login = self.helper.run().await?;
        let client = logged_in(&self.config, &self.route, &login)?;
        self.current.send_replace(Some((client.clone(), login.expires)));
        Ok(client)
    }
}
