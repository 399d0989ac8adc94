//! Child processes and scratch files that cannot outlive this process, however it ends.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};

use tempfile::TempDir;

use crate::eventually;

/// Every child joins the anchor's process group. The janitor stands outside it and reads a pipe that
/// only this process holds, so it sees the end of it even after a SIGKILL, and then cleans up.
struct Janitor {
    root: PathBuf,
    /// In memory if there is room, or else the same as `root`.
    memory_root: PathBuf,
    anchor: Child,
    _janitor: Child,
}

static JANITOR: LazyLock<Janitor> = LazyLock::new(|| {
    let make_in = |parent: &Path| {
        tempfile::Builder::new().prefix("oc-sandbox-").tempdir_in(parent).unwrap().keep()
    };
    let root = make_in(&std::env::temp_dir());
    let memory_root = memory_file_system().map_or_else(|| root.clone(), make_in);
    let waiting = |script: &str, arguments: &[&OsStr]| {
        (Command::new("sh").args(["-c", script, "sh"]).args(arguments).process_group(0))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let anchor = waiting("read _", &[]);
    let script = r#"read _; kill -KILL "-$1"; shift; rm -rf "$@" || { sleep 2; rm -rf "$@"; }"#;
    let group = anchor.id().to_string();
    let janitor = waiting(script, &[group.as_ref(), root.as_ref(), memory_root.as_ref()]);
    Janitor { root, memory_root, anchor, _janitor: janitor }
});

/// `/dev/shm`, if it has 2 GiB free. In a container it often has only 64 MiB.
fn memory_file_system() -> Option<&'static Path> {
    let path = Path::new("/dev/shm");
    let space = rustix::fs::statvfs(path).ok()?;
    (space.f_bavail * space.f_frsize >= 2 << 30).then_some(path)
}

/// A new empty directory for a server's data, which is removed when dropped.
pub(crate) fn data_directory(in_memory: bool) -> TempDir {
    TempDir::new_in(if in_memory { &JANITOR.memory_root } else { &JANITOR.root }).unwrap()
}

/// A new empty directory.
pub fn scratch(name: &str) -> PathBuf {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let path = JANITOR.root.join(format!("{name}-{}", NEXT.fetch_add(1, Ordering::Relaxed)));
    fs::create_dir(&path).unwrap();
    path
}

/// Taken from below the ephemeral range, so that no outgoing connection can grab it first.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| fastrand::u16(12_000..30_000).into());
    std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

/// A command that sees none of this process's variables, and so no ambient credentials.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", &JANITOR.root).env("PATH", "/usr/bin:/bin:/usr/sbin");
    command.stdin(Stdio::null()).process_group(JANITOR.anchor.id() as i32);
    command
}

/// Runs a command that has to succeed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|out| String::from_utf8_lossy(out));
    assert!(output.status.success(), "{command:?}: {}\n{stdout}{stderr}", output.status);
    stdout.into_owned()
}

/// A long-running child, which is killed when dropped.
pub struct Process {
    command: Mutex<Command>,
    child: Mutex<Child>,
    directory: PathBuf,
}

impl Process {
    pub fn start(mut command: Command) -> Self {
        let directory = scratch("process");
        let file = |name| File::create(directory.join(name)).unwrap();
        let child = command.stdout(file("stdout")).stderr(file("stderr")).spawn();
        let child = child.unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { command: command.into(), child: child.into(), directory }
    }

    pub fn id(&self) -> u32 {
        self.child.lock().unwrap().id()
    }

    pub fn stdout(&self) -> String {
        read(&self.directory.join("stdout"))
    }

    pub fn stderr(&self) -> String {
        read(&self.directory.join("stderr"))
    }

    /// Polls until `condition` holds, and shows the output if the process dies first.
    #[track_caller]
    pub fn until(&self, what: &str, mut condition: impl FnMut() -> bool) {
        eventually(what, || {
            let exited = self.exited();
            let holds = condition();
            assert!(
                holds || exited.is_none(),
                "ended before {what}:\n{}{}",
                self.stdout(),
                self.stderr()
            );
            holds
        });
    }

    pub fn exited(&self) -> Option<ExitStatus> {
        self.child.lock().unwrap().try_wait().unwrap()
    }

    /// Sends a signal by name, such as `TERM` or `STOP`.
    pub fn signal(&self, name: &str) {
        output_of(command("sh").arg("-c").arg(format!("kill -{name} {}", self.id())));
    }

    pub fn kill(&self) {
        let mut child = self.child.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let _ = child.kill().and_then(|()| child.wait());
    }

    /// Kills it if it still runs, and runs the same command again.
    pub fn restart(&self) {
        self.kill();
        *self.child.lock().unwrap() = self.command.lock().unwrap().spawn().unwrap();
    }

    /// A size from `/proc`, such as `VmRSS` or `VmHWM`, while it runs.
    pub fn mebibytes(&self, field: &str) -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).ok()?;
        let line = status.lines().find(|line| line.starts_with(field))?;
        Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}
