//! A site's database, backed up and restored by MongoDB's own tools.

use std::path::PathBuf;
use std::process::Command;

use crate::tools::MONGO_TOOLS;
use crate::{Site, command, output_of, scratch};

/// The directory that `mongodump` wrote.
pub struct Backup(PathBuf);

impl Site {
    pub fn back_up(&self) -> Backup {
        let directory = scratch("backup");
        output_of(
            self.tool("mongodump").args(["--db", self.database.name(), "--out"]).arg(&directory),
        );
        Backup(directory)
    }

    /// `mongorestore --drop` of one collection, or with `*` of all that the backup has.
    pub fn restore(&self, backup: &Backup, collection: &str) {
        let chosen = format!("--nsInclude={}.{collection}", self.database.name());
        output_of(self.tool("mongorestore").args(["--drop", &chosen]).arg(&backup.0));
    }

    /// The documents of one collection in the backup, one after another.
    pub fn file_in(&self, backup: &Backup, collection: &str) -> PathBuf {
        backup.0.join(format!("{}/{collection}.bson", self.database.name()))
    }

    fn tool(&self, name: &str) -> Command {
        let mut tool = command(MONGO_TOOLS.program(name));
        tool.arg(format!("--uri=mongodb://127.0.0.1:{}/?directConnection=true", self.mongo.port));
        tool
    }
}
