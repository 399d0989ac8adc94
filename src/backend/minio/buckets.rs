//! Listing buckets, and reading what protects one.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use aws_sdk_s3::primitives::DateTime;
use aws_sdk_s3::types::{EncodingType, Tag, Tagging};
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use http::Method;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Server;
use crate::backend::Result;
use crate::backend::call::patiently;
use crate::model::{
    Attribution, Detail, Inventory, Kind, Marker, MarkerEdit, Marking, Replication, Resource,
    ResourceId,
};

pub(super) const NO_SUCH_BUCKET: &str = "NoSuchBucket";
/// How the rules that MinIO's site replication puts on every bucket are named.
const SITE_RULE_PREFIX: &str = "site-repl-";
const MAX_PAGES: usize = 1000;
const LATELY: Duration = Duration::from_hours(1);

impl Server {
    /// Tags and replication cost a call each, so they are left for [`Self::bucket_now`].
    pub async fn buckets(&self) -> Result<Inventory> {
        let action = "list buckets";
        self.unprotected.retain(|_, at| at.elapsed() < LATELY);
        let (mut inventory, mut token) = (Inventory::default(), None);
        for _ in 0..MAX_PAGES {
            let list = || {
                self.call(
                    action,
                    &[],
                    self.s3.list_buckets().set_continuation_token(token.clone()).send(),
                )
            };
            let page = patiently(list)
                .await?
                .filter(|page| page.buckets.is_some() || page.owner.is_some());
            let page = page
                .ok_or_else(|| self.backend.error(action, "the reply is not a list of buckets"))?;
            for bucket in page.buckets() {
                let name = bucket.name().unwrap_or_default();
                let created = bucket.creation_date().map(ToString::to_string);
                let id = ResourceId {
                    kind: Kind::Bucket,
                    name: name.to_owned(),
                    location: Some(self.name.to_string()),
                    uid: created,
                };
                inventory.add(
                    Attribution::of(name, self.bucket_pattern.owner(name)),
                    Resource {
                        created_at: bucket.creation_date().and_then(timestamp),
                        ..Resource::new(id, Detail::Bucket { replication: None })
                    },
                );
            }
            token = page.continuation_token.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(inventory);
            }
        }
        Err(self.backend.error(action, format!("it has more than {MAX_PAGES} pages")))
    }

    /// The bucket with its keep marker and replication as they are now. One that is gone has neither.
    pub async fn bucket_now(&self, bucket: &Resource) -> Result<Resource> {
        let name = &bucket.id.name;
        let (tags, replication) = tokio::try_join!(self.tags(name), self.replication(name))?;
        let marker = Marker::among(tags.iter().map(|(key, value)| (&**key, &**value)));
        let now = Resource { marker, detail: Detail::Bucket { replication }, ..bucket.clone() };
        match now.marker.is_none() && replication.is_none() {
            true => drop(self.unprotected.insert(bucket.id.clone(), Instant::now())),
            false => drop(self.unprotected.remove(&bucket.id)),
        }
        Ok(now)
    }

    /// The same, or a copy that was read within the last hour and `oldest`. That is no evidence for a
    /// write. A bucket that was protected is always read again, so that a lost marker is seen at once.
    pub async fn bucket_lately(&self, bucket: &Resource, oldest: Duration) -> Result<Resource> {
        match self.unprotected.get(&bucket.id).is_some_and(|read_at| read_at.elapsed() < oldest) {
            true => Ok(bucket.clone()),
            false => self.bucket_now(bucket).await,
        }
    }

    async fn tags(&self, bucket: &str) -> Result<BTreeMap<String, String>> {
        let action = format!("read the tags of bucket {bucket}");
        let read = || {
            self.call(
                &action,
                &[NO_SUCH_BUCKET, "NoSuchTagSet"],
                self.s3.get_bucket_tagging().bucket(bucket).send(),
            )
        };
        let tags = patiently(read).await?.into_iter().flat_map(|reply| reply.tag_set);
        Ok(tags.map(|tag| (tag.key, tag.value)).collect())
    }

    /// Changes the bucket's keep marker, and returns the edit that this took. S3 can only replace all
    /// of a bucket's tags, so the others are written back.
    pub async fn mark(&self, bucket: &Resource, marking: &Marking) -> Result<MarkerEdit> {
        let (action, name) = (format!("change the keep marker of {}", bucket.id), &bucket.id.name);
        let mut tags = self.tags(name).await?;
        let edit = marking.edit(&tags);
        let MarkerEdit::Write(pairs) = &edit else { return Ok(edit) };
        for (key, value) in pairs {
            tags.remove(*key);
            tags.extend(value.clone().map(|value| (key.to_string(), value)));
        }
        if tags.is_empty() {
            let remove = || {
                self.call(
                    &action,
                    &[NO_SUCH_BUCKET],
                    self.s3.delete_bucket_tagging().bucket(name).send(),
                )
            };
            return patiently(remove).await.map(|_| edit);
        }
        let tags =
            tags.into_iter().map(|(key, value)| Tag::builder().key(key).value(value).build());
        let tags = (tags.collect::<std::result::Result<_, _>>())
            .and_then(|tags| Tagging::builder().set_tag_set(Some(tags)).build())
            .map_err(|error| self.backend.error(&action, error))?;
        let write = || {
            self.call(
                &action,
                &[NO_SUCH_BUCKET],
                self.s3.put_bucket_tagging().bucket(name).tagging(tags.clone()).send(),
            )
        };
        patiently(write).await.map(|_| edit)
    }

    /// A server that is not MinIO may answer "not implemented". That answer is accepted only where
    /// `account_parents = []` allows for such a server.
    async fn replication(&self, bucket: &str) -> Result<Option<Replication>> {
        let action = format!("read the replication of bucket {bucket}");
        let may_be_plain_s3 = !self.sweeps_accounts();
        let mut absent = vec![NO_SUCH_BUCKET, "ReplicationConfigurationNotFoundError"];
        absent.extend(may_be_plain_s3.then_some("NotImplemented"));
        let read = || async {
            match self.s3.get_bucket_replication().bucket(bucket).send().await {
                Ok(reply) => Ok(Some(reply.replication_configuration)),
                // SeaweedFS passes over the query, and lists the bucket.
                Err(error) if may_be_plain_s3 && error.raw_response().is_some_and(is_listing) => {
                    Ok(None)
                }
                Err(error) => Err(error),
            }
        };
        let found = patiently(|| self.call(&action, &absent, read())).await?.flatten();
        Ok(found.map(|configuration| {
            let mut rules = configuration.iter().flat_map(|configuration| configuration.rules());
            match rules.any(|rule| rule.id().is_some_and(|id| id.starts_with(SITE_RULE_PREFIX))) {
                true => Replication::Site,
                false => Replication::Bucket,
            }
        }))
    }

    /// False only if the server says that it has no remote tier, which takes `admin:ListTier`.
    pub async fn may_have_tiers(&self) -> bool {
        let reply = self.admin("list the tiers", Method::GET, "tier", None).await;
        let tiers = reply.ok().flatten().and_then(|body| serde_json::from_slice(&body).ok());
        tiers.is_none_or(|tiers: Option<Vec<IgnoredAny>>| tiers.is_some_and(|all| !all.is_empty()))
    }

    pub async fn holds_objects(&self, bucket: &Resource) -> Result<bool> {
        let action = format!("look into {}", bucket.id.name);
        let list = || {
            let request = self.s3.list_objects_v2().bucket(&bucket.id.name).max_keys(1);
            self.call(&action, &[NO_SUCH_BUCKET], request.encoding_type(EncodingType::Url).send())
        };
        Ok(patiently(list).await?.is_some_and(|page| !page.contents().is_empty()))
    }

    /// Every bucket's size, by name, in one call. The figures come from MinIO's scanner, which shows
    /// zero for a bucket that it has not reached yet, so zero is left out as unknown.
    pub async fn bucket_sizes(&self) -> Result<BTreeMap<String, u64>> {
        #[derive(Deserialize)]
        struct Usage {
            #[serde(rename = "Buckets")]
            buckets: Option<Vec<BucketUsage>>,
        }
        #[derive(Deserialize)]
        struct BucketUsage {
            name: String,
            size: u64,
        }
        let action = "read the buckets' sizes";
        let reply = patiently(|| self.admin(action, Method::GET, "accountinfo", None)).await?;
        let usage: Usage = serde_json::from_slice(&reply.unwrap_or_default())
            .map_err(|error| self.backend.error(action, error))?;
        let measured = usage.buckets.into_iter().flatten().filter(|bucket| bucket.size > 0);
        Ok(measured.map(|bucket| (bucket.name, bucket.size)).collect())
    }
}

fn is_listing(reply: &HttpResponse) -> bool {
    let body = String::from_utf8_lossy(reply.body().bytes().unwrap_or_default());
    reply.status().is_success() && body.contains("<ListBucketResult")
}

pub(super) fn timestamp(time: &DateTime) -> Option<Timestamp> {
    Timestamp::from_nanosecond(time.as_nanos()).ok()
}
