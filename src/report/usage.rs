//! What `report` prints: what was freed, by creator and by cause, and what is held now, by creator
//! and by reason.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::columns::cell;
use super::{Report, Text};
use crate::model::journal::Deleted;
use crate::model::text::{counted, size, time};
use crate::model::{About, GroupId, Space};

/// The table has this many creators, and counts the rest. JSON and CSV have them all.
const LISTED: usize = 20;

pub struct Usage {
    when: Range<Timestamp>,
    freed: Freed,
    held: Shares,
    /// The result of the scan for what is held.
    pub scan: Report,
}

#[derive(Default)]
pub struct Freed {
    pub deleted: Shares,
    pub expired_bookings: u64,
    /// The capacity of the deleted volumes whose disks nobody has erased.
    pub left_on_disk: u64,
}

/// A total, divided in two ways.
#[derive(Default)]
pub struct Shares {
    pub all: Share,
    by_creator: BTreeMap<Option<String>, Share>,
    /// The names of the creators that are peers.
    creator_names: BTreeMap<String, Arc<str>>,
    /// By cause, or by reason.
    by_code: BTreeMap<&'static str, Share>,
}

#[derive(Default)]
pub struct Share {
    /// Their hashes, since a long journal names hundreds of thousands.
    groups: HashSet<u64>,
    pub resources: usize,
    pub space: Space,
}

/// A share with its creator, cause or reason, if that is known.
type Named<'a> = (Option<&'a str>, &'a Share);

impl Share {
    pub fn groups(&self) -> usize {
        self.groups.len()
    }

    fn json(&self) -> Value {
        json!({
            "groups": self.groups(),
            "resources": self.resources,
            "bytes": self.bytes(),
            "volume_capacity_bytes": self.space.volume_capacity_bytes.unwrap_or(0),
        })
    }

    pub fn bytes(&self) -> u64 {
        self.space.bytes.unwrap_or(0)
    }
}

impl Shares {
    /// Adds one resource.
    fn add(&mut self, group: &GroupId, about: &About, code: &'static str, space: Space) {
        self.creator_names.extend(about.creator.clone().zip(about.creator_name.clone()));
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(group);
        let (of_creator, of_code) = (
            self.by_creator.entry(about.creator.clone()).or_default(),
            self.by_code.entry(code).or_default(),
        );
        for share in [&mut self.all, of_creator, of_code] {
            share.groups.insert(hash);
            share.resources += 1;
            share.space = share.space.and(space);
        }
    }

    /// Both divisions, each with the largest share first. `code` names the second.
    fn divided(&self, code: &'static str) -> [(&'static str, Vec<Named<'_>>); 2] {
        let creators = self.by_creator.iter().map(|(name, share)| (name.as_deref(), share));
        let codes = self.by_code.iter().map(|(name, share)| (Some(*name), share));
        let mut both = [("creator", Vec::from_iter(creators)), (code, codes.collect())];
        for (_, shares) in &mut both {
            shares.sort_by_key(|(_, share)| Reverse((share.bytes(), share.groups())));
        }
        both
    }

    fn json(&self, code: &'static str) -> Value {
        let mut json = self.all.json();
        for (by, shares) in self.divided(code) {
            let named = shares.into_iter().map(|(name, share)| {
                let mut json = share.json();
                json[by] = name.into();
                json
            });
            json[format!("by_{by}")] = named.collect();
        }
        json
    }

    fn table(&self, code: &'static str, text: &mut Text) {
        for (by, shares) in self.divided(code).into_iter().filter(|(_, shares)| !shares.is_empty())
        {
            let row = |(name, share): &Named<'_>| {
                let name = name.unwrap_or("(not known)");
                let name = self.creator_names.get(name).map_or(name, |it| it).to_owned();
                let capacity = share.space.volume_capacity_bytes.unwrap_or(0);
                let [groups, resources] =
                    [share.groups(), share.resources].map(|it| it.to_string());
                [name, groups, resources, size(share.bytes() - capacity), size(capacity)]
            };
            let rows = Vec::from_iter(shares.iter().take(LISTED).map(row));
            text.gap();
            text.columns(
                "  ",
                [&by.to_uppercase(), "RUNS", "RESOURCES", "BUCKETS", "VOLUME CAPACITY"],
                &rows,
            );
            if shares.len() > LISTED {
                text.dim(&format!(
                    "  and {} more, which --output csv lists",
                    shares.len() - LISTED
                ));
            }
        }
    }
}

