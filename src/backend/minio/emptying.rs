//! The calls that destroy a bucket. Each is one request under one clearance.
//! `scan/execute/bucket.rs` decides their order.

use std::collections::BTreeSet;
use std::time::Instant;

use aws_sdk_s3::config::interceptors::BeforeTransmitInterceptorContextMut;
use aws_sdk_s3::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_s3::error::{BoxError, ProvideErrorMetadata};
use aws_sdk_s3::types::{Delete, EncodingType, ObjectIdentifier};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use md5::{Digest, Md5};
use percent_encoding::percent_decode_str;

use super::Server;
use super::buckets::{NO_SUCH_BUCKET, timestamp};
use crate::backend::Result;
use crate::backend::call::patiently;
use crate::model::Resource;
use crate::plan::{Attempt, Clearance, Reason, Teardown};

/// Any other storage class is the name of a remote tier.
const LOCAL_CLASSES: [&str; 3] = ["", "STANDARD", "REDUCED_REDUNDANCY"];

const KEYS_AT_ONCE: usize = 8;

/// An unfinished multipart upload, which would survive its bucket.
#[derive(Debug, PartialEq, Eq)]
pub struct Upload {
    pub(super) key: String,
    pub(super) id: String,
    pub(super) begun: Option<Timestamp>,
}

/// An object version or a delete marker.
#[derive(Debug)]
pub struct Version {
    key: String,
    id: Option<String>,
    /// Whether a lifecycle rule has moved its data to another server.
    pub is_tiered: bool,
    pub(super) written: Option<Timestamp>,
}

/// The marker from which a listing of versions continues.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    key: Option<String>,
    version: Option<String>,
}

impl Version {
    /// A batched delete is an XML document, and XML cannot carry most control characters.
    pub fn fits_in_a_batch(&self) -> bool {
        !self
            .key
            .contains(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{fffe}' | '\u{ffff}'))
    }
}

impl Server {
    /// The first page of unfinished uploads.
    ///
    /// MinIO releases before June 2025 answer with the uploads of every bucket, unless they are
    /// asked about one key. So each key that is listed is then asked about.
    pub async fn uploads(&self, bucket: &Resource) -> Result<Vec<Upload>> {
        let listed = self.list_uploads(bucket, None).await?;
        let keys: BTreeSet<String> = listed.into_iter().map(|upload| upload.key).collect();
        let of_key = |key: String| async move {
            let mut uploads = self.list_uploads(bucket, Some(&key)).await?;
            uploads.retain(|upload| upload.key == key);
            Ok(uploads)
        };
        stream::iter(keys).map(of_key).buffered(KEYS_AT_ONCE).try_concat().await
    }

    async fn list_uploads(&self, bucket: &Resource, prefix: Option<&str>) -> Result<Vec<Upload>> {
        let action = format!("list the uploads of {}", bucket.id.name);
        let list = || {
            let uploads = self.s3.list_multipart_uploads().bucket(&bucket.id.name);
            let request = uploads.set_prefix(prefix.map(str::to_owned));
            self.call(&action, &[NO_SUCH_BUCKET], request.encoding_type(EncodingType::Url).send())
        };
        let Some(page) = patiently(list).await? else { return Ok(Vec::new()) };
        let encoded = page.encoding_type == Some(EncodingType::Url);
        let uploads = page.uploads.into_iter().flatten();
        Ok(uploads
            .filter_map(|upload| {
                let begun = upload.initiated.as_ref().and_then(timestamp);
                Some(Upload { key: decode(upload.key?, encoded), id: upload.upload_id?, begun })
            })
            .collect())
    }

    pub async fn abort(
        &self,
        bucket: &Resource,
        upload: &Upload,
        clearance: &Clearance<Teardown>,
    ) -> Result<()> {
        let action = self.cleared("abort an upload to", bucket, clearance)?;
        let abort = self
            .s3
            .abort_multipart_upload()
            .bucket(&bucket.id.name)
            .key(&upload.key)
            .upload_id(&upload.id);
        self.call(&action, &[NO_SUCH_BUCKET, "NoSuchUpload"], abort.send()).await.map(drop)
    }

