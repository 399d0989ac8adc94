//! SeaweedFS: an S3 server that is not MinIO.

use serde_json::json;

use super::minio;
use crate::tools::SEAWEED;
use crate::{Minio, Process, command, free_port, scratch, wait};

pub struct Seaweed {
    pub url: String,
    pub s3: aws_sdk_s3::Client,
    _process: Process,
}

impl Seaweed {
    pub const USER: &str = "seaweed-admin";

    pub fn start() -> Self {
        let (directory, port) = (scratch("seaweed"), free_port());
        let keys = json!({ "accessKey": Self::USER, "secretKey": Minio::secret_key() });
        let user = json!({ "name": Self::USER, "credentials": [keys], "actions": ["Admin"] });
        let users = json!({ "identities": [user] }).to_string();
        std::fs::write(directory.join("users.json"), users).unwrap();

        let mut weed = command(SEAWEED.program("weed"));
        weed.current_dir(directory).args(["server", "-dir=.", "-ip=127.0.0.1"]);
        weed.args(["-master.peers=none", "-master.telemetry=false"]);
        weed.args(["-master.volumeSizeLimitMB=8", "-volume.max=100"]);
        weed.args(["-s3", "-s3.config=users.json", "-s3.port.iceberg=0"]);
        weed.args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]);
        weed.args([format!("-s3.port={port}"), format!("-s3.port.grpc={}", free_port())]);
        for part in ["master", "volume", "filer"] {
            weed.args(["port", "port.grpc"].map(|flag| format!("-{part}.{flag}={}", free_port())));
        }
        let (process, url) = (Process::start(weed), format!("http://127.0.0.1:{port}"));
        let s3 = minio::s3(&url, Self::USER, None);
        process.until("SeaweedFS is ready", || wait(s3.list_buckets().send()).is_ok());
        Self { url, s3, _process: process }
    }
}
