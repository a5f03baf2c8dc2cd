//! Asks Prometheus how busy each node is, and how much each workload uses at its peak.

use std::{ops::RangeInclusive, time::Duration};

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
    #[error("the answer has no series with the labels namespace and workload, and a value that is not negative")]
    NoWorkloads,
    #[error("Prometheus has no series {0} with a price above 0")]
    NoPrices(String),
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
pub struct SeriesLabels {
    instance: Option<Sym>,
    namespace: Option<String>,
    workload: Option<String>,
    pub node: Option<Sym>,
    pub instance_type: Option<Sym>,
    pub capacity_type: Option<Sym>,
    pub zone: Option<Sym>,
}

/// The series that have a finite value.
pub async fn values(cluster: &Client, query: &PrometheusQuery) -> Result<Vec<(SeriesLabels, f64)>, QueryError> {
    let series = run(cluster, query).await?.into_iter();
    let parsed = series.filter_map(|own| Some((own.metric, own.value.1.parse::<f64>().ok()?)));
    Ok(parsed.filter(|(_, value)| value.is_finite()).collect())
}

/// Each node's share. A node whose value is outside 0 to 1 is left out.
pub async fn node_shares(cluster: &Client, query: &PrometheusQuery) -> Result<HashMap<Sym, f64>, QueryError> {
    Ok(highest_by(values(cluster, query).await?, 0.0..=1.0, |labels| {
        labels.instance
    }))
}

/// By namespace/workload.
pub async fn workload_peaks(cluster: &Client, query: &PrometheusQuery) -> Result<HashMap<Sym, f64>, QueryError> {
    let key = |labels: SeriesLabels| Some(format!("{}/{}", labels.namespace?, labels.workload?).as_str().into());
    let peaks = highest_by(values(cluster, query).await?, 0.0..=f64::MAX, key);
    Some(peaks)
        .filter(|peaks| !peaks.is_empty())
        .ok_or(QueryError::NoWorkloads)
}

fn highest_by(
    vector: Vec<(SeriesLabels, f64)>,
    valid: RangeInclusive<f64>,
    key: impl Fn(SeriesLabels) -> Option<Sym>,
) -> HashMap<Sym, f64> {
    let mut highest = HashMap::new();
    for (labels, value) in vector {
        if let Some(key) = key(labels).filter(|_| valid.contains(&value)) {
            let known = highest.entry(key).or_insert(value);
            *known = value.max(*known);
        }
    }
    highest
}

async fn run(cluster: &Client, query: &PrometheusQuery) -> Result<Vec<Series>, QueryError> {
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
    match serde_json::from_slice(&body) {
        Ok(Response::Success { data }) => Ok(data.result),
        Ok(Response::Error { error }) => Err(QueryError::Refused(error)),
        Err(_) => Err(QueryError::NoVector(response.status().as_u16())),
    }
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
