//! What lets an operator leave the watchdog alone: retention rules, deadlines for stale and unclaimed
//! runs, disks and freed space, what needs attention, and the audit trail.

mod abandoned;
mod attention;
mod audit;
mod disks;
mod freed;
mod rules;
