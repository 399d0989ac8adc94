//! What makes a finished run needed for longer: a keep, a marker, or a program that still writes its
//! bucket. Many outlast the retention period, so that only the warning is left when they end.

use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;
use sandbox::{Run, Site, wait};
use serde_json::json;

use crate::operator::Operator;
use crate::{DAY, WEEK};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sort {
    Keep,
    NamespaceMarker,
    BucketMarker,
    Writes,
}

#[derive(Debug)]
pub struct Hold {
    pub sort: Sort,
    /// Just after it was put in place.
    pub began: Timestamp,
    /// Just before it was taken away.
    pub ended: Option<Timestamp>,
    /// Just before each write that succeeded.
    pub writes: Vec<Timestamp>,
    ends_at: Timestamp,
}

impl Hold {
    pub fn begin(site: &Site, operator: &Operator, run: &Run, rng: &mut Rng) -> Self {
        let sorts: &[Sort] = match run.made().any(|(kind, _)| kind == "bucket") {
            true => &[Sort::Keep, Sort::BucketMarker, Sort::Writes, Sort::Writes],
            false => &[Sort::Keep, Sort::NamespaceMarker],
        };
        let sort = *rng.choice(sorts).expect("there are sorts");
        match sort {
            Sort::Keep => operator.keep(&run.id),
            Sort::NamespaceMarker => drop(run.clone().keep("namespace", "true")),
            Sort::BucketMarker => drop(run.clone().keep("bucket", "true")),
            Sort::Writes => {}
        }
        // Even the shortest outlasts a fault, so that the daemons see it.
        let length = Duration::from_secs(rng.u64(DAY.as_secs() / 2..2 * WEEK.as_secs()));
        let began = Timestamp::now();
        let mut hold =
            Self { sort, began, ended: None, writes: Vec::new(), ends_at: began + length };
        hold.write(site, run);
        hold
    }

    pub fn end_by(&mut self, latest: Timestamp) {
        self.ends_at = self.ends_at.min(latest);
    }

    /// What it was on may have been deleted wrongly. The checker reports that, so it is no error here.
    pub fn go_on(&mut self, site: &Site, operator: &mut Operator, run: &Run) {
        let now = Timestamp::now();
        if self.ended.is_some() {
            return;
        } else if now < self.ends_at {
            return self.write(site, run);
        }
        self.ended = Some(now);
        match self.sort {
            Sort::Keep => operator.clear_keep(&run.id),
            Sort::NamespaceMarker => {
                let patch = json!({ "metadata": { "annotations": { "oc-watchdog/keep": null } } });
                let reply = site.cluster.admin.request("PATCH", run.path("namespace"), &patch);
                assert!([200, 404].contains(&reply.status), "{}", reply.text());
            }
            Sort::BucketMarker => {
                let minio = &site.storage().server;
                let removed = wait(minio.s3.delete_bucket_tagging().bucket(&run.id).send());
                assert!(removed.is_ok() || !minio.has_bucket(&run.id), "{removed:?}");
            }
            Sort::Writes => {}
        }
    }

    fn write(&mut self, site: &Site, run: &Run) {
        if self.sort == Sort::Writes {
            let (minio, at) = (&site.storage().server, Timestamp::now());
            let put =
                minio.s3.put_object().bucket(&run.id).key(format!("late-{}", self.writes.len()));
            match wait(put.body(b"more".to_vec().into()).send()) {
                Ok(_) => self.writes.push(at),
                Err(error) => assert!(!minio.has_bucket(&run.id), "{error:?}"),
            }
        }
    }
}
