//! The probes and the metrics.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use tokio::net::TcpListener;

use super::Operator;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn serve(listener: TcpListener, operator: Arc<Operator>) {
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state(operator);
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!(%error, "the probes and metrics are no longer served");
    }
}

/// A standby is ready too, or a rolling update could never replace the leader.
async fn ready(State(operator): State<Arc<Operator>>) -> (StatusCode, String) {
    match operator.check_watches().and_then(|()| operator.check_webhook()) {
        Ok(()) => (StatusCode::OK, "ok\n".into()),
        Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, cause + "\n"),
    }
}

async fn metrics(State(operator): State<Arc<Operator>>) -> impl IntoResponse {
    ([(CONTENT_TYPE, OPEN_METRICS)], operator.metrics.encode(&operator))
}
