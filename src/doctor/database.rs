//! MongoDB: the connection, the clock, rights, the shape of the records, the local peer, indexes.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::findings::{Findings, Level, joined};
use crate::backend::mongo::{Sample, Store};
use crate::config::Settings;
use crate::model::RecordKind;
use crate::model::text::counted;
use crate::scan::{Engine, site, skew};

const GRANT: &str = "grant the role in deploy/mongo-role.json";

/// Returns the store if records can be read from it.
pub(super) async fn examine(
    engine: &Engine,
    create_indexes: bool,
    findings: &mut Findings,
) -> Option<Store> {
    let settings = &engine.settings;
    let connect = async {
        let store = engine.connections.store().await?;
        store.time().await.map(|time| (store, time))
    };
    let (store, time) = findings.need(
        Level::Failure,
        "mongo.connection",
        connect.await,
        "check mongo.url, and that MongoDB is up",
    )?;
    findings.ok("mongo.connection", format!("connected to database {}", settings.mongo.database));
    match skew(Timestamp::now(), time) {
        Some(skew) => findings.warn("mongo.clock", skew, "run NTP on both hosts"),
        None => findings.ok("mongo.clock", "this host and MongoDB agree on the time"),
    }
    if !store.unknown_options.is_empty() {
        let message =
            format!("unknown options have no effect: {}", joined(&*store.unknown_options));
        findings.warn("mongo.url", message, "correct them, if they are misspelt");
    }
    majority(&store, findings).await;
    rights(&store, settings, findings).await;

    let remedy = "correct the setting that it names, or the login in mongo.url";
    findings.need(
        Level::Failure,
        "mongo.collections",
        store.require_collections().await,
        remedy,
    )?;
    collections(&store, settings, findings).await;
    let mut samples = Vec::new();
    for kind in [RecordKind::Booking, RecordKind::Execution] {
        if let Some(sample) = findings.need(
            Level::Failure,
            &format!("records.{kind}s"),
            store.sample(kind).await,
            GRANT,
        )? {
            records(kind, &sample, findings);
            if kind == RecordKind::Booking && settings.minio.is_empty() {
                unswept_storage(&store, settings, &sample, findings).await;
            }
            samples.push(sample);
        }
    }
    labels(settings, &samples, findings);
    peer(&store, settings, findings).await;
    indexes(&store, create_indexes, findings).await;
    Some(store)
}

async fn majority(store: &Store, findings: &mut Findings) {
    let check = "mongo.majority";
    let remedy = "bring the members back: nothing is deleted until a majority has its journal entry, \
        and an arbiter does not count";
    match findings.need(Level::Failure, check, store.check_majority().await, remedy).flatten() {
        Some(silent) if silent.is_empty() => {
            findings.ok(check, "a majority of the replica set has the latest write");
        }
        Some(silent) => findings.warn(check, format!("no answer from {}", joined(silent)), remedy),
        None => {}
    }
}

async fn rights(store: &Store, settings: &Settings, findings: &mut Findings) {
    let has_minio = !settings.minio.is_empty();
    let missing = store.missing_rights(has_minio, has_minio && settings.peer.is_none()).await;
    match findings.need(Level::Warning, "mongo.rights", missing, GRANT) {
        Some(Some(missing)) if missing.is_empty() => {
            findings.ok("mongo.rights", "the login has every right that a scan needs")
        }
        Some(Some(missing)) => findings.add(
            Level::Failure,
            "mongo.rights",
            format!("the login lacks {}", joined(missing)),
            GRANT,
        ),
        Some(None) => findings.ok("mongo.rights", "no login is used"),
        None => {}
    }
}

async fn collections(store: &Store, settings: &Settings, findings: &mut Findings) {
    let Some(existing) =
        findings.need(Level::Failure, "mongo.collections", store.collections().await, GRANT)
    else {
        return;
    };
    let schema = &settings.schema;
    findings.ok(
        "mongo.collections",
        format!("found {}", joined([&schema.bookings].into_iter().chain(&schema.executions))),
    );
    if !settings.minio.is_empty()
        && !schema.storage.is_empty()
        && !schema.storage.iter().any(|name| existing.contains(name))
    {
        let message = format!(
            "none of {} exists, so only resource_type tells which bookings are for storage",
            joined(&schema.storage)
        );
        findings.warn(
            "mongo.storage",
            message,
            format!(
                "set schema.storage, or schema.storage_types; the collections are {}",
                joined(&existing)
            ),
        );
    }
}

fn records(kind: RecordKind, sample: &Sample, findings: &mut Findings) {
    let (check, records) = (format!("records.{kind}s"), &sample.records);
    if records.is_empty() {
        return findings.warn(
            &check,
            format!("{} is empty, so its fields cannot be checked", sample.collection),
            "run doctor again after a workflow has run",
        );
    }
    let mut message = format!(
        "of the latest {}: {}",
        records.len(),
        tally(records.iter().map(|record| record.state))
    );
    if kind == RecordKind::Booking {
        message += &format!(
            "; resource types: {}",
            tally(records.bookings.iter().filter_map(|booking| booking.resource_type))
        );
    }
    findings.ok(&check, message);
    if let Some(first) = records.unreadable.first() {
        let message = format!(
            "{} cannot be read, so their runs are never deleted; {first}",
            counted(records.unreadable.len(), "record")
        );
        findings.warn(
            &check,
            message,
            "correct the records, or [schema.fields] and [schema.states]",
        );
    }
    for (key, field) in &sample.absent {
        let remedy = match likely_fields(field, &sample.present).as_slice() {
            [] => format!("set schema.fields.{key} to one of {}", joined(&sample.present)),
            likely => format!("set schema.fields.{key}; likely: {}", joined(likely)),
        };
        let danger = if *key == "state" { ", so every one reads as DRAFT" } else { "" };
        findings.warn(&check, format!("no sampled record has the field {field}{danger}"), remedy);
    }
}

