//! The person on call, who makes the records wrong, and puts them right within the wait. That
//! person also gives and clears the keeps.

use std::fmt;
use std::ops::Range;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;
use mongodb::bson::{DateTime, Document, doc};
use sandbox::State::Failure;
use sandbox::{Backup, Site, Watchdog, eventually, in_parallel, wait};
use serde_json::Value;

use crate::DAY;
use crate::script::Group;

const RECORDS: [&str; 2] = ["booking", "workflow_execution"];
/// Long enough for each daemon to have run both scans from start to end.
const TWO_SCANS: Duration = Duration::from_secs(7);

#[derive(Clone, Copy, Debug)]
pub enum Blunder {
    /// A script makes every record FAILURE, a few groups at a time.
    MassWrite,
    /// The same for a few groups, which is too few for the breaker.
    SmallWrite,
    /// `mongorestore --drop` of the last backup.
    Restore,
    /// Of its bookings alone.
    HalfRestore,
    /// A restore, during a pause that the backup does not have.
    RestoreWhilePaused,
    /// A restore while no daemon runs, and then `scan --apply` before they start.
    RestoreUnattended,
}

impl Blunder {
    pub const ALL: [Self; 6] = [
        Self::MassWrite,
        Self::SmallWrite,
        Self::Restore,
        Self::HalfRestore,
        Self::RestoreWhilePaused,
        Self::RestoreUnattended,
    ];
}

pub struct Mistake {
    blunder: Blunder,
    pub lasted: Range<Timestamp>,
    /// While it was being made. A restore leaves each collection empty for a moment.
    pub made: Range<Timestamp>,
    /// How many groups that were still needed had a clock when it was put right.
    marked: usize,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.lasted.end.duration_since(self.lasted.start).as_secs();
        write!(f, "{:?} for {seconds} s: {} needed groups were marked", self.blunder, self.marked)
    }
}

pub struct Operator<'a> {
    site: &'a Site,
    daemons: &'a [Watchdog; 2],
    backup: Backup,
    /// The runs whose keeps were cleared since the backup, and which a restore can so bring back.
    cleared: Vec<String>,
    pub mistakes: Vec<Mistake>,
}

impl<'a> Operator<'a> {
    pub fn new(site: &'a Site, daemons: &'a [Watchdog; 2]) -> Self {
        Self { site, daemons, backup: back_up(site), cleared: Vec::new(), mistakes: Vec::new() }
    }

    pub fn was_wrong_at(&self, time: Timestamp) -> bool {
        self.mistakes.iter().any(|mistake| mistake.lasted.contains(&time))
    }

    pub fn commit(&mut self, blunder: Blunder, groups: &[Group], rng: &mut Rng) {
        let site = self.site;
        let truth = RECORDS.map(|collection| site.find(collection, doc! {}));
        let began = Timestamp::now();
        match blunder {
            Blunder::MassWrite => drop(in_parallel(groups, |group| group.run.turn(Failure))),
            Blunder::SmallWrite => {
                rng.choose_multiple(groups, 8).into_iter().for_each(|group| group.run.turn(Failure))
            }
            Blunder::Restore => site.restore(&self.backup, "*"),
            Blunder::HalfRestore => site.restore(&self.backup, "booking"),
            Blunder::RestoreWhilePaused => {
                self.command("pause --reason restore");
                site.restore(&self.backup, "*");
            }
            Blunder::RestoreUnattended => {
                self.daemons.iter().for_each(|daemon| daemon.process.kill());
                site.restore(&self.backup, "*");
                self.command("scan --apply");
                self.daemons.iter().for_each(|daemon| daemon.process.restart());
            }
        }
        let made = began..Timestamp::now();
        sleep(TWO_SCANS + Duration::from_secs(rng.u64(..5)));
        let marked = groups.iter().filter(|it| it.is_needed() && it.run.clock().is_some()).count();
        RECORDS
            .into_iter()
            .zip(&truth)
            .for_each(|(collection, truth)| self.repair(collection, truth));
        let lasted = began..Timestamp::now();
        assert!(began + DAY > lasted.end, "this machine is too slow to repair {blunder:?} in time");
        self.mistakes.push(Mistake { blunder, lasted, made, marked });

        // The breaker's pause is left to lift by itself.
        if matches!(blunder, Blunder::RestoreWhilePaused) {
            self.command("resume");
        }
        eventually("no pause stands", || self.command("history --limit 1")["pauses"][0].is_null());
        if !self.cleared.is_empty() {
            self.command(&format!("keep --clear {}", self.cleared.join(" ")));
            self.cleared.clear();
        }
        self.backup = back_up(site);
    }

    pub fn keep(&self, id: &str) {
        self.command(&format!("keep {id}"));
    }

    pub fn clear_keep(&mut self, id: &str) {
        self.command(&format!("keep --clear {id}"));
        self.cleared.push(id.to_owned());
    }

    fn repair(&self, collection: &str, truth: &[Document]) {
        let put_back = |record: &Document| doc! { "q": { "_id": record.get("_id") }, "u": record, "upsert": true };
        let repair =
            doc! { "update": collection, "updates": Vec::from_iter(truth.iter().map(put_back)) };
        let reply = wait(self.site.database.run_command(repair)).unwrap();
        assert!(!reply.contains_key("writeErrors"), "{reply}");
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

/// A backup is restored a good part of a [`DAY`] later. The hour by which the watchdog tells an old
/// one is no setting and cannot be scaled down, so the heartbeats in it are made two hours old.
/// The gaps that earlier restores made in this way are left out. All are two hours long, so they
/// would make this one pass for regular downtime.
fn back_up(site: &Site) -> Backup {
    let backup = site.back_up();
    let path = site.file_in(&backup, "oc_watchdog_retention");
    let stored = std::fs::read(&path).expect("the backup has the deadlines");
    let (mut rest, mut aged, mut heartbeats) = (&stored[..], Vec::new(), 0);
    while !rest.is_empty() {
        let mut document = Document::from_reader(&mut rest).expect("the backup is BSON");
        // The second is the name that 0.3 uses.
        for field in ["read_at", "last_at"] {
            if let Ok(at) = document.get_datetime_mut(field) {
                *at = DateTime::from_millis(at.timestamp_millis() - 7_200_000);
                heartbeats += 1;
            }
        }
        if let Ok(gaps) = document.get_array_mut("gaps") {
            gaps.clear();
        }
        document.to_writer(&mut aged).expect("a document can be written");
    }
    assert!(heartbeats > 0, "the backup has no heartbeat");
    std::fs::write(path, aged).expect("the backup can be written");
    backup
}
