//! What was seen when a group was checked for signs of life.

use std::fmt;

use jiff::Timestamp;

/// The result of looking for something. Absent, failed and not looked for are three things.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Probe<T> {
    #[default]
    NotMade,
    Failed(String),
    Nothing,
    Found(T),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PodState {
    /// It has ended, or none of its containers has started.
    Idle,
    /// Pending, with a container or an init container that has started.
    Starting,
    /// Its node does not report, so it may well be running.
    Unknown,
    Running,
}

/// The pods of one namespace, told by one of them: the newest active pod if there is any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodSighting {
    pub name: String,
    pub state: PodState,
    pub created: Timestamp,
    /// When the namespace's newest pod was created, active or not.
    pub newest: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    pub pod: Probe<PodSighting>,
    /// The name of a bucket of the group that holds an object.
    pub filled_bucket: Probe<String>,
}

impl<T> Probe<T> {
    pub fn of(read: Result<Option<T>, impl ToString>) -> Self {
        match read {
            Ok(found) => found.map_or(Self::Nothing, Self::Found),
            Err(error) => Self::Failed(error.to_string()),
        }
    }

    pub fn found(&self) -> Option<&T> {
        match self {
            Self::Found(found) => Some(found),
            Self::NotMade | Self::Failed(_) | Self::Nothing => None,
        }
    }
}

impl PodSighting {
    pub fn of_one(name: String, state: PodState, created: Timestamp) -> Self {
        Self { name, state, created, newest: created }
    }

    pub fn is_active(&self) -> bool {
        self.state != PodState::Idle
    }

    /// The sighting of both's pods together.
    pub fn and(self, other: Self) -> Self {
        let newest = self.newest.max(other.newest);
        let rank = |pod: &Self| (pod.is_active(), pod.created, pod.state);
        Self { newest, ..std::cmp::max_by_key(self, other, rank) }
    }
}

impl fmt::Display for PodSighting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match self.state {
            PodState::Idle => "exists but is not Running",
            PodState::Starting => "is Pending with a container that has started",
            PodState::Unknown => "is on a node that does not report",
            PodState::Running => "is Running",
        };
        write!(f, "pod {} {state}", self.name)
    }
}

impl Activity {
    /// All that was seen, or `None` for nothing. Unlike the rules, this mentions a pod or an object
    /// however old the booking: a person about to release the group wants to know.
    pub fn describe(&self) -> Option<String> {
        let pod = match &self.pod {
            Probe::Found(pod) => Some(pod.to_string()),
            Probe::Failed(cause) => Some(format!("pods could not be checked: {cause}")),
            Probe::Nothing | Probe::NotMade => None,
        };
        let bucket = match &self.filled_bucket {
            Probe::Found(bucket) => Some(format!("bucket {bucket} holds objects")),
            Probe::Failed(cause) => Some(format!("buckets could not be checked: {cause}")),
            Probe::Nothing | Probe::NotMade => None,
        };
        pod.into_iter().chain(bucket).reduce(|pod, bucket| format!("{pod}; {bucket}"))
    }
}
