//! The watchdog's own documents, as a scan has read them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Clock, Deadline, Heartbeat, Orders, Restarts, Retention};
use crate::model::journal::Unsettled;
use crate::model::{GroupId, Location, State};

/// The journal is read before anything is listed, so whatever a listing lacks was deleted after
/// its journal entry was made.
#[derive(Debug, Default)]
pub struct Stored {
    pub orders: Orders,
    pub unsettled: BTreeMap<GroupId, Vec<Unsettled>>,
    /// The state of each booking that has an unsettled expiry, by its id as the journal writes it.
    /// They are read apart from their runs, since a scan omits most closed records.
    pub awaited_bookings: BTreeMap<String, State>,
    /// The runs whose Target was deleted so recently that Admiralty may not have restarted yet.
    pub targets_deleted: BTreeSet<GroupId>,
    /// In boxes, since a map leaves half of its room unused.
    pub timers: BTreeMap<GroupId, Box<Timers>>,
    /// The runs whose timers cannot be decoded. Those are dropped, and start again.
    pub damaged: Vec<GroupId>,
    pub heartbeats: BTreeMap<Location, Heartbeat>,
    /// Whether so many runs have no record that this is probably the wrong database.
    pub is_database_suspect: bool,
}

/// All that is stored about when one run is due. A run has these while it is finished, abandoned
/// or released.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timers {
    /// `None` for a run that is only released.
    pub clock: Option<Clock>,
    /// The longest retention that any applying scan has used for the run.
    pub periods: Retention,
    /// Only those at this instance's backends.
    pub deadlines: Vec<Deadline>,
    /// When a bucket that was too large to list may be tried again.
    pub look_again_at: Option<Timestamp>,
    pub restarts: Option<Restarts>,
    /// Whether one of its resources keeps coming back.
    pub has_returned: bool,
}

impl Stored {
    pub fn timers_of(&self, group: &GroupId) -> Option<&Timers> {
        self.timers.get(group).map(Box::as_ref)
    }

    pub fn unsettled_of(&self, group: &GroupId) -> &[Unsettled] {
        self.unsettled.get(group).map_or(&[], Vec::as_slice)
    }
}
