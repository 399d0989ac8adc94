//! The daemon's two scans.

use serde::Serialize;
use strum::{Display, IntoStaticStr};

use crate::config::{Schedule, Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr, Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum ScanKind {
    /// Frequent and cheap: expiry, and the groups that have a namespace or a bucket.
    Bookings,
    /// Every kind of resource, without expiry.
    Infra,
}

impl ScanKind {
    pub const ALL: [Self; 2] = [Self::Bookings, Self::Infra];

    pub fn schedule(self, settings: &Settings) -> &Schedule {
        match self {
            Self::Bookings => &settings.bookings_schedule,
            Self::Infra => &settings.infra_schedule,
        }
    }
}
