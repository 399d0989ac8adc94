//! Which retention periods a run gets. For each kind of resource, a matching rule replaces the
//! default, and the longest of several rules wins. If it is unknown whether a rule matches, the run
//! gets the longer of both outcomes.

use std::time::Duration;

use crate::model::{Kind, Labels, PeerName, Records, State, WholeName};
use crate::plan::{Policy, Retention};

/// The settings that replace or extend the default retention.
#[derive(Clone, Debug, Default)]
pub struct RetentionRules {
    /// For runs that have a record in the state FAILURE.
    pub failed: Periods,
    pub named: Vec<RetentionRule>,
    /// The shortest retention of a stale run. With `None`, such a run is never deleted.
    pub stale: Option<Duration>,
    pub unclaimed: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct RetentionRule {
    pub name: String,
    pub creator: Option<WholeName>,
    pub workflow: Option<WholeName>,
    pub periods: Periods,
}

/// The retention periods that a rule sets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Periods {
    pub namespace: Option<Duration>,
    pub account: Option<Duration>,
    pub volume: Option<Duration>,
    pub bucket: Option<Duration>,
}

/// Whether a rule applies to a run. The least of two conditions is that of both together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    /// The name that it needs cannot be read.
    Unknown,
    Yes,
}

/// The setting that gives a run one of its retention periods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source<'a> {
    Default,
    Failed,
    Rule(&'a str),
}

/// The kinds that have a retention period of their own.
pub const RETAINED_KINDS: [Kind; 4] = [Kind::Namespace, Kind::Account, Kind::Volume, Kind::Bucket];

impl Periods {
    /// In the order of [`RETAINED_KINDS`].
    pub fn all(&self) -> [Option<Duration>; 4] {
        [self.namespace, self.account, self.volume, self.bucket]
    }
}

impl RetentionRule {
    pub fn matches(&self, labels: &Labels) -> Match {
        let by_workflow = matches(self.workflow.as_ref(), labels.workflow.as_deref());
        let by_peer = match &labels.creator_name {
            PeerName::None => Match::No,
            PeerName::Known(name) => matches(self.creator.as_ref(), Some(name)),
            PeerName::Unreadable => Match::Unknown,
        };
        by_workflow.min(matches(self.creator.as_ref(), labels.creator.as_deref()).max(by_peer))
    }
}

fn matches(pattern: Option<&WholeName>, name: Option<&str>) -> Match {
    match (pattern, name) {
        (Some(_), None) => Match::Unknown,
        (Some(pattern), Some(name)) if !pattern.matches(name) => Match::No,
        (None, _) | (Some(_), Some(_)) => Match::Yes,
    }
}

impl Policy {
    pub fn retention_for(&self, records: &Records) -> Retention {
        self.retention_with(self.periods_for(records))
    }

    /// A run keeps a stored period for good. So one that it gets only because its peer's name cannot
    /// be read just now is applied, but not stored.
    pub fn retention_to_store(&self, records: &Records) -> Retention {
        if records.labels.creator_name != PeerName::Unreadable {
            return self.retention_for(records);
        }
        let labels = Labels { creator_name: PeerName::None, ..records.labels.clone() };
        self.retention_with(self.periods_by(records, &labels))
    }

    fn retention_with(&self, periods: [(Duration, Source<'_>); 4]) -> Retention {
        let [namespace, account, volume, bucket] = periods.map(|it| it.0);
        Retention { namespace, account, volume, bucket, ..self.retention }
    }

    /// Each period at the longest that any run gets, which is that of a run without records.
    pub fn longest_retention(&self) -> Retention {
        self.retention_for(&Records::default())
    }

    /// The run's periods in the order of [`RETAINED_KINDS`], each with the setting that gives it.
    pub fn periods_for(&self, records: &Records) -> [(Duration, Source<'_>); 4] {
        self.periods_by(records, &records.labels)
    }

    fn periods_by(&self, records: &Records, labels: &Labels) -> [(Duration, Source<'_>); 4] {
        let RetentionRules { failed, named, .. } = &self.retention_rules;
        let has_failed = match records.iter().any(|record| record.state == State::Failure) {
            true => Match::Yes,
            false if records.is_empty() || !records.unreadable.is_empty() => Match::Unknown,
            false => Match::No,
        };
        let named = named
            .iter()
            .map(|rule| (rule.matches(labels), rule.periods.all(), Source::Rule(&rule.name)));
        let rules = named.chain([(has_failed, failed.all(), Source::Failed)]);
        let rules = Vec::from_iter(rules.filter(|(applies, ..)| *applies != Match::No));
        std::array::from_fn(|kind| {
            let setting_it = || rules.iter().filter(|(_, periods, _)| periods[kind].is_some());
            let is_replaced = setting_it().map(|(applies, ..)| *applies).min() == Some(Match::Yes);
            let default = (self.retention.of(RETAINED_KINDS[kind]), Source::Default);
            let of_rules = setting_it().filter_map(|(_, periods, by)| Some((periods[kind]?, *by)));
            let candidates = of_rules.chain((!is_replaced).then_some(default));
            candidates.max_by_key(|(period, _)| *period).unwrap_or(default)
        })
    }
}

impl Source<'_> {
    /// The key of the setting, for resources of that kind.
    pub fn key(self, kind: Kind) -> String {
        match self {
            Self::Default => format!("retention.{kind}"),
            Self::Failed => format!("retention.failed.{kind}"),
            Self::Rule(name) => format!("retention.rules.{name}.{kind}"),
        }
    }
}
