//! Starting an API server takes seconds of a core. So a cluster that no test uses any more is put
//! back as it was when it started, and given to the next test.

use std::sync::{Arc, Mutex};

use super::cluster::Cluster;
use super::etcd::Objects;

/// The API server writes these by itself, so they are left alone.
const SERVERS_OWN: [&str; 7] = [
    "flowschemas",
    "prioritylevelconfigurations",
    "leases/kube-system",
    "masterleases",
    "ranges",
    "ipaddresses",
    "servicecidrs",
];

/// The API server applies a change to these only after a delay, so a cluster with one is not reused.
const SLOW_TO_CHANGE: [&str; 4] =
    ["apiextensions.k8s.io", "apiregistration.k8s.io", "validating", "mutating"];

static CLUSTERS: Mutex<Vec<(Arc<Cluster>, Original)>> = Mutex::new(Vec::new());

struct Original {
    revision: u64,
    objects: Objects,
}

/// A cluster that nobody else has. `prepare` gets it once it is in the state in which `start` left it.
pub(super) fn take(start: fn() -> Cluster, prepare: impl FnOnce(&mut Cluster)) -> Arc<Cluster> {
    let mut restored = std::iter::from_fn(unused).filter(|(it, original)| restore(it, original));
    let (mut cluster, mut original) = restored.next().unwrap_or_else(|| {
        let cluster = start();
        let objects = cluster.etcd.written_after(0);
        (cluster, Original { revision: 0, objects })
    });
    original.revision = cluster.etcd.revision();
    prepare(&mut cluster);
    let cluster = Arc::new(cluster);
    CLUSTERS.lock().unwrap().push((Arc::clone(&cluster), original));
    cluster
}

fn unused() -> Option<(Cluster, Original)> {
    let mut all = CLUSTERS.lock().unwrap();
    let index = all.iter().position(|(cluster, _)| Arc::strong_count(cluster) == 1)?;
    let (cluster, original) = all.swap_remove(index);
    let mut cluster = Arc::into_inner(cluster)?;
    cluster.controllers = None;
    Some((cluster, original))
}

/// Whether that could be done.
fn restore(cluster: &Cluster, Original { revision, objects }: &Original) -> bool {
    let is_under = |key: &str, prefixes: &[&str]| {
        prefixes.iter().any(|prefix| key.starts_with(&format!("/registry/{prefix}")))
    };
    let (keys, written) =
        (cluster.etcd.keys_written_after(0), cluster.etcd.keys_written_after(*revision));
    let deleted = objects.keys().filter(|key| !keys.contains(*key));
    let changed =
        Vec::from_iter(written.iter().chain(deleted).filter(|it| !is_under(it, &SERVERS_OWN)));
    if cluster.api_server.exited().is_some()
        || changed.iter().any(|it| is_under(it, &SLOW_TO_CHANGE))
    {
        return false;
    }
    cluster.etcd.delete(changed.iter().filter(|key| !objects.contains_key(**key)));
    cluster.etcd.put(changed.iter().filter_map(|key| objects.get_key_value(*key)));
    true
}
