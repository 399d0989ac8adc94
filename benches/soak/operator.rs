//! The person on call, who makes the records wrong, puts them right, and ends the pauses.

use std::collections::{BTreeMap, BTreeSet};
use std::thread::sleep;
use std::time::Duration;

use mongodb::bson::{Document, doc};
use sandbox::State::{Failure, Started};
use sandbox::{Dump, Site, eventually, wait};
use serde_json::Value;

use crate::script::Group;

const RECORDS: [&str; 2] = ["booking", "workflow_execution"];
/// Long enough for each daemon to have run both scans from start to end.
const TWO_SCANS: Duration = Duration::from_secs(7);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blunder {
    /// Every record becomes FAILURE, and is repaired.
    MassWrite,
    /// The database goes back a few waves, and the records are repaired.
    Restore,
    /// Every running record becomes FAILURE, and the site is resumed with no repair.
    MassWriteUnrepaired,
    /// As a restore, during a pause that the backup does not have.
    RestoreWhilePaused,
}

impl Blunder {
    pub const ALL: [Self; 4] =
        [Self::MassWrite, Self::Restore, Self::MassWriteUnrepaired, Self::RestoreWhilePaused];
}

pub struct Operator<'a> {
    site: &'a Site,
    backup: Dump,
    /// The ids of the breaker's pauses so far.
    trips: BTreeSet<String>,
    /// The journal's entries as each restore found them.
    pub erased: Vec<Document>,
    /// Whether the breaker tripped, for each time that a blunder was made.
    pub blunders: BTreeMap<Blunder, Vec<bool>>,
    pub false_alarms: usize,
}

impl<'a> Operator<'a> {
    pub fn new(site: &'a Site) -> Self {
        let (trips, erased, blunders) = Default::default();
        Self { site, backup: site.dump(), trips, erased, blunders, false_alarms: 0 }
    }

    /// Nothing is wrong with the records, so a trip since the last look had no cause.
    pub fn look_in(&mut self) {
        self.false_alarms += usize::from(self.resume());
    }

    pub fn commit(&mut self, blunder: Blunder, groups: &mut [Group]) {
        match blunder {
            Blunder::MassWrite => {
                let truth = self.site.dump();
                self.site.turn_all(Failure);
                self.repair_later(&truth);
            }
            Blunder::MassWriteUnrepaired => {
                for collection in RECORDS {
                    self.site.update(
                        collection,
                        doc! { "state": Started },
                        doc! { "state": Failure },
                    );
                }
                groups.iter_mut().for_each(Group::note_that_running_records_failed);
            }
            Blunder::Restore => self.restore(),
            Blunder::RestoreWhilePaused => {
                self.command("pause --reason restore");
                sleep(TWO_SCANS);
                self.restore();
            }
        }
        sleep(TWO_SCANS);
        let tripped = self.resume();
        self.blunders.entry(blunder).or_default().push(tripped);
        self.backup = self.site.dump();
    }

    fn restore(&mut self) {
        let truth = self.site.restore(&self.backup);
        self.erased.extend_from_slice(truth.documents("oc_watchdog_journal"));
        self.repair_later(&truth);
    }

    /// Gives the daemons time to act on the wrong records, and then writes the true ones back.
    fn repair_later(&self, truth: &Dump) {
        sleep(TWO_SCANS);
        for collection in RECORDS {
            let put_back = |record: &Document| doc! { "q": { "_id": record.get("_id") }, "u": record, "upsert": true };
            let updates = Vec::from_iter(truth.documents(collection).iter().map(put_back));
            let repair = doc! { "update": collection, "updates": updates };
            let reply = wait(self.site.database.run_command(repair)).unwrap();
            assert!(!reply.contains_key("writeErrors"), "{reply}");
        }
    }

    /// Ends any pause, and says whether the breaker has tripped since the last call.
    fn resume(&mut self) -> bool {
        let history = self.command("history --since 2m --limit 100000");
        if history["pauses"][0].is_object() {
            self.command("resume");
        }
        let orders = history["orders"].as_array().expect("history lists orders").iter();
        let trips = orders.filter(|order| order["kind"] == "pause" && order["by"] == "the breaker");
        let known = self.trips.len();
        self.trips.extend(trips.map(|order| order["id"].to_string()));
        self.trips.len() > known
    }

    /// A server that has just come back may miss the soak's short deadline, so this tries again.
    fn command(&self, arguments: &str) -> Value {
        let mut outcome = self.site.json(arguments);
        eventually(arguments, || {
            if outcome.code == Some(1) {
                outcome = self.site.json(arguments);
            }
            outcome.code != Some(1)
        });
        outcome.exits(0).json()
    }
}
