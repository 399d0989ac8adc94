//! One write. The evidence is read again, a clearance is taken from it, and the write is sent with
//! nothing in between. A retry goes through all three again.

use super::reread::GroupReads;
use crate::backend::{self, Retries};
use crate::model::Resource;
use crate::plan::{Attempt, Clearance, Teardown};

/// The result of `write`, or how the attempt on `resource` ended instead.
pub(super) async fn cleared<T>(
    reads: &GroupReads<'_>,
    resource: &Resource,
    write: impl AsyncFn(&Clearance<Teardown>) -> backend::Result<T>,
) -> Result<T, Attempt> {
    let mut retries = Retries::default();
    loop {
        let fresh = Box::pin(reads.reread(Some(resource))).await?;
        let clearance =
            Clearance::to_tear_down(resource, reads.group, fresh, reads.shared.scan.rules())?;
        match write(&clearance).await {
            Ok(result) => return Ok(result),
            Err(error) => retries.wait_after(error).await?,
        }
    }
}
