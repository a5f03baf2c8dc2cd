//! Passes a review on from a standby to the leader.

use std::{net::SocketAddr, sync::Mutex, time::Duration};

use hyper::{body::Bytes, header::CONTENT_TYPE};
use reqwest::{Certificate, Client, redirect};

use super::certificate::REPLICA_HOST;
use crate::{engine::lock, operator::lease::Replica};

/// On a review that a standby has passed on, which is never passed on again.
pub const FORWARDED_HEADER: &str = "reseat-forwarded";
/// Leaves the standby time to answer by itself before the API server gives up.
const TIME_LIMIT: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct Forwarder {
    /// With the identity of the leader that it trusts.
    client: Mutex<Option<(String, Client)>>,
}

impl Forwarder {
    /// The leader's answer, if it gives one in time.
    pub async fn forward(&self, leader: &Replica, path: &str, review: Bytes) -> Option<Bytes> {
        let address = leader.peer_address?;
        let answer = async {
            let request = self
                .client_for(leader, address)?
                .post(format!("https://{REPLICA_HOST}:{}{path}", address.port()));
            let request = request
                .header(CONTENT_TYPE, "application/json")
                .header(FORWARDED_HEADER, "true");
            request.body(review).send().await?.error_for_status()?.bytes().await
        };
        // The URL may hold the token.
        let log = |error: reqwest::Error| tracing::debug!(error = %error.without_url(), "the leader has not answered a review");
        answer.await.map_err(log).ok()
    }

    fn client_for(&self, leader: &Replica, address: SocketAddr) -> reqwest::Result<Client> {
        let mut known = lock(&self.client);
        if let Some((_, client)) = known.as_ref().filter(|(identity, _)| *identity == leader.identity) {
            return Ok(client.clone());
        }
        let client = Client::builder()
            .timeout(TIME_LIMIT)
            .no_proxy()
            .redirect(redirect::Policy::none())
            .resolve(REPLICA_HOST, address)
            .tls_certs_only(Certificate::from_pem_bundle(leader.authority.as_bytes())?)
            .build()?;
        Ok(known.insert((leader.identity.clone(), client)).1.clone())
    }
}
