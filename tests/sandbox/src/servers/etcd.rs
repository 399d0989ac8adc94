//! The API server's database. Writing to it directly is much faster than going through the API server.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::go_server;
use crate::tools::CURRENT;
use crate::{Client, Process, free_port, scratch};

pub struct Etcd {
    pub url: String,
    client: Client,
    _process: Process,
}

/// Each Kubernetes object as it is stored, by its key.
pub type Objects = BTreeMap<String, Vec<u8>>;

impl Etcd {
    /// The most that etcd takes in one transaction.
    pub const OPERATIONS: usize = 128;

    pub(super) fn start() -> Self {
        let [clients, peers] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let mut etcd = go_server(CURRENT.program("etcd"));
        etcd.arg("--data-dir").arg(scratch("etcd"));
        etcd.args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients]);
        etcd.args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers]);
        etcd.args(["--name=s", &format!("--initial-cluster=s={peers}"), "--unsafe-no-fsync"]);
        etcd.args(["--heartbeat-interval=50", "--election-timeout=250"]);
        let (process, client) = (Process::start(etcd), Client::new(&clients, None));
        process.until("etcd is healthy", || client.get("/health").status == 200);
        Self { url: clients, client, _process: process }
    }

    /// The number that the next write will exceed.
    pub fn revision(&self) -> u64 {
        let reply = self.call("range", json!({ "key": BASE64_STANDARD.encode("/") }));
        reply["header"]["revision"].as_str().unwrap().parse().unwrap()
    }

    /// The keys of the objects that were created or changed after that revision.
    pub fn keys_written_after(&self, revision: u64) -> BTreeSet<String> {
        self.range(json!({ "min_mod_revision": revision + 1, "keys_only": true }))
            .into_keys()
            .collect()
    }

    /// The same with the objects, of which etcd returns at most 4 MiB.
    pub fn written_after(&self, revision: u64) -> Objects {
        self.range(json!({ "min_mod_revision": revision + 1 }))
    }

    pub fn put(&self, objects: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>) {
        self.write(objects.into_iter().map(|(key, value)| {
            let (key, value) = (BASE64_STANDARD.encode(key), BASE64_STANDARD.encode(value));
            json!({ "request_put": { "key": key, "value": value } })
        }));
    }

    pub fn delete(&self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        let delete =
            |key| json!({ "request_delete_range": { "key": BASE64_STANDARD.encode(key) } });
        self.write(keys.into_iter().map(delete));
    }

    fn range(&self, mut request: Value) -> Objects {
        request["key"] = BASE64_STANDARD.encode("/registry/").into();
        request["range_end"] = BASE64_STANDARD.encode("/registry0").into();
        let decode = |it: &Value| BASE64_STANDARD.decode(it.as_str().unwrap_or_default()).unwrap();
        let reply = self.call("range", request);
        let pairs = reply["kvs"].as_array().into_iter().flatten();
        pairs
            .map(|it| (String::from_utf8(decode(&it["key"])).unwrap(), decode(&it["value"])))
            .collect()
    }

    fn write(&self, operations: impl Iterator<Item = Value>) {
        for operations in Vec::from_iter(operations).chunks(Self::OPERATIONS) {
            self.call("txn", json!({ "success": operations }));
        }
    }

    fn call(&self, method: &str, request: Value) -> Value {
        let reply = self.client.request("POST", &format!("/v3/kv/{method}"), &request);
        assert_eq!(reply.status, 200, "etcd: {}", reply.text());
        reply.json()
    }
}
