//! Asks Prometheus how busy each node is.

use std::time::Duration;

use hashbrown::HashMap;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use reqwest::{Certificate, redirect};
use serde::Deserialize;

use super::error::root_cause;
use crate::{
    api::{PrometheusQuery, SecretReference},
    cluster::Sym,
};

const TOKEN_KEY: &str = "prometheusAuthToken";
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RESPONSE_MIB: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error("the Secret {0} cannot be read: {1}")]
    Secret(String, String),
    #[error("the Secret {0} has no text under the key {TOKEN_KEY}")]
    NoToken(String),
    #[error("Prometheus cannot be reached: {}", root_cause(.0))]
    Unreachable(#[from] reqwest::Error),
    #[error("Prometheus answered with more than {MAX_RESPONSE_MIB} MiB")]
    TooLarge,
    #[error("Prometheus refused the query: {0}")]
    Refused(String),
    // The body is not quoted: the address might be some other service's.
    #[error("the answer (HTTP {0}) is not an instant vector from Prometheus")]
    NoVector(u16),
}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Response {
    Success { data: Vector },
    Error { error: String },
}

#[derive(Deserialize)]
struct Vector {
    result: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    metric: SeriesLabels,
    value: (f64, String),
}

#[derive(Deserialize)]
struct SeriesLabels {
    instance: Option<Sym>,
}

/// Each node's share. A node whose value is outside 0 to 1 is left out; one with several gets the highest.
pub async fn query(cluster: &Client, query: &PrometheusQuery) -> Result<HashMap<Sym, f64>, QueryError> {
    // No redirect is followed, so the token goes only where the policy says.
    let mut builder = reqwest::Client::builder()
        .timeout(TIMEOUT)
        .redirect(redirect::Policy::none());
    if let Some(bundle) = &query.ca_bundle {
        builder = builder.tls_certs_only(Certificate::from_pem_bundle(bundle.as_bytes())?);
    } else if query.url.starts_with("http://") {
        // Plain HTTP must work in an image that has no certificates.
        builder = builder.tls_certs_only([]);
    }
    let address = format!("{}/api/v1/query", query.url.trim_end_matches('/'));
    let mut request = builder.build()?.get(address).query(&[("query", &query.query)]);
    if let Some(token) = &query.auth_token {
        request = request.bearer_auth(read_token(cluster, &token.secret_reference).await?);
    }
    let (mut response, mut body) = (request.send().await?, Vec::new());
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_RESPONSE_MIB << 20 {
            return Err(QueryError::TooLarge);
        }
    }
    let vector = match serde_json::from_slice(&body) {
        Ok(Response::Success { data }) => data.result,
        Ok(Response::Error { error }) => return Err(QueryError::Refused(error)),
        Err(_) => return Err(QueryError::NoVector(response.status().as_u16())),
    };
    let mut shares = HashMap::new();
    for series in vector {
        let share = series
            .value
            .1
            .parse::<f64>()
            .ok()
            .filter(|share| (0.0..=1.0).contains(share));
        if let Some((node, share)) = series.metric.instance.zip(share) {
            shares
                .entry(node)
                .and_modify(|known: &mut f64| *known = known.max(share))
                .or_insert(share);
        }
    }
    Ok(shares)
}

async fn read_token(cluster: &Client, reference: &SecretReference) -> Result<String, QueryError> {
    let name = || format!("{}/{}", reference.namespace, reference.name);
    let secrets = Api::<Secret>::namespaced(cluster.clone(), &reference.namespace);
    let secret = match tokio::time::timeout(TIMEOUT, secrets.get(&reference.name)).await {
        Ok(Ok(secret)) => secret,
        Ok(Err(kube::Error::Api(status))) => return Err(QueryError::Secret(name(), status.message)),
        Ok(Err(error)) => return Err(QueryError::Secret(name(), root_cause(&error))),
        Err(elapsed) => return Err(QueryError::Secret(name(), elapsed.to_string())),
    };
    let bytes = secret.data.and_then(|mut data| data.remove(TOKEN_KEY));
    let token = bytes
        .and_then(|bytes| String::from_utf8(bytes.0).ok())
        .ok_or_else(|| QueryError::NoToken(name()))?;
    // A token that was put in with `echo` ends in a newline.
    Ok(token.trim().to_owned())
}
