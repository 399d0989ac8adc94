//! What is deleted, and when.

mod bad_data;
mod breaker;
mod caps;
mod deadlines;
mod downtime;
mod in_use;
mod judging;
mod markers;
mod near_misses;
mod retention;
mod shared_disks;
mod snapshots;
mod unseen_use;
mod verdicts;
mod warning;
mod work;
mod wrong_records;
