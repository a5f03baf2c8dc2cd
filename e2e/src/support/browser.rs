//! Headless Firefox, driven through geckodriver's WebDriver API.

use std::path::Path;

use reqwest::Method;
use serde_json::{Value, json};

use super::{Invocation, Json, PATIENCE, Port, Process, http_client, http_get, program, runtime, wait_until};

/// A browser that shows one page. Dropping it closes it.
pub struct Browser {
    session_url: String,
    _driver: Process,
    _port: Port,
}

impl Browser {
    /// Opens an HTML file. The browser's profile and log go into the file's folder.
    pub fn open(page: &Path) -> Self {
        let (folder, port) = (page.parent().expect("a file in a folder"), Port::reserve());
        let command = Invocation::new(program("geckodriver"))
            .words(&format!("--host 127.0.0.1 --port {}", port.number))
            .words("--websocket-port 0 --profile-root")
            .arg(folder)
            .env("HOME", folder);
        let mut driver = Process::spawn(&mut command.into_command(), &folder.join("geckodriver.log"));
        let url = format!("http://{}", port.address());
        wait_until("geckodriver to listen", || {
            driver.assert_running();
            http_get(&format!("{url}/status")).is_some()
        });

        // Without DNS, neither the page nor Firefox's own services can reach another host.
        let options = json!({"args": ["--headless"], "prefs": {"network.dns.disabled": true}});
        let capabilities = json!({"capabilities": {"alwaysMatch": {"moz:firefoxOptions": options}}});
        let session = send(Method::POST, &format!("{url}/session"), &capabilities)
            .unwrap_or_else(|error| panic!("Firefox does not start: {error}\n{}", driver.log_tail(30)));
        let browser = Self {
            session_url: format!("{url}/session/{}", session["sessionId"].text()),
            _driver: driver,
            _port: port,
        };
        browser.command("url", json!({"url": format!("file://{}", page.display())}));
        browser
    }

    /// The document as the browser has parsed it, written out as HTML again.
    pub fn document(&self) -> String {
        let script = json!({"script": "return document.documentElement.outerHTML", "args": []});
        self.command("execute/sync", script).text().to_owned()
    }

    /// The height of the page's content in a window of this width, both in CSS pixels.
    pub fn page_height(&self, width: u64) -> u64 {
        self.command("window/rect", json!({"width": width, "height": 500}));
        let script = json!({"script": "return document.body.scrollHeight", "args": []});
        self.command("execute/sync", script).count()
    }

    fn command(&self, name: &str, parameters: Value) -> Value {
        send(Method::POST, &format!("{}/{name}", self.session_url), &parameters)
            .unwrap_or_else(|error| panic!("the browser fails at {name}: {error}"))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Killing geckodriver alone would leave Firefox running.
        send(Method::DELETE, &self.session_url, &json!({})).ok();
    }
}

/// The `value` of a WebDriver response.
fn send(method: Method, url: &str, body: &Value) -> Result<Value, Box<dyn std::error::Error>> {
    runtime().block_on(async {
        let request = http_client(None).request(method, url).json(body).timeout(PATIENCE);
        let response = request.send().await?;
        let succeeded = response.status().is_success();
        let value = response.json::<Value>().await?["value"].take();
        if succeeded {
            Ok(value)
        } else {
            Err(value.to_string().into())
        }
    })
}
