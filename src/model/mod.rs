//! Plain data: ids, records and observed resources. Nothing here does I/O or reads a clock.

mod activity;
mod blocker;
mod disk;
mod id;
mod identity;
pub mod journal;
mod kind;
mod marker;
mod names;
mod naming;
mod order;
mod record;
mod records;
mod resource;
pub mod text;

pub use activity::{Activity, PodSighting, PodState, Probe, Reach, Writes};
pub use blocker::Blocker;
pub use disk::{Disk, Space};
pub use id::{DeploymentId, GroupId, OrderId, PeerId, RecordId, ServerName};
pub use identity::{Identity, is_wrong_database};
pub use kind::{ADMIRALTY_DOMAIN, Kind, Location, Place, ResourceId, is_admiraltys};
pub use marker::{KEEP_MARKER, KEEP_NOTE, Marker, MarkerEdit, Marking};
pub use names::Names;
pub use naming::{Attribution, Naming, Pattern, PatternError, WholeName};
pub use order::{ChosenBy, DataWait, Directive, Ending, Order, Release, Signature};
pub use record::{Booking, Execution, Phase, RecordKind, RecordRef, State, Unreadable};
pub use records::{About, Checksum, Fingerprint, Labels, PeerName, Records};
pub use resource::{Carrier, Detail, DiskUser, Inventory, Replication, Resource, Volume};

#[cfg(test)]
mod tests;
