//! Each MinIO server: the connection, the user's rights, and the accounts that it can see.

use super::findings::{Findings, Level, joined};
use crate::backend::minio::Server;
use crate::model::text::counted;
use crate::model::{Inventory, Kind};
use crate::scan::{Engine, Progress};

const ATTACH: &str = "attach deploy/minio-policy.json to the user";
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
const FOR_SPEED: &str = "s3:ForceDeleteBucket";

/// Returns the buckets that could be listed.
pub(super) async fn examine(engine: &Engine, findings: &mut Findings) -> Inventory {
    let mut all = Inventory::default();
    for (minio, server) in engine.settings.minio.iter().zip(engine.connections.servers().await) {
        let check = |what: &str| format!("minio.{}.{what}", minio.name);
        let list = async {
            let server = server?;
            server.buckets().await.map(|buckets| (server, buckets))
        };
        let remedy = "check the endpoint, the keys and ca_file, and that the server is up";
        let Some((server, buckets)) =
            findings.need(Level::Failure, &check("connection"), list.await, remedy)
        else {
            continue;
        };
        let owned = buckets.iter().filter(|(_, bucket)| bucket.owned).count();
        findings.ok(
            &check("connection"),
            format!("connected; {} named for a group", counted(owned, "bucket")),
        );
        rights(&server, &buckets, &check("rights"), findings).await;
        accounts(&server, &buckets, &check("accounts"), findings).await;
        all.merge(buckets);
    }
    all
}

async fn rights(server: &Server, buckets: &Inventory, check: &str, findings: &mut Findings) {
    let real =
        buckets.iter().find(|(_, bucket)| bucket.owned).map(|(_, bucket)| bucket.id.name.as_str());
    let mut needed = [&FOR_BUCKETS[..], &[FOR_SPEED]].concat();
    needed.extend(FOR_ACCOUNTS.iter().filter(|_| server.sweeps_accounts()));
    let denied =
        server.denied(&needed, real.unwrap_or("00000000-0000-0000-0000-000000000000")).await;
    match findings
        .need(
            Level::Warning,
            check,
            denied,
            "compare the user's policy with deploy/minio-policy.json",
        )
        .as_deref()
    {
        Some([]) => findings.ok(check, "the user's policy allows all that a teardown needs"),
        Some([FOR_SPEED]) => findings.warn(
            check,
            format!("without {FOR_SPEED}, buckets are emptied a page at a time"),
            ATTACH,
        ),
        Some(denied) => findings.add(
            Level::Failure,
            check,
            format!("the user's policy lacks {}", joined(denied)),
            ATTACH,
        ),
        None => {}
    }
}

async fn accounts(server: &Server, buckets: &Inventory, check: &str, findings: &mut Findings) {
    let parents = format!(
        "set minio.{}.account_parents to the users under which oc-datacenter creates them",
        server.name
    );
    if !server.sweeps_accounts() {
        return findings.warn(
            check,
            "account_parents is empty, so no service account is ever revoked",
            parents,
        );
    }
    let progress = Progress::on_terminal();
    let Some(accounts) =
        findings.need(Level::Failure, check, progress.over_accounts(server).await, ATTACH)
    else {
        return;
    };
    let has_account = |group| accounts.of(group).iter().any(|account| account.is(Kind::Account));
    let without: Vec<_> =
        buckets.iter().filter(|(group, bucket)| bucket.owned && !has_account(group)).collect();
    match without.first() {
        None => findings.ok(
            check,
            format!(
                "{} tied to a group",
                counted(accounts.iter().filter(|(_, account)| account.owned).count(), "account")
            ),
        ),
        Some((_, bucket)) => findings.warn(
            check,
            format!(
                "no account is visible for {}, such as {}",
                counted(without.len(), "bucket"),
                bucket.id.name
            ),
            parents,
        ),
    }
}
