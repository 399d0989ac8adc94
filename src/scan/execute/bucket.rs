//! Destroying a bucket: what MinIO's forced delete would leave behind (unfinished uploads and objects
//! on a remote tier), then that delete, and where it is refused, the versions a page at a time.
//! Object locks are never bypassed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::cleared::cleared;
use super::reread::GroupReads;
use crate::backend::minio::{Cursor, Server, Version};
use crate::backend::{self, Error};
use crate::model::Resource;
use crate::model::journal::Action;
use crate::plan::{Attempt, Clearance, Reason, Teardown};

struct Removal<'a> {
    reads: &'a GroupReads<'a>,
    server: &'a Server,
    bucket: &'a Resource,
    /// Whether a delete of some of its contents has been sent.
    has_begun: AtomicBool,
}

pub(super) async fn remove_bucket(
    reads: &GroupReads<'_>,
    server: &Server,
    bucket: &Resource,
) -> Attempt {
    let removal = Removal { reads, server, bucket, has_begun: false.into() };
    let attempt = Box::pin(removal.run()).await.unwrap_or_else(|stopped| stopped);
    if removal.has_begun.into_inner() { attempt.after_emptying_began() } else { attempt }
}

impl Removal<'_> {
    async fn run(&self) -> Result<Attempt, Attempt> {
        let Self { reads, server, bucket, .. } = *self;
        self.abort_uploads().await?;
        if *reads.shared.may_have_tiers.get_or_init(|| server.may_have_tiers()).await {
            // A listing that outlasts its scan starts from the top in the next. So one that is late
            // deletes all that it finds, which leaves the next less to list.
            let is_late = || Instant::now() > reads.shared.scan.looks_end;
            self.delete_versions(|version| version.is_tiered || is_late()).await?;
        }
        if let Some(attempt) =
            cleared(reads, bucket, async |clearance| server.force_delete(bucket, clearance).await)
                .await?
        {
            return Ok(attempt);
        }
        match self.delete_versions(|_| true).await? {
            0 => {
                cleared(reads, bucket, async |clearance| {
                    server.delete_empty(bucket, clearance).await
                })
                .await
            }
            locked => Ok(Attempt::Blocked(Reason::ObjectsLocked(locked))),
        }
    }

    async fn abort_uploads(&self) -> Result<(), Attempt> {
        let (server, bucket, mut aborted) = (self.server, self.bucket, Vec::new());
        loop {
            let uploads = server.uploads(bucket).await.map_err(read_failed)?;
            // MinIO lists these from a cache, which can keep showing ones that were removed.
            if uploads.is_empty() || uploads == aborted {
                return Ok(());
            }
            for upload in &uploads {
                self.delete_contents(async |clearance| {
                    server.abort(bucket, upload, clearance).await
                })
                .await?;
            }
            aborted = uploads;
        }
    }

    /// Returns how many versions are locked. The next page is listed while this one is deleted.
    async fn delete_versions(
        &self,
        is_chosen: impl Fn(&Version) -> bool,
    ) -> Result<usize, Attempt> {
        let list = async |from: Option<Cursor>| match from {
            Some(from) => {
                self.server.versions(self.bucket, &from).await.map(Some).map_err(read_failed)
            }
            None => Ok(None),
        };
        let (mut page, mut locked) = (list(Some(Cursor::default())).await?, 0);
        while let Some((mut versions, next)) = page {
            versions.retain(&is_chosen);
            let (deleted, listed) = tokio::join!(self.delete_page(versions), list(next));
            locked += deleted?;
            page = listed?;
        }
        Ok(locked)
    }

    async fn delete_page(&self, versions: Vec<Version>) -> Result<usize, Attempt> {
        let (server, bucket, mut locked) = (self.server, self.bucket, 0);
        let (batch, singles): (Vec<_>, Vec<_>) =
            versions.into_iter().partition(Version::fits_in_a_batch);
        if !batch.is_empty() {
            locked += self
                .delete_contents(async |clearance| {
                    server.delete_versions(bucket, &batch, clearance).await
                })
                .await?;
        }
        for version in &singles {
            locked += self
                .delete_contents(async |clearance| {
                    server.delete_version(bucket, version, clearance).await
                })
                .await?;
        }
        Ok(locked)
    }

    /// Before the first such write, checks that the bucket itself may be deleted, and records that
    /// in the journal. So the journal never calls a half-emptied bucket untouched, even after a
    /// crash.
    async fn delete_contents<T>(
        &self,
        write: impl AsyncFn(&Clearance<Teardown>) -> backend::Result<T>,
    ) -> Result<T, Attempt> {
        let Self { reads, server, bucket, .. } = *self;
        let may_go =
            async |clearance: &Clearance<Teardown>| server.may_be_deleted(bucket, clearance).await;
        if !self.has_begun.load(Ordering::Relaxed) && !cleared(reads, bucket, may_go).await? {
            return Err(Attempt::Blocked(Reason::DeleteDenied));
        }
        cleared(reads, bucket, async |clearance| {
            if !self.has_begun.load(Ordering::Relaxed) {
                let key = Action::Delete { resource: bucket.id.clone() }.key(reads.group.id());
                reads.shared.scan.store.record_emptying(&key).await?;
                self.has_begun.store(true, Ordering::Relaxed);
            }
            write(clearance).await
        })
        .await
    }
}

fn read_failed(error: Error) -> Attempt {
    Attempt::Failed(Reason::ReadFailed(error.to_string()))
}
