//! Each real server, started on loopback.

pub mod cluster;
pub mod minio;
pub mod mongo;
pub mod seaweed;
