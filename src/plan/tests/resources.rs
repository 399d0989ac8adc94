//! Resources and probes as the backends report them. `<id>` in a name stands for the run's id.

use super::*;

pub const NODE: &str = "admiralty-<id>-peer";

fn named(name: &str) -> String {
    name.replace("<id>", ID)
}

fn resource(kind: Kind, name: &str, detail: Detail) -> Resource {
    let location = kind.is_in_minio().then(|| SERVER.to_owned());
    let id = ResourceId { kind, name: named(name), location, uid: Some("first".to_owned()) };
    Resource::new(id, detail)
}

pub fn namespace() -> Resource {
    resource(
        Kind::Namespace,
        "<id>",
        Detail::Namespace { blockers: Vec::new(), may_hide_snapshots: false },
    )
}

pub fn target(name: &str) -> Resource {
    resource(Kind::Target, name, Detail::Target { kubeconfig_secret: None })
}

/// The kubeconfig Secret of that Target.
pub fn secret(target: &str) -> Resource {
    resource(Kind::Secret, &format!("kube-{target}"), Detail::None)
}

pub fn source() -> Resource {
    resource(Kind::Source, "peer", Detail::None)
}

pub fn binding() -> Resource {
    resource(Kind::Binding, "admiralty-source-<id>-peer", Detail::None)
}

pub fn dead_node() -> Resource {
    resource(Kind::Node, NODE, Detail::Node { ready: false })
}

pub fn ready_node() -> Resource {
    resource(Kind::Node, NODE, Detail::Node { ready: true })
}

/// The claim `data`, bound to that volume.
pub fn claim(volume: &str) -> Resource {
    resource(Kind::Claim, "data", Detail::Claim { volume: Some(named(volume)) })
}

pub fn unbound_claim() -> Resource {
    resource(Kind::Claim, "data", Detail::Claim { volume: None })
}

pub fn snapshot() -> Resource {
    resource(Kind::Snapshot, "results", Detail::None)
}

fn volume(name: &str, claim: Option<&str>, retains_data: bool) -> Resource {
    let volume = Volume { claim: claim.map(str::to_owned), retains_data, ..Volume::default() };
    resource(Kind::Volume, name, Detail::Volume(volume))
}

/// A volume of the claim `data`, with the reclaim policy Retain.
pub fn retain_volume(name: &str) -> Resource {
    volume(name, Some("data"), true)
}

/// A volume of the claim `data`, with the reclaim policy Delete.
pub fn dynamic_volume(name: &str) -> Resource {
    volume(name, Some("data"), false)
}

/// A volume that a provisioner made for the claim `data`, and that was Released at that time.
pub fn provisioned_volume(retains_data: bool, released_since: Option<Timestamp>) -> Resource {
    let erased_by = (!retains_data).then(|| "csi.example".to_owned());
    let claim = Some("data".to_owned());
    let volume = Volume {
        claim,
        retains_data,
        erased_by,
        was_made_for_claim: true,
        released_since,
        ..Volume::default()
    };
    resource(Kind::Volume, "pv", Detail::Volume(volume)).foreign()
}

/// A volume whose claim is in some other namespace.
pub fn unrelated_volume(name: &str) -> Resource {
    volume(name, None, true).foreign()
}

pub fn account() -> Resource {
    resource(Kind::Account, "key", Detail::None)
}

pub fn bucket() -> Resource {
    resource(Kind::Bucket, "<id>", Detail::Bucket { replication: None })
}

pub fn replicated_bucket() -> Resource {
    resource(Kind::Bucket, "<id>", Detail::Bucket { replication: Some(Replication::Bucket) })
}

pub fn pod_on(node: &str) -> Resource {
    resource(Kind::Pod, "step", Detail::Pod { node: named(node) })
}

pub fn proxy_pod(may_delete: bool) -> Resource {
    resource(Kind::Pod, "proxy", Detail::ProxyPod { may_delete, is_replaced: false })
}

pub fn finalizer() -> Resource {
    let (carrier, object) = (Carrier::ConfigMap, "settings".to_owned());
    resource(Kind::Finalizer, "settings", Detail::Finalizer { carrier, object, others: Vec::new() })
}

pub fn pod_since(state: PodState, created: Timestamp) -> Probe<PodSighting> {
    Probe::Found(PodSighting::of_one("step".to_owned(), state, created))
}

pub fn running_pod() -> Probe<PodSighting> {
    pod_since(PodState::Running, at(-10))
}

pub fn idle_pod() -> Probe<PodSighting> {
    pod_since(PodState::Ended, at(-10))
}

pub fn an_object() -> Probe<String> {
    Probe::Found("results".to_owned())
}

pub fn timed_out<T>() -> Probe<T> {
    Probe::Failed("timed out".to_owned())
}

pub trait Variants {
    fn called(self, name: &str) -> Self;
    /// It only mentions the run, or is only claimed by it.
    fn foreign(self) -> Self;
    fn marked(self, value: &str) -> Self;
    fn terminating(self, since: Timestamp) -> Self;
    /// A read that its deletion depends on has failed.
    fn unread(self) -> Self;
    /// The same name, deleted and created again.
    fn recreated(self) -> Self;
    /// The volume `other` has the same disk.
    fn shared(self) -> Self;
}

impl Variants for Resource {
    fn called(self, name: &str) -> Self {
        Self { id: ResourceId { name: named(name), ..self.id }, ..self }
    }

    fn foreign(self) -> Self {
        Self { owned: false, ..self }
    }

    fn marked(self, value: &str) -> Self {
        Self { marker: Marker::parse(value), ..self }
    }

    fn terminating(self, since: Timestamp) -> Self {
        Self { deleting_since: Some(since), ..self }
    }

    fn unread(self) -> Self {
        Self { unreadable: Some("timed out".to_owned()), ..self }
    }

    fn recreated(self) -> Self {
        Self { id: ResourceId { uid: Some("second".to_owned()), ..self.id }, ..self }
    }

    fn shared(mut self) -> Self {
        let Detail::Volume(volume) = &mut self.detail else { panic!("{} has no disk", self.id) };
        volume.other_user = Some(DiskUser::Volume("other".to_owned()).into());
        self
    }
}

/// The records as MongoDB summarises them.
pub fn summary(records: &Records) -> Records {
    let mut summary = records.clone();
    summary.bookings.retain(|booking| !CLOSED.contains(&booking.state));
    summary.executions.retain(|execution| !CLOSED.contains(&execution.state));
    summary.omitted_executions =
        usize::from(summary.executions.is_empty() && !records.executions.is_empty());
    summary
}
