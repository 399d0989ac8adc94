//! The daemon, and all that shows what it does.

mod banners;
mod browser;
mod daemon;
mod monitoring;
mod notices;
mod one_answer;
mod owner;
mod page;
mod pause_signs;
mod reload;
