//! Reads that answer a person's question: which run is meant, what will happen to it, and what was done.

mod explain;
mod listing;
pub mod lookup;

pub use explain::{explain, explain_status, explanation, history, last_writes};
pub use listing::{disks, freed, held, list, names, newest_first, rows_of_statuses};
