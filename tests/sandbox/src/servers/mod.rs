//! Each real server, started on loopback.

pub mod cluster;
pub mod etcd;
pub mod minio;
mod minio_admin;
pub mod mongo;
mod recycling;
pub mod seaweed;
pub mod shared;

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::command;

static TUNED_FOR_TESTS: AtomicBool = AtomicBool::new(true);

/// Servers are tuned so that many can run at once on few cores. A benchmark calls this first, to
/// measure against servers that run as they do on a real site.
pub fn use_untuned_servers() {
    TUNED_FOR_TESTS.store(false, Ordering::Relaxed);
}

pub(crate) fn is_tuned_for_tests() -> bool {
    TUNED_FOR_TESTS.load(Ordering::Relaxed)
}

/// A server that is written in Go. When tuned, it uses more memory to collect garbage less often,
/// and runs on one core, so that it spends no time on waking idle threads.
fn go_server(program: PathBuf) -> Command {
    let mut server = command(program);
    if is_tuned_for_tests() {
        server.envs([("GOGC", "400"), ("GOMAXPROCS", "1")]);
    }
    server
}
