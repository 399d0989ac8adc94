//! The ways to install it, and the servers and logins that it meets.

mod chart;
mod deploy;
mod install;
mod kubeconfigs;
mod mongo_urls;
mod peers;
mod privileges;
mod released;
mod storage_servers;
mod unwell;
