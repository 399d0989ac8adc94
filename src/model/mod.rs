//! Plain data: ids, records and observed resources. Nothing here does I/O or reads a clock.

mod activity;
mod id;
pub mod journal;
mod marker;
mod naming;
mod record;
mod resource;
pub mod text;

pub use activity::{Activity, PodSighting, Probe};
pub use id::{GroupId, PeerId, RecordId, ServerName};
pub use marker::{KEEP_MARKER, Marker};
pub use naming::{Attribution, Naming, Pattern};
pub use record::{Booking, Execution, Phase, RecordKind, RecordRef, Records, State, Unreadable};
pub use resource::{
    ADMIRALTY_DOMAIN, Blocker, Carrier, Detail, Inventory, Kind, Resource, ResourceId, Volume,
};

#[cfg(test)]
mod tests;
