//! The faults. The generator waits while one lasts; the daemons do not.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use sandbox::{Site, Watchdog};

pub struct Chaos<'a> {
    site: &'a Site,
    daemons: &'a [Watchdog; 2],
    pub tally: BTreeMap<String, usize>,
}

impl<'a> Chaos<'a> {
    pub fn new(site: &'a Site, daemons: &'a [Watchdog; 2]) -> Self {
        Self { site, daemons, tally: BTreeMap::new() }
    }

    /// Kills or freezes one process for a while, brings it back, and says what it did.
    pub fn strike(&mut self, rng: &mut Rng) -> String {
        let (site, minio) = (self.site, &self.site.storage().server);
        let victims = [
            ("MongoDB", &site.mongo.process),
            ("the API server", &site.cluster.api_server),
            ("MinIO", &minio.process),
            ("daemon 1", &self.daemons[0].process),
            ("daemon 2", &self.daemons[1].process),
        ];
        let (name, process) = rng.choice(victims).expect("there are victims");
        assert_eq!(process.exited(), None, "{name} ended by itself:\n{}", process.stderr());
        let kills = rng.bool();
        // Long enough for a scan to have begun on what has just finished.
        sleep(Duration::from_millis(rng.u64(..2000)));
        process.signal(if kills { "KILL" } else { "STOP" });
        sleep(Duration::from_millis(rng.u64(500..5000)));
        if kills {
            process.restart()
        } else {
            process.signal("CONT")
        }
        site.mongo.until_primary();
        site.cluster.until_ready();
        minio.until_ready();
        let fault = format!("{} {name}", if kills { "kill" } else { "freeze" });
        *self.tally.entry(fault.clone()).or_default() += 1;
        fault
    }
}
