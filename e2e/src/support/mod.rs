//! Plumbing that knows nothing of Kubernetes: processes, ports, certificates, HTTP servers, a browser, JSON and waiting.

mod browser;
mod invocation;
mod json;
mod pki;
mod process;
mod server;
mod wait;

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

pub use browser::Browser;
pub use invocation::{Invocation, Output};
pub use json::{Json, merge, yaml};
pub use pki::{Pki, pem_of};
pub use process::{Port, Process, program, signal};
use rustls::crypto::CryptoProvider;
pub use server::{Body, Server, respond};
use tokio::runtime::{Builder, Runtime};
pub use wait::{PATIENCE, holds_for, wait_for, wait_until, wait_within};

/// Runs the watches and servers of every cluster in this process.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()
            .expect("a tokio runtime")
    });
    &RUNTIME
}

/// A client that trusts only `authority`, a certificate in PEM, if any, and never goes through the environment's proxy.
pub fn http_client(authority: Option<&str>) -> reqwest::Client {
    // Fails only when a provider is installed already.
    crypto().install_default().ok();
    let roots = authority.map(|pem| reqwest::Certificate::from_pem(pem.as_bytes()).expect("a certificate"));
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only(roots)
        .build()
        .expect("an HTTP client")
}

/// The status and body at `url`, or nothing if the server does not answer.
pub fn http_get(url: &str) -> Option<(u16, String)> {
    static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| http_client(None));
    runtime().block_on(async {
        let response = CLIENT.get(url).timeout(PATIENCE).send().await.ok()?;
        Some((response.status().as_u16(), response.text().await.ok()?))
    })
}

/// The JSON that a server with a certificate from `authority` answers. It must answer with 200.
pub fn https_post(url: &str, authority: &str, body: Vec<u8>) -> serde_json::Value {
    let request = http_client(Some(authority)).post(url).timeout(PATIENCE).body(body);
    let answer = runtime().block_on(async { request.send().await?.error_for_status()?.json().await });
    answer.expect("an answer in JSON")
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, which throwaway servers on loopback do not need"
)]
fn crypto() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// A path in the checkout.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("e2e/ lies in the checkout")
        .join(path)
}

/// The present time plus `offset` seconds, as the API writes times.
pub fn now(offset: i64) -> String {
    use k8s_openapi::jiff::Timestamp;
    Timestamp::from_second(Timestamp::now().as_second() + offset)
        .expect("a time near the present")
        .to_string()
}

/// Locks even after a test has panicked, so that clean-up still runs.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Splits `namespace/name`.
#[track_caller]
pub fn split_name(qualified: &str) -> (&str, &str) {
    qualified
        .split_once('/')
        .unwrap_or_else(|| panic!("{qualified:?} should be written namespace/name"))
}
