//! Checks for retention settings that are probably a mistake, and for runs that they never clean
//! up.

use std::time::Duration;

use super::findings::{Findings, Level, joined};
use crate::backend::mongo::{BATCH, Extent, Store};
use crate::config::Settings;
use crate::model::text::{counted, in_words};
use crate::model::{GroupId, Labels};
use crate::plan::{Match, RETAINED_KINDS, RetentionRule, Source};

/// A shorter retention of data is more likely `6m` meant as months.
const SHORTEST_LIKELY: Duration = Duration::from_hours(1);

pub(super) fn periods(settings: &Settings, findings: &mut Findings) {
    let (policy, rules) = (&settings.policy, &settings.policy.retention_rules);
    let usual = RETAINED_KINDS
        .map(|kind| format!("{kind}s stay for {}", in_words(policy.retention.of(kind))));
    findings.ok("retention", joined(usual));

    let named = rules.named.iter().map(|rule| (Source::Rule(&rule.name), rule.periods.all()));
    let defaults = (Source::Default, RETAINED_KINDS.map(|kind| Some(policy.retention.of(kind))));
    let mut all = vec![("journal.expire_after".to_owned(), settings.journal.expire_after)];
    for (source, periods) in
        [defaults, (Source::Failed, rules.failed.all())].into_iter().chain(named)
    {
        let exists = [false, false, settings.kubernetes.is_some(), !settings.minio.is_empty()];
        let of_data =
            RETAINED_KINDS.into_iter().zip(periods).zip(exists).filter(|(_, exists)| *exists);
        all.extend(of_data.filter_map(|((kind, period), _)| Some((source.key(kind), period?))));
    }
    for (key, period, example) in
        [("retention.stale", rules.stale, "14d"), ("retention.unclaimed", rules.unclaimed, "30d")]
    {
        let runs = key.trim_start_matches("retention.");
        match period {
            Some(period) => findings
                .ok(key, format!("{runs} runs are deleted after at least {}", in_words(period))),
            None => findings.add(
                Level::Ok,
                key,
                format!("{runs} runs stay until somebody releases them"),
                format!("to have them deleted unattended, set {key} = \"{example}\""),
            ),
        }
        all.extend(period.map(|period| (key.to_owned(), period)));
    }
    for (key, period) in all.into_iter().filter(|(_, period)| *period < SHORTEST_LIKELY) {
        let message = format!(
            "it is {}, so what it keeps is gone before anyone can notice a mistake",
            in_words(period)
        );
        findings.warn(&key, message, "give it in days, as in \"7d\"; \"m\" means minutes");
    }
    let shared = settings.minio.iter().filter(|it| !policy.exclusive_servers.contains(&it.name));
    for minio in shared.filter(|_| rules.unclaimed.is_some()) {
        let key = format!("minio.{}.exclusive", minio.name);
        let message =
            "unclaimed buckets and accounts on this server stay, since they may be another peer's";
        findings.add(
            Level::Ok,
            &key,
            message,
            format!("if no other peer uses this server, set {key} = true"),
        );
    }
}

/// Says how many runs each rule matches, among the `with_resources` and the latest runs.
pub(super) async fn rules(
    store: &Store,
    settings: &Settings,
    with_resources: impl Iterator<Item = &GroupId>,
    findings: &mut Findings,
) {
    let rules = &settings.policy.retention_rules.named;
    if rules.is_empty() {
        return;
    }
    let read = async {
        let mut groups = store.latest_groups().await?;
        groups.extend(with_resources.cloned());
        let mut labels = Vec::new();
        for batch in Vec::from_iter(groups).chunks(BATCH) {
            labels.extend(
                store.records(batch, Extent::Compact).await?.into_values().map(|it| it.labels),
            );
        }
        Ok(labels)
    };
    let read = findings.need(Level::Warning, "retention.rules", read.await, "see MongoDB's log");
    if let Some(labels) = read {
        rules.iter().for_each(|it| rule(it, &labels, findings));
    }
}

fn rule(rule: &RetentionRule, runs: &[Labels], findings: &mut Findings) {
    let check = format!("retention.rules.{}", rule.name);
    let count = |wanted| runs.iter().filter(|labels| rule.matches(labels) == wanted).count();
    let of_all = format!("of {} that are recent or have resources", counted(runs.len(), "run"));
    match count(Match::Yes) {
        0 => findings.warn(
            &check,
            format!("it matches none {of_all}"),
            "a pattern has to match a whole name, in the same case; `oc-watchdog list` shows the names",
        ),
        matched => findings.ok(&check, format!("it matches {matched} {of_all}")),
    }
    match count(Match::Unknown) {
        0 => {}
        unknown => findings.warn(
            &check,
            format!("the names of {} cannot be read, so they get the longer of this rule and the default", counted(unknown, "run")),
            "check schema.fields.creator and schema.fields.workflow_name, and the right to read the peers",
        ),
    }
}
