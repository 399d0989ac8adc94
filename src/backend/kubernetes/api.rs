//! Requests to the API server: a deadline and a size limit on each, and lists that are whole or fail.

use std::fmt::Display;

use http::StatusCode;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ListMeta, ObjectMeta, Status};
use kube::api::{GetParams, ListParams};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};

use super::{Cluster, KUBERNETES};
use crate::backend::call::{patiently, throttling};
use crate::backend::error::chain;
use crate::backend::{Error, Fault, MAX_REPLY_BYTES, Result};
use crate::model::{Carrier, Kind};

const MAX_PAGES: usize = 10_000;
const MAX_RESTARTS: usize = 3;
/// A larger page is asked for again with fewer objects, down to a number that always fits a reply.
const MAX_PAGE_BYTES: usize = 16 << 20;
const SHORTEST_PAGE: u32 = 4;

/// A collection in the API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Collection {
    pub group: &'static str,
    pub version: &'static str,
    pub plural: &'static str,
}

impl Collection {
    pub const NAMESPACES: Self = Self::core("namespaces");
    pub const CLAIMS: Self = Self::core("persistentvolumeclaims");
    pub const VOLUMES: Self = Self::core("persistentvolumes");
    pub const NODES: Self = Self::core("nodes");
    pub const PODS: Self = Self::core("pods");
    pub const SECRETS: Self = Self::core("secrets");
    pub const TARGETS: Self = Self::admiralty("targets");
    pub const SOURCES: Self = Self::admiralty("sources");
    pub const BINDINGS: Self = Self::stable("rbac.authorization.k8s.io", "clusterrolebindings");
    pub const SNAPSHOTS: Self = Self::stable("snapshot.storage.k8s.io", "volumesnapshots");
    pub const EVENTS: Self = Self::stable("events.k8s.io", "events");

    /// What an infra scan lists.
    pub const LISTED: [Self; 7] = [
        Self::NAMESPACES,
        Self::CLAIMS,
        Self::VOLUMES,
        Self::NODES,
        Self::BINDINGS,
        Self::TARGETS,
        Self::SOURCES,
    ];

    const fn core(plural: &'static str) -> Self {
        Self::stable("", plural)
    }

    pub const fn stable(group: &'static str, plural: &'static str) -> Self {
        Self { group, version: "v1", plural }
    }

    const fn admiralty(plural: &'static str) -> Self {
        Self { group: crate::model::ADMIRALTY_DOMAIN, version: "v1alpha1", plural }
    }

    pub fn of(kind: Kind) -> Option<Self> {
        match kind {
            Kind::Target => Some(Self::TARGETS),
            Kind::Source => Some(Self::SOURCES),
            Kind::Namespace => Some(Self::NAMESPACES),
            Kind::Binding => Some(Self::BINDINGS),
            Kind::Pod => Some(Self::PODS),
            Kind::Node => Some(Self::NODES),
            Kind::Volume => Some(Self::VOLUMES),
            Kind::Secret
            | Kind::Claim
            | Kind::Snapshot
            | Kind::Finalizer
            | Kind::Account
            | Kind::Bucket => None,
        }
    }

    pub fn carrying(carrier: Carrier) -> Self {
        match carrier {
            Carrier::Pod => Self::PODS,
            Carrier::Secret => Self::SECRETS,
            Carrier::ConfigMap => Self::core("configmaps"),
            Carrier::Service => Self::core("services"),
            Carrier::Ingress => Self::stable("networking.k8s.io", "ingresses"),
        }
    }

    /// Each page costs etcd a count of all that follows it, so small objects come in large pages.
    fn page_size(self, form: Form) -> u32 {
        match (form, self) {
            (Form::Table, _) => 20_000,
            (_, Self::NAMESPACES) => 5000,
            _ => 1000,
        }
    }

    /// A cluster need not have Admiralty's kinds, or snapshots.
    pub fn is_optional(self) -> bool {
        self.group == crate::model::ADMIRALTY_DOMAIN || self == Self::SNAPSHOTS
    }

    pub fn requests(self, namespace: Option<&str>) -> kube::core::Request {
        let Self { group, version, plural } = self;
        let root = if group.is_empty() {
            format!("/api/{version}")
        } else {
            format!("/apis/{group}/{version}")
        };
        kube::core::Request::new(match namespace {
            Some(namespace) => format!("{root}/namespaces/{namespace}/{plural}"),
            None => format!("{root}/{plural}"),
        })
    }
}

