//! Why something was not done. Logs, tables, JSON, metrics and the page all print this one value,
//! and `docs/runbook.md` has an entry for each code.

use std::fmt;

use jiff::Timestamp;
use serde::{Serialize, Serializer, ser::SerializeStruct};
use strum::{IntoStaticStr, VariantNames};

use super::{Holders, Sign};
use crate::model::text::time;
use crate::model::{Blocker, KEEP_MARKER, Kind, PodSighting, RecordRef, Signature, Unreadable};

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
        /// Whether the period counts from the end of an absence, and not from the group's clock.
        after_absence: bool,
    },
    TooLarge,
    // The operator's brakes.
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
    ForeignVolume,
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
    TargetRemains(String),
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

/// What shows a Finished group to be in use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Use {
    Pod(PodSighting),
    /// Other work, last seen at that time, which has gone on for longer than `retention.in_use`.
    Work(Timestamp),
}

/// What is wrong with a keep marker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flaw {
    Key(String),
    Value(String),
}

/// What becomes of a write that a reason stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Kept,
    /// There was no room or time for it in this scan.
    Deferred,
    /// The server protects it.
    Blocked,
    /// It, or what justified it, changed since it was read.
    Superseded,
    Failed,
}

/// How much a reason concerns the operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Concern {
    /// The ordinary course of things, and not worth a mention of its own.
    None,
    /// Worth knowing. It ends by itself, or a person asked for it.
    Mention,
    /// A person should look: it will not end well by itself, and nobody asked for it.
    Attention,
}

