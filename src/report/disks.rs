//! What `report --disks` prints: the disks of deleted volumes that nobody has erased.

use std::cmp::Reverse;

use jiff::Timestamp;
use serde::Serialize;

use super::Text;
use super::columns::cell;
use crate::model::journal::Deleted;
use crate::model::text::{counted, size, time, total};
use crate::model::{About, Disk, GroupId};

#[derive(Serialize)]
pub struct Disks {
    /// Largest first.
    disks: Vec<DiskRow>,
    capacity_bytes: u64,
}

#[derive(Serialize)]
pub struct DiskRow {
    deleted_at: Timestamp,
    group: GroupId,
    #[serde(flatten)]
    about: About,
    volume: String,
    capacity_bytes: Option<u64>,
    /// `None` if the journal has no manifest of the volume.
    #[serde(flatten)]
    disk: Option<Disk>,
}

impl DiskRow {
    pub fn new(
        Deleted { at, group, resource, about, bytes, .. }: Deleted,
        disk: Option<Disk>,
    ) -> Self {
        Self { deleted_at: at, group, about, volume: resource.name, capacity_bytes: bytes, disk }
    }

    /// Its type, its node or server, and its path or handle.
    fn place(&self) -> [String; 3] {
        let Some(Disk { kind, host, path }) = &self.disk else { return Default::default() };
        [kind.clone(), cell(host.as_ref()), cell(path.as_ref())]
    }
}

impl Disks {
    pub fn new(mut disks: Vec<DiskRow>) -> Self {
        disks.sort_unstable_by_key(|row| (Reverse(row.capacity_bytes), row.deleted_at));
        let capacity_bytes = total(disks.iter().map(|row| row.capacity_bytes)).unwrap_or(0);
        Self { disks, capacity_bytes }
    }

    pub fn table(&self) -> Text {
        let mut text = Text::default();
        if self.disks.is_empty() {
            text.plain("The watchdog has deleted no volume whose disk was left.");
            return text;
        }
        let cells = |row: &DiskRow| {
            let [kind, host, path] = row.place();
            let (day, capacity) = (row.deleted_at.strftime("%F"), row.capacity_bytes.map(size));
            [day.to_string(), row.group.to_string(), cell(capacity), kind, host, path]
                .map(|cell| if cell.is_empty() { "-".to_owned() } else { cell })
        };
        let headings = ["DELETED", "RUN", "CAPACITY", "TYPE", "NODE OR SERVER", "PATH OR HANDLE"];
        text.columns("", headings, &Vec::from_iter(self.disks.iter().map(cells)));
        let (count, capacity) = (counted(self.disks.len(), "disk"), size(self.capacity_bytes));
        text.heading(&format!("{count}, with a capacity of {capacity}."));
        text.plain(
            "The watchdog deleted these volumes but not their data. It cannot see whether somebody \
             has erased a disk since, or uses it again.",
        );
        text
    }

    pub fn csv(&self) -> impl Iterator<Item = Vec<String>> {
        let headings = "deleted_at group workflow creator volume capacity_bytes type host path";
        let cells = |row: &DiskRow| {
            let About { workflow, creator, .. } = &row.about;
            let mut cells = vec![time(row.deleted_at), row.group.to_string()];
            cells.extend([cell(workflow.as_ref()), cell(creator.as_ref()), row.volume.clone()]);
            cells.extend([cell(row.capacity_bytes)].into_iter().chain(row.place()));
            cells
        };
        [headings.split(' ').map(str::to_owned).collect()]
            .into_iter()
            .chain(self.disks.iter().map(cells))
    }
}
