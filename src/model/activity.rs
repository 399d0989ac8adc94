//! A run's activity: its pods, and what is written to its buckets.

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
    /// Succeeded or Failed.
    Ended,
    /// Pending, and none of its containers has started.
    Waiting,
    /// Running, but a container has exited for good. What still runs is probably a sidecar.
    WorkEnded,
    /// Pending, with a container or an init container that has started.
    Starting,
    /// Its node does not report, so it may well be running.
    Unknown,
    Running,
}

/// The pods of one namespace, represented by one of them: the newest active pod, or else the newest
/// unfinished one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodSighting {
    pub name: String,
    pub state: PodState,
    pub created: Timestamp,
    /// When the namespace's newest pod was created, active or not.
    pub newest: Timestamp,
    /// When a container of any of its pods last ended.
    pub last_end: Option<Timestamp>,
}

/// When a run's buckets were last written: objects, and unfinished uploads with their parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Writes {
    pub latest: Option<Timestamp>,
    /// The latest date that lay in the future. It is kept apart, or it would hide the real writes.
    pub ahead: Option<Timestamp>,
    pub reach: Reach,
}

/// How far a look into a bucket got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    #[default]
    Whole,
    /// It ran out of time, and a scan with more may get through.
    CutShort,
    /// It ran out of all the time that any scan would give it.
    TooLarge,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    pub pod: Probe<PodSighting>,
    /// The name of a bucket of the run that contains an object.
    pub filled_bucket: Probe<String>,
    pub writes: Probe<Writes>,
}

impl<T> Probe<T> {
    pub fn of(read: Result<Option<T>, impl ToString>) -> Self {
        match read {
            Ok(found) => found.map_or(Self::Nothing, Self::Found),
            Err(error) => Self::Failed(error.to_string()),
        }
    }

    /// The result of both looks together.
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (first @ Self::Found(_), _) | (first, Self::NotMade) => first,
            (failed @ Self::Failed(_), Self::Nothing) => failed,
            (_, other) => other,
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
        Self { name, state, created, newest: created, last_end: None }
    }

    pub fn is_active(&self) -> bool {
        self.state > PodState::Waiting
    }

    /// Whether it is active, and not only through a sidecar.
    pub fn is_working(&self) -> bool {
        self.state > PodState::WorkEnded
    }

    pub fn is_unfinished(&self) -> bool {
        self.state != PodState::Ended
    }

    /// The sighting of both's pods together.
    pub fn and(self, other: Self) -> Self {
        let (newest, last_end) = (self.newest.max(other.newest), self.last_end.max(other.last_end));
        let rank = |pod: &Self| {
            (pod.is_working(), pod.is_active(), pod.is_unfinished(), pod.created, pod.state)
        };
        Self { newest, last_end, ..std::cmp::max_by_key(self, other, rank) }
    }
}

impl Writes {
    pub fn add(&mut self, written: Timestamp, now: Timestamp) {
        let latest = if written > now { &mut self.ahead } else { &mut self.latest };
        *latest = Some(written).max(*latest);
    }

    /// The writes to both's buckets together.
    pub fn and(self, other: Self) -> Self {
        Self {
            latest: self.latest.max(other.latest),
            ahead: self.ahead.max(other.ahead),
            reach: self.reach.max(other.reach),
        }
    }

    pub fn dates(&self) -> impl Iterator<Item = Timestamp> + use<> {
        [self.latest, self.ahead].into_iter().flatten()
    }
}

impl fmt::Display for PodSighting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match self.state {
            PodState::Ended => "has ended",
            PodState::Waiting => "is Pending",
            PodState::WorkEnded => "is Running with a container that has exited",
            PodState::Starting => "is Pending with a container that has started",
            PodState::Unknown => "is on a node that does not report",
            PodState::Running => "is Running",
        };
        write!(f, "the pod named {} {state}", self.name)
    }
}

impl Activity {
    /// All that was seen, or `None` for nothing. Unlike the rules, this mentions a pod or an object
    /// however old the booking: a person about to release the run wants to know.
    pub fn describe(&self) -> Option<String> {
        let pod = match &self.pod {
            Probe::Found(pod) => Some(pod.to_string()),
            Probe::Failed(cause) => Some(format!("pods could not be checked: {cause}")),
            Probe::Nothing | Probe::NotMade => None,
        };
        let bucket = match &self.filled_bucket {
            Probe::Found(bucket) => Some(format!("bucket {bucket} contains objects")),
            Probe::Failed(cause) => Some(format!("buckets could not be checked: {cause}")),
            Probe::Nothing | Probe::NotMade => None,
        };
        pod.into_iter().chain(bucket).reduce(|pod, bucket| format!("{pod}; {bucket}"))
    }
}
