//! The commands that deal with each reason.

use serde::Serialize;
use serde_json::json;

use super::table::Remedy;
use super::{Flaw, Reason};
use crate::model::text::{printable, quoted};
use crate::model::{GroupId, KEEP_MARKER, KEEP_NOTE, Kind, Place};

/// A command, and when to choose it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Choice {
    pub label: &'static str,
    pub command: String,
}

impl Choice {
    pub fn new(label: &'static str, arguments: String) -> Self {
        Self { label, command: format!("oc-watchdog {arguments}") }
    }

    pub fn keep(group: &GroupId) -> Self {
        Self::new("To keep it for 30 days from now", format!("keep {group} --for 30d"))
    }
}

impl Reason {
    /// The command for the `group`, or with `for_all` one for every run that has this reason, where
    /// there is such a command. `None` when the reason ends by itself, or its text names the remedy.
    pub fn remedy(&self, group: &GroupId, for_all: bool) -> Option<String> {
        // An id that is no UUID can be any text.
        let id = quoted(&printable(group.as_str()));
        Some(match self.kind_of_remedy() {
            Remedy::Nothing => return None,
            Remedy::OfSite(command) => format!("oc-watchdog {command}"),
            Remedy::OfGroup(command, flags) => format!("oc-watchdog {command} {id}{flags}"),
            Remedy::ReleaseAll(kind) if for_all => format!("oc-watchdog release --all {kind}"),
            Remedy::ReleaseAll(_) => format!("oc-watchdog release {id}"),
        })
    }

    /// What an operator may want to do about a run that has this reason, each with its whole command.
    pub fn choices(&self, group: &GroupId) -> Vec<Choice> {
        let release = |flags| {
            let label = match flags {
                " --now" => "To delete it now, with its data",
                _ => "To delete it now, except its results, which stay for their retention period",
            };
            vec![Choice::keep(group), Choice::new(label, format!("release {group}{flags} --apply"))]
        };
        match (self, self.kind_of_remedy()) {
            // An id that is no UUID can be any text, and owns nothing.
            _ if !group.can_own_resources() => Vec::new(),
            (Self::KeepMarker { on, name, .. }, _) => vec![remove_marker(*on, name, group)],
            (Self::MalformedMarker { on, name, flaw }, _) => {
                vec![correct_marker(*on, name, flaw, group)]
            }
            (_, Remedy::Nothing) => Vec::new(),
            (_, Remedy::ReleaseAll(_)) => release(""),
            (_, Remedy::OfGroup("release", flags)) => release(flags),
            (_, Remedy::OfGroup("keep", flags)) => {
                vec![Choice::new("To stop keeping it", format!("keep {group}{flags}"))]
            }
            (_, Remedy::OfGroup(command, flags)) => {
                vec![Choice::new("To see more", format!("{command} {group}{flags}"))]
            }
            (_, Remedy::OfSite("doctor")) => {
                vec![Choice::new("To find the cause", "doctor".to_owned())]
            }
            (_, Remedy::OfSite(command)) => vec![Choice::new("To continue", command.to_owned())],
        }
    }
}

fn remove_marker(on: Kind, name: &str, group: &GroupId) -> Choice {
    if on == Kind::Bucket {
        let label = "To remove the marker and the bucket's other tags, with your mc alias as ALIAS";
        return Choice { label, command: format!("mc tag remove ALIAS/{}", quoted(name)) };
    }
    let metadata = json!({
        "annotations": { KEEP_MARKER: null, KEEP_NOTE: null },
        "labels": { KEEP_MARKER: null },
    });
    Choice { label: "To remove the marker", command: patch(on, name, group, metadata) }
}

fn correct_marker(on: Kind, name: &str, flaw: &Flaw, group: &GroupId) -> Choice {
    if on == Kind::Bucket {
        let label =
            "To replace the bucket's tags with a correct marker, with your mc alias as ALIAS";
        return Choice {
            label,
            command: format!("mc tag set ALIAS/{} {KEEP_MARKER}=true", quoted(name)),
        };
    }
    let wrong = if let Flaw::Key(key) = flaw { key } else { KEEP_MARKER };
    let mut metadata = json!({ "annotations": { wrong: null }, "labels": { wrong: null } });
    metadata["annotations"][KEEP_MARKER] = "true".into();
    Choice {
        label: "To correct the marker, with no end date",
        command: patch(on, name, group, metadata),
    }
}

/// A marker can be a label or an annotation, and one patch changes both.
fn patch(on: Kind, name: &str, group: &GroupId, metadata: serde_json::Value) -> String {
    let namespace =
        if on.place() == Place::Namespace { format!(" -n {group}") } else { String::new() };
    let patch = quoted(&json!({ "metadata": metadata }).to_string());
    format!(
        "kubectl patch {} {}{namespace} --type=merge -p {patch}",
        on.for_kubectl(),
        quoted(name)
    )
}
