//! The keep marker that `keep` writes. It is an annotation, because a label cannot contain a time.

use http::StatusCode;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::api::{Collection, Metadata};
use super::{Cluster, KUBERNETES};
use crate::backend::Result;
use crate::backend::call::patiently;
use crate::model::{MarkerEdit, Marking, Resource};

/// How often an edit is made again when the object has changed under it.
const TRIES: usize = 3;

impl Cluster {
    /// Returns the edit that was needed. A resource that no longer exists needs none.
    pub async fn mark(&self, resource: &Resource, marking: &Marking) -> Result<MarkerEdit> {
        let (action, name) =
            (format!("change the keep marker of {}", resource.id), &resource.id.name);
        let Some(collection) = Collection::of(resource.kind()) else {
            return Ok(MarkerEdit::Unneeded);
        };
        for _ in 0..TRIES {
            let Some(Metadata { metadata, .. }) = self.get(collection, None, name).await? else {
                return Ok(MarkerEdit::Unneeded);
            };
            let edit = marking.edit(&metadata.annotations.unwrap_or_default());
            let MarkerEdit::Write(pairs) = &edit else { return Ok(edit) };
            let annotations = serde_json::Value::from_iter(pairs.clone());
            let patch = Patch::Merge(
                json!({ "metadata": { "resourceVersion": metadata.resource_version, "annotations": annotations } }),
            );
            let request =
                || collection.requests(None).patch_metadata(name, &PatchParams::default(), &patch);
            let reply = patiently(|| self.send(&action, request())).await?;
            if reply.status != StatusCode::CONFLICT {
                return reply.json::<Metadata>(&action).map(|_| edit);
            }
        }
        Err(KUBERNETES.error(action, "it keeps changing"))
    }
}
