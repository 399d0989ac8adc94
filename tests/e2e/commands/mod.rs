//! The commands, and an operator's slips with them.

mod bulk_release;
mod command_line;
mod doctor;
mod explain;
mod identity;
mod keep;
mod list;
mod minio_identity;
mod orders;
mod release;
mod report;
mod saved_plan;
mod slips;
