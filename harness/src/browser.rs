//! Headless Chromium, driven over WebDriver.

use std::net::TcpStream;
use std::process::{Command, Stdio};

use fantoccini::actions::{InputSource, MOUSE_BUTTON_LEFT, MouseActions, PointerAction};
use fantoccini::elements::Element;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::{Running, free_port, runtime, until, wait};

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1440,1400",
];

pub struct Browser {
    client: Client,
    runtime: Runtime,
    session_url: String,
    _driver: Running,
    _profile: TempDir,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let (port, profile, runtime) = (free_port(), TempDir::new().unwrap(), runtime());
        let mut driver = Command::new("chromedriver");
        driver.arg(format!("--port={port}")).stdout(Stdio::null()).stderr(Stdio::null());
        let driver = Running(driver.spawn().expect("chromedriver is installed"));
        wait("chromedriver", || TcpStream::connect(("127.0.0.1", port)).is_ok());

        let mut flags = FLAGS.map(String::from).to_vec();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        // Chromium refuses to start as root with its sandbox on.
        flags.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".into()));
        let mut options = json!({ "args": flags });
        if let Ok(binary) = which::which("chromium").or_else(|_| which::which("chromium-browser")) {
            options["binary"] = json!(binary);
        }
        let capabilities =
            json!({ "goog:chromeOptions": options, "goog:loggingPrefs": { "browser": "WARNING" } });
        let driver_url = format!("http://127.0.0.1:{port}");
        let (client, session) = runtime.block_on(async {
            let mut builder = ClientBuilder::new(HttpConnector::new());
            let client = builder
                .capabilities(capabilities.as_object().unwrap().clone())
                .connect(&driver_url)
                .await
                .unwrap();
            let session = client.session_id().await.unwrap().unwrap();
            (client, session)
        });
        let session_url = format!("{driver_url}/session/{session}");
        let browser = Self { client, runtime, session_url, _driver: driver, _profile: profile };
        browser.go_to(url);
        browser
    }

    pub fn go_to(&self, url: &str) {
        self.runtime.block_on(self.client.goto(url)).unwrap();
    }

    /// Runs the body of a JavaScript function in the page.
    pub fn run(&self, script: &str, arguments: &[Value]) -> Value {
        self.runtime.block_on(self.client.execute(script, arguments.to_vec())).unwrap()
    }

    /// Of the first match, if there is one.
    pub fn text(&self, selector: &str) -> Option<String> {
        self.run("return document.querySelector(arguments[0])?.textContent", &[selector.into()])
            .as_str()
            .map(String::from)
    }

    pub fn attribute(&self, selector: &str, name: &str) -> Option<String> {
        let script = "return document.querySelector(arguments[0])?.getAttribute(arguments[1])";
        self.run(script, &[selector.into(), name.into()]).as_str().map(String::from)
    }

    #[track_caller]
    pub fn await_text(&self, selector: &str, part: &str) {
        wait(&format!("`{part}` in {selector}"), || {
            self.text(selector).is_some_and(|text| text.contains(part))
        });
    }

    #[track_caller]
    fn find(&self, selector: &str) -> Element {
        until(selector, || self.runtime.block_on(self.client.find(Locator::Css(selector))).ok())
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.runtime.block_on(self.find(selector).click()).unwrap();
    }

    #[track_caller]
    pub fn type_into(&self, selector: &str, keys: &str) {
        self.runtime.block_on(self.find(selector).send_keys(keys)).unwrap();
    }

    /// Drags sideways between two distances from the element's middle.
    pub fn drag(&self, selector: &str, from: f64, to: f64) {
        let to_point =
            |x| PointerAction::MoveToElement { element: self.find(selector), duration: None, x, y: 0.0 };
        let (down, up) = (
            PointerAction::Down { button: MOUSE_BUTTON_LEFT },
            PointerAction::Up { button: MOUSE_BUTTON_LEFT },
        );
        let actions =
            MouseActions::new("mouse".into()).then(to_point(from)).then(down).then(to_point(to)).then(up);
        self.runtime.block_on(self.client.perform_actions(actions)).unwrap();
    }

    /// Makes the page as narrow as a phone's.
    pub fn narrow(&self, width: u32) {
        let metrics = json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.extension(
            "goog/cdp/execute",
            json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": metrics }),
        );
    }

    /// The console's errors and warnings since the last call.
    pub fn complaints(&self) -> Vec<String> {
        let entries = self.extension("se/log", json!({ "type": "browser" }));
        entries.as_array().unwrap().iter().map(|entry| entry["message"].to_string()).collect()
    }

    /// A command that Chromium's driver has and WebDriver lacks.
    fn extension(&self, path: &str, body: Value) -> Value {
        let request = ureq::post(format!("{}/{path}", self.session_url)).config().proxy(None).build();
        let reply = request.send(body.to_string()).unwrap().into_body().read_to_string().unwrap();
        serde_json::from_str::<Value>(&reply).unwrap()["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.runtime.block_on(self.client.clone().close());
    }
}
