//! When buckets were last written. S3 has no such figure, so it takes listing them.

use std::time::Instant;

use jiff::Timestamp;

use super::buckets::{NO_SUCH_BUCKET, timestamp};
use super::emptying::Upload;
use super::{Cursor, Server};
use crate::backend::Result;
use crate::backend::call::patiently;
use crate::model::{Reach, Resource, Writes};

/// How much of each bucket is listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    /// Its uploads and its first thousand versions, which is quick enough to do before a write.
    FirstPage,
    /// Every version and every upload's parts. No further page is asked for after this instant.
    Until(Instant),
}

impl Server {
    /// `now` is needed to recognise a date in the future.
    pub async fn writes<'a>(
        &self,
        buckets: impl Iterator<Item = &'a Resource>,
        look: Look,
        now: Timestamp,
    ) -> Result<Writes> {
        let mut writes = Writes::default();
        for bucket in buckets {
            let mut from = Some(Cursor::default());
            // Uploads first: one that is completed in between is then an object.
            for upload in self.uploads(bucket).await? {
                let last_part = match look {
                    Look::FirstPage => None,
                    Look::Until(end) if Instant::now() < end => {
                        self.last_part(bucket, &upload).await?
                    }
                    Look::Until(_) => return Ok(Writes { reach: Reach::CutShort, ..writes }),
                };
                upload.begun.into_iter().chain(last_part).for_each(|at| writes.add(at, now));
            }
            while let Some(cursor) = from {
                let (versions, next) = self.versions(bucket, &cursor).await?;
                versions.iter().filter_map(|it| it.written).for_each(|at| writes.add(at, now));
                from = next.filter(|_| look != Look::FirstPage);
                if from.is_some() && matches!(look, Look::Until(end) if end <= Instant::now()) {
                    return Ok(Writes { reach: Reach::CutShort, ..writes });
                }
            }
        }
        Ok(writes)
    }

    /// `None` for a user without `s3:ListMultipartUploadParts`, who sees only when an upload began.
    async fn last_part(&self, bucket: &Resource, upload: &Upload) -> Result<Option<Timestamp>> {
        let action = format!("list the parts of an upload to {}", bucket.id.name);
        let list = || {
            let parts = self.s3.list_parts().bucket(&bucket.id.name).key(&upload.key);
            // As many as an upload can have.
            let request = parts.upload_id(&upload.id).max_parts(10_000);
            self.call(&action, &[NO_SUCH_BUCKET, "NoSuchUpload", "AccessDenied"], request.send())
        };
        let page = patiently(list).await?;
        let parts = page.iter().flat_map(|page| page.parts());
        Ok(parts.filter_map(|part| timestamp(part.last_modified()?)).max())
    }
}
