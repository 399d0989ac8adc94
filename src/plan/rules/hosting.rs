//! This peer may delete a bucket only if the run booked storage on this peer.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::model::{Booking, PeerId, RecordId, Records};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Hosting {
    Here,
    NotHere,
    /// It booked storage somewhere, and the local peer is not known.
    PeerUnknown,
}

/// What the database and the settings say about this peer.
#[derive(Clone, Debug, Default)]
pub struct Site {
    pub local_peer: Option<PeerId>,
    pub storage_types: Vec<i64>,
    /// The booked resource ids that name a storage document.
    pub storage_resources: BTreeSet<RecordId>,
}

impl Site {
    pub fn is_storage(&self, booking: &Booking) -> bool {
        booking.resource_type.is_some_and(|kind| self.storage_types.contains(&kind))
            || booking.resource_id.as_ref().is_some_and(|id| self.storage_resources.contains(id))
    }

    pub fn hosting(&self, records: &Records) -> Hosting {
        let mut storage = records.bookings.iter().filter(|booking| self.is_storage(booking));
        match &self.local_peer {
            None if storage.next().is_some() => Hosting::PeerUnknown,
            Some(local) if storage.any(|booking| booking.destination.as_ref() == Some(local)) => {
                Hosting::Here
            }
            _ => Hosting::NotHere,
        }
    }
}
