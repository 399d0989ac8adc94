//! Keep markers.

use crate::prelude::*;

#[test]
fn a_marker_on_the_namespace_holds_the_whole_group_until_it_is_removed() {
    let site = Site::shared();
    let label = |value: Value| json!({ "labels": { "oc-watchdog/keep": value } });
    let run = site.run().finished().everything().metadata("namespace", label(json!("true")));
    let result = site.settle();
    run.assert_intact();
    assert!(result.lines(&run).iter().all(|line| line.ends_with("kept keep_marker")), "{result}");

    let run = run.metadata("namespace", label(Value::Null));
    site.settle();
    run.assert_gone();
}

#[test]
fn a_marker_elsewhere_holds_that_resource_and_what_would_destroy_it() {
    let site = Site::shared();
    let marked = |kind| {
        site.run().finished().namespace().dead_node().volume().claim().bucket().keep(kind, "true")
    };
    let runs = in_parallel(&["claim", "volume", "node", "bucket"], |kind| marked(kind));
    site.settle();
    let left: Vec<_> = runs.iter().map(|run| run.left().join(" ")).collect();
    assert_eq!(left, ["namespace volume claim", "namespace volume claim", "node", "bucket"]);
}

#[test]
fn a_marked_kubeconfig_holds_its_namespace_although_its_target_is_on_its_way_out() {
    let site = Site::shared();
    site.log_in(&site.cluster.url, User::SecretReader);
    let run = site.run().finished().namespace().target().keep("kubeconfig", "true");
    let run = run.metadata("target", json!({ "finalizers": ["example.org/hold"] }));
    site.cluster.delete(run.path("target"));
    let lines = site.json("scan --apply").exits(0).lines(&run);
    assert!(lines.contains(&"namespace kept keep_marker".to_owned()), "{lines:?}");
}

#[test]
fn a_marker_keeps_by_its_value() {
    let site = Site::shared();
    let cases = [
        ("false", "node gone"),
        ("2020-01-01", "node gone"),
        ("2020-01-01T10:00:00+02:00", "node gone"),
        ("2999-01-01", "node kept keep_marker"),
        ("2999-01-01T00:00:00Z", "node kept keep_marker"),
        ("until Friday", "node kept malformed_marker"),
        ("", "node kept malformed_marker"),
    ];
    let runs = cases.map(|(value, _)| site.run().finished().dead_node().keep("node", value));
    let result = site.settle();
    for (run, (value, line)) in runs.iter().zip(cases) {
        assert_eq!(result.lines(run), [line], "{value:?}");
        assert_eq!(run.is_gone(), line == "node gone");
    }
}
