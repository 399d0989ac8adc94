//! Each MinIO server: the connection, quorum, the user's rights, and the accounts that it can see.

use jiff::Timestamp;

use super::BucketNames;
use super::findings::{Findings, Level, joined};
use crate::backend::minio::{Cursor, Health, Server};
use crate::config::Minio;

use crate::backend::mongo::LocationKeys;
use crate::model::text::counted;
use crate::model::{Detail, GroupId, Inventory, Kind, Replication, Resource};
use crate::scan::{Engine, Progress};

const FOR_BUCKETS: [&str; 10] = [
    "s3:ListAllMyBuckets",
    "s3:ListBucket",
    "s3:GetBucketTagging",
    "s3:GetReplicationConfiguration",
    "s3:ListBucketMultipartUploads",
    "s3:AbortMultipartUpload",
    "s3:ListBucketVersions",
    "s3:DeleteObject",
    "s3:DeleteObjectVersion",
    "s3:DeleteBucket",
];
const FOR_ACCOUNTS: [&str; 2] = ["admin:ListServiceAccounts", "admin:RemoveServiceAccount"];
/// The rights that the watchdog can do without, each with what is then different.
const OPTIONAL: [(&str, &str); 3] = [
    (
        "s3:PutBucketTagging",
        "`keep` cannot mark a bucket, so a restore of the database can lose it",
    ),
    ("s3:ForceDeleteBucket", "buckets are emptied a page at a time"),
    (
        "s3:ListMultipartUploadParts",
        "an unfinished upload counts as activity when it began, and its later parts are not seen",
    ),
];

/// Returns the buckets that could be listed.
pub(super) async fn examine(engine: &Engine, bind: bool, findings: &mut Findings) -> Inventory {
    let settings = &engine.settings;
    let names = BucketNames::of(&settings.naming.bucket);
    let mut all = Inventory::default();
    for (minio, server) in settings.minio.iter().zip(engine.connections.servers().await) {
        let Some((server, health, buckets)) = connect(minio, server, findings).await else {
            continue;
        };
        let owned = buckets.iter().map(|(_, bucket)| bucket).find(|bucket| bucket.owned);
        let subject = Subject { minio, server, health, names: &names };
        subject.identity(engine, bind, findings).await;
        subject.rights(owned, findings).await;
        if let Some(bucket) = owned {
            subject.teardown_reads(bucket, findings).await;
        }
        subject.accounts(engine, &buckets, findings).await;
        all.merge(buckets);
    }
    all
}

async fn connect(
    minio: &Minio,
    server: crate::backend::Result<Server>,
    findings: &mut Findings,
) -> Option<(Server, Health, Inventory)> {
    let check = format!("minio.{}.connection", minio.name);
    let remedy = "check the endpoint, the keys and ca_file, and that the server is up";
    let server = findings.need(Level::Failure, &check, server, remedy)?;
    let health = findings.need(Level::Failure, &check, server.health().await, remedy)?;
    if health == Health::NoQuorum {
        let message = "the server has no write quorum, so it can delete nothing";
        let remedy = "bring back the drives or nodes that `mc admin info` shows as offline";
        findings.add(Level::Failure, &check, message, remedy);
        return None;
    }
    let buckets = findings.need(Level::Failure, &check, server.buckets().await, remedy)?;
    let owned = buckets.iter().filter(|(_, bucket)| bucket.owned).count();
    findings.ok(&check, format!("connected; {} named for a run", counted(owned, "bucket")));
    Some((server, health, buckets))
}

/// A server that answers.
struct Subject<'a> {
    minio: &'a Minio,
    server: Server,
    health: Health,
    names: &'a BucketNames,
}