    /// MinIO's own delete of a bucket with all that is in it. `None` when that is refused, as it is
    /// for a bucket with object lock or a user without `s3:ForceDeleteBucket`.
    pub async fn force_delete(
        &self,
        bucket: &Resource,
        clearance: &Clearance<Teardown>,
    ) -> Result<Option<Attempt>> {
        let action = self.cleared("delete", bucket, clearance)?;
        let delete = (self.s3.delete_bucket().bucket(&bucket.id.name).customize()).mutate_request(
            |request| drop(request.headers_mut().insert("x-minio-force-delete", "true")),
        );
        let refusals = &[
            NO_SUCH_BUCKET,
            "MethodNotAllowed",
            "AccessDenied",
            "BucketNotEmpty",
            "NotImplemented",
        ];
        let accepted = self.call(&action, refusals, delete.send()).await?.is_some();
        Ok(Some(self.confirm(bucket).await?)
            .filter(|attempt| accepted || *attempt == Attempt::Done))
    }

    pub async fn delete_empty(
        &self,
        bucket: &Resource,
        clearance: &Clearance<Teardown>,
    ) -> Result<Attempt> {
        match self.plain_delete(bucket, clearance, &[NO_SUCH_BUCKET]).await? {
            true => self.confirm(bucket).await,
            false => Ok(Attempt::Blocked(Reason::DeleteDenied)),
        }
    }

    /// Whether the bucket may be deleted once it has been emptied. A policy can forbid that and yet
    /// allow deleting its objects. The sure way to ask is a delete that fails since it is not empty.
    pub async fn may_be_deleted(
        &self,
        bucket: &Resource,
        clearance: &Clearance<Teardown>,
    ) -> Result<bool> {
        if !self.versions(bucket, &Cursor::default()).await?.0.is_empty() {
            return self.plain_delete(bucket, clearance, &[NO_SUCH_BUCKET, "BucketNotEmpty"]).await;
        }
        // That delete would succeed and leave the bucket's uploads behind, so the policy is checked
        // first.
        let denied = self.denied(&["s3:DeleteBucket"], &bucket.id.name).await;
        Ok(!denied.is_ok_and(|denied| !denied.is_empty()))
    }

    /// False if a policy forbids it.
    async fn plain_delete(
        &self,
        bucket: &Resource,
        clearance: &Clearance<Teardown>,
        expected: &[&str],
    ) -> Result<bool> {
        let action = self.cleared("delete", bucket, clearance)?;
        let delete = async {
            match self.s3.delete_bucket().bucket(&bucket.id.name).send().await {
                Err(error) if error.code() == Some("AccessDenied") => Ok(false),
                answer => answer.map(|_| true),
            }
        };
        Ok(self.call(&action, expected, delete).await? != Some(false))
    }

    /// Up to a thousand versions, and where the next page starts.
    pub async fn versions(
        &self,
        bucket: &Resource,
        from: &Cursor,
    ) -> Result<(Vec<Version>, Option<Cursor>)> {
        let action = format!("list the objects of {}", bucket.id.name);
        let list = || {
            let request = self
                .s3
                .list_object_versions()
                .bucket(&bucket.id.name)
                .encoding_type(EncodingType::Url);
            self.call(
                &action,
                &[NO_SUCH_BUCKET],
                request
                    .set_key_marker(from.key.clone())
                    .set_version_id_marker(from.version.clone())
                    .send(),
            )
        };
        let Some(page) = patiently(list).await? else { return Ok((Vec::new(), None)) };
        let encoded = page.encoding_type == Some(EncodingType::Url);
        let objects = page.versions.into_iter().flatten().map(|object| {
            let class = object.storage_class.as_ref().map_or("", |class| class.as_str());
            (object.key, object.version_id, !LOCAL_CLASSES.contains(&class), object.last_modified)
        });
        let markers = page
            .delete_markers
            .into_iter()
            .flatten()
            .map(|marker| (marker.key, marker.version_id, false, marker.last_modified));
        let versions = objects
            .chain(markers)
            .filter_map(|(key, id, is_tiered, written)| {
                let written = written.as_ref().and_then(timestamp);
                Some(Version { key: decode(key?, encoded), id, is_tiered, written })
            })
            .collect();
        let next = Cursor {
            key: page.next_key_marker.map(|key| decode(key, encoded)),
            version: page.next_version_id_marker,
        };
        Ok((versions, (page.is_truncated == Some(true) && next != *from).then_some(next)))
    }

