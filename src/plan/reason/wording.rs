//! Each reason as a sentence, and as JSON.

use std::fmt;

use serde::{Serialize, Serializer, ser::SerializeStruct};

use super::{Flaw, Reason, Use};
use crate::model::text::time;
use crate::model::{DiskUser, KEEP_MARKER};

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Live(holders) => write!(f, "live: {holders}"),
            Self::Stale(holders) => write!(f, "stale: {holders}"),
            Self::Unclaimed => f.write_str("unclaimed: no booking or execution has this id"),
            Self::UnreadableRecord(record) => record.fmt(f),
            Self::NoStartDate(record) => {
                write!(f, "{record} with no usable start date, so it is never overdue or stale")
            }
            Self::Overrunning(record) => write!(f, "an earlier step may still be running: {record}"),
            Self::SignsOfLife(sign) => write!(f, "it seems to have started: {sign}"),
            Self::LifeUnchecked(cause) => write!(f, "its activity could not be checked: {cause}"),
            Self::WarmingUp => {
                f.write_str("the watchdog connected to MongoDB less than bookings.start_grace ago")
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
                write!(f, "in use: {pod}, although the run should be over; ")?;
                f.write_str("the run is deleted at its deadline even if this pod has not ended")
            }
            Self::InUse { by: Use::Activity(at), .. } => {
                write!(f, "in use: still active at {}, although the run should be over", time(*at))
            }
            Self::Booked { .. } => f.write_str("waiting for its booked time to end"),
            Self::Retained { of, is_warning: false, .. } => {
                write!(f, "waiting for the {of} retention period to end")
            }
            Self::Retained { is_warning: true, .. } => {
                f.write_str("waiting for its warning period to end")
            }
            Self::AwaitingExpiry => {
                f.write_str("a booking is overdue, and a bookings scan will expire it")
            }
            Self::TooLarge => f.write_str(
                "the bucket is too large to check for recent writes within one scan",
            ),
            Self::Paused(order) => write!(f, "paused {order}"),
            Self::KeepOrder(order) => write!(f, "kept {order}"),
            Self::NotInPlan => {
                f.write_str("it is not in the saved plan, or it or the run's records have changed since")
            }
            Self::LeftToProvisioner(name) => write!(f, "waiting for provisioner {name} to erase it"),
            Self::CapReached => f.write_str("this scan has reached its limit, so a later scan does it"),
            Self::BackingOff { until, cause } => {
                write!(f, "next try after {}: {cause}", time(*until))
            }
            Self::LookAlike => {
                f.write_str("its name or policy contains the run's id but does not match the naming rules, so it is not deleted")
            }
            Self::ForeignVolume { can_be_released: true } => f.write_str(
                "a provisioner made it for the run with the policy Retain, and volumes.erase_retained is off or does not apply yet",
            ),
            Self::ForeignVolume { can_be_released: false } => f.write_str(
                "the run used it, but it was not made for the run; if nobody needs it, delete it with kubectl",
            ),
            Self::Restarting(times) => write!(
                f,
                "its deadline has started again {times} times, because its records changed, its keep or marker came and went, or the watchdog was down"
            ),
            Self::ComesBack { resource, times } => write!(
                f,
                "{resource} was deleted {times} times, and something keeps creating it again"
            ),
            Self::SharedDisk { volume, with } => match &**with {
                DiskUser::Volume(other) => {
                    write!(f, "volume {volume} has the same disk as volume {other}")
                }
                DiskUser::Claim { namespace, name } => {
                    write!(f, "volume {volume} is also named by claim {namespace}/{name}")
                }
                DiskUser::Run(run) => write!(f, "volume {volume} is named for another run, {run}"),
            },
            Self::NotHostedHere => f.write_str("the run has no storage booking on this peer"),
            Self::PeerUnknown => f.write_str("the local peer is not known; set peer.id"),
            Self::NodeReady => f.write_str(
                "the node is Ready until Admiralty's agent restarts; if it stays so, run \
                 `kubectl rollout restart deployment -n admiralty -l component=controller-manager`",
            ),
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
                "the run is in use again or its records changed, so its release is cancelled",
            ),
            Self::WithNamespace => f.write_str("deleted together with its namespace"),
            Self::ProxyPodRemains(name) => {
                write!(f, "waiting for Admiralty to remove the delegate of proxy pod {name}")
            }
            Self::AgentRestarting => f.write_str("waiting for Admiralty's agent to restart"),
            Self::TargetRemains(name) => write!(f, "waiting for target {name} to be deleted"),
            Self::ClaimRemains(name) => write!(f, "waiting for claim {name} to be deleted"),
            Self::Terminating { since } => write!(f, "terminating since {}", time(*since)),
            Self::Stuck { since, blockers } => {
                write!(f, "stuck terminating since {}", time(*since))?;
                blockers.iter().try_for_each(|blocker| write!(f, "; {blocker}"))
            }
            Self::Changed => {
                f.write_str("it or its namespace changed since it was read; the next scan decides")
            }
            Self::RecordsChanged => f.write_str(
                "the run's records changed since they were read; the next scan decides",
            ),
            Self::InProgress => f.write_str("the daemon's other scan is deleting this run"),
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
