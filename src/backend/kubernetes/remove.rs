//! Deletes carry the UID and resource version that were seen, so nothing else can be hit.

use std::time::Instant;

use http::StatusCode;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use serde_json::{Value, json};

use super::api::{Collection, Metadata};
use super::{Cluster, KUBERNETES};
use crate::backend::Result;
use crate::model::{Detail, Resource};
use crate::plan::{Attempt, Clearance, Reason, Teardown};

impl Cluster {
    pub async fn remove(
        &self,
        resource: &Resource,
        clearance: &Clearance<Teardown>,
    ) -> Result<Attempt> {
        let action = format!("delete {}", resource.id);
        let (Some(collection), Some(_), Some(_)) =
            (Collection::of(resource.kind()), &resource.id.uid, &resource.version)
        else {
            return Err(KUBERNETES.error(action, "it was listed without a UID or a version"));
        };
        let preconditions = Preconditions {
            uid: resource.id.uid.clone(),
            resource_version: resource.version.clone(),
        };
        let mut params = DeleteParams::background().preconditions(preconditions);
        if matches!(resource.detail, Detail::Pod { .. }) {
            // Its node has no kubelet to confirm a graceful stop.
            params = params.grace_period(0);
        }
        let (namespace, name) = (resource.id.location.as_deref(), &resource.id.name);

        KUBERNETES.require(clearance.covers(resource, Instant::now()), &action)?;
        let reply =
            self.send(&action, collection.requests(namespace).delete(name, &params)).await?;
        if reply.is_not_found() {
            return Ok(Attempt::Done);
        }
        let conflict = reply.status == StatusCode::CONFLICT;
        let answer = if conflict { Value::Null } else { reply.json(&action)? };
        if answer["metadata"]["deletionTimestamp"].is_string() {
            return Ok(Attempt::Accepted);
        }
        // The API server gives this answer only once it has taken the object out of its store.
        if answer["status"] == "Success"
            && answer["details"]["uid"].as_str() == resource.id.uid.as_deref()
        {
            return Ok(Attempt::Done);
        }
        let same = |now: &Metadata| now.metadata.uid == resource.id.uid;
        Ok(match (conflict, self.get::<Metadata>(collection, namespace, name).await?) {
            (_, None) => Attempt::Done,
            (false, Some(now)) if same(&now) => Attempt::Accepted,
            // Another instance's delete got there first, which is what changed the version.
            (true, Some(now))
                if same(&now)
                    && now.metadata.deletion_timestamp.is_some()
                    && resource.deleting_since.is_none() =>
            {
                Attempt::Accepted
            }
            (_, Some(_)) => Attempt::Conflict(Reason::Changed),
        })
    }

    /// Changes a Released volume's policy to Delete. Its provisioner then erases the disk, and deletes
    /// the volume.
    pub async fn erase(
        &self,
        volume: &Resource,
        clearance: &Clearance<Teardown>,
    ) -> Result<Attempt> {
        let action = format!("change the reclaim policy of {} to Delete", volume.id);
        let (Some(uid), Some(version)) = (&volume.id.uid, &volume.version) else {
            return Err(KUBERNETES.error(action, "it was listed without a UID or a version"));
        };
        let patch = Patch::Merge(json!({
            "metadata": { "uid": uid, "resourceVersion": version },
            "spec": { "persistentVolumeReclaimPolicy": "Delete" },
        }));
        let requests = Collection::VOLUMES.requests(None);
        KUBERNETES.require(clearance.covers(volume, Instant::now()), &action)?;
        let request = requests.patch_metadata(&volume.id.name, &PatchParams::default(), &patch);
        let reply = self.send(&action, request).await?;
        // A volume that somebody else has deleted keeps its disk, so that does not count as done.
        match reply.status == StatusCode::CONFLICT || reply.is_not_found() {
            true => Ok(Attempt::Conflict(Reason::Changed)),
            false => reply.json::<Metadata>(&action).map(|_| Attempt::Accepted),
        }
    }

    /// Empties a Target's spec, and returns its new version. `None` if it has changed or gone, which
    /// its delete then finds too, or if this user may not.
    pub async fn blank(
        &self,
        target: &Resource,
        clearance: &Clearance<Teardown>,
    ) -> Result<Option<String>> {
        let action = format!("empty {}", target.id);
        let patch = Patch::Merge(json!({
            "metadata": { "uid": target.id.uid, "resourceVersion": target.version },
            "spec": { "self": null, "kubeconfigSecret": null },
        }));
        let requests = Collection::TARGETS.requests(target.id.location.as_deref());

        KUBERNETES.require(clearance.covers(target, Instant::now()), &action)?;
        let request = requests.patch_metadata(&target.id.name, &PatchParams::default(), &patch);
        let reply = self.send(&action, request).await?;
        match reply.status.is_client_error() {
            true => Ok(None),
            false => Ok(reply.json::<Metadata>(&action)?.metadata.resource_version),
        }
    }

    /// Takes Admiralty's finalizers off an object and leaves the others. Also returns the object's
    /// new version, which a delete of the same object then has to carry.
    pub async fn release_finalizers(
        &self,
        resource: &Resource,
        clearance: &Clearance<Teardown>,
    ) -> Result<(Attempt, Option<String>)> {
        let action = format!("remove Admiralty's finalizers from {}", resource.id.name);
        let (Detail::Finalizer { carrier, object, others }, Some(version)) =
            (&resource.detail, &resource.version)
        else {
            return Err(KUBERNETES.error(action, "it was listed without a version"));
        };
        let patch = Patch::Merge(
            json!({ "metadata": { "uid": resource.id.uid, "resourceVersion": version, "finalizers": others } }),
        );
        let requests = Collection::carrying(*carrier).requests(resource.id.location.as_deref());

        KUBERNETES.require(clearance.covers(resource, Instant::now()), &action)?;
        let reply = self
            .send(&action, requests.patch_metadata(object, &PatchParams::default(), &patch))
            .await?;
        match reply.status {
            StatusCode::CONFLICT => Ok((Attempt::Conflict(Reason::Changed), None)),
            _ if reply.is_not_found() => Ok((Attempt::Done, None)),
            _ => Ok((Attempt::Done, reply.json::<Metadata>(&action)?.metadata.resource_version)),
        }
    }
}
