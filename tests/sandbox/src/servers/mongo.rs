//! A mongod, with fail points.

use std::net::TcpStream;
use std::sync::Arc;

use mongodb::bson::{Document, doc};
use tempfile::TempDir;

use super::is_tuned_for_tests;
use crate::process::data_directory;
use crate::tools;
use crate::{Process, Shared, command, free_port, wait};

pub struct Mongo {
    pub process: Process,
    pub port: u16,
    pub url: String,
    pub client: mongodb::Client,
    _data: TempDir,
}

impl Mongo {
    pub fn shared() -> Arc<Self> {
        static SHARED: Shared<Mongo> = Shared::new(60, Mongo::start);
        SHARED.get()
    }

    pub fn start() -> Arc<Self> {
        Self::start_with(&["--wiredTigerCacheSizeGB=0.25"], "directConnection=true").into()
    }

    /// `options` go into the URL.
    pub fn start_with(arguments: &[&str], options: &str) -> Self {
        // Creating a collection or an index waits for the disk, which a busy machine can stall for
        // longer than a call's timeout.
        let (port, data) = (free_port(), data_directory(is_tuned_for_tests()));
        let mut mongod = command(tools::servers().program("mongod"));
        mongod.arg("--dbpath").arg(data.path()).args(["--port", &port.to_string()]);
        mongod.args(["--bind_ip", "127.0.0.1", "--nounixsocket", "--quiet"]);
        mongod.args(["--setParameter", "enableTestCommands=1"]).args(arguments);
        if is_tuned_for_tests() {
            mongod.args(["--setParameter", "diagnosticDataCollectionEnabled=false"]);
            // Every site builds its journal's indexes. By default, a fourth build waits for a turn.
            mongod.args(["--setParameter", "maxNumActiveUserIndexBuilds=100"]);
            // By default, the journal starts with 200 MiB of files.
            mongod.arg("--wiredTigerEngineConfigString=log=(file_max=10MB,prealloc=false)");
        }

        let url = format!("mongodb://127.0.0.1:{port}/?{options}");
        let process = Process::start(mongod);
        let mongo = Self { process, port, client: connect(&url), url, _data: data };
        mongo.until_ready();
        mongo
    }

    /// Makes the sandbox's own calls with another URL, such as one that logs in.
    pub fn reconnect(&mut self, url: String) {
        (self.client, self.url) = (connect(&url), url);
    }

    pub fn restart(&self) {
        self.process.restart();
        self.until_ready();
    }

    pub fn until_ready(&self) {
        self.process.until("mongod answers", || {
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
                && wait(self.client.database("admin").run_command(doc! { "ping": 1 })).is_ok()
        });
    }

    /// A member of a set answers some time before it takes writes.
    pub fn until_primary(&self) {
        self.until_ready();
        self.process.until("mongod is the primary", || {
            self.admin(doc! { "isMaster": 1 }).get_bool("ismaster").unwrap()
        });
    }

    #[track_caller]
    pub fn admin(&self, command: Document) -> Document {
        wait(self.client.database("admin").run_command(command)).unwrap()
    }

    /// Sets the `failCommand` fail point, for the watchdog's connections only. A server has one, so
    /// this is not for the shared server. Returns a function that waits until it has been hit.
    pub fn fail(&self, data: Document) -> impl Fn() {
        self.fail_after(0, data)
    }

    /// The same, but lets the first so many matching commands through.
    pub fn fail_after(&self, skip: i32, mut data: Document) -> impl Fn() {
        data.insert("appName", "oc-watchdog");
        let reply = self.admin(
            doc! { "configureFailPoint": "failCommand", "mode": { "skip": skip }, "data": data },
        );
        let hits =
            reply.get("count").and_then(|count| count.as_i64().or(count.as_i32().map(i64::from)));
        let next = hits.unwrap() + 1;
        move || {
            self.admin(doc! { "waitForFailPoint": "failCommand", "timesEntered": next, "maxTimeMS": 120_000 });
        }
    }

    pub fn heal(&self) {
        self.admin(doc! { "configureFailPoint": "failCommand", "mode": "off" });
    }
}

fn connect(url: &str) -> mongodb::Client {
    wait(async { mongodb::Client::with_uri_str(url).await }).unwrap()
}
