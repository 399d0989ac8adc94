//! Start-up and exit status.

use std::process::ExitCode;

use clap::Parser;
use oc_watchdog::cli::Cli;

fn main() -> ExitCode {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    use_built_in_name_services();
    let cli = Cli::parse();
    // The work is waiting on other servers, so more threads would only cost memory.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let runtime = runtime.expect("the system allows two threads");
    let status = runtime.block_on(cli.execute());
    // The tasks end with the process. Cancelling them first can make the MongoDB driver panic.
    std::mem::forget(runtime);
    status
}

/// A static glibc would load the modules that the host's nsswitch.conf names, such as `myhostname`,
/// and crash if they belong to another version of glibc.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
#[allow(unsafe_code)]
fn use_built_in_name_services() {
    use std::ffi::{c_char, c_int};
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: this is the signature in nss.h. Both strings are static, and no other thread runs yet.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
