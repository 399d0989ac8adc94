//! Certificates as people make them by hand. OpenSSL 3.0 is the last that makes version 1 ones.

use std::path::PathBuf;

use crate::tools::OPENSSL;
use crate::{Pki, command, output_of, scratch};

/// A certificate and its key, under the names by which MinIO finds them.
pub struct Openssl {
    pub directory: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Openssl {
    /// The usual one-liner, whose certificate is marked as a CA. `extensions` go to `-addext`.
    pub fn self_signed(extensions: &[&str]) -> Self {
        let made = Self::empty();
        let extensions = extensions.iter().map(|extension| format!(" -addext {extension}"));
        made.run(&format!(
            "req -x509 -newkey rsa:2048 -nodes -subj /CN=server -keyout private.key -out public.crt{}",
            extensions.collect::<String>()
        ));
        made
    }

    /// The same, for 127.0.0.1, and out of date since yesterday.
    pub fn expired() -> Self {
        let made = Self::self_signed(&["subjectAltName=IP:127.0.0.1"]);
        made.run("x509 -in public.crt -key private.key -days -1 -out public.crt");
        made
    }

    /// Signed by the sandbox's CA with no extensions. Its key file starts with `EC PARAMETERS`.
    pub fn version_1(name: &str) -> Self {
        let (made, pki) = (Self::empty(), Pki::shared());
        let (ca, ca_key) = (pki.ca.display(), pki.ca_key.display());
        made.run("ecparam -genkey -name prime256v1 -out private.key");
        made.run(&format!("req -new -key private.key -subj /CN={name} -out request"));
        made.run(&format!("x509 -req -in request -CA {ca} -CAkey {ca_key} -out public.crt"));
        assert!(made.run("x509 -in public.crt -text").contains("Version: 1 "));
        made
    }

    /// The certificate and then the key, as MongoDB wants them.
    pub fn in_one_file(&self) -> PathBuf {
        let (both, parts) = (self.directory.join("both.pem"), [&self.certificate, &self.key]);
        std::fs::write(&both, parts.map(|part| std::fs::read(part).unwrap()).concat()).unwrap();
        both
    }

    fn empty() -> Self {
        let directory = scratch("openssl");
        let [certificate, key] = ["public.crt", "private.key"].map(|name| directory.join(name));
        Self { directory, certificate, key }
    }

    fn run(&self, arguments: &str) -> String {
        let mut openssl = command(OPENSSL.program("openssl"));
        output_of(openssl.current_dir(&self.directory).args(arguments.split(' ')))
    }
}
