//! Builds [`Settings`] from the sources, and checks what serde cannot check one key at a time.

use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::check::{Checked, check, complaint};
use super::document::{self, Document};
use super::layers::{self, Entry, Layer, Origin, RULES, SERVERS};
use super::sources::variable_for;
use super::{
    ClusterAccess, Error, Kubernetes, Minio, Mongo, Notify, Secret, Settings, Sources, datacenter,
    value,
};
use crate::model::{Naming, PeerId, ServerName};
use crate::plan::{Breaker, Periods, Policy, Retention, RetentionRule, RetentionRules};

const MOST_RULES: usize = 500;

pub fn load(sources: &Sources) -> Result<Settings, Error> {
    load_with_values(sources).map(|(settings, _)| settings)
}

/// The settings, and the values that they were made from.
pub(super) fn load_with_values(sources: &Sources) -> Result<(Settings, Layer), Error> {
    let given = layers::given(sources)?;
    if layers::sections(&given, RULES).len() > MOST_RULES {
        return Err(format!("retention.rules: there are more than {MOST_RULES}").into());
    }
    let servers = layers::sections(&given, SERVERS);
    let Checked { mut valid, unknown, wrong } = check(given);
    let inherited = Inherited::read(sources.datacenter.as_deref(), &mut valid)?;
    let values = layers::over_defaults(valid, &servers);
    let nested = layers::nested(values.iter().map(|(key, entry)| (&**key, &entry.value)));
    let document = Document::deserialize(nested).map_err(|error| error.to_string())?;

    let mut builder = Builder { sources, values: &values, problems: wrong };
    let checked = builder.problems.len();
    let settings = builder.settings(document, inherited);
    // Unknown keys come first, since one often explains a missing key, and missing ones next.
    builder.problems.rotate_left(checked);
    let problems: Vec<_> =
        unknown.into_iter().chain(builder.problems.into_iter().map(|(_, text)| text)).collect();
    match settings {
        Some(settings) if problems.is_empty() => Ok((settings, values)),
        _ => Err(Error(problems)),
    }
}

/// The connections in oc-datacenter's file, which is read again on every use.
#[derive(Default)]
struct Inherited {
    mongo_url: Option<Secret>,
    cluster: Option<ClusterAccess>,
}

impl Inherited {
    /// Also adds the name of the database to `values`, unless they have one.
    fn read(file: Option<&Path>, values: &mut Layer) -> Result<Self, String> {
        let Some(path) = file else { return Ok(Self::default()) };
        let found =
            datacenter::read(path).map_err(|problem| format!("--datacenter-config: {problem}"))?;
        if let Some(database) = found.mongo_database {
            let entry = Entry { value: database.into(), origin: Origin::File(path.into()) };
            values.entry("mongo.database".to_owned()).or_insert(entry);
        }
        Ok(Self {
            mongo_url: found.mongo_url.map(|_| Secret::DatacenterMongoUrl(path.into())),
            cluster: found.cluster.map(|_| ClusterAccess::Datacenter(path.into())),
        })
    }
}

/// A method gives `None` for something required only after it has noted a problem.
struct Builder<'a> {
    sources: &'a Sources,
    values: &'a Layer,
    /// Each with its key.
    problems: Vec<(String, String)>,
}