/// Only reports and retention rules use these, and the rules have a check of their own.
fn labels(settings: &Settings, samples: &[Sample], findings: &mut Findings) {
    let (check, fields) = ("records.labels", &settings.schema.fields);
    let present: BTreeSet<_> = samples.iter().flat_map(|sample| &sample.present).cloned().collect();
    let labels = [("workflow_name", &fields.workflow_name), ("creator", &fields.creator)];
    for (key, field) in labels.into_iter().filter(|_| !present.is_empty()) {
        if present.contains(field) {
            findings.ok(check, format!("reports show {field}"));
            continue;
        }
        let likely: BTreeSet<_> =
            [key, field].into_iter().flat_map(|name| likely_fields(name, &present)).collect();
        let hint =
            if likely.is_empty() { String::new() } else { format!("; likely: {}", joined(likely)) };
        let message =
            format!("no sampled record has the optional field {field}, which reports show");
        findings.add(
            Level::Ok,
            check,
            message,
            format!("set schema.fields.{key} if it has another name{hint}"),
        );
    }
}

fn likely_fields<'a>(wanted: &str, present: &'a BTreeSet<String>) -> Vec<&'a String> {
    let simple =
        |path: &str| path.rsplit('.').next().unwrap_or(path).replace('_', "").to_lowercase();
    let mut scored: Vec<_> = present
        .iter()
        .map(|path| (strsim::jaro_winkler(&simple(wanted), &simple(path)), path))
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored
        .into_iter()
        .take_while(|(score, _)| *score > 0.75)
        .take(3)
        .map(|(_, path)| path)
        .collect()
}

fn tally<T: Ord + std::fmt::Display>(values: impl Iterator<Item = T>) -> String {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    if counts.is_empty() {
        "none".to_owned()
    } else {
        joined(counts.iter().map(|(value, count)| format!("{value} ×{count}")))
    }
}

async fn unswept_storage(
    store: &Store,
    settings: &Settings,
    sample: &Sample,
    findings: &mut Findings,
) {
    let site = site(store, settings, std::iter::once(&sample.records)).await;
    let Some(site) = findings.need(Level::Warning, "minio", site, GRANT) else { return };
    let local = sample.records.bookings.iter().filter(|booking| {
        site.is_storage(booking)
            && site.local_peer.is_some()
            && booking.destination == site.local_peer
    });
    match local.count() {
        0 => findings.ok(
            "minio",
            "no server is configured, and no sampled booking is for storage on this peer",
        ),
        count => {
            let message = format!(
                "storage is booked on this peer ({}), but no MinIO server is configured",
                counted(count, "sampled booking")
            );
            findings.warn(
                "minio",
                message,
                "add a [minio.NAME] section, or their buckets and accounts stay for ever",
            );
        }
    }
}

async fn peer(store: &Store, settings: &Settings, findings: &mut Findings) {
    let read = async { tokio::try_join!(store.self_peers(), store.peers()) };
    let Some((marked, peers)) = findings.need(Level::Warning, "peer", read.await, "set peer.id")
    else {
        return;
    };
    let describe = |id: &str| {
        peers
            .get(id)
            .cloned()
            .flatten()
            .map_or_else(|| id.to_owned(), |name| format!("{id} ({name})"))
    };
    match (&settings.peer, marked.as_slice()) {
        (Some(set), [marked]) if set != marked => {
            findings.warn(
                "peer",
                format!(
                    "peer.id is {set}, but the peer marked as self is {}",
                    describe(marked.as_str())
                ),
                "correct peer.id, or remove it",
            );
        }
        (Some(peer), _) | (None, [peer]) => {
            findings.ok("peer", format!("this is peer {}", describe(peer.as_str())))
        }
        (None, _) => {
            let candidates: Vec<_> = match marked.is_empty() {
                true => peers.keys().take(20).map(|id| describe(id)).collect(),
                false => marked.iter().map(|id| describe(id.as_str())).collect(),
            };
            let message = format!(
                "{} documents in {} are marked as self, so buckets and accounts are kept",
                marked.len(),
                settings.schema.peers
            );
            let choice = if candidates.is_empty() {
                "the dest_peer_id of this peer's bookings".to_owned()
            } else {
                format!("one of {}", joined(candidates))
            };
            findings.warn("peer", message, format!("set peer.id to {choice}"));
        }
    }
}

async fn indexes(store: &Store, create: bool, findings: &mut Findings) {
    let remedy = "use a login that has listIndexes and createIndex for this";
    let Some(missing) =
        findings.need(Level::Warning, "mongo.indexes", store.missing_indexes().await, remedy)
    else {
        return;
    };
    if missing.is_empty() {
        findings.ok("mongo.indexes", "a scan reads only the records that it needs");
    }
    for index in missing {
        let name = format!("{} ({})", index.collection, joined(&index.fields));
        if !create {
            findings.warn(
                "mongo.indexes",
                format!("no index on {name}, so every scan reads the whole collection"),
                "run `oc-watchdog doctor --create-indexes`",
            );
        } else if findings
            .need(Level::Failure, "mongo.indexes", store.create_index(&index).await, remedy)
            .is_some()
        {
            findings.ok("mongo.indexes", format!("created the index on {name}"));
        }
    }
}
