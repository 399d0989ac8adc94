//! Destroying a bucket: its unfinished uploads, then MinIO's forced delete, and where that is
//! refused, its versions a page at a time. Object locks are never bypassed.

use futures::future::try_join_all;

use super::desk::read_failed;
use super::step::{Attempt, Executor};
use crate::backend::Removal;
use crate::backend::minio::{Cursor, Server, Version};
use crate::model::Resource;
use crate::plan::Reason;

/// Half a page. MinIO works through a batch on one core, so a page goes as two at once.
const VERSIONS_PER_BATCH: usize = 500;

impl Executor<'_> {
    pub async fn remove_bucket(&self, server: &Server, bucket: &Resource) -> Attempt<Removal> {
        self.abort_uploads(server, bucket).await?;
        if let Some(removal) = self
            .cleared(bucket, async |clearance| server.force_delete(bucket, clearance).await)
            .await?
        {
            return Ok(removal);
        }
        match self.empty(server, bucket).await? {
            0 => {
                self.cleared(bucket, async |clearance| server.delete_empty(bucket, clearance).await)
                    .await
            }
            locked => Ok(Removal::Blocked(Reason::ObjectsLocked(locked))),
        }
    }

    async fn abort_uploads(&self, server: &Server, bucket: &Resource) -> Attempt<()> {
        let mut aborted = Vec::new();
        loop {
            let uploads = server.uploads(bucket).await.map_err(read_failed)?;
            // MinIO lists these from a cache, which can go on showing ones that are gone.
            if uploads.is_empty() || uploads == aborted {
                return Ok(());
            }
            for upload in &uploads {
                self.cleared(bucket, async |clearance| {
                    server.abort(bucket, upload, clearance).await
                })
                .await?;
            }
            aborted = uploads;
        }
    }

    /// Returns how many versions are locked. The next page is listed while this one is deleted.
    async fn empty(&self, server: &Server, bucket: &Resource) -> Attempt<usize> {
        let list = async |from: Option<Cursor>| match from {
            Some(from) => server.versions(bucket, &from).await.map(Some).map_err(read_failed),
            None => Ok(None),
        };
        let (mut page, mut locked) = (list(Some(Cursor::default())).await?, 0);
        while let Some((versions, next)) = page {
            let (deleted, listed) =
                tokio::join!(self.delete_page(server, bucket, versions), list(next));
            locked += deleted?;
            page = listed?;
        }
        Ok(locked)
    }

    async fn delete_page(
        &self,
        server: &Server,
        bucket: &Resource,
        versions: Vec<Version>,
    ) -> Attempt<usize> {
        let (batch, singles): (Vec<_>, Vec<_>) =
            versions.into_iter().partition(Version::fits_in_a_batch);
        let batches = batch.chunks(VERSIONS_PER_BATCH).map(|versions| {
            self.cleared(bucket, async |clearance| {
                server.delete_versions(bucket, versions, clearance).await
            })
        });
        let mut locked = try_join_all(batches).await?.into_iter().sum();
        for version in &singles {
            locked += self
                .cleared(bucket, async |clearance| {
                    server.delete_version(bucket, version, clearance).await
                })
                .await?;
        }
        Ok(locked)
    }
}