    /// Deletes the versions, and returns how many of them an object lock protects.
    pub async fn delete_versions(
        &self,
        bucket: &Resource,
        versions: &[Version],
        clearance: &Clearance<Teardown>,
    ) -> Result<usize> {
        let action = self.cleared("delete objects from", bucket, clearance)?;
        let objects = versions.iter().map(|version| {
            ObjectIdentifier::builder().key(&version.key).set_version_id(version.id.clone()).build()
        });
        let batch = (objects.collect::<std::result::Result<_, _>>())
            .and_then(|objects| Delete::builder().set_objects(Some(objects)).quiet(true).build())
            .map_err(|error| self.backend.error(&action, error))?;
        let delete = self
            .s3
            .delete_objects()
            .bucket(&bucket.id.name)
            .delete(batch)
            .customize()
            .interceptor(ContentMd5);
        let reply = self.call(&action, &[NO_SUCH_BUCKET], delete.send()).await?;
        let errors = reply.as_ref().map_or(&[][..], |reply| reply.errors());
        match errors
            .iter()
            .find(|error| !error.message().is_some_and(|message| message.contains("WORM")))
        {
            Some(error) => Err(self.backend.error(
                action,
                format!(
                    "{} ({})",
                    error.message().unwrap_or("refused"),
                    error.code().unwrap_or("?")
                ),
            )),
            None => Ok(errors.len()),
        }
    }

    /// The same for one version whose key does not fit in a batch.
    pub async fn delete_version(
        &self,
        bucket: &Resource,
        version: &Version,
        clearance: &Clearance<Teardown>,
    ) -> Result<usize> {
        let action = self.cleared("delete an object from", bucket, clearance)?;
        let delete = self
            .s3
            .delete_object()
            .bucket(&bucket.id.name)
            .key(&version.key)
            .set_version_id(version.id.clone());
        // MinIO's code for a locked version.
        Ok(self.call(&action, &["InvalidRequest"], delete.send()).await?.map_or(1, |_| 0))
    }

    fn cleared(
        &self,
        verb: &str,
        bucket: &Resource,
        clearance: &Clearance<Teardown>,
    ) -> Result<String> {
        let action = format!("{verb} bucket {}", bucket.id.name);
        self.backend.require(clearance.covers(bucket, Instant::now()), &action).map(|()| action)
    }

    async fn confirm(&self, bucket: &Resource) -> Result<Attempt> {
        let action = format!("confirm that bucket {} is gone", bucket.id.name);
        let head = || {
            self.call(
                &action,
                &[NO_SUCH_BUCKET, "NotFound"],
                self.s3.head_bucket().bucket(&bucket.id.name).send(),
            )
        };
        Ok(patiently(head).await?.map_or(Attempt::Done, |_| Attempt::Accepted))
    }
}

fn decode(key: String, encoded: bool) -> String {
    if encoded {
        percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy().into_owned()
    } else {
        key
    }
}

/// Servers from before 2025 refuse a batched delete without this header, which the SDK omits.
#[derive(Debug)]
struct ContentMd5;

impl Intercept for ContentMd5 {
    fn name(&self) -> &'static str {
        "ContentMd5"
    }

    fn modify_before_signing(
        &self,
        context: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> std::result::Result<(), BoxError> {
        let request = context.request_mut();
        let digest = Md5::digest(request.body().bytes().ok_or("the batch is not in memory")?);
        request.headers_mut().insert("content-md5", BASE64_STANDARD.encode(digest));
        Ok(())
    }
}
