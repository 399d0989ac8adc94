//! Headless Chromium, driven over WebDriver, with JavaScript switched off for the pages it shows.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use crate::{Client, Process, command, free_port, scratch};

pub struct Browser {
    client: Client,
    session: String,
    _driver: Process,
}

impl Browser {
    /// Needs `chromedriver` on the `PATH`, which on Debian is in the package chromium-driver.
    pub fn start() -> Self {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut drivers = std::env::split_paths(&path).map(|folder| folder.join("chromedriver"));
        let driver = drivers.find(|driver| driver.exists());
        let mut driver = command(driver.expect("chromedriver is installed, as by .ci/run"));
        let (port, profile) = (free_port(), scratch("browser"));
        driver.arg(format!("--port={port}"));
        let (driver, client) =
            (Process::start(driver), Client::new(&format!("http://127.0.0.1:{port}"), None));
        driver.until("chromedriver answers", || client.get("/status").status == 200);

        let mut arguments = vec![
            format!("--user-data-dir={}", profile.display()),
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".to_owned(),
        ];
        let quiet = "--headless --disable-gpu --disable-quic --disable-dev-shm-usage --no-first-run \
                     --disable-background-networking --disable-component-update --disable-sync";
        arguments.extend(quiet.split_whitespace().map(str::to_owned));
        // Chromium refuses to run as root with its sandbox on.
        let is_root = profile.metadata().unwrap().uid() == 0;
        arguments.extend(is_root.then(|| "--no-sandbox".to_owned()));
        let no_scripts = json!({ "profile.managed_default_content_settings.javascript": 2 });
        let options = json!({ "goog:chromeOptions": { "args": arguments, "prefs": no_scripts } });
        let wanted = json!({ "capabilities": { "alwaysMatch": options } });
        let reply = client.request("POST", "/session", &wanted).json();
        let session = reply["value"]["sessionId"].as_str().unwrap_or_else(|| panic!("{reply}"));
        Self { session: format!("/session/{session}"), client, _driver: driver }
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let reply = self.client.request("POST", &format!("{}/{path}", self.session), &body);
        assert_eq!(reply.status, 200, "{path} {body}: {}", reply.text());
        reply.json()["value"].take()
    }

    pub fn open(&self, url: &str) {
        self.post("url", json!({ "url": url }));
    }

    /// A window cannot be made as narrow as a phone, so the screen is emulated.
    pub fn set_width(&self, pixels: u32) {
        let screen =
            json!({ "width": pixels, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        self.post(
            "goog/cdp/execute",
            json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": screen }),
        );
    }

    /// The value of a JavaScript expression, which the driver evaluates and not the page.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// The visible text of the first element that matches, or nothing.
    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        let text =
            self.evaluate(&format!("document.querySelector({})?.innerText", json!(selector)));
        text.as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.post(&format!("element/{}/click", self.element(selector)), json!({}));
    }

    #[track_caller]
    pub fn type_into(&self, selector: &str, text: &str) {
        self.post(&format!("element/{}/value", self.element(selector)), json!({ "text": text }));
    }

    #[track_caller]
    fn element(&self, selector: &str) -> String {
        let found = self.post("element", json!({ "using": "css selector", "value": selector }));
        found.as_object().unwrap().values().next().unwrap().as_str().unwrap().to_owned()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.client.request("DELETE", &self.session, &Value::Null);
    }
}