/// What an object is read as.
pub(super) trait Shape: DeserializeOwned + Send {
    const FORM: Form = Form::Whole;
}

/// How much of each object the server is asked to send.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Whole,
    Metadata,
    /// A row, as `kubectl get` prints it.
    Table,
}

/// An API object, with as much of its spec and status as is needed.
#[derive(Deserialize)]
pub(super) struct Object<Spec, Status> {
    #[serde(deserialize_with = "without_managed_fields")]
    pub metadata: ObjectMeta,
    pub spec: Option<Spec>,
    pub status: Option<Status>,
}

/// Asks the server for metadata alone, which keeps the data of Secrets out of this process.
pub(super) type Metadata = Object<IgnoredAny, IgnoredAny>;

impl Shape for Metadata {
    const FORM: Form = Form::Metadata;
}

/// They are most of each object, and would take most of the time to decode.
fn without_managed_fields<'de, D: Deserializer<'de>>(
    from: D,
) -> std::result::Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    struct Parts {
        #[serde(default, rename = "managedFields")]
        _skipped: IgnoredAny,
        #[serde(flatten)]
        rest: ObjectMeta,
    }
    Parts::deserialize(from).map(|parts| parts.rest)
}

#[derive(Deserialize)]
struct Page<T> {
    kind: Option<String>,
    metadata: ListMeta,
    #[serde(alias = "rows")]
    items: Option<Vec<T>>,
}

pub(super) type Request = std::result::Result<http::Request<Vec<u8>>, kube::core::request::Error>;

pub(super) struct Reply {
    pub status: StatusCode,
    body: bytes::Bytes,
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self, action: impl Display) -> Result<T> {
        if !self.status.is_success() {
            return Err(self.refusal(action));
        }
        serde_json::from_slice(&self.body)
            .map_err(|error| KUBERNETES.error(action, format!("the reply is malformed: {error}")))
    }

    /// The objects of a list, and the token for its next page.
    fn page<T: Shape>(&self, action: &str) -> Result<(Vec<T>, Option<String>)> {
        let Page { kind, metadata, items } = self.json(action)?;
        let is_table = kind.as_deref() == Some("Table");
        if metadata.resource_version.is_none() || is_table != (T::FORM == Form::Table) {
            return Err(KUBERNETES.error(action, "the reply is not the list that was asked for"));
        }
        Ok((items.unwrap_or_default(), metadata.continue_.filter(|token| !token.is_empty())))
    }

    pub fn refusal(&self, action: impl Display) -> Error {
        match self.explanation() {
            Some(message) => {
                let fault = match self.status {
                    StatusCode::FORBIDDEN => Fault::Denied,
                    status if status.is_client_error() => Fault::Refused,
                    _ => Fault::Other,
                };
                KUBERNETES.error(action, format!("{message} ({})", self.status)).with(fault)
            }
            None => KUBERNETES.error(action, self.status),
        }
    }

    /// A 404 from the API server itself. One from a proxy in front of it says nothing of the object.
    pub fn is_not_found(&self) -> bool {
        self.status == StatusCode::NOT_FOUND && self.explanation().is_some()
    }

    fn explanation(&self) -> Option<String> {
        serde_json::from_slice::<Status>(&self.body).ok()?.message
    }
}

impl Cluster {
    pub(super) async fn send(&self, action: &str, request: Request) -> Result<Reply> {
        self.send_within(MAX_REPLY_BYTES, action, request).await
    }

    async fn send_within(&self, bytes: usize, action: &str, request: Request) -> Result<Reply> {
        let request = request.map_err(|error| KUBERNETES.error(action, error))?;
        self.deadline
            .run(&KUBERNETES, action, async {
                let response =
                    (self.client.send(request.map(Into::into)).await).map_err(|error| {
                        KUBERNETES.error(action, format!("{}: {}", self.address, chain(&error)))
                    })?;
                let (head, body) = response.into_parts();
                let body = Limited::new(body, bytes).collect().await.map_err(|error| {
                    if !error.is::<LengthLimitError>() {
                        return KUBERNETES
                            .error(action, format!("the reply is cut short: {error}"));
                    }
                    let problem = format!("the reply is over {} MiB", bytes >> 20);
                    KUBERNETES.error(action, problem).with(Fault::TooLarge)
                })?;
                let reply = Reply { status: head.status, body: body.to_bytes() };
                let retry_after = head
                    .headers
                    .get(http::header::RETRY_AFTER)
                    .and_then(|value| value.to_str().ok());
                match throttling(head.status.as_u16(), retry_after) {
                    Some(fault) => Err(reply.refusal(action).with(fault)),
                    None => Ok(reply),
                }
            })
            .await
    }

