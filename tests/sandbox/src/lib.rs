//! Real MongoDB, Kubernetes and MinIO on loopback, and a way to build a datacenter on them.
//!
//! A [`Site`] is one peer: a database, a cluster, perhaps a MinIO server, and the settings that point
//! the watchdog at them. A [`Run`] is a run on a site. The watchdog inherits no environment
//! variable, and runs under exactly the Kubernetes role and the MinIO policy in `deploy/`.
//!
//! So that a test need not wait a week, a site has every wait at zero until it is given others.
//!
//! Everything here blocks, and panics when it fails.

mod browser;
mod container;
mod datacenter;
mod deploy;
mod network;
mod outcome;
mod process;
mod servers;
pub mod tools;
mod watchdog;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use browser::Browser;
pub use container::Container;
pub use datacenter::backup::Backup;
pub use datacenter::database::Profile;
pub use datacenter::run::{Run, State, minutes_from_now};
pub use datacenter::site::{LOCAL_PEER, Site};
pub use datacenter::time_shift::TimeShift;
pub use network::client::{Client, Reply};
pub use network::meter::Meter;
pub use network::openssl::Openssl;
pub use network::pki::Pki;
pub use network::proxy::{Call, Proxy};
pub use network::tunnel::Tunnel;
pub use network::webhook::Webhook;
pub use outcome::Outcome;
pub use process::{Process, command, free_port, output_of, scratch};
pub use servers::cluster::{Cluster, ClusterOptions, User};
pub use servers::etcd::Etcd;
pub use servers::minio::{Minio, MinioOptions, Storage};
pub use servers::mongo::Mongo;
pub use servers::seaweed::Seaweed;
pub use servers::shared::Shared;
pub use servers::use_untuned_servers;
pub use watchdog::Watchdog;

/// The root of the checkout.
pub const PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Only a failure waits this long, so it is set for the slowest machine.
const PATIENCE: Duration = Duration::from_secs(120);

static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

pub fn wait<F: IntoFuture>(future: F) -> F::Output {
    RUNTIME.block_on(async { Box::pin(future.into_future()).await })
}

/// Polls until `condition` holds. A slow check runs less often, to leave the cores to the servers.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    loop {
        let checked = Instant::now();
        if condition() {
            return;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        let pause = checked.elapsed() * 10;
        std::thread::sleep(pause.clamp(Duration::from_millis(50), Duration::from_millis(300)));
    }
}

/// Applies `work` to every item on a few threads, and returns the results in order.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let parts: Vec<_> = (items.chunks(items.len().div_ceil(8).max(1)))
            .map(|part| scope.spawn(|| part.iter().map(&work).collect::<Vec<_>>()))
            .collect();
        parts.into_iter().flat_map(|part| part.join().unwrap()).collect()
    })
}

pub fn port_of(url: &str) -> u16 {
    url.parse::<http::Uri>().unwrap().port_u16().unwrap()
}

pub fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}
