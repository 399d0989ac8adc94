//! The release files, and an operator who follows an installation page of the manual with them.

use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;

use sandbox::tools::{CURRENT, HELM};
use sandbox::{PROJECT, Process, Site, command, free_port, output_of, scratch};
use serde_json::json;

use crate::{passed, until};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The version that upgrades install. It has the same program.
pub const NEXT: &str = "99.0.0";

pub struct Page {
    pub name: &'static str,
    text: String,
}

impl Page {
    pub fn read(name: &'static str) -> Self {
        Self { name, text: fs::read_to_string(format!("{PROJECT}/docs/{name}.md")).unwrap() }
    }

    /// All code blocks of one language under a heading.
    #[track_caller]
    pub fn code(&self, heading: &str, language: &str) -> String {
        let mut sections = self.text.split("\n## ");
        let section = sections.find(|it| it.lines().next() == Some(heading)).expect(heading);
        let blocks =
            section.split("```").filter_map(|it| it.strip_prefix(&format!("{language}\n")));
        let code: String = blocks.collect();
        assert!(!code.is_empty(), "{} has no {language} under {heading}", self.name);
        code
    }

    #[track_caller]
    pub fn commands(&self, heading: &str) -> String {
        self.code(heading, "sh")
    }
}

pub struct Operator {
    pub site: Site,
    /// Holds the release files and the unpacked tarball.
    pub directory: PathBuf,
    /// Of the registry on loopback that stands for registry.example.org.
    pub registry_port: u16,
    _registry: Process,
}

impl Operator {
    pub fn new(site: &Site) -> Self {
        let directory = scratch("release");
        match std::env::var("RELEASE") {
            Ok(files) => output_of(command("cp").arg("-rT").arg(files).arg(&directory)),
            Err(_) => {
                // With this process's variables, which cargo needs.
                let mut package =
                    std::process::Command::new(format!("{PROJECT}/deploy/package.sh"));
                package.env("PATH", path(&std::env::var("PATH").unwrap()));
                output_of(package.arg(&directory))
            }
        };

        let (registry_port, settings) = (free_port(), scratch("registry").join("config.yml"));
        let storage = json!({ "filesystem": { "rootdirectory": scratch("images") } });
        let http = json!({ "addr": format!("127.0.0.1:{registry_port}") });
        let content = json!({ "version": "0.1", "storage": storage, "http": http });
        fs::write(&settings, content.to_string()).unwrap();
        let mut registry = command("docker-registry");
        registry.arg("serve").arg(settings);
        let registry = Process::start(registry);
        registry.until("the registry listens", || {
            TcpStream::connect(("127.0.0.1", registry_port)).is_ok()
        });

        let operator = Self { site: site.clone(), directory, registry_port, _registry: registry };
        operator.run(Page::read("install").commands("Logins").lines().next().unwrap());
        // The sandbox's clusters start with these, and a new site has none.
        operator.run(&format!(
            "cd oc-watchdog-{VERSION}/deploy
            for file in rbac*.yaml marker-policy.yaml; do kubectl delete --ignore-not-found -f $file; done
            kubectl delete clusterrolebinding users-oc-watchdog"
        ));
        operator
    }

