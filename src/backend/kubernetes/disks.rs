//! Finds what else in the cluster uses or names a volume's disk. No table shows that, so it takes
//! reading every volume and every claim.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PersistentVolumeSpec;
use serde_json::json;

use super::Cluster;
use super::api::Collection;
use super::convert::Claim;
use super::volumes::Listed;
use crate::backend::Result;
use crate::model::{DiskUser, GroupId, Resource};

/// By the name of the volume whose disk is shared.
type Users = BTreeMap<String, DiskUser>;

/// Text that is the same for two volumes only if they are one disk.
pub(super) fn disk_of(spec: &PersistentVolumeSpec) -> Option<Box<str>> {
    let on_node = |path: &String| json!(["node", spec.node_affinity, path.trim_end_matches('/')]);
    let disk = (spec.csi.as_ref().map(|csi| json!(["csi", csi.driver, csi.volume_handle])))
        .or(spec.nfs.as_ref().map(|nfs| json!(["nfs", nfs.server, nfs.path.trim_end_matches('/')])))
        .or(spec.local.as_ref().map(|local| on_node(&local.path)))
        .or(spec.host_path.as_ref().map(|host| on_node(&host.path)));
    disk.map(|disk| disk.to_string().into())
}

impl Cluster {
    /// One other user for each of these volumes that has any. Each comes with the run that claims it.
    pub async fn disk_users(&self, volumes: &[(&GroupId, &Resource)]) -> Result<Users> {
        let claimants =
            BTreeMap::from_iter(volumes.iter().map(|(group, it)| (&*it.id.name, *group)));
        let mut by_disk = BTreeMap::<_, Vec<_>>::new();
        for (_, volume) in volumes {
            if let Some(disk) = volume.volume().and_then(|it| it.disk.as_deref()) {
                by_disk.entry(disk).or_default().push(&volume.id.name);
            }
        }
        let add_volume = |users: &mut Users, other: Listed| {
            let (name, disk) =
                (other.metadata.name.unwrap_or_default(), other.spec.as_ref().and_then(disk_of));
            let same = disk.and_then(|disk| by_disk.get(&*disk)).into_iter().flatten();
            users.extend(
                same.filter(|ours| ***ours != name)
                    .map(|ours| ((*ours).clone(), DiskUser::Volume(name.clone()))),
            );
        };
        let add_claim = |users: &mut Users, Claim { metadata, spec, .. }: Claim| {
            let (namespace, name) =
                (metadata.namespace.unwrap_or_default(), metadata.name.unwrap_or_default());
            let is_elsewhere = |volume: &String| {
                claimants.get(&**volume).is_some_and(|it| it.as_str() != namespace)
            };
            if let Some(volume) = spec.and_then(|spec| spec.volume_name).filter(is_elsewhere) {
                users.insert(volume, DiskUser::Claim { namespace, name });
            }
        };
        let (mut users, mut more) = tokio::try_join!(
            self.list(Collection::CLAIMS, None, add_claim),
            self.list(Collection::VOLUMES, None, add_volume)
        )?;
        users.append(&mut more);
        Ok(users)
    }
}
