//! What has become of a resource or a booking in a scan.

use serde::Serialize;
use strum::{Display, EnumIter, IntoStaticStr};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, IntoStaticStr, Serialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It would be done with `--apply`.
    Planned,
    Expired,
    Gone,
    Pending,
    Kept,
    /// Left for the next scan.
    Deferred,
    /// The server protects it.
    Blocked,
    /// It, or what justified it, changed since it was read.
    Superseded,
    Failed,
}
