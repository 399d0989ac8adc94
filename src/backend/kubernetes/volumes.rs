//! Converts PersistentVolumes into resources: the run, who erases the disk, the size and the
//! manifest.

use std::sync::LazyLock;

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeSpec, PersistentVolumeStatus};
use regex::Regex;
use serde_json::Value;

use super::api::{Object, Shape};
use super::convert::resource;
use super::disks::disk_of;
use crate::model::text::quantity;
use crate::model::{Detail, GroupId, Inventory, Kind, Pattern, Resource, Volume};

const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

pub(super) type Listed = Object<PersistentVolumeSpec, PersistentVolumeStatus>;

impl Shape for Listed {}

/// A volume belongs to a run when both its name and its claim say so. It is always listed with the
/// run that claims it, since its keep marker and its data affect that run's namespace.
pub(super) fn add_volume(
    inventory: &mut Inventory,
    Object { metadata, spec, status }: Listed,
    pattern: &Pattern,
) {
    let volume = PersistentVolume { metadata, spec, status };
    let name = volume.metadata.name.clone().unwrap_or_default();
    let spec = volume.spec.as_ref();
    let claim = spec.and_then(|spec| spec.claim_ref.as_ref());
    let claimant = claim.and_then(|claim| GroupId::parse(claim.namespace.as_deref()?));
    let owned = claimant.is_some() && claimant == pattern.owner(&name);
    let detail = describe(&volume, owned);
    let bytes = spec.and_then(|spec| quantity(&spec.capacity.as_ref()?.get("storage")?.0));
    let unclaimed =
        Detail::Volume(Volume { retains_data: detail.retains_data, ..Volume::default() });
    let volume =
        Resource { bytes, ..resource(Kind::Volume, volume.metadata, Detail::Volume(detail)) };

    if !owned {
        for group in GroupId::inside(&name).filter(|group| Some(group) != claimant.as_ref()) {
            inventory.push(group, Resource { owned, detail: unclaimed.clone(), ..volume.clone() });
        }
    }
    if let Some(group) = claimant {
        inventory.push(group, Resource { owned, ..volume });
    }
}

fn describe(volume: &PersistentVolume, owned: bool) -> Volume {
    let (meta, spec) = (&volume.metadata, volume.spec.as_ref());
    let policy = spec.and_then(|spec| spec.persistent_volume_reclaim_policy.as_deref());
    let claim = spec.and_then(|spec| spec.claim_ref.as_ref());
    let provisioner =
        meta.annotations.as_ref().and_then(|annotations| annotations.get(PROVISIONED_BY));
    let driver = spec.and_then(|spec| Some(&spec.csi.as_ref()?.driver));
    // A provisioner names a volume after its claim's UID. With any other name it may have been rebound,
    // and without a UID somebody is about to rebind it.
    let is_named_for_claim =
        (meta.name.as_deref().zip(claim.and_then(|claim| claim.uid.as_deref())))
            .is_some_and(|(name, claim)| name.contains(claim));
    let was_made_for_claim = provisioner.is_some() && is_named_for_claim;
    let released = volume
        .status
        .as_ref()
        .filter(|status| matches!(status.phase.as_deref(), Some("Released" | "Failed")));
    let erased_by = provisioner.or(driver).filter(|_| policy == Some("Delete")).cloned();
    Volume {
        claim: claim.and_then(|claim| claim.name.clone()),
        retains_data: policy == Some("Retain"),
        // Many volumes may rightly have one path, so that matters only if it could be erased.
        disk: spec
            .filter(|spec| spec.csi.is_some() || erased_by.is_some() || was_made_for_claim)
            .and_then(disk_of),
        other_user: None,
        erased_by,
        was_made_for_claim,
        released_since: released
            .and_then(|status| {
                status.last_phase_transition_time.as_ref().or(meta.creation_timestamp.as_ref())
            })
            .map(|time| time.0),
        manifest: (owned || was_made_for_claim).then(|| manifest(volume)),
    }
}

/// The volume as JSON, for the journal. Some drivers take credentials inline, and those are cut out.
fn manifest(volume: &PersistentVolume) -> String {
    static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(pass|secret|token|key|credential)[\w.-]*[= ]")
            .expect("a constant pattern")
    });
    let mut manifest = serde_json::to_value(volume).unwrap_or_default();
    if let Some(annotations) =
        manifest.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut)
    {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    for path in ["/spec/mountOptions", "/spec/csi/volumeAttributes", "/spec/flexVolume/options"] {
        let options: Vec<(&str, &mut Value)> = match manifest.pointer_mut(path) {
            Some(Value::Array(options)) => options.iter_mut().map(|option| ("", option)).collect(),
            Some(Value::Object(options)) => {
                options.iter_mut().map(|(name, option)| (name.as_str(), option)).collect()
            }
            _ => Vec::new(),
        };
        for (name, option) in options {
            if CREDENTIAL.is_match(&format!("{name}={}", option.as_str().unwrap_or_default())) {
                *option = "(redacted)".into();
            }
        }
    }
    manifest.to_string()
}
