//! Decides who answers a review, and which of the webhooks it is for.

use std::sync::Arc;

use hyper::body::Bytes;
use kube::core::admission::AdmissionResponse;
use tokio::{sync::watch, task::spawn_blocking};

use super::{LARGE_BODY_BYTES, eviction::EvictionReview, forward::Forwarder, nomination, review::admit_undecoded};
use crate::{
    engine::{EVICTIONS_PATH, WebhookEndpoint, lock},
    executor::ReviewAnswer,
    operator::Operator,
};

pub struct Answerer {
    pub operator: Arc<Operator>,
    pub endpoint: watch::Receiver<WebhookEndpoint>,
    pub forwarder: Forwarder,
}

impl Answerer {
    /// Only the leader knows which pod to gate, and only it can move one. But an eviction that a standby holds in its
    /// place stays in the cluster until there is a leader again.
    pub async fn answer(&self, path: &str, body: Bytes, is_forwarded: bool) -> Bytes {
        let (operator, token) = (&self.operator, path.rsplit_once(EVICTIONS_PATH).map(|(_, token)| token));
        // An eviction is small, and a large body is not worth the time of the thread that answers them.
        let eviction = (token.is_some_and(|token| self.is_token(token)) && body.len() <= LARGE_BODY_BYTES)
            .then(|| EvictionReview::decode(&body))
            .flatten();
        let asked = eviction.as_ref().and_then(EvictionReview::of_eviction);
        let engine = lock(&operator.engine).upgrade();
        let leader = operator.peers.borrow().leader.clone();
        if let Some(leader) = leader.filter(|_| engine.is_none() && !is_forwarded)
            && let Some(answer) = self.forwarder.forward(&leader, path, body.clone()).await
        {
            asked.inspect(|asked| lock(&operator.interception.requests).forget(asked.namespace, asked.name));
            return answer;
        }
        if token.is_some() {
            let answer = asked.map_or(ReviewAnswer::Ignored, |asked| operator.review_eviction(&asked));
            operator.metrics.count_review(&answer);
            if let Some(eviction) = &eviction {
                return encode(eviction.respond(&answer));
            }
        }
        // The gate needs the lock that steps hold, which no eviction may wait for.
        let (path, is_of_eviction) = (path.to_owned(), token.is_some());
        let answer = spawn_blocking(move || match is_of_eviction {
            true => admit_undecoded(&body),
            false => nomination::answer(&path, &body, |pod| engine.is_some_and(|engine| engine.gate(pod))),
        });
        encode(answer.await.unwrap_or_else(|_| admit_undecoded(&[])))
    }

    /// It takes the same time wherever the two differ.
    fn is_token(&self, given: &str) -> bool {
        subtle::ConstantTimeEq::ct_eq(given.as_bytes(), self.endpoint.borrow().token.as_bytes()).into()
    }
}

pub fn encode(response: AdmissionResponse) -> Bytes {
    serde_json::to_vec(&response.into_review()).unwrap_or_default().into()
}
