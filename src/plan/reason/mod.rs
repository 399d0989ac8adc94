//! Why something was not done. Logs, tables, JSON, metrics and the page all print this one value,
//! and `docs/runbook.md` has an entry for each code.

mod details;
mod remedy;
mod table;
mod wording;

use jiff::Timestamp;
use strum::{IntoStaticStr, VariantNames};

pub use self::details::{Flaw, Holders, Sign, Use};
pub use self::remedy::Choice;
use crate::model::{Blocker, DiskUser, Kind, RecordRef, Signature, Unreadable};

#[derive(Clone, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    // The verdict.
    Live(Holders),
    Stale(Holders),
    Unclaimed,
    UnreadableRecord(Unreadable),
    // Expiry.
    NoStartDate(RecordRef),
    Overrunning(RecordRef),
    SignsOfLife(Sign),
    LifeUnchecked(String),
    WarmingUp,
    AwaitingExpiry,
    // The wait.
    InUse {
        by: Use,
        until: Timestamp,
    },
    Booked {
        until: Timestamp,
    },
    Retained {
        of: Kind,
        until: Timestamp,
        /// Whether retention has ended, or ends sooner, and this is the warning period.
        is_warning: bool,
    },
    TooLarge,
    /// With how often the deadlines have started again.
    Restarting(u32),
    ComesBack {
        resource: String,
        times: u32,
    },
    // What an operator has set to prevent deletion.
    Paused(Signature),
    KeepOrder(Signature),
    NotInPlan,
    KeepMarker {
        on: Kind,
        name: String,
        until: Option<Timestamp>,
    },
    MalformedMarker {
        on: Kind,
        name: String,
        flaw: Flaw,
    },
    CapReached,
    BackingOff {
        until: Timestamp,
        cause: String,
    },
    // What the resource is.
    LookAlike,
    ForeignVolume {
        /// Whether `release --with-volumes` covers it.
        can_be_released: bool,
    },
    SharedDisk {
        volume: String,
        with: Box<DiskUser>,
    },
    NotHostedHere,
    PeerUnknown,
    NodeReady,
    Replicated,
    /// With the bucket's name.
    SiteReplicated(String),
    ObjectsLocked(usize),
    DeleteDenied,
    // What it waits for.
    WithNamespace,
    ProxyPodRemains(String),
    TargetRemains(String),
    AgentRestarting,
    ClaimRemains(String),
    LeftToProvisioner(String),
    Terminating {
        since: Timestamp,
    },
    Stuck {
        since: Timestamp,
        blockers: Vec<Blocker>,
    },
    // What happened on the way.
    Changed,
    RecordsChanged,
    ReleaseLapsed,
    InProgress,
    Interrupted,
    ReadFailed(String),
    Failed(String),
}

impl Reason {
    pub fn code(&self) -> &'static str {
        self.into()
    }

    /// Whether it is the plain wait that every finished run has.
    pub fn is_waiting(&self) -> bool {
        matches!(self, Self::Booked { .. } | Self::Retained { .. })
    }

    /// Whether a person has asked to keep it, by an order or a marker.
    pub fn is_keep(&self) -> bool {
        matches!(self, Self::KeepOrder(_) | Self::KeepMarker { .. } | Self::MalformedMarker { .. })
    }

    /// The time at which it ends by itself. A reason without one leaves its resource no deadline.
    pub fn until(&self) -> Option<Timestamp> {
        match self {
            Self::Paused(order) | Self::KeepOrder(order) => order.until,
            Self::KeepMarker { until, .. } => *until,
            Self::InUse { until, .. }
            | Self::Booked { until }
            | Self::Retained { until, .. }
            | Self::BackingOff { until, .. } => Some(*until),
            _ => None,
        }
    }
}
