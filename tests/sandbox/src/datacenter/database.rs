//! What can be done to a site's whole database: a mass write, a profile.

use mongodb::bson::{Document, doc};

use crate::{Site, State, wait};

/// The watchdog's commands, as MongoDB's profiler recorded them.
pub struct Profile(pub Vec<Document>);

impl Profile {
    /// The sum of a counter, such as `nreturned`, `responseLength` or `docsExamined`.
    pub fn sum(&self, counter: &str) -> usize {
        let counts = self.0.iter().filter_map(|command| command.get(counter));
        counts.map(|count| count.as_i64().or(count.as_i32().map(i64::from)).unwrap() as usize).sum()
    }
}

impl Site {
    /// Gives every record on the site this state, as an `updateMany` without its filter would.
    pub fn turn_all(&self, state: State) {
        for collection in ["workflow_execution", "booking"] {
            self.update(collection, doc! {}, doc! { "state": state });
        }
    }

    pub fn insert_many(&self, collection: &str, documents: impl IntoIterator<Item = Document>) {
        wait(self.collection(collection).insert_many(documents)).unwrap();
    }

    /// What the watchdog asks of this database during `work`.
    pub fn profile(&self, work: impl FnOnce()) -> Profile {
        let level =
            |level: i32| wait(self.database.run_command(doc! { "profile": level })).unwrap();
        // The default size would not hold the queries' lists of ids.
        wait(self.database.create_collection("system.profile").capped(true).size(64 << 20))
            .unwrap();
        // MongoDB 8.3 drops an entry that has to wait a millisecond for its lock, as on a busy
        // machine. Earlier versions drop none, and do not know the parameter.
        let patience =
            doc! { "setParameter": 1, "internalQueryGlobalProfilingLockDeadlineMs": 10_000 };
        if let Err(error) = wait(self.database.client().database("admin").run_command(patience)) {
            assert!(error.to_string().contains("unrecognized parameter"), "{error}");
        }
        level(2);
        work();
        level(0);
        let commands = self.find("system.profile", doc! { "appName": "oc-watchdog" });
        wait(self.collection("system.profile").drop()).unwrap();
        assert!(!commands.is_empty(), "the watchdog sent no command");
        Profile(commands)
    }

    /// A `limits.call_timeout` of a few seconds. The journal gets its indexes first, since on a shared
    /// server a first scan's build of them can queue behind other tests' for longer than that.
    pub fn set_short_timeout(&self, timeout: &str) {
        let fields = "outcome group updated_at resource.name booking workflow creator".split(' ');
        let plain = fields.map(|field| doc! { "key": { field: 1 }, "name": format!("{field}_1") });
        let expiry =
            doc! { "key": { "expires_at": 1 }, "name": "expires_at_1", "expireAfterSeconds": 0 };
        let indexes = Vec::from_iter(plain.chain([expiry]));
        let create = doc! { "createIndexes": "oc_watchdog_journal", "indexes": indexes };
        wait(self.database.run_command(create)).unwrap();
        self.set("limits.call_timeout", timeout);
    }
}
