//! Start-up and exit status.

use std::process::ExitCode;

use clap::Parser;
use oc_watchdog::cli::Cli;

fn main() -> ExitCode {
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