impl Builder<'_> {
    fn settings(&mut self, document: Document, inherited: Inherited) -> Option<Settings> {
        let policy = policy(&document, self.retention_rules(&document.retention));
        let mongo = self.mongo(document.mongo, inherited.mongo_url);
        let minio =
            (document.minio.into_iter()).filter_map(|(name, it)| self.minio(&name, it)).collect();
        let notify = self.notify(document.notify);
        for (key, problem) in document.schema.clashes() {
            self.problem(&key, &problem);
        }
        Some(Settings {
            mongo: mongo?,
            peer: document.peer.id.map(|id| PeerId::new(&id)),
            kubernetes: self.kubernetes(document.kubernetes, inherited.cluster),
            minio,
            schema: document.schema,
            naming: Naming { bucket: document.naming.bucket, volume: document.naming.volume },
            policy,
            bookings_schedule: document.schedule.bookings,
            infra_schedule: document.schedule.infra,
            limits: document.limits,
            journal: document.journal,
            notify,
            listen: document.http.listen,
            contact: document.http.contact,
            log: document.log,
        })
    }

    fn retention_rules(&mut self, retention: &document::Retention) -> RetentionRules {
        let named = retention.rules.iter().map(|(name, rule)| self.rule(name, rule)).collect();
        let given = |kind: &str, period| {
            let entry = self.values.get(&format!("retention.failed.{kind}"))?;
            (!matches!(entry.origin, Origin::Follows(_))).then_some(period)
        };
        let document::FailedRetention { namespace, account, volume, bucket } = retention.failed;
        let failed = Periods {
            namespace: given("namespace", namespace),
            account: given("account", account),
            volume: given("volume", volume),
            bucket: given("bucket", bucket),
        };
        RetentionRules { failed, named, stale: retention.stale, unclaimed: retention.unclaimed }
    }

    fn rule(&mut self, name: &str, rule: &document::Rule) -> RetentionRule {
        let document::Rule { namespace, account, volume, bucket, .. } = *rule;
        let (key, periods) =
            (format!("{RULES}{name}"), Periods { namespace, account, volume, bucket });
        let is_wrong = self.problems.iter().any(|(it, _)| it.starts_with(&format!("{key}.")));
        if !is_wrong && rule.creator.is_none() && rule.workflow.is_none() {
            self.problem(&key, "needs a creator, a workflow or both");
        }
        if !is_wrong && periods == Periods::default() {
            self.problem(&key, "needs a period for namespace, account, volume or bucket");
        }
        let (creator, workflow) = (rule.creator.clone(), rule.workflow.clone());
        RetentionRule { name: name.to_owned(), creator, workflow, periods }
    }

    fn mongo(&mut self, mongo: document::Mongo, inherited: Option<Secret>) -> Option<Mongo> {
        let url = self.secret("mongo.url", mongo.url, mongo.url_file).or(inherited);
        let url = self.required("mongo.url", url);
        let database = self.required("mongo.database", mongo.database);
        Some(Mongo { url: url?, database: database?, concurrency: mongo.concurrency })
    }

    fn kubernetes(
        &self,
        kubernetes: document::Kubernetes,
        inherited: Option<ClusterAccess>,
    ) -> Option<Kubernetes> {
        let own = self.path(kubernetes.kubeconfig).map(ClusterAccess::Kubeconfig);
        kubernetes.enabled.then(|| Kubernetes {
            access: own.or(inherited).unwrap_or(ClusterAccess::Discover),
            context: kubernetes.context,
            concurrency: kubernetes.concurrency,
            events: kubernetes.events,
        })
    }

    fn minio(&mut self, name: &str, minio: document::Minio) -> Option<Minio> {
        let endpoint = self.required(&format!("minio.{name}.endpoint"), minio.endpoint);
        let mut credential = |leaf: &str, inline, file| {
            let key = format!("minio.{name}.{leaf}");
            let secret = self.secret(&key, inline, file);
            self.required(&key, secret)
        };
        let access_key = credential("access_key", minio.access_key, minio.access_key_file);
        let secret_key = credential("secret_key", minio.secret_key, minio.secret_key_file);
        Some(Minio {
            name: ServerName::new(name),
            endpoint: endpoint?,
            access_key: access_key?,
            secret_key: secret_key?,
            region: minio.region,
            ca_file: self.path(minio.ca_file),
            account_parents: minio.account_parents,
            concurrency: minio.concurrency,
        })
    }

    fn notify(&mut self, notify: document::Notify) -> Option<Notify> {
        let url = self.secret("notify.url", notify.url, notify.url_file)?;
        if let Err(problem) = url.read().and_then(|url| value::web_address(url.expose_secret())) {
            self.problem("notify.url", &problem);
        }
        Some(Notify { url, ahead: notify.ahead })
    }

    /// The value of `key`, or the file that `key_file` names.
    fn secret(
        &mut self,
        key: &str,
        inline: Option<SecretString>,
        file: Option<String>,
    ) -> Option<Secret> {
        let file_key = format!("{key}_file");
        match (inline, self.path(file).map(Secret::File)) {
            (Some(_), Some(_)) => {
                self.problem(key, &format!("give either it or {file_key}, not both"));
                None
            }
            (None, Some(file)) => {
                let readable = file.read().map_err(|problem| self.problem(&file_key, &problem));
                readable.ok().map(|_| file)
            }
            (inline, None) => inline.map(Secret::Inline),
        }
    }

    fn path(&self, path: Option<String>) -> Option<PathBuf> {
        path.map(|path| self.sources.resolve(&path))
    }

    /// Reports `key` as missing, unless it is absent because it or its `_file` was wrong.
    fn required<T>(&mut self, key: &str, value: Option<T>) -> Option<T> {
        if value.is_none() && !self.problems.iter().any(|(wrong, _)| wrong.starts_with(key)) {
            let variable = variable_for(key);
            self.problem(
                key,
                &format!("is required; set it in the settings file or as {variable}"),
            );
        }
        value
    }

    fn problem(&mut self, key: &str, problem: &str) {
        self.problems.push((key.to_owned(), complaint(key, self.values.get(key), problem)));
    }
}

fn policy(document: &Document, retention_rules: RetentionRules) -> Policy {
    let Document { bookings, retention, breaker, .. } = document;
    let document::Retention { namespace, account, volume, bucket, booked, in_use, .. } = *retention;
    let exclusive = document.minio.iter().filter(|(_, minio)| minio.exclusive);
    Policy {
        start_grace: bookings.start_grace,
        stale_after: bookings.stale_after,
        stuck_after: document.kubernetes.stuck_after,
        unstick_after: document.admiralty.unstick_after,
        infra_interval: document.schedule.infra.interval(jiff::Timestamp::now()),
        retention: Retention { namespace, account, volume, bucket, booked, in_use },
        retention_rules,
        exclusive_servers: exclusive.map(|(name, _)| ServerName::new(name)).collect(),
        erases_retained: document.volumes.erase_retained,
        breaker: Breaker {
            min_groups: breaker.min_groups,
            percent: breaker.percent,
            after: breaker.after,
        },
    }
}
