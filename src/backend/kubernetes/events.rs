//! Kubernetes Events about a run, attached to its namespace.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::api::PostParams;

use super::Cluster;
use super::api::{Collection, Metadata};
use crate::backend::Result;
use crate::backend::call::patiently;
use crate::model::GroupId;
use crate::model::text::shortened;

/// The namespace for Events about cluster-scoped objects. Events there also outlive a run's
/// namespace.
pub(super) const NAMESPACE: &str = "default";

#[derive(Clone, Debug)]
pub struct NewEvent {
    /// `None` for an Event about the whole site, which is attached to the namespace that stores it.
    pub group: Option<GroupId>,
    pub namespace_uid: Option<String>,
    pub reason: &'static str,
    pub warning: bool,
    pub note: String,
}

impl Cluster {
    pub async fn publish(&self, new: NewEvent, instance: &str) -> Result<()> {
        let regarding = new.group.as_ref().map_or(NAMESPACE, GroupId::as_str);
        let event = Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("oc-watchdog-{regarding}-")),
                ..Default::default()
            },
            event_time: Some(MicroTime(Timestamp::now())),
            type_: Some(if new.warning { "Warning" } else { "Normal" }.to_owned()),
            action: Some("Teardown".to_owned()),
            reason: Some(new.reason.to_owned()),
            // The API server refuses longer ones.
            note: Some(shortened(&new.note, 1024).into_owned()),
            reporting_instance: Some(shortened(instance, 128).into_owned()),
            reporting_controller: Some("oc-watchdog".to_owned()),
            regarding: Some(ObjectReference {
                api_version: Some("v1".to_owned()),
                kind: Some("Namespace".to_owned()),
                name: Some(regarding.to_owned()),
                uid: new.namespace_uid,
                ..Default::default()
            }),
            ..Default::default()
        };
        let (action, body) = ("publish an Event", serde_json::json!(event).to_string());
        let events = Collection::EVENTS.requests(Some(NAMESPACE));
        let reply = patiently(|| {
            self.send(action, events.create(&PostParams::default(), body.clone().into_bytes()))
        })
        .await?;
        reply.json::<Metadata>(action).map(drop)
    }
}
