//! What a finished command printed.

use std::process::Command;

use serde_json::Value;

use crate::{Minio, Run, User};

pub struct Outcome {
    /// `None` when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|out| String::from_utf8(out).unwrap());
        Self::checked(output.status.code(), stdout, stderr)
    }

    /// No command may ever panic or print a secret, so every test checks that.
    pub(crate) fn checked(code: Option<i32>, stdout: String, stderr: String) -> Self {
        let outcome = Self { code, stdout, stderr };
        for forbidden in ["panicked", Minio::secret_key(), &User::Watchdog.token()] {
            assert!(!outcome.mentions(forbidden), "{outcome}");
        }
        outcome
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} on standard output\n{self}");
        self
    }

    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} on standard error\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self}"))
    }

    /// The run's entry in a scan's report, or null.
    pub fn group(&self, run: &Run) -> Value {
        let report = self.json();
        let groups =
            report["groups"].as_array().map_or(std::slice::from_ref(&report["plan"]), |all| all);
        groups.iter().find(|group| group["id"] == *run.id).cloned().unwrap_or_default()
    }

    /// The run's first resource of that kind in a scan's report.
    #[track_caller]
    pub fn resource(&self, run: &Run, kind: &str) -> Value {
        let group = self.group(run);
        let mut lines = group["resources"].as_array().into_iter().flatten();
        let line = lines.find(|line| line["kind"] == kind);
        line.unwrap_or_else(|| panic!("no {kind} in {group}")).clone()
    }

    /// What `doctor` found in one check, each as `level: message`.
    #[track_caller]
    pub fn findings(&self, check: &str) -> Vec<String> {
        let report = self.json();
        let found = report["checks"].as_array().unwrap().iter().filter(|it| it["check"] == check);
        let describe =
            |it: &Value| ["level", "message"].map(|key| it[key].as_str().unwrap()).join(": ");
        found.map(describe).collect()
    }

    /// Asserts that `doctor` found one thing in this check, at this level and with this text in it.
    #[track_caller]
    pub fn finds(self, check: &str, level: &str, text: &str) -> Self {
        let found = self.findings(check);
        let fits = matches!(&found[..], [it] if it.starts_with(level) && it.contains(text));
        assert!(fits, "no {level} with {text:?} in {check}: {found:?}");
        self
    }

    /// What the report says of the run's bookings and resources, as `kind status reason`.
    pub fn lines(&self, run: &Run) -> Vec<String> {
        let group = self.group(run);
        let lines = ["expiries", "resources"].iter().filter_map(|part| group[part].as_array());
        let describe = |line: &Value| {
            let kind = line["kind"].as_str().or(Some("booking"));
            let words = [kind, line["status"].as_str(), line["reason"]["code"].as_str()];
            words.into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        lines.flatten().map(describe).collect()
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "exit {:?}\n{}{:.6000}", self.code, self.stderr, self.stdout)
    }
}