impl Freed {
    pub fn add(&mut self, deleted: Deleted) {
        if deleted.left_a_disk() {
            self.left_on_disk = self.left_on_disk.saturating_add(deleted.bytes.unwrap_or(0));
        }
        self.deleted.add(&deleted.group, &deleted.about, deleted.cause.into(), deleted.freed());
    }
}

impl Usage {
    pub fn new(when: Range<Timestamp>, freed: Freed, mut scan: Report) -> Self {
        let mut held = Shares::default();
        for (id, group) in std::mem::take(&mut scan.groups) {
            for line in group.held() {
                held.add(&id, &group.about, line.code(), line.space());
            }
        }
        Self { when, freed, held, scan }
    }

    pub fn table(&self) -> Text {
        let mut text = Text::under(self.scan.pauses.as_deref().unwrap_or_default());
        let (Freed { deleted, expired_bookings, left_on_disk }, held) = (&self.freed, &self.held);
        let sum = |all: &Share| {
            format!(
                "{} in {} of {}",
                all.space,
                counted(all.resources, "resource"),
                counted(all.groups(), "run")
            )
        };
        let [since, until] = [self.when.start, self.when.end].map(time);
        text.heading(&format!("Freed from {since} to {until}: {}", sum(&deleted.all)));
        if *expired_bookings > 0 {
            text.plain(&format!(
                "Also expired: {}.",
                counted(*expired_bookings as usize, "booking")
            ));
        }
        if *left_on_disk > 0 {
            text.plain(&format!(
                "Not freed: {} of volume capacity, on disks that `oc-watchdog report --disks` lists.",
                size(*left_on_disk)
            ));
        }
        deleted.table("cause", &mut text);
        let label = if self.scan.succeeded() { "" } else { ", as far as it could be read" };
        text.heading(&format!("Not freed yet{label}: {}", sum(&held.all)));
        held.table("reason", &mut text);
        text
    }

    pub fn csv(&self) -> impl Iterator<Item = Vec<String>> {
        let mut rows = vec![
            ["section", "by", "name", "groups", "resources", "bytes", "volume_capacity_bytes"]
                .map(str::to_owned)
                .to_vec(),
        ];
        for (section, shares, code) in
            [("freed", &self.freed.deleted, "cause"), ("held", &self.held, "reason")]
        {
            for (by, shares) in shares.divided(code) {
                rows.extend(shares.into_iter().map(|(name, share)| {
                    let figures = [
                        share.groups() as u64,
                        share.resources as u64,
                        share.bytes(),
                        share.space.volume_capacity_bytes.unwrap_or(0),
                    ];
                    [section.to_owned(), by.to_owned(), cell(name)]
                        .into_iter()
                        .chain(figures.map(|it| it.to_string()))
                        .collect()
                }));
            }
        }
        rows.into_iter()
    }
}

impl Serialize for Usage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut freed = self.freed.deleted.json("cause");
        freed["expired_bookings"] = self.freed.expired_bookings.into();
        freed["bytes_left_on_disk"] = self.freed.left_on_disk.into();
        let Report { complete, pauses, warnings, errors, .. } = &self.scan;
        let json = json!({
            "since": self.when.start,
            "until": self.when.end,
            "freed": freed,
            "held": self.held.json("reason"),
            "complete": complete,
            "pauses": pauses,
            "warnings": warnings,
            "errors": errors,
        });
        json.serialize(serializer)
    }
}
