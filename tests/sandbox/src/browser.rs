//! A headless browser, driven over WebDriver: the machine's own Chromium or Firefox if its driver is on
//! the `PATH`, or else a Firefox that is installed as the servers are.

use std::cell::Cell;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{Client, Process, command, eventually, free_port, scratch, tools};

pub struct Browser {
    client: Client,
    session: String,
    /// The frame that the page is shown in, and its size in pixels.
    frame: Cell<Value>,
    screen: Cell<(u32, u32)>,
    _driver: Process,
}

fn on_path(names: &[&str]) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut all = std::env::split_paths(&path)
        .flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    all.find(|program| program.exists())
}

fn chromium() -> Option<(Command, Value)> {
    let (driver, browser) =
        (on_path(&["chromedriver"])?, on_path(&["chromium", "chromium-browser", "google-chrome"])?);
    let profile = scratch("browser");
    let mut arguments = vec![
        format!("--user-data-dir={}", profile.display()),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".to_owned(),
    ];
    let quiet = "--headless --disable-gpu --disable-quic --disable-dev-shm-usage --no-first-run \
                 --disable-background-networking --disable-component-update --disable-sync";
    arguments.extend(quiet.split_whitespace().map(str::to_owned));
    // Chromium refuses to run as root with its sandbox on.
    arguments.extend((profile.metadata().unwrap().uid() == 0).then(|| "--no-sandbox".to_owned()));
    Some((
        command(driver),
        json!({ "goog:chromeOptions": { "binary": browser, "args": arguments } }),
    ))
}

fn firefox() -> (Command, Value) {
    let mut options = json!({ "args": ["-headless"], "prefs": { "network.dns.disabled": true } });
    let mut driver = match on_path(&["geckodriver"])
        .filter(|_| on_path(&["firefox", "firefox-esr"]).is_some())
    {
        Some(driver) => {
            let mut driver = command(driver);
            driver.env("PATH", std::env::var_os("PATH").unwrap_or_default());
            driver
        }
        None => {
            let mut driver = command(tools::FIREFOX.program("geckodriver"));
            driver.env("LD_LIBRARY_PATH", tools::FIREFOX.program("../lib"));
            options["binary"] = json!(tools::FIREFOX.program("FirefoxApp/firefox"));
            driver
        }
    };
    driver.env("TMPDIR", scratch("browser")).arg("--websocket-port=0");
    (driver, json!({ "moz:firefoxOptions": options }))
}

impl Browser {
    pub const PHONE: (u32, u32) = (360, 700);
    pub const DESKTOP: (u32, u32) = (1280, 800);

    pub fn start() -> Self {
        // A browser takes both cores while it starts, so they start in turn.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let ((mut driver, options), port) = (chromium().unwrap_or_else(firefox), free_port());
        driver.arg(format!("--port={port}"));
        let (driver, client) =
            (Process::start(driver), Client::new(&format!("http://127.0.0.1:{port}"), None));
        driver.until("the browser's driver answers", || client.get("/status").status == 200);
        let reply = client
            .request("POST", "/session", &json!({ "capabilities": { "alwaysMatch": options } }))
            .json();
        let session = reply["value"]["sessionId"].as_str().unwrap_or_else(|| panic!("{reply}"));
        let (session, screen) = (format!("/session/{session}"), Self::DESKTOP.into());
        let browser = Self { session, client, frame: Cell::default(), screen, _driver: driver };
        browser.post("window/rect", json!({ "width": 1400, "height": 2000 }));
        browser
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let reply = self.client.request("POST", &format!("{}/{path}", self.session), &body);
        assert_eq!(reply.status, 200, "{path} {body}: {}", reply.text());
        reply.json()["value"].take()
    }

    /// The size of the screen for the pages that are opened next.
    pub fn set_screen(&self, pixels: (u32, u32)) {
        self.screen.set(pixels);
    }

    /// A window cannot be made as narrow as a phone, so the page is shown in a frame, which stands in
    /// the plain text of the same server's `/healthz`.
    pub fn open(&self, server: &str, path: &str) {
        let (width, height) = self.screen.get();
        self.post("url", json!({ "url": format!("{server}/healthz") }));
        let script = "const [address, width, height, done] = arguments;
            const frame = Object.assign(document.createElement('iframe'), { src: address, width, height, frameBorder: 0 });
            frame.onload = () => done(frame);
            document.body.replaceChildren(frame);";
        let frame =
            self.post("execute/async", json!({ "script": script, "args": [path, width, height] }));
        self.post("frame", json!({ "id": frame }));
        self.frame.set(frame);
    }

    /// Saves the whole page as `NAME-WIDTH.png` in the folder that `SANDBOX_SCREENSHOTS` names, if it is set.
    pub fn screenshot(&self, name: &str) {
        let Some(folder) = std::env::var_os("SANDBOX_SCREENSHOTS") else { return };
        let (whole, frame) = (
            self.evaluate("Math.min(document.documentElement.scrollHeight, 1800)"),
            self.frame.take(),
        );
        let set_height = |height: Value| {
            self.evaluate(&format!("document.querySelector('iframe').height = {height}"))
        };
        self.post("frame/parent", json!({}));
        set_height(whole);
        let picture = self
            .client
            .get(&format!("{}/element/{}/screenshot", self.session, id_of(&frame)))
            .json();
        set_height(self.screen.get().1.into());
        self.post("frame", json!({ "id": frame }));
        self.frame.set(frame);
        let path = PathBuf::from(folder).join(format!("{name}-{}.png", self.screen.get().0));
        std::fs::write(path, BASE64_STANDARD.decode(picture["value"].as_str().unwrap()).unwrap())
            .unwrap();
    }

    /// The value of a JavaScript expression, which the driver evaluates and not the page.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// The visible text of the first element that matches, or nothing. A page that is being left has none.
    pub fn text(&self, selector: &str) -> String {
        let script = json!({ "script": "return document.querySelector(arguments[0])?.innerText", "args": [selector] });
        let reply = self.client.request("POST", &format!("{}/execute/sync", self.session), &script);
        reply.json()["value"].as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn until_shown(&self, selector: &str, text: &str) {
        eventually(&format!("{selector} shows {text}"), || self.text(selector).contains(text));
    }

    /// A refresh can replace the element just as it is clicked, and then the new one is.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        eventually(&format!("{selector} takes a click"), || {
            let click = format!("{}/element/{}/click", self.session, self.element(selector));
            self.client.request("POST", &click, &json!({})).status == 200
        });
    }

    #[track_caller]
    pub fn type_into(&self, selector: &str, text: &str) {
        self.post(&format!("element/{}/value", self.element(selector)), json!({ "text": text }));
    }

    #[track_caller]
    fn element(&self, selector: &str) -> String {
        id_of(&self.post("element", json!({ "using": "css selector", "value": selector })))
    }
}

fn id_of(element: &Value) -> String {
    element.as_object().unwrap().values().next().unwrap().as_str().unwrap().to_owned()
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.client.request("DELETE", &self.session, &Value::Null);
    }
}
