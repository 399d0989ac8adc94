//! The rights that the settings need, and whether the API server grants them.

use std::fmt;

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::api::PostParams;
use strum::IntoEnumIterator;

use super::Cluster;
use super::api::Collection;
use crate::backend::Result;
use crate::backend::call::patiently;
use crate::model::{Carrier, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Right {
    verb: &'static str,
    collection: Collection,
}

impl Right {
    /// The API server checks rights before it looks for the kind, so Admiralty's must be listable
    /// even where they do not exist.
    pub fn to_scan(has_admiralty: bool) -> Vec<Self> {
        let list = Collection::LISTED
            .into_iter()
            .chain([Collection::PODS])
            .map(|collection| Self { verb: "list", collection });
        let of_admiralty = |kind: &Kind| matches!(kind, Kind::Target | Kind::Source);
        let deleted = Kind::iter()
            .filter(|kind| *kind != Kind::Pod && (has_admiralty || !of_admiralty(kind)))
            .filter_map(Collection::of);
        list.chain(
            deleted.flat_map(|collection| ["get", "delete"].map(|verb| Self { verb, collection })),
        )
        .collect()
    }

    pub fn to_unstick() -> Vec<Self> {
        let patch = Carrier::iter().flat_map(|carrier| {
            ["list", "patch"].map(|verb| Self { verb, collection: Collection::carrying(carrier) })
        });
        patch.chain(Self::to_delete_pods()).collect()
    }

    pub fn to_delete_pods() -> Vec<Self> {
        ["get", "delete"].map(|verb| Self { verb, collection: Collection::PODS }).into()
    }

    /// Without these a teardown continues, but may leave delegate pods or a Ready virtual node.
    pub fn to_leave_admiralty_tidy() -> Vec<Self> {
        [Self::to_delete_pods(), vec![Self { verb: "patch", collection: Collection::TARGETS }]]
            .concat()
    }

    pub fn to_mark() -> Vec<Self> {
        [Collection::NAMESPACES, Collection::VOLUMES]
            .map(|collection| Self { verb: "patch", collection })
            .into()
    }

    /// Kubernetes has no such verb. The admission policy asks for it before it allows that patch.
    pub fn to_erase() -> Vec<Self> {
        ["patch", "erase"].map(|verb| Self { verb, collection: Collection::VOLUMES }).into()
    }

    pub fn to_read_secrets() -> Vec<Self> {
        vec![Self { verb: "get", collection: Collection::SECRETS }]
    }

    pub fn to_delete_secrets() -> Vec<Self> {
        vec![Self { verb: "delete", collection: Collection::SECRETS }]
    }

    pub fn to_list_snapshots() -> Vec<Self> {
        vec![Self { verb: "list", collection: Collection::SNAPSHOTS }]
    }

    pub fn to_list_events() -> Vec<Self> {
        vec![Self { verb: "list", collection: Collection::EVENTS }]
    }

    pub fn to_publish_events() -> Vec<Self> {
        vec![Self { verb: "create", collection: Collection::EVENTS }]
    }
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.collection.plural)
    }
}

impl Cluster {
    /// Those of `rights` that are denied. A review is a question, and stores nothing.
    pub async fn denied(&self, rights: &[Right]) -> Result<Vec<Right>> {
        let reviews =
            Collection::stable("authorization.k8s.io", "selfsubjectaccessreviews").requests(None);
        let mut denied = Vec::new();
        for right in rights {
            let attributes = ResourceAttributes {
                verb: Some(right.verb.to_owned()),
                group: Some(right.collection.group.to_owned()),
                resource: Some(right.collection.plural.to_owned()),
                namespace: Right::to_publish_events()
                    .contains(right)
                    .then(|| super::events::NAMESPACE.to_owned()),
                ..Default::default()
            };
            let spec = SelfSubjectAccessReviewSpec {
                resource_attributes: Some(attributes),
                ..Default::default()
            };
            let review = serde_json::json!(SelfSubjectAccessReview { spec, ..Default::default() })
                .to_string();
            let action = format!("check the right to {right}");
            let reply = patiently(|| {
                self.send(
                    &action,
                    reviews.create(&PostParams::default(), review.clone().into_bytes()),
                )
            })
            .await?;
            if !reply
                .json::<SelfSubjectAccessReview>(&action)?
                .status
                .is_some_and(|status| status.allowed)
            {
                denied.push(*right);
            }
        }
        Ok(denied)
    }
}
