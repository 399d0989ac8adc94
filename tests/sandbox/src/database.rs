//! What can be done to a site's whole database: a mass write, a backup and a restore, a profile.

use std::collections::{BTreeMap, BTreeSet};

use mongodb::bson::{Bson, Document, doc};
use mongodb::error::ErrorKind;

use crate::{Site, State, wait};

const NAMESPACE_EXISTS: i32 = 48;
const DUPLICATE_KEY: i32 = 11000;

/// Every collection's documents.
pub struct Dump(BTreeMap<String, Vec<Document>>);

impl Dump {
    pub fn documents(&self, collection: &str) -> &[Document] {
        self.0.get(collection).map_or(&[], Vec::as_slice)
    }
}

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
            self.update_at_once(collection, true, doc! { "state": state });
        }
    }

    /// Sets the fields wherever the expression holds. The collection is replaced whole, since a scan
    /// can fall in the middle of an `updateMany` and count only some of its groups.
    pub fn update_at_once(&self, collection: &str, chosen: impl Into<Bson>, fields: Document) {
        let updated = doc! { "$mergeObjects": ["$$ROOT", { "$literal": fields }] };
        let each = doc! { "$replaceWith": { "$cond": [chosen.into(), updated, "$$ROOT"] } };
        wait(self.collection(collection).aggregate([each, doc! { "$out": collection }])).unwrap();
    }

    pub fn insert_many(&self, collection: &str, documents: impl IntoIterator<Item = Document>) {
        wait(self.collection(collection).insert_many(documents)).unwrap();
    }

    pub fn dump(&self) -> Dump {
        let names = wait(self.database.list_collection_names()).unwrap();
        Dump(names.into_iter().map(|name| (name.clone(), self.find(&name, doc! {}))).collect())
    }

    /// Replaces the database a collection at a time, as `mongorestore --drop` does, and returns
    /// what was there.
    pub fn restore(&self, dump: &Dump) -> Dump {
        let present = wait(self.database.list_collection_names()).unwrap();
        let mut replaced = BTreeMap::new();
        for name in BTreeSet::from_iter(present.iter().chain(dump.0.keys())) {
            if present.contains(name) {
                replaced.insert(name.clone(), self.take(name));
            }
            if let Some(documents) = dump.0.get(name) {
                self.fill(name, documents);
            }
        }
        Dump(replaced)
    }

    /// Drops a collection. It is renamed first, so that no write falls between the read and the drop.
    fn take(&self, name: &str) -> Vec<Document> {
        let [from, to] = [name, "taken"].map(|name| format!("{}.{name}", self.database.name()));
        self.mongo.admin(doc! { "renameCollection": from, "to": to });
        let documents = self.find("taken", doc! {});
        wait(self.collection("taken").drop()).unwrap();
        documents
    }

    /// A document that a running watchdog has written meanwhile stays.
    fn fill(&self, name: &str, documents: &[Document]) {
        let written = match documents {
            [] => wait(self.database.create_collection(name)),
            _ => wait(self.collection(name).insert_many(documents).ordered(false)).map(drop),
        };
        let Err(error) = written else { return };
        let lost_a_race = match &*error.kind {
            ErrorKind::Command(refusal) => refusal.code == NAMESPACE_EXISTS,
            ErrorKind::InsertMany(refusals) => {
                refusals.write_errors.iter().flatten().all(|one| one.code == DUPLICATE_KEY)
            }
            _ => false,
        };
        assert!(lost_a_race, "cannot restore {name}: {error}");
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
}
