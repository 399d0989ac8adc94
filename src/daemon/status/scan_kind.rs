//! The daemon's two scans.

use serde::Serialize;
use strum::{Display, IntoStaticStr};

use crate::config::{Schedule, Settings};
use crate::plan::{Request, Selection};
use crate::scan::Engine;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr, Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum ScanKind {
    /// Frequent and cheap: expiry, and the runs that have something to do now.
    Bookings,
    /// Every run that has resources and is not healthy.
    Infra,
}

impl ScanKind {
    pub const ALL: [Self; 2] = [Self::Bookings, Self::Infra];

    pub fn request(self, engine: &Engine, apply: bool) -> Request {
        let usual = Request { apply, warms_up: true, may_pause: apply, ..engine.request() };
        match self {
            Self::Bookings => Request {
                selection: Selection::Due,
                minio_time: Request::SHORT_MINIO_TIME,
                ..usual
            },
            // Only one scan closes bookings, or they would race. In a dry run both plan the same.
            Self::Infra => Request { expire: !apply, ..usual },
        }
    }

    pub fn schedule(self, settings: &Settings) -> &Schedule {
        match self {
            Self::Bookings => &settings.bookings_schedule,
            Self::Infra => &settings.infra_schedule,
        }
    }
}
