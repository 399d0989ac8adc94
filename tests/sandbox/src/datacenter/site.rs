//! One peer, and the settings that point the watchdog at it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use mongodb::bson::{Document, doc};
use serde_json::{Value, json};

use crate::servers::is_tuned_for_tests;
use crate::{
    Cluster, Minio, Mongo, Outcome, Pki, Proxy, Run, Storage, User, Watchdog, command, new_id,
    scratch, wait,
};

pub const LOCAL_PEER: &str = "c0ffee00-0000-4000-8000-000000000001";

#[derive(Clone)]
pub struct Site(Arc<Parts>);

pub struct Parts {
    pub mongo: Arc<Mongo>,
    pub cluster: Arc<Cluster>,
    pub database: mongodb::Database,
    pub directory: PathBuf,
    storage: OnceLock<Storage>,
    settings: Mutex<BTreeMap<String, Value>>,
}

impl std::ops::Deref for Site {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Site {
    pub fn shared() -> Self {
        Self::on(Mongo::shared(), Cluster::shared())
    }

    pub fn on(mongo: Arc<Mongo>, cluster: Arc<Cluster>) -> Self {
        let database = mongo.client.database(&format!("DC_{}", &new_id()[..8]));
        let (directory, storage, settings) = (scratch("site"), OnceLock::new(), Mutex::default());
        let site = Self(Parts { mongo, cluster, database, directory, storage, settings }.into());
        for collection in ["booking", "workflow_execution", "live_storage"] {
            wait(site.database.create_collection(collection)).unwrap();
        }
        site.insert("peer", doc! { "_id": LOCAL_PEER, "name": "this peer", "relation": 1 });
        site.insert("peer", doc! { "_id": new_id(), "name": "a partner", "relation": 2 });
        site.set("mongo.url", &*site.mongo.url);
        site.set("mongo.database", site.database.name());
        site.set("http.listen", "127.0.0.1:0");
        site.log_in(&site.cluster.url, User::Watchdog);
        site.with_waits("0s")
    }

    /// Sets the wait of every kind of resource, and the limit on booked time. Null leaves them to
    /// the program.
    pub fn with_waits(self, wait: impl Into<Value>) -> Self {
        let wait = wait.into();
        for key in ["namespace", "account", "volume", "bucket", "booked"] {
            self.set(&format!("retention.{key}"), wait.clone());
        }
        self
    }

    pub fn with_default_waits(self) -> Self {
        self.with_waits(Value::Null)
    }

    /// A new run, with no records or resources yet.
    pub fn run(&self) -> Run {
        self.run_named(&new_id())
    }

    pub fn run_named(&self, id: &str) -> Run {
        Run::new(self.clone(), id)
    }

    pub fn settings_file(&self) -> PathBuf {
        self.directory.join("watchdog.toml")
    }

    /// Changes a setting. Null removes it.
    pub fn set(&self, key: &str, value: impl Into<Value>) {
        let mut settings = self.settings.lock().unwrap();
        settings.insert(key.to_owned(), value.into());
        settings.retain(|_, value| !value.is_null());
        let lines = settings.iter().map(|(key, value)| format!("{key} = {value}\n"));
        std::fs::write(self.settings_file(), lines.collect::<String>()).unwrap();
    }

    pub fn log_in(&self, url: &str, user: User) {
        let kubeconfig = Cluster::kubeconfig(url, json!({ "token": user.token() }));
        self.set("kubernetes.kubeconfig", kubeconfig.to_str());
    }

    /// The site's MinIO server. A site has none in its settings until this is first called.
    pub fn storage(&self) -> &Storage {
        self.storage.get_or_init(|| self.add_server("main", Minio::shared()))
    }

    pub fn with_storage(self, server: Arc<Minio>) -> Self {
        self.storage.get_or_init(|| self.add_server("main", server));
        self
    }

    pub fn add_server(&self, name: &str, server: Arc<Minio>) -> Storage {
        let set = |key: &str, value: Value| self.set(&format!("minio.{name}.{key}"), value);
        let parent = server.user("readwrite");
        set("endpoint", json!(server.url));
        set("access_key", json!(server.user("oc-watchdog")));
        set("secret_key", json!(Minio::secret_key()));
        set("account_parents", json!([parent]));
        set("ca_file", json!(server.url.starts_with("https").then_some(&Pki::shared().ca)));
        Storage { server, parent }
    }

    /// Sets `naming.bucket`, and gives the watchdog the MinIO policy that `doctor` prints for it.
    pub fn name_buckets(&self, pattern: &str) {
        let server = &self.storage().server;
        self.set("naming.bucket", pattern);
        let policy = self.watchdog("doctor --minio-policy").exits(0).json();
        self.set("minio.main.access_key", server.user_with(&policy));
    }

    pub fn proxy_cluster(&self) -> Proxy {
        let proxy = Proxy::to(&self.cluster.url);
        self.log_in(&proxy.url, User::Watchdog);
        proxy
    }

    pub fn proxy_storage(&self) -> Proxy {
        let proxy = Proxy::to(&self.storage().server.url);
        self.set("minio.main.endpoint", &*proxy.url);
        proxy
    }

    pub fn collection(&self, name: &str) -> mongodb::Collection<Document> {
        self.database.collection(name)
    }

    pub fn insert(&self, collection: &str, document: Document) {
        wait(self.collection(collection).insert_one(document)).unwrap();
    }

    pub fn update(&self, collection: &str, filter: Document, fields: Document) {
        wait(self.collection(collection).update_many(filter, doc! { "$set": fields })).unwrap();
    }

    /// In the order of insertion.
    pub fn find(&self, collection: &str, filter: Document) -> Vec<Document> {
        wait(async {
            let mut cursor = self.collection(collection).find(filter).await.unwrap();
            let mut found = Vec::new();
            while cursor.advance().await.unwrap() {
                found.push(cursor.deserialize_current().unwrap());
            }
            found
        })
    }

    /// The binary with this site's settings. Arguments are separated by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut watchdog = command(Watchdog::binary());
        watchdog.arg("--config").arg(self.settings_file()).args(arguments.split_whitespace());
        if is_tuned_for_tests() {
            // Each reply from MinIO's admin API takes 64 MiB, which huge pages provide in half the time.
            watchdog.env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
        }
        watchdog
    }

    pub fn watchdog(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    pub fn json(&self, arguments: &str) -> Outcome {
        self.watchdog(&format!("{arguments} --output json"))
    }

    /// Applies scans until nothing is pending, which has to go well.
    #[track_caller]
    pub fn settle(&self) -> Outcome {
        self.json("scan --apply --wait 2m").exits(0)
    }

    pub fn scan_every_second(&self) {
        self.set("schedule.bookings", "* * * * * *");
        self.set("schedule.infra", "* * * * * *");
    }

    pub fn daemon(&self) -> Watchdog {
        self.scan_every_second();
        Watchdog::start(self.command("run"))
    }
}
