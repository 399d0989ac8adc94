//! What some reasons carry with them.

use std::fmt;

use jiff::Timestamp;

use crate::model::{PodSighting, RecordRef};

/// The records that keep a run live: the first few, and how many there are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holders {
    pub first: Vec<RecordRef>,
    pub count: usize,
}

impl Holders {
    const NAMED: usize = 3;

    pub(in crate::plan) fn of(mut records: Vec<RecordRef>) -> Self {
        let count = records.len();
        records.sort_unstable();
        records.truncate(Self::NAMED);
        records.shrink_to_fit();
        Self { first: records, count }
    }
}

impl fmt::Display for Holders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named: Vec<_> = self.first.iter().map(ToString::to_string).collect();
        f.write_str(&named.join(", "))?;
        match self.count - named.len() {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

/// What shows that a run launched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sign {
    ActivePod(PodSighting),
    Pod(String),
    Objects(String),
}

impl fmt::Display for Sign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ActivePod(pod) => pod.fmt(f),
            Self::Pod(pod) => write!(f, "pod {pod} exists and the booking has not ended"),
            Self::Objects(bucket) => {
                write!(f, "bucket {bucket} contains objects and the booking has not ended")
            }
        }
    }
}

/// What shows a finished run to be in use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Use {
    Pod(PodSighting),
    /// Other activity, last seen at that time, which has continued for longer than
    /// `retention.in_use`.
    Activity(Timestamp),
}

/// What is wrong with a keep marker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flaw {
    Key(String),
    Value(String),
}
