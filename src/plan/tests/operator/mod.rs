//! The operator's orders and brakes.

mod brakes;
mod orders;
mod release;
