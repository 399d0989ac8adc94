//! The servers' programs and the browser: pinned conda-forge packages, installed once into the user's cache.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Packages that are installed together, each as `name=version`.
#[derive(Clone, Copy, PartialEq)]
pub struct Tools(&'static [&'static str]);

pub const CURRENT: Tools = Tools(&[
    "mongodb=8.3.7",
    "etcd=3.4.16",
    "kubernetes-server=1.34.3",
    "kubernetes-client=1.34.3",
    "minio-server=2025.01.20.14.49.07",
    "minio-client=2025.08.13.08.35.41",
]);
pub(crate) const SEAWEED: Tools = Tools(&["seaweedfs=4.18"]);
pub(crate) const OPENSSL: Tools = Tools(&["openssl=3.0.8"]);
pub(crate) const MONGO_TOOLS: Tools = Tools(&["mongo-tools=100.13.0"]);
pub const JQ: Tools = Tools(&["jq=1.8.2"]);
const OLD: Tools = Tools(&["mongodb=5.0.3", "minio-server=2024.02.06.21.36.22"]);
pub const HELM: Tools = Tools(&["kubernetes-helm=4.2.0"]);
/// The package of Firefox does not name the libraries and the fonts that it needs.
pub(crate) const FIREFOX: Tools = Tools(&[
    "firefox=157.0",
    "geckodriver=0.37.1",
    "gtk3=3.24.52",
    "alsa-lib=1.2.16.1",
    "dbus=1.16.2",
    "xorg-libxtst=1.2.6",
    "fonts-conda-forge=1",
]);

const WITH_RATTLER: &str = "
import asyncio, os, sys, rattler
async def main(prefix, specs):
    records = await rattler.solve(['conda-forge'], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix)
asyncio.run(main(sys.argv[1], sys.argv[2:]))
os._exit(0)  # It can crash while the interpreter shuts down.
";

/// Where mongod and MinIO come from. `SANDBOX_SERVERS=old` picks the oldest that are tested.
pub fn servers() -> Tools {
    match std::env::var("SANDBOX_SERVERS").as_deref() {
        Ok("old") => OLD,
        Ok(other) => panic!("SANDBOX_SERVERS is {other:?}; it can only be \"old\""),
        Err(_) => CURRENT,
    }
}

impl Tools {
    pub fn program(self, name: &str) -> PathBuf {
        cached(&self.0.join("+"), |prefix| self.install(prefix)).join("bin").join(name)
    }

    fn install(self, prefix: &Path) {
        let answers = |program: &&str| Command::new(program).arg("--version").output().is_ok();
        match ["micromamba", "mamba", "conda"].into_iter().find(answers) {
            Some(installer) => shown(
                Command::new(installer)
                    .args(["create", "--yes", "--override-channels", "--channel", "conda-forge"])
                    .arg("--prefix")
                    .arg(prefix)
                    .args(self.0),
            ),
            None => shown(
                Command::new(from_pypi(&["py-rattler==0.30.0"], "python"))
                    .args(["-c", WITH_RATTLER])
                    .arg(prefix)
                    .args(self.0),
            ),
        }
    }
}

/// A program from a virtual environment that holds these packages.
pub fn from_pypi(packages: &[&str], program: &str) -> PathBuf {
    let install = |prefix: &Path| {
        shown(Command::new("python3").args(["-m", "venv"]).arg(prefix));
        shown(Command::new(prefix.join("bin/pip")).arg("install").args(packages));
    };
    cached(&packages.join("+"), install).join("bin").join(program)
}

/// The directory that `install` has filled, now or in an earlier process.
pub fn cached(name: &str, install: impl FnOnce(&Path)) -> PathBuf {
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = cache.unwrap_or_else(|| std::env::home_dir().unwrap().join(".cache"));
    // Conda prefixes must be short, so the pins are hashed. FNV is the same on every toolchain.
    let hash = name
        .bytes()
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let prefix = cache.join(format!("oc-watchdog-sandbox/{hash:08x}"));
    let done = prefix.join("installed");
    if !done.exists() {
        fs::create_dir_all(prefix.parent().unwrap()).unwrap();
        let lock = File::create(prefix.with_extension("lock")).unwrap();
        lock.lock().unwrap();
        if !done.exists() {
            // Not `eprintln!`, which the test harness would capture.
            let notice = format!("Installing {name} into {}\n", prefix.display());
            std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
            let _ = fs::remove_dir_all(&prefix);
            install(&prefix);
            fs::write(&done, name).unwrap();
        }
    }
    prefix
}

/// Runs an installer with its progress on standard error.
fn shown(command: &mut Command) {
    let status = command.stdout(std::io::stderr()).status();
    assert!(
        status.as_ref().is_ok_and(|status| status.success()),
        "{} failed ({status:?}); the sandbox needs micromamba, mamba, conda, or python3 with venv",
        command.get_program().display()
    );
}
