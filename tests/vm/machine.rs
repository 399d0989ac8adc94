//! A Debian guest that can reach the site's three servers and a registry, and nothing else.

use std::cell::RefCell;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use sandbox::{PROJECT, Pki, Process, command, free_port, output_of, scratch, tools};

use crate::operator::Operator;
use crate::{PATIENCE, node, passed};

/// Where the guest finds the servers. It is also the cluster's own service address.
const HOST: &str = "10.0.0.1";
const END: &str = "end of output, status ";

pub struct Machine {
    /// The same on the host and in the guest.
    pub kubelet_port: u16,
    shell: RefCell<BufReader<UnixStream>>,
    qemu: Process,
}

impl Machine {
    pub fn boot(operator: &Operator) -> Self {
        let guest = tools::cached("debian-13-guest", |directory| {
            output_of(command(format!("{PROJECT}/tests/vm/guest.sh")).arg(directory));
        });
        let (socket, kubelet_port) = (scratch("vm").join("shell"), free_port());
        let mut qemu = command("qemu-system-x86_64");
        qemu.env("PATH", std::env::var_os("PATH").unwrap());
        // With two emulated CPUs, the guest's kernel can lock up on both as the kubelet starts.
        qemu.args(["-accel", "tcg", "-cpu", "max", "-m", "2G", "-smp", "1", "-snapshot"]);
        qemu.args(["-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"]);
        qemu.arg("-kernel").arg(guest.join("vmlinuz")).arg("-initrd").arg(guest.join("initrd.img"));
        qemu.args([
            "-append",
            "root=/dev/vda rw console=ttyS0 net.ifnames=0 mitigations=off quiet",
        ]);
        for disk in [guest.join("disk"), payload(operator)] {
            qemu.args(["-drive", &format!("file={},format=raw,if=virtio", disk.display())]);
        }
        qemu.args(["-netdev", &network(operator, kubelet_port)]);
        qemu.args(["-chardev", &format!("socket,id=shell,path={},server=on", socket.display())]);
        for device in [
            "virtio-net-pci,netdev=net,romfile=",
            "virtio-rng-pci",
            "virtio-serial-pci",
            "virtserialport,chardev=shell,name=shell",
        ] {
            qemu.args(["-device", device]);
        }
        let qemu = Process::start(qemu);
        let mut shell = None;
        qemu.until("qemu listens", || {
            shell = UnixStream::connect(&socket).ok();
            shell.is_some()
        });
        let shell = shell.unwrap();
        shell.set_read_timeout(Some(PATIENCE)).unwrap();
        passed("the guest is booting");

        let machine = Self { kubelet_port, shell: BufReader::new(shell).into(), qemu };
        machine.run("mount -o ro /dev/vdb /mnt; ip link set eth0 up");
        machine.run("ip address add 10.0.0.15/24 dev eth0; ip route add default via 10.0.0.2");
        passed(machine.run("systemctl --version | head -n 1").trim());
        machine
    }

    /// Runs a script as root that has to succeed, and returns what it printed.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let mut shell = self.shell.borrow_mut();
        let call = format!("(set -e\n{script}\n) < /dev/null\nprintf '\\n{END}%s\\n' $?\n");
        shell.get_mut().write_all(call.as_bytes()).unwrap();
        let mut printed = String::new();
        for line in (&mut *shell).lines().map_while(Result::ok) {
            if let Some(status) = line.strip_prefix(END) {
                assert_eq!(status, "0", "{script}\n{printed}");
                return printed;
            }
            printed += &format!("{line}\n");
        }
        let console = self.qemu.stdout();
        panic!("the guest stopped answering during {script}\n{printed}\nIts console:\n{console}")
    }

    pub fn write(&self, path: &str, text: &str) {
        self.run(&format!("mkdir -p $(dirname {path}); cat > {path} <<'FILE'\n{text}\nFILE"));
    }
}

/// A file of the host's, with addresses and paths as the guest needs them.
pub fn for_guest(path: &Path) -> String {
    let text = address_for_guest(&fs::read_to_string(path).unwrap());
    text.replace(Pki::shared().ca.to_str().unwrap(), "/mnt/ca.crt")
}

pub fn address_for_guest(address: &str) -> String {
    address.replace("127.0.0.1", HOST)
}

fn network(operator: &Operator, kubelet_port: u16) -> String {
    let (site, registry) = (&operator.site, operator.registry_port);
    let minio = site.storage().server.url.rsplit(':').next().unwrap().parse().unwrap();
    let (mongo, api) = (site.mongo.port, site.cluster.port);
    let forwards = [(mongo, mongo), (minio, minio), (api, api), (443, api), (registry, registry)]
        .map(|(from, to)| format!("guestfwd=tcp:{HOST}:{from}-cmd:socat - TCP:127.0.0.1:{to}"));
    format!(
        "user,id=net,net=10.0.0.0/24,restrict=on,ipv6=off,{},\
         hostfwd=tcp:127.0.0.1:{kubelet_port}-10.0.0.15:{kubelet_port}",
        forwards.join(",")
    )
}

/// The disk that the guest mounts on `/mnt`: the release files, and the node's files.
fn payload(operator: &Operator) -> PathBuf {
    let (files, disk) = (scratch("payload"), scratch("payload").join("disk"));
    output_of(command("cp").arg("-r").arg(&operator.directory).arg(files.join("release")));
    fs::copy(&Pki::shared().ca, files.join("ca.crt")).unwrap();
    node::add_files(&files);
    output_of(command("mke2fs").args(["-q", "-t", "ext4", "-d"]).args([&files, &disk]).arg("1G"));
    disk
}
