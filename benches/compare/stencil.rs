//! Copies Kubernetes objects inside etcd, which is many times faster than creating each through
//! the API server. A copy has the very bytes that the API server stored, but for its name and UIDs.

use std::collections::HashMap;
use std::ops::Range;

use regex::bytes::Regex;
use sandbox::{Cluster, Etcd, in_parallel, new_id};

/// A key or a value, and where its names and UIDs are.
struct Stored {
    bytes: Vec<u8>,
    blanks: Vec<Range<usize>>,
}

/// Has `make` create the objects of the first name, and copies them for the others. The names must
/// be of one length, because protobuf stores the length of every string.
pub fn multiply(cluster: &Cluster, names: &[&str], make: impl FnOnce(&str)) {
    let (first, others) = names.split_first().expect("there are names");
    let revision = cluster.etcd.revision();
    make(first);
    let blank =
        Regex::new(&format!("{first}|[0-9a-f]{{8}}(-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}")).unwrap();
    let stored = |bytes: Vec<u8>| Stored {
        blanks: blank.find_iter(&bytes).map(|found| found.range()).collect(),
        bytes,
    };
    let written = cluster.etcd.written_after(revision).into_iter();
    let originals = written.filter(|(key, _)| key.contains(first));
    let originals = Vec::from_iter(originals.map(|(key, value)| [key.into(), value].map(stored)));

    in_parallel(&Vec::from_iter(others.chunks(Etcd::OPERATIONS / originals.len())), |names| {
        let mut copies = Vec::new();
        for name in *names {
            let mut fillings = HashMap::from([(first.as_bytes(), name.to_string())]);
            for [key, value] in &originals {
                copies.push((key.filled(&mut fillings), value.filled(&mut fillings)));
            }
        }
        cluster.etcd.put(copies);
    });
}

/// Removes namespaces that hold nothing, as the namespace controller would.
pub fn remove_namespaces(cluster: &Cluster, names: &[&str]) {
    cluster.etcd.delete(names.iter().map(|name| format!("/registry/namespaces/{name}")));
}

/// Removes every object whose key holds one of these UUIDs.
pub fn remove_all(cluster: &Cluster, names: &[&str]) {
    let named = Regex::new(&names.join("|")).unwrap();
    cluster.etcd.delete(
        cluster.etcd.keys_written_after(0).iter().filter(|key| named.is_match(key.as_bytes())),
    );
}

impl Stored {
    /// A UID that has no filling yet gets a new one, so that references between objects still hold.
    fn filled<'a>(&'a self, fillings: &mut HashMap<&'a [u8], String>) -> Vec<u8> {
        let mut copy = self.bytes.clone();
        for blank in &self.blanks {
            let filling = fillings.entry(&self.bytes[blank.clone()]).or_insert_with(new_id);
            copy[blank.clone()].copy_from_slice(filling.as_bytes());
        }
        copy
    }
}
