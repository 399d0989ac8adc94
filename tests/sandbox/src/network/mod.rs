//! What stands between the watchdog and a server: certificates, proxies and a meter.

pub mod client;
pub mod meter;
pub mod openssl;
pub mod pki;
pub mod proxy;
pub mod tunnel;
pub mod webhook;
