//! A real Prometheus server, scraping figures that a test sets.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::Cluster;
use crate::support::{Invocation, Json, Port, Process, Server, http_get, lock, program, respond, wait_until};

pub struct Prometheus {
    process: Mutex<Process>,
    port: Port,
    page: Arc<Mutex<String>>,
    _exporter: Server,
}

impl Prometheus {
    pub fn start(cluster: &Cluster) -> Self {
        let page = Arc::<Mutex<String>>::default();
        let shared = page.clone();
        let exporter = Server::start(None, move |_| {
            let page = lock(&shared).clone();
            async { Ok(respond(200, "text/plain; version=0.0.4", page)) }
        });
        let config = json!({"scrape_configs": [{
            "job_name": "nodes",
            "scrape_interval": "1s",
            "honor_labels": true,
            "static_configs": [{"targets": [format!("127.0.0.1:{}", exporter.port)]}],
        }]});
        let port = Port::reserve();
        let mut command = Invocation::new(program("prometheus"))
            .words(&format!(
                "--web.listen-address={} --storage.tsdb.path=prometheus",
                port.address()
            ))
            .arg("--config.file")
            .arg(cluster.write("prometheus.yaml", &config.to_string()))
            .directory(&cluster.plane.path(""))
            .into_command();
        let process = Mutex::new(Process::spawn(&mut command, &cluster.plane.path("prometheus.log")));
        Self {
            process,
            port,
            page,
            _exporter: exporter,
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.port.address())
    }

    /// Publishes these lines, and waits until Prometheus has as many series. Call it once.
    pub fn set_series(&self, page: &str) {
        page.clone_into(&mut lock(&self.page));
        wait_until("Prometheus to scrape the series", || {
            let samples = self.query("scrape_samples_scraped");
            samples
                .iter()
                .any(|sample| sample["value"][1].text().parse() == Ok(page.lines().count()))
        });
    }

    fn query(&self, name: &str) -> Vec<Value> {
        lock(&self.process).assert_running();
        let answer = http_get(&format!("{}/api/v1/query?query={name}", self.url()));
        let answer: Value = answer
            .and_then(|(_, body)| serde_json::from_str(&body).ok())
            .unwrap_or_default();
        answer["data"]["result"].items_or_empty().to_vec()
    }

    /// Replaces the gauge `node_load`, whose label `instance` is a node's name, and waits until a query gives exactly these figures.
    pub fn set_loads(&self, loads: &[(&str, f64)]) {
        *lock(&self.page) = loads
            .iter()
            .map(|(node, load)| format!("node_load{{instance=\"{node}\"}} {load}\n"))
            .collect();
        let is_set = |sample: &Value| {
            let load = sample["value"][1].text().parse().unwrap_or(f64::NAN);
            loads.contains(&(sample["metric"]["instance"].text(), load))
        };
        wait_until("Prometheus to scrape the figures", || {
            let samples = self.query("node_load");
            samples.len() == loads.len() && samples.iter().all(is_set)
        });
    }
}