    pub(super) async fn get<T: Shape>(
        &self,
        collection: Collection,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<T>> {
        let action = format!("read {}/{name}", collection.plural);
        let requests = collection.requests(namespace);
        let request = || match T::FORM {
            Form::Metadata => requests.get_metadata(name, &GetParams::default()),
            Form::Whole | Form::Table => requests.get(name, &GetParams::default()),
        };
        let reply = patiently(|| self.send(&action, request())).await?;
        if reply.is_not_found() { Ok(None) } else { reply.json(&action).map(Some) }
    }

    /// The first few objects, or `None` if the cluster does not have that optional kind.
    pub(super) async fn peek<T: Shape>(
        &self,
        collection: Collection,
        namespace: Option<&str>,
        params: ListParams,
    ) -> Result<Option<Vec<T>>> {
        let action = format!("list {}", collection.plural);
        let reply = self.page::<T>(&action, collection, namespace, &params).await?;
        if reply.status == StatusCode::NOT_FOUND && collection.is_optional() {
            return Ok(None);
        }
        Ok(Some(reply.json::<Page<T>>(&action)?.items.unwrap_or_default()))
    }

    /// Folds every object into a fresh `S`, a page at a time. When the server has forgotten the
    /// snapshot that the pages come from, what was gathered is thrown away and the list starts again.
    pub(super) async fn list<T: Shape, S: Default>(
        &self,
        collection: Collection,
        namespace: Option<&str>,
        visit: impl Fn(&mut S, T),
    ) -> Result<S> {
        self.list_where(collection, namespace, ListParams::default(), visit).await
    }

    pub(super) async fn list_where<T: Shape, S: Default>(
        &self,
        collection: Collection,
        namespace: Option<&str>,
        mut params: ListParams,
        visit: impl Fn(&mut S, T),
    ) -> Result<S> {
        let action = format!("list {}", collection.plural);
        let usual_size = collection.page_size(T::FORM);
        let mut size = usual_size;
        let (mut state, mut restarts) = (S::default(), 0);
        for _ in 0..MAX_PAGES {
            params.limit = Some(size);
            let reply = match self.page::<T>(&action, collection, namespace, &params).await {
                Err(error) if error.fault == Fault::TooLarge && size > SHORTEST_PAGE => {
                    size = (size / 10).max(SHORTEST_PAGE);
                    continue;
                }
                reply => reply?,
            };
            if reply.body.len() < MAX_PAGE_BYTES / 4 {
                size = usual_size.min(size * 2);
            }
            match (reply.status, params.continue_token.take()) {
                (StatusCode::NOT_FOUND, None) if collection.is_optional() => return Ok(state),
                (StatusCode::GONE, Some(_)) if restarts < MAX_RESTARTS => {
                    (state, restarts) = (S::default(), restarts + 1);
                    continue;
                }
                _ => {}
            }
            let (items, next) = reply.page(&action)?;
            items.into_iter().for_each(|item| visit(&mut state, item));
            params.continue_token = next;
            if params.continue_token.is_none() {
                return Ok(state);
            }
        }
        Err(KUBERNETES.error(action, format!("it has more than {MAX_PAGES} pages")))
    }

    async fn page<T: Shape>(
        &self,
        action: &str,
        collection: Collection,
        namespace: Option<&str>,
        params: &ListParams,
    ) -> Result<Reply> {
        let requests = collection.requests(namespace);
        let request = || match T::FORM {
            Form::Whole => requests.list(params),
            Form::Metadata => requests.list_metadata(params),
            Form::Table => as_table(requests.list(params)?),
        };
        let is_short = params.limit.is_none_or(|size| size <= SHORTEST_PAGE);
        let bytes = if is_short { MAX_REPLY_BYTES } else { MAX_PAGE_BYTES };
        patiently(|| self.send_within(bytes, action, request())).await
    }
}

fn as_table(list: http::Request<Vec<u8>>) -> Request {
    http::Request::get(format!("{}&includeObject=None", list.uri()))
        .header(http::header::ACCEPT, "application/json;as=Table;v=v1;g=meta.k8s.io")
        .body(Vec::new())
        .map_err(kube::core::request::Error::BuildRequest)
}
