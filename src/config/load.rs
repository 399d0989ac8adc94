//! Every setting, with its default.

use std::path::Path;

use super::keys::Keys;
use super::value::{self, boolean, concurrency, count, duration, positive_duration, word};
use super::{
    ClusterAccess, Error, Journal, Kubernetes, Limits, Log, Minio, Mongo, Schema, Secret, Settings,
    Sources, datacenter, read_text,
};
use crate::model::{Naming, PeerId, ServerName};
use crate::plan::{Policy, Retention};

pub fn load(sources: &Sources) -> Result<Settings, Error> {
    let mut keys = Keys::new(sources)?;
    let settings = read(&mut keys, sources.datacenter.as_deref())?;
    keys.finish()?;
    Ok(settings.expect("a missing setting is a problem that `finish` reports"))
}

fn read(keys: &mut Keys<'_>, datacenter_file: Option<&Path>) -> Result<Option<Settings>, Error> {
    let inherited = datacenter_file.map(datacenter::read).transpose();
    let inherited =
        inherited.map_err(|problem| format!("--datacenter-config: {problem}"))?.unwrap_or_default();
    let inherited_url = inherited
        .mongo_url
        .and(datacenter_file)
        .map(|path| Secret::DatacenterMongoUrl(path.into()));
    let inherited_cluster =
        inherited.cluster.and(datacenter_file).map(|path| ClusterAccess::Datacenter(path.into()));

    let mongo = mongo(keys, inherited_url, inherited.mongo_database);
    let peer = keys.optional("peer.id", word).map(|id| PeerId::new(&id));
    let kubernetes = kubernetes(keys, inherited_cluster);
    let minio = minio_servers(keys);
    let schema = Schema::read(keys);
    let naming = Naming {
        bucket: keys.or("naming.bucket", Naming::DEFAULT_BUCKET, value::pattern),
        volume: keys.or("naming.volume", Naming::DEFAULT_VOLUME, value::pattern),
    };
    let policy = policy(keys);
    let bookings_schedule = keys.or("schedule.bookings", "* * * * *", str::parse);
    let infra_schedule = keys.or("schedule.infra", "*/5 * * * *", str::parse);
    let limits = Limits {
        teardowns_per_scan: keys.or("limits.teardowns_per_scan", "200", count),
        expiries_per_scan: keys.or("limits.expiries_per_scan", "1000", count),
        call_timeout: keys.or("limits.call_timeout", "20s", positive_duration),
        scan_timeout: keys.or("limits.scan_timeout", "10m", positive_duration),
    };
    let journal = Journal {
        expire_after: keys.or("journal.expire_after", "90d", positive_duration),
        instance: keys.optional("journal.instance", word).unwrap_or_else(host_and_process),
    };
    let listen = keys.or("http.listen", "127.0.0.1:9788", value::listen);
    let log = log(keys);
    Ok(mongo.map(|mongo| Settings {
        mongo,
        peer,
        kubernetes,
        minio,
        schema,
        naming,
        policy,
        bookings_schedule,
        infra_schedule,
        limits,
        journal,
        listen,
        log,
    }))
}

fn mongo(keys: &mut Keys<'_>, url: Option<Secret>, database: Option<String>) -> Option<Mongo> {
    let url = keys.secret("mongo.url").or(url);
    let url = keys.required("mongo.url", url);
    let database = keys.optional("mongo.database", word).or(database);
    let database = keys.required("mongo.database", database);
    let concurrency = keys.or("mongo.concurrency", "4", concurrency);
    Some(Mongo { url: url?, database: database?, concurrency })
}

fn kubernetes(keys: &mut Keys<'_>, inherited: Option<ClusterAccess>) -> Option<Kubernetes> {
    let own = keys.path("kubernetes.kubeconfig").map(ClusterAccess::Kubeconfig);
    let kubernetes = Kubernetes {
        access: own.or(inherited).unwrap_or(ClusterAccess::Discover),
        concurrency: keys.or("kubernetes.concurrency", "16", concurrency),
        events: keys.or("kubernetes.events", "true", boolean),
    };
    keys.or("kubernetes.enabled", "true", boolean).then_some(kubernetes)
}

fn minio_servers(keys: &mut Keys<'_>) -> Vec<Minio> {
    let names = keys.tables("minio");
    if names.is_empty() {
        // So that `[minio]` without a name is answered with the right form.
        for key in ["endpoint", "access_key", "secret_key"] {
            keys.mention(format!("minio.main.{key}"));
        }
    }
    names.iter().filter_map(|name| minio(keys, name)).collect()
}

fn minio(keys: &mut Keys<'_>, name: &str) -> Option<Minio> {
    let key = |leaf: &str| format!("minio.{name}.{leaf}");
    let endpoint = keys.optional(&key("endpoint"), value::endpoint);
    let endpoint = keys.required(&key("endpoint"), endpoint);
    let [access_key, secret_key] = ["access_key", "secret_key"].map(|leaf| {
        let secret = keys.secret(&key(leaf));
        keys.required(&key(leaf), secret)
    });
    let region = keys.or(&key("region"), "us-east-1", word);
    let ca_file = keys.path(&key("ca_file"));
    let account_parents = keys.list(&key("account_parents"), word);
    let concurrency = keys.or(&key("concurrency"), "4", concurrency);
    Some(Minio {
        name: ServerName::new(name),
        endpoint: endpoint?,
        access_key: access_key?,
        secret_key: secret_key?,
        region,
        ca_file,
        account_parents,
        concurrency,
    })
}

fn policy(keys: &mut Keys<'_>) -> Policy {
    let usual = retention(keys, "retention", Retention::default());
    Policy {
        start_grace: keys.or("bookings.start_grace", "1m", duration),
        stale_after: keys.or("bookings.stale_after", "24h", positive_duration),
        stuck_after: keys.or("kubernetes.stuck_after", "5m", duration),
        unstick_after: keys.optional("admiralty.unstick_after", duration),
        retention: usual,
        failed_retention: retention(keys, "retention.failed", usual),
    }
}

fn retention(keys: &mut Keys<'_>, section: &str, fallback: Retention) -> Retention {
    let mut period = |kind| keys.optional(&format!("{section}.{kind}"), duration);
    Retention {
        namespace: period("namespace").unwrap_or(fallback.namespace),
        volume: period("volume").unwrap_or(fallback.volume),
        bucket: period("bucket").unwrap_or(fallback.bucket),
    }
}

fn log(keys: &mut Keys<'_>) -> Log {
    let not_one_of = |text: &str, choices: &str| format!("{text:?} is not one of {choices}");
    Log {
        format: keys.or("log.format", "auto", |text| {
            text.parse().map_err(|_| not_one_of(text, "auto, text, json and journald"))
        }),
        level: keys.or("log.level", "info", |text| {
            text.parse().map_err(|_| not_one_of(text, "error, warn, info and debug"))
        }),
    }
}

fn host_and_process() -> String {
    let host = ["/proc/sys/kernel/hostname", "/etc/hostname"]
        .iter()
        .find_map(|path| read_text(Path::new(path)).ok());
    format!("{}/{}", host.as_deref().map_or("unnamed-host", str::trim), std::process::id())
}
