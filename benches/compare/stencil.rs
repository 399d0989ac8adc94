//! Copies Kubernetes objects inside etcd, which is many times faster than creating each through
//! the API server. A copy has the very bytes that the API server stored, but for its name and UIDs.

use std::collections::HashMap;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::bytes::Regex;
use sandbox::{Cluster, in_parallel, new_id};
use serde_json::{Value, json};

/// The most that etcd takes in one transaction.
const OPERATIONS: usize = 128;

/// A key or a value, and where its names and UIDs are.
struct Stored {
    bytes: Vec<u8>,
    blanks: Vec<Range<usize>>,
}

/// Has `make` create the objects of the first name, and copies them for the others. The names must
/// be of one length, because protobuf stores the length of every string.
pub fn multiply(cluster: &Cluster, names: &[&str], make: impl FnOnce(&str)) {
    let (first, others) = names.split_first().expect("there are names");
    let revision =
        call(cluster, "range", json!({ "key": encode("/") }))["header"]["revision"].take();
    make(first);
    let since = json!({
        "key": encode("/registry/"), "range_end": encode("/registry0"), "min_create_revision": revision,
    });
    let blank =
        Regex::new(&format!("{first}|[0-9a-f]{{8}}(-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}")).unwrap();
    let stored = |encoded: &Value| {
        let bytes = BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap();
        Stored { blanks: blank.find_iter(&bytes).map(|found| found.range()).collect(), bytes }
    };
    let created = call(cluster, "range", since);
    let originals: Vec<_> = (created["kvs"].as_array().unwrap().iter())
        .map(|pair| [&pair["key"], &pair["value"]].map(stored))
        .filter(|[key, _]| String::from_utf8_lossy(&key.bytes).contains(first))
        .collect();

    in_parallel(&Vec::from_iter(others.chunks(OPERATIONS / originals.len())), |names| {
        let mut puts = Vec::new();
        for name in *names {
            let mut fillings = HashMap::from([(first.as_bytes(), name.to_string())]);
            for [key, value] in &originals {
                let (key, value) = (key.filled(&mut fillings), value.filled(&mut fillings));
                puts.push(json!({ "request_put": { "key": key, "value": value } }));
            }
        }
        call(cluster, "txn", json!({ "success": puts }));
    });
}

/// Removes namespaces that hold nothing, as the namespace controller would.
pub fn remove_namespaces(cluster: &Cluster, names: &[&str]) {
    let delete = |name| json!({ "request_delete_range": { "key": encode(format!("/registry/namespaces/{name}")) } });
    for names in names.chunks(OPERATIONS) {
        call(cluster, "txn", json!({ "success": Vec::from_iter(names.iter().map(delete)) }));
    }
}

/// Removes every object whose key holds one of these UUIDs.
pub fn remove_all(cluster: &Cluster, names: &[&str]) {
    let all = json!({ "key": encode("/registry/"), "range_end": encode("/registry0"), "keys_only": true });
    let (all, named) = (call(cluster, "range", all), Regex::new(&names.join("|")).unwrap());
    let keys = all["kvs"].as_array().unwrap().iter().map(|pair| pair["key"].as_str().unwrap());
    let keys = keys.filter(|key| named.is_match(&BASE64_STANDARD.decode(key).unwrap()));
    let deletes = Vec::from_iter(keys.map(|key| json!({ "request_delete_range": { "key": key } })));
    for deletes in deletes.chunks(OPERATIONS) {
        call(cluster, "txn", json!({ "success": deletes }));
    }
}

impl Stored {
    /// A UID that has no filling yet gets a new one, so that references between objects still hold.
    fn filled<'a>(&'a self, fillings: &mut HashMap<&'a [u8], String>) -> String {
        let mut copy = self.bytes.clone();
        for blank in &self.blanks {
            let filling = fillings.entry(&self.bytes[blank.clone()]).or_insert_with(new_id);
            copy[blank.clone()].copy_from_slice(filling.as_bytes());
        }
        encode(copy)
    }
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn call(cluster: &Cluster, method: &str, request: Value) -> Value {
    let reply = cluster.etcd.request("POST", &format!("/v3/kv/{method}"), &request);
    assert_eq!(reply.status, 200, "etcd: {}", reply.text());
    reply.json()
}
