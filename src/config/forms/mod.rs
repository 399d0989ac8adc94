//! Values that have a form of their own, and their parsers.

pub mod read;
pub mod schedule;
pub mod secret;
pub mod value;
