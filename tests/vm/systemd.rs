//! `docs/systemd.md` with the Debian package, and reloads, a kill and a missing credential.

use sandbox::Minio;

use crate::machine::{Machine, address_for_guest, for_guest};
use crate::operator::{NEXT, Operator, Page, VERSION};
use crate::{passed, until};

const WITHOUT_DELAYS: &str = "\
[limits]
call_timeout = '2m'
[schedule]
infra = '*/30 * * * * *'
[retention]
namespace = '0s'
account = '0s'
volume = '0s'
bucket = '0s'
booked = '0s'";

/// Writes the editor that `sudoedit` starts, which fills in this site's connections.
fn write_editor(operator: &Operator, machine: &Machine) {
    let (site, storage) = (&operator.site, operator.site.storage());
    let editor = format!(
        r#"for file; do
          case $file in
            *mongo-url*) echo '{}' > $file ;;
            *minio-secret-key*) echo '{}' > $file ;;
            *) sed -i -e 's/DC_myDC/{}/' -e 's|https://minio.example.org|{}|' \
                 -e 's/"oc-watchdog"/"{}"/' -e 's/"oc-datacenter"/"{}"/' $file
               echo "{WITHOUT_DELAYS}" >> $file ;;
          esac
        done"#,
        site.mongo.url,
        Minio::secret_key(),
        site.database.name(),
        storage.server.url,
        storage.server.user("oc-watchdog"),
        storage.parent,
    );
    machine.write("/root/editor", &address_for_guest(&editor));
}

pub fn check(operator: &Operator, machine: &Machine) {
    let page = Page::read("systemd");
    write_editor(operator, machine);
    machine.write("/root/admin", &for_guest(&operator.site.cluster.admin_kubeconfig));
    machine.run("cp -r /mnt/release /srv/; ln -s /mnt/kubectl /usr/local/bin/");
    let run = |commands: &str| {
        let shell = "cd /srv/release; export KUBECONFIG=/root/admin EDITOR='sh /root/editor'";
        machine.run(&format!("{shell}\n{commands}"))
    };
    let follow = |heading: &str| drop(run(&page.commands(heading)));
    let property = |name: &str| {
        machine.run(&format!("systemctl show --value -p {name} oc-watchdog")).trim().to_owned()
    };
    let log =
        |priority: &str| machine.run(&format!("journalctl -u oc-watchdog -o cat -p {priority}"));
    let settings_valid = |value: u8| {
        let metrics = machine.run("curl -sS 127.0.0.1:9788/metrics");
        metrics.contains(&format!("oc_watchdog_settings_valid {value}"))
    };

    operator.go_live(&page, follow, || log("info"));
    assert_eq!(machine.run("stat -c %a /etc/oc/watchdog").trim(), "700");
    // The host's name service modules belong to another glibc than the static program's.
    let unknown =
        "OC_WATCHDOG_MONGO__URL=mongodb://absent.invalid OC_WATCHDOG_LIMITS__CALL_TIMEOUT=10s";
    let printed = machine.run(&format!("{unknown} oc-watchdog history || echo status $?"));
    assert!(printed.contains("status 1\n"), "{printed}");
    passed("systemd: a host name that does not resolve is an ordinary failure");

    let process = property("MainPID");
    machine.run("cp /etc/oc/watchdog.toml /root/; echo 'buckets = 1' >> /etc/oc/watchdog.toml");
    machine.run("! systemctl reload oc-watchdog");
    assert!(settings_valid(0));
    operator.until_it_deletes("systemd: a reload fails over wrong settings, and the old ones stay");
    machine.run("cp /root/watchdog.toml /etc/oc/; echo \"in_use = '2h'\" >> /etc/oc/watchdog.toml");
    machine.run("systemctl reload oc-watchdog");
    assert!(settings_valid(1));
    until("systemd: a reload succeeds with right ones", || log("info").contains("2h (2 hours)"));
    assert_eq!([property("MainPID"), property("ActiveState")], [&*process, "active"]);

    machine.run(&format!("kill -KILL {process}"));
    operator.until_it_deletes("systemd: it is restarted after a kill");
    assert_eq!(property("NRestarts"), "1");

    let edited = "cat /etc/oc/watchdog.toml /etc/default/oc-watchdog";
    let (process, settings) = (property("MainPID"), machine.run(edited));
    run(&format!(
        "dpkg-deb --raw-extract *.deb /root/next
        sed -i 's/^Version:.*/Version: {NEXT}/' /root/next/DEBIAN/control
        dpkg-deb -Znone --build /root/next *.deb"
    ));
    follow("Upgrade");
    assert!(machine.run("dpkg-query --show oc-watchdog").contains(NEXT));
    assert_ne!(property("MainPID"), process);
    assert_eq!(machine.run(edited), settings);
    operator.until_it_deletes("systemd: an upgrade restarts it, live and with the edited settings");

    machine.run("mv /etc/oc/watchdog/minio-secret-key /root/; ! systemctl restart oc-watchdog");
    until("systemd: a missing credential is logged as an error", || {
        log("err").contains("minio-secret-key must not be empty")
    });
    assert_eq!(["ActiveState", "ExecMainStatus"].map(property), ["failed", "2"]);
    machine.run("mv /root/minio-secret-key /etc/oc/watchdog/; systemctl restart oc-watchdog");
    machine.run("systemctl stop oc-watchdog");
    assert_eq!(["Result", "ExecMainStatus"].map(property), ["success", "0"]);
    passed("systemd: with the credential it starts again, and stops cleanly");

    machine.run("systemctl start oc-watchdog");
    follow("Uninstall");
    let left = "find /etc /run /usr /var/lib -name '*oc-watchdog*' -o -path '/etc/oc*'";
    assert_eq!(machine.run(&format!("{left}; ! pgrep -a oc-watchdog")).trim(), "");
    passed("systemd: no file and no process is left");
    operator.until_uninstalled(&page);

    let from_tarball = format!("(cd oc-watchdog-{VERSION}\n{})", page.commands("Without apt"));
    let with_apt = format!("sudo apt install ./oc-watchdog_{VERSION}_amd64.deb");
    run("cp /mnt/release/*.deb .");
    let finished = operator.site.run().finished().dead_node();
    run(&page.commands("Install").replace(&with_apt, &from_tarball));
    until("systemd: from the tarball, it is a dry run too", || log("info").contains(&finished.id));
    finished.assert_intact();
    machine.run("systemctl disable --now oc-watchdog");
    operator.run(&page.commands("Uninstall").replace("sudo apt purge oc-watchdog", ""));
}