    /// Runs commands on the host, which all have to succeed, and returns what they printed.
    #[track_caller]
    pub fn run(&self, commands: &str) -> String {
        let registry = format!("docker://127.0.0.1:{}", self.registry_port);
        let commands = (commands.replace("docker://registry.example.org", &registry))
            .replace("skopeo copy", "skopeo copy --dest-tls-verify=false");
        let mut shell = command("bash");
        shell.env("PATH", path("/usr/bin:/bin"));
        shell.env("KUBECONFIG", &self.site.cluster.admin_kubeconfig);
        output_of(shell.current_dir(&self.directory).args(["-eo", "pipefail", "-c", &commands]))
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.directory.join(name), text).unwrap();
    }

    /// Repeats the page's `skopeo copy` for the next version.
    pub fn copy_next_image(&self, page: &Page) {
        let install = page.commands("Install");
        let copy = install.lines().find(|line| line.starts_with("skopeo")).unwrap();
        self.run(&copy.replace(&format!(":{VERSION}"), &format!(":{NEXT}")));
    }

    /// What all three pages promise up to the live daemon. `follow` does what a section says.
    pub fn go_live(&self, page: &Page, follow: impl Fn(&str), log: impl Fn() -> String) {
        let (site, step) = (&self.site, |what: &str| format!("{}: {what}", page.name));
        let would_delete =
            |id: &str| log().lines().any(|it| it.contains("would delete") && it.contains(id));
        let (old, orphan) = (site.run().finished().everything(), site.run().dead_node());
        let running = site.run().running().namespace().bucket();
        follow("Install");
        until(&step("it starts as a dry run"), || would_delete(&old.id));
        old.assert_intact();
        assert_eq!(self.objects("clusterroles").len(), 1);
        assert_eq!(self.objects("validatingadmissionpolicies").len(), 1);

        follow("Clean up");
        old.assert_gone();
        let run = site.run().finished().everything();
        until(&step("after the first clean-up, it is still dry"), || would_delete(&run.id));
        run.assert_intact();

        follow("Go live");
        until(&step("live, it tears a run down"), || run.is_gone());
        orphan.assert_intact();
        running.assert_intact();
    }

    /// Waits until whatever is installed has deleted the leftovers of a new run.
    pub fn until_it_deletes(&self, what: &str) {
        let run = self.site.run().finished().dead_node();
        until(what, || run.is_gone());
    }

    pub fn until_uninstalled(&self, page: &Page) {
        let kinds = "clusterroles,clusterrolebindings,validatingadmissionpolicies,\
            validatingadmissionpolicybindings,serviceaccounts,secrets,configmaps,all";
        until(&format!("{}: nothing is left in the cluster", page.name), || {
            self.objects(kinds).is_empty()
        });
    }

    /// The watchdog's objects of these kinds, in all namespaces.
    pub fn objects(&self, kinds: &str) -> Vec<String> {
        let names = self.run(&format!("kubectl get --all-namespaces --output name {kinds}"));
        names.lines().filter(|name| name.contains("oc-watchdog")).map(str::to_owned).collect()
    }

    /// The program is static, and the image has the Dockerfile's files and configuration.
    pub fn check_files(&self) {
        let image = format!("oci-archive:oc-watchdog-{VERSION}-linux-amd64.oci.tar");
        let listed = self.run(&format!(
            "skopeo copy --quiet {image} oci:image:it
            umoci unpack --image image:it bundle
            cmp bundle/rootfs/oc-watchdog oc-watchdog-{VERSION}/oc-watchdog
            find bundle/rootfs -type f -printf '%P\\n' | sort"
        ));
        assert_eq!(listed, "etc/passwd\netc/ssl/certs/ca-certificates.crt\noc-watchdog\n");

        let config = self.run(&format!("skopeo inspect --config {image}"));
        let config = serde_json::from_str::<serde_json::Value>(&config).unwrap()["config"].take();
        let ports = Vec::from_iter(config["ExposedPorts"].as_object().unwrap().keys().cloned());
        let instructions = format!(
            "/rootfs /\nUSER {}\nEXPOSE {}\nENTRYPOINT {}\nCMD {}\n",
            config["User"].as_str().unwrap(),
            ports.join(" ").replace("/tcp", ""),
            config["Entrypoint"],
            config["Cmd"],
        );
        let dockerfile = fs::read_to_string(format!("{PROJECT}/deploy/Dockerfile")).unwrap();
        assert!(dockerfile.ends_with(&instructions), "{instructions}");
        passed("the image holds the static program, and is configured as in the Dockerfile");
    }
}

/// A `PATH` with the sandbox's own kubectl and helm before `rest`.
fn path(rest: &str) -> String {
    let tools = scratch("tools");
    for program in [CURRENT.program("kubectl"), HELM.program("helm")] {
        std::os::unix::fs::symlink(&program, tools.join(program.file_name().unwrap())).unwrap();
    }
    format!("{}:{rest}", tools.display())
}
