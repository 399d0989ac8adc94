//! The binary under test, running in the background.

use std::path::PathBuf;
use std::process::Command;

use crate::{Client, Outcome, Process, Reply, eventually};

pub struct Watchdog {
    pub process: Process,
}

impl Watchdog {
    /// The one that `BENCH_BINARY` names, or else Cargo's, which is one directory above tests,
    /// examples and benchmarks.
    pub fn binary() -> PathBuf {
        match std::env::var_os("BENCH_BINARY") {
            Some(path) => path.into(),
            None => {
                std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("oc-watchdog")
            }
        }
    }

    pub fn start(command: Command) -> Self {
        Self { process: Process::start(command) }
    }

    pub fn log(&self) -> String {
        self.process.stderr()
    }

    #[track_caller]
    pub fn until_logged(&self, text: &str) {
        self.process.until(&format!("{text:?} is logged"), || self.log().contains(text));
    }

    /// The daemon picks its own port, and logs it.
    pub fn url(&self) -> String {
        self.until_logged("started");
        let log = self.log();
        let line =
            log.lines().rfind(|line| line.contains("started") && line.contains("dry_run")).unwrap();
        let (_, rest) = line.split_once("127.0.0.1:").unwrap();
        format!("http://127.0.0.1:{}", rest.split(|c: char| !c.is_ascii_digit()).next().unwrap())
    }

    pub fn get(&self, path: &str) -> Reply {
        Client::new(&self.url(), None).get(path)
    }

    /// The value of one series, named without the prefix.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let (text, start) = (self.get("/metrics").text(), format!("oc_watchdog_{series} "));
        let value = text.lines().find_map(|line| line.strip_prefix(&start));
        value.unwrap_or_else(|| panic!("no {series} in\n{text}")).parse().unwrap()
    }

    /// Waits for this many more infra scans to end.
    pub fn until_scanned(&self, more: u32) {
        let count =
            |result| self.metric(&format!(r#"scans_total{{scan="infra",result="{result}"}}"#));
        let ended = || count("success") + count("failure");
        let goal = ended() + f64::from(more);
        self.process.until("it has scanned", || ended() >= goal);
    }

    pub fn finish(&self) -> Outcome {
        eventually("the watchdog exits", || self.process.exited().is_some());
        let code = self.process.exited().unwrap().code();
        Outcome::checked(code, self.process.stdout(), self.log())
    }

    pub fn stop(&self) -> Outcome {
        self.process.signal("TERM");
        self.finish()
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().filter(|line| !line.contains("unclaimed")).collect();
            eprintln!(
                "The end of the watchdog's log:\n{}",
                lines[lines.len().saturating_sub(25)..].join("\n")
            );
        }
    }
}