impl Subject<'_> {
    fn check(&self, what: &str) -> String {
        format!("minio.{}.{what}", self.minio.name)
    }

    /// The remedy for a right that is missing, or one too many.
    fn attach(&self) -> &'static str {
        match (self.health, self.names.are_the_default()) {
            (Health::NotMinio, _) => {
                "set account_parents = [], and give the user the S3 rights in deploy/minio-policy.json"
            }
            (_, true) => "attach deploy/minio-policy.json to the user",
            (_, false) => "attach the policy that `oc-watchdog doctor --minio-policy` prints",
        }
    }

    async fn identity(&self, engine: &Engine, bind: bool, findings: &mut Findings) {
        let (check, server) = (self.check("identity"), &self.server);
        let identified = async {
            if bind {
                engine.bind_server(server).await?;
            }
            engine.identify_server(server, false).await
        };
        let remedy = "check the endpoint and the failures above, unless this server is meant";
        let unseen = "so another server at this endpoint would not be noticed";
        match findings.need(Level::Failure, &check, identified.await, remedy) {
            Some(Some(id)) => findings.ok(
                &check,
                format!("its deployment id is {id}, and no other server has this name"),
            ),
            Some(None) if self.health == Health::NotMinio => {
                findings.warn(
                    &check,
                    format!("this is not MinIO and has no deployment id, {unseen}"),
                    "check the endpoint whenever you change it",
                );
            }
            Some(None) => findings.warn(
                &check,
                format!("without admin:ServerInfo its deployment id is not seen, {unseen}"),
                self.attach(),
            ),
            None => {}
        }
    }

    async fn rights(&self, real: Option<&Resource>, findings: &mut Findings) {
        let (check, attach) = (self.check("rights"), self.attach());
        let mut needed = [&FOR_BUCKETS[..], &OPTIONAL.map(|(right, _)| right)].concat();
        needed.extend(FOR_ACCOUNTS.iter().filter(|_| self.server.sweeps_accounts()));
        let buckets: Vec<_> = match real {
            Some(bucket) => vec![bucket.id.name.clone()],
            None => self.names.examples().collect(),
        };
        for bucket in &buckets {
            let denied = match self.server.denied(&needed, bucket).await {
                Ok(denied) => denied,
                Err(_) if self.health == Health::NotMinio => {
                    let message = "this is not MinIO, so the user's rights cannot be read";
                    return findings.warn(&check, message, attach);
                }
                Err(error) => return findings.warn(&check, error.to_string(), attach),
            };
            let (lacking, required): (Vec<_>, Vec<_>) = (denied.into_iter())
                .partition(|right| OPTIONAL.iter().any(|(optional, _)| optional == right));
            if !required.is_empty() {
                let message = format!("the user's policy lacks {} on {bucket}", joined(required));
                return findings.add(Level::Failure, &check, message, attach);
            }
            for (right, effect) in OPTIONAL.iter().filter(|(right, _)| lacking.contains(right)) {
                findings.warn(&check, format!("without {right}, {effect}"), attach);
            }
            if !lacking.is_empty() {
                return self.excess_rights(findings).await;
            }
        }
        findings.ok(&check, "the user's policy allows all that deleting needs");
        self.excess_rights(findings).await;
    }

    async fn excess_rights(&self, findings: &mut Findings) {
        let folder = format!("datasets/runs/{}", self.names.examples().next().unwrap_or_default());
        let denied = self.server.denied(&["s3:DeleteObject"], &folder).await;
        let denied = findings.need(Level::Warning, &self.check("rights"), denied, self.attach());
        if denied.is_some_and(|denied| denied.is_empty()) {
            let remedy = match self.names.may_begin_with_anything() {
                true => "begin naming.bucket with fixed text or the id, and then narrow the policy",
                false => self.attach(),
            };
            let message = format!("the user may delete in other buckets too, as under {folder}/");
            findings.warn(&self.check("rights"), message, remedy);
        }
    }

    /// Makes the reads that a teardown makes, since a server may list buckets and yet refuse these.
    async fn teardown_reads(&self, bucket: &Resource, findings: &mut Findings) {
        let (check, server, start) = (self.check("buckets"), &self.server, Cursor::default());
        let reads = tokio::try_join!(
            server.bucket_now(bucket),
            server.uploads(bucket),
            server.versions(bucket, &start)
        );
        let Some((now, ..)) = findings.need(Level::Failure, &check, reads, self.attach()) else {
            return;
        };
        match now.detail {
            Detail::Bucket { replication: Some(Replication::Site) } => findings.warn(
                &check,
                "site replication is on, so every bucket is kept",
                "delete them by hand, with the commands that `oc-watchdog scan` gives",
            ),
            _ => findings.ok(
                &check,
                format!("read {} as a scan does before it deletes a bucket", bucket.id.name),
            ),
        }
    }

    async fn accounts(&self, engine: &Engine, buckets: &Inventory, findings: &mut Findings) {
        let (check, server) = (&self.check("accounts"), &self.server);
        let setting = format!("minio.{}.account_parents", server.name);
        let parents = format!("set {setting} to the users under which oc-datacenter creates them");
        let remedy = match (self.health, server.sweeps_accounts()) {
            (Health::NotMinio, false) => {
                return findings.ok(check, "this is not MinIO, and no account is looked for");
            }
            (_, false) => {
                let message = "account_parents is empty, so no service account is ever revoked";
                return findings.warn(check, message, parents);
            }
            (Health::NotMinio, true) => {
                format!("this is not MinIO; set {setting} = [] to delete buckets by plain S3")
            }
            (_, true) => self.attach().to_owned(),
        };
        let childless = server.parents_without_accounts().await;
        let Some(childless) = findings.need(Level::Failure, check, childless, &remedy) else {
            return;
        };
        let accounts = Progress::on_terminal().over_accounts(server).await;
        let Some(accounts) = findings.need(Level::Failure, check, accounts, &remedy) else {
            return;
        };
        let has_account =
            |group| accounts.of(group).iter().any(|account| account.is(Kind::Account));
        let without = not_yet_waiting(
            engine,
            buckets.owners().filter(|it| !has_account(it)).cloned().collect(),
        )
        .await;
        for parent in childless {
            let message = match self.minio.account_parents {
                Some(_) => format!("{parent} has no service accounts just now"),
                None => "the watchdog's own user has no service accounts just now".to_owned(),
            };
            match without.is_empty() {
                true => findings.ok(check, message),
                false => findings.warn(check, message, &parents),
            }
        }
        match without.first() {
            None => {
                let tied = accounts.iter().filter(|(_, account)| account.owned).count();
                findings.ok(check, format!("{} tied to a run", counted(tied, "account")))
            }
            Some(group) => {
                let groups = counted(without.len(), "run");
                findings.warn(
                    check,
                    format!("no account is visible for {groups} with a bucket, such as {group}"),
                    parents,
                )
            }
        }
    }
}

/// Accounts are deleted before the bucket, so a run that is waiting or partly deleted may have
/// none. Only the other runs are checked. If MongoDB cannot be read, its own checks say why.
async fn not_yet_waiting(engine: &Engine, mut groups: Vec<GroupId>) -> Vec<GroupId> {
    let read = async {
        let store = engine.connections.store().await?;
        let keys = LocationKeys::default();
        tokio::try_join!(store.timers(&keys, Timestamp::now()), store.journalled(&groups))
    };
    let (stored, journalled) = read.await.unwrap_or_default();
    groups.retain(|group| !stored.timers.contains_key(group) && !journalled.contains_key(group));
    groups
}
