//! A mongod, with fail points.

use std::net::TcpStream;
use std::sync::{Arc, LazyLock};

use mongodb::bson::{Document, doc};

use crate::tools;
use crate::{Process, command, free_port, scratch, wait};

pub struct Mongo {
    pub process: Process,
    pub port: u16,
    pub url: String,
    pub client: mongodb::Client,
}

impl Mongo {
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Mongo>> = LazyLock::new(Mongo::start);
        Arc::clone(&SHARED)
    }

    pub fn start() -> Arc<Self> {
        Self::start_with(&["--wiredTigerCacheSizeGB=0.25"], "directConnection=true").into()
    }

    /// `options` go into the URL.
    pub fn start_with(arguments: &[&str], options: &str) -> Self {
        let port = free_port();
        let mut mongod = command(tools::servers().program("mongod"));
        mongod.arg("--dbpath").arg(scratch("mongo")).args(["--port", &port.to_string()]);
        mongod.args(["--bind_ip", "127.0.0.1", "--nounixsocket", "--quiet"]);
        mongod.args(["--setParameter", "enableTestCommands=1"]).args(arguments);

        let url = format!("mongodb://127.0.0.1:{port}/?{options}");
        let mongo = Self { process: Process::start(mongod), port, client: connect(&url), url };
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