impl Reason {
    pub fn code(&self) -> &'static str {
        self.into()
    }

    /// Every reason's row: its effect, its concern, and the time at which it lapses by itself.
    fn nature(&self) -> (Effect, Concern, Option<Timestamp>) {
        use Concern::{Attention, Mention};
        use Effect::{Blocked, Deferred, Failed, Kept, Superseded};
        match self {
            Self::Live(_)
            | Self::WithNamespace
            | Self::ClaimRemains(_)
            | Self::LeftToProvisioner(_)
            | Self::Terminating { .. } => (Kept, Concern::None, None),
            Self::Overrunning(_)
            | Self::SignsOfLife(_)
            | Self::WarmingUp
            | Self::NotInPlan
            | Self::TargetRemains(_) => (Kept, Mention, None),
            Self::Paused(order) | Self::KeepOrder(order) => (Kept, Mention, order.until),
            Self::KeepMarker { until, .. } => (Kept, Mention, *until),
            Self::Booked { until } | Self::Retained { until, .. } => (Kept, Mention, Some(*until)),
            Self::InUse { until, .. } | Self::BackingOff { until, .. } => {
                (Kept, Attention, Some(*until))
            }
            Self::Stale(_)
            | Self::Unclaimed
            | Self::UnreadableRecord(_)
            | Self::NoStartDate(_)
            | Self::LifeUnchecked(_)
            | Self::MalformedMarker { .. }
            | Self::LookAlike
            | Self::ForeignVolume
            | Self::NotHostedHere
            | Self::PeerUnknown
            | Self::NodeReady
            | Self::TooLarge
            | Self::Stuck { .. } => (Kept, Attention, None),
            Self::CapReached => (Deferred, Mention, None),
            Self::InProgress | Self::Interrupted => (Deferred, Concern::None, None),
            Self::Replicated
            | Self::SiteReplicated(_)
            | Self::ObjectsLocked(_)
            | Self::DeleteDenied => (Blocked, Attention, None),
            Self::Changed | Self::RecordsChanged | Self::ReleaseLapsed => {
                (Superseded, Mention, None)
            }
            Self::ReadFailed(_) | Self::Failed(_) => (Failed, Attention, None),
        }
    }

    pub fn effect(&self) -> Effect {
        self.nature().0
    }

    /// Whether it is the ordinary course of things, and not worth a mention of its own.
    pub fn is_passing(&self) -> bool {
        self.nature().1 == Concern::None
    }

    /// Whether it is the plain wait that every Finished group has.
    pub fn is_waiting(&self) -> bool {
        matches!(self, Self::Booked { .. } | Self::Retained { .. })
    }

    /// Whether a person should look at it.
    pub fn needs_attention(&self) -> bool {
        self.nature().1 == Concern::Attention
    }

    /// The time at which it lapses by itself.
    pub fn until(&self) -> Option<Timestamp> {
        self.nature().2
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Live(holders) => write!(f, "live: {holders}"),
            Self::Stale(holders) => write!(f, "stale: {holders}"),
            Self::Unclaimed => f.write_str("unclaimed: no booking or execution has this id"),
            Self::UnreadableRecord(record) => record.fmt(f),
            Self::NoStartDate(record) => {
                write!(f, "{record} with no usable start date, so it is never overdue")
            }
            Self::Overrunning(record) => write!(f, "an earlier step may be overrunning: {record}"),
            Self::SignsOfLife(sign) => write!(f, "signs of life: {sign}"),
            Self::LifeUnchecked(cause) => write!(f, "signs of life could not be checked: {cause}"),
            Self::WarmingUp => {
                f.write_str("MongoDB has been reachable for less than bookings.start_grace")
            }
            Self::KeepMarker { on, name, until } => {
                write!(f, "keep marker on {on} {name}")?;
                until.map_or(Ok(()), |until| write!(f, " until {}", time(until)))
            }
            Self::MalformedMarker { on, name, flaw: Flaw::Value(value) } => write!(
                f,
                "keep marker on {on} {name} is {value:?}, which is not true, false, a date or a time"
            ),
            Self::MalformedMarker { on, name, flaw: Flaw::Key(key) } => {
                write!(
                    f,
                    "keep marker on {on} {name} has the key {key:?}, which should be {KEEP_MARKER}"
                )
            }
            Self::InUse { by: Use::Pod(pod), .. } => {
                write!(f, "in use: {pod}, although the records are closed")
            }
            Self::InUse { by: Use::Work(at), .. } => {
                write!(f, "in use: still at work at {}, although the records are closed", time(*at))
            }
            Self::Booked { .. } => f.write_str("waits for the end of its booked time"),
            Self::Retained { of, after_absence: false, .. } => {
                write!(f, "waits for retention.{of}")
            }
            Self::Retained { of, after_absence: true, .. } => {
                write!(
                    f,
                    "waits for retention.{of} again, after a restore or a time with no daemon"
                )
            }
            Self::TooLarge => f.write_str(
                "the bucket is too large to list within a scan, so it may still be written",
            ),
            Self::Paused(order) => write!(f, "paused {order}"),
            Self::KeepOrder(order) => write!(f, "kept {order}"),
            Self::NotInPlan => {
                f.write_str("not in the saved plan, or it or its group's records changed since")
            }
            Self::LeftToProvisioner(name) => write!(f, "waits for provisioner {name} to erase it"),
            Self::CapReached => f.write_str("this scan's cap is used up; it waits for the next"),
            Self::BackingOff { until, cause } => {
                write!(f, "next try after {}: {cause}", time(*until))
            }
            Self::LookAlike => {
                f.write_str("look-alike: it mentions the group but is not the group's by the rules")
            }
            Self::ForeignVolume => {
                f.write_str("claimed from the namespace, but not named for the group")
            }
            Self::NotHostedHere => f.write_str("the group has no storage booking on this peer"),
            Self::PeerUnknown => f.write_str("the local peer is not known; set peer.id"),
            Self::NodeReady => f.write_str("the node is Ready"),
            Self::Replicated => f.write_str("the bucket is replicated"),
            Self::SiteReplicated(bucket) => write!(
                f,
                "site replication would delete it on every site; if that is right, \
                 `mc rm --recursive --force --versions ALIAS/{bucket} && mc rb ALIAS/{bucket}`"
            ),
            Self::ObjectsLocked(count) => {
                write!(f, "object versions under legal hold or retention: {count}")
            }
            Self::DeleteDenied => f.write_str(
                "the user's policy does not allow deleting the bucket, so it is not emptied",
            ),
            Self::ReleaseLapsed => f.write_str(
                "the group is in use again or its records changed, so its release has lapsed",
            ),
            Self::WithNamespace => f.write_str("goes with its namespace"),
            Self::TargetRemains(name) => write!(f, "waits for target {name} to go"),
            Self::ClaimRemains(name) => write!(f, "waits for claim {name} to go"),
            Self::Terminating { since } => write!(f, "terminating since {}", time(*since)),
            Self::Stuck { since, blockers } => {
                write!(f, "stuck terminating since {}", time(*since))?;
                blockers.iter().try_for_each(|blocker| write!(f, "; {blocker}"))
            }
            Self::Changed => {
                f.write_str("it or its namespace changed since it was read; the next scan decides")
            }
            Self::RecordsChanged => f.write_str(
                "the group's records changed since they were read; the next scan decides",
            ),
            Self::InProgress => f.write_str("the other scan is tearing this group down"),
            Self::Interrupted => f.write_str("the scan was stopped or ran out of time"),
            Self::ReadFailed(cause) => write!(f, "a read that it depends on failed: {cause}"),
            Self::Failed(cause) => f.write_str(cause),
        }
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut reason = serializer.serialize_struct("Reason", 3)?;
        reason.serialize_field("code", self.code())?;
        reason.serialize_field("message", &self.to_string())?;
        reason.serialize_field("until", &self.until())?;
        reason.end()
    }
}
