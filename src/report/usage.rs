//! What `report` prints: what was freed, by creator and by cause, and what is held now, by creator
//! and by reason.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::columns::cell;
use super::{List, Report, Text};
use crate::model::journal::Deleted;
use crate::model::text::{counted, size, time};
use crate::model::{GroupId, Kind};

/// The table has this many creators, and counts the rest. JSON and CSV have them all.
const LISTED: usize = 20;

pub struct Usage {
    when: Range<Timestamp>,
    freed: Freed,
    held: Shares,
    /// How the scan for what is held went.
    pub scan: Report,
}

#[derive(Default)]
pub struct Freed {
    pub deleted: Shares,
    pub expired_bookings: u64,
    /// The capacity of the Retain volumes that were deleted.
    pub left_on_disk: u64,
}

/// A total, divided in two ways.
#[derive(Default)]
pub struct Shares {
    pub all: Share,
    by_creator: BTreeMap<Option<String>, Share>,
    /// By cause, or by reason.
    by_code: BTreeMap<&'static str, Share>,
}

#[derive(Default)]
pub struct Share {
    /// Their hashes, since a long journal names hundreds of thousands.
    groups: HashSet<u64>,
    pub resources: usize,
    pub bytes: u64,
}

/// A share with its creator, cause or reason, if that is known.
type Named<'a> = (Option<&'a str>, &'a Share);

impl Share {
    pub fn groups(&self) -> usize {
        self.groups.len()
    }

    fn json(&self) -> Value {
        json!({ "groups": self.groups(), "resources": self.resources, "bytes": self.bytes })
    }
}

impl Shares {
    fn add(
        &mut self,
        group: &GroupId,
        creator: Option<String>,
        code: &'static str,
        resources: usize,
        bytes: Option<u64>,
    ) {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(group);
        let (of_creator, of_code) =
            (self.by_creator.entry(creator).or_default(), self.by_code.entry(code).or_default());
        for share in [&mut self.all, of_creator, of_code] {
            share.groups.insert(hash);
            share.resources += resources;
            share.bytes = share.bytes.saturating_add(bytes.unwrap_or(0));
        }
    }

    /// Both divisions, each with the largest share first. `code` names the second.
    fn divided(&self, code: &'static str) -> [(&'static str, Vec<Named<'_>>); 2] {
        let creators = self.by_creator.iter().map(|(name, share)| (name.as_deref(), share));
        let codes = self.by_code.iter().map(|(name, share)| (Some(*name), share));
        let mut both = [("creator", Vec::from_iter(creators)), (code, codes.collect())];
        for (_, shares) in &mut both {
            shares.sort_by_key(|(_, share)| Reverse((share.bytes, share.groups())));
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
                let name = name.unwrap_or("(not known)").to_owned();
                [name, share.groups().to_string(), share.resources.to_string(), size(share.bytes)]
            };
            let rows = Vec::from_iter(shares.iter().take(LISTED).map(row));
            text.gap();
            text.columns("  ", [&by.to_uppercase(), "GROUPS", "RESOURCES", "SIZE"], &rows);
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
        let freed = deleted.freed_bytes();
        if deleted.resource.kind == Kind::Volume && freed.is_none() {
            self.left_on_disk = self.left_on_disk.saturating_add(deleted.bytes.unwrap_or(0));
        }
        self.deleted.add(&deleted.group, deleted.about.creator, deleted.cause.into(), 1, freed);
    }
}

impl Usage {
    /// What healthy groups have is in use and not held, so it is left out.
    pub fn new(when: Range<Timestamp>, freed: Freed, list: List) -> Self {
        let mut held = Shares::default();
        for row in list.groups.into_iter().filter(|row| row.verdict != "live") {
            let code = row.code().unwrap_or("due");
            held.add(&row.id, row.about.creator, code, row.kinds.len(), row.bytes);
        }
        Self { when, freed, held, scan: list.scan }
    }

    pub fn table(&self) -> Text {
        let mut text = Text::under(self.scan.pauses.as_deref().unwrap_or_default());
        let (Freed { deleted, expired_bookings, left_on_disk }, held) = (&self.freed, &self.held);
        let sum = |all: &Share| {
            format!(
                "{} in {} of {}",
                size(all.bytes),
                counted(all.resources, "resource"),
                counted(all.groups(), "group")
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
                "Not counted: {} of Retain volumes, whose disks stay.",
                size(*left_on_disk)
            ));
        }
        deleted.table("cause", &mut text);
        let label = if self.scan.succeeded() { "" } else { ", as far as it could be read" };
        text.heading(&format!("Held now{label}: {}", sum(&held.all)));
        held.table("reason", &mut text);
        text
    }

    pub fn csv(&self) -> impl Iterator<Item = Vec<String>> {
        let mut rows = vec![
            ["section", "by", "name", "groups", "resources", "bytes"].map(str::to_owned).to_vec(),
        ];
        for (section, shares, code) in
            [("freed", &self.freed.deleted, "cause"), ("held", &self.held, "reason")]
        {
            for (by, shares) in shares.divided(code) {
                rows.extend(shares.into_iter().map(|(name, share)| {
                    let figures = [share.groups() as u64, share.resources as u64, share.bytes];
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
