//! The list of the replicas that serve the webhooks, which is an annotation on the Lease.
//!
//! The leader has the API server trust and call each replica on the list, so that a standby can answer when the leader
//! has gone. The list also tells a standby where to pass reviews on to.

use std::net::SocketAddr;

use chrono::{DateTime, TimeDelta, Utc};
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::watch;

use crate::engine::{WebhookAddress, WebhookEndpoint};

const ANNOTATION: &str = "reseat.dev/webhook-replicas";
const REFRESH_AFTER: TimeDelta = TimeDelta::seconds(15);
/// A replica whose clock is far behind is dropped too, and enters itself again.
const DROP_AFTER: TimeDelta = TimeDelta::seconds(45);

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct ReplicaList {
    /// See `WebhookEndpoint::token`. The first replica chooses it.
    token: String,
    replicas: Vec<Replica>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Replica {
    pub identity: String,
    /// Where the API server reaches it.
    pub address: WebhookAddress,
    /// Where other replicas reach it, if that is known.
    pub peer_address: Option<SocketAddr>,
    /// In PEM.
    pub authority: String,
    pub seen_at: DateTime<Utc>,
    /// Set when it has been asked to stop. It still answers for a moment.
    pub is_leaving: bool,
}

/// What this replica knows of the others.
#[derive(Clone, Default, PartialEq)]
pub struct Peers {
    /// The holder of the Lease, unless that is this process.
    pub leader: Option<Replica>,
    /// Whether some other replica is running, and has not been asked to stop.
    pub has_others: bool,
    /// Since when this replica is on the list.
    pub listed_since: Option<DateTime<Utc>>,
}

/// This process's entry on the list.
pub struct Registration {
    pub own: Replica,
    pub endpoint: watch::Sender<WebhookEndpoint>,
    pub peers: watch::Sender<Peers>,
}

impl ReplicaList {
    fn of(lease: &Lease) -> Self {
        let stored = lease.annotations().get(ANNOTATION);
        stored
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default()
    }
}

impl Registration {
    /// Brings the list in this Lease up to date. Returns whether that has changed it.
    pub fn enter(&self, lease: &mut Lease, now: DateTime<Utc>) -> bool {
        let (mut list, own) = (ReplicaList::of(lease), &self.own);
        let is_current = |replica: &Replica| {
            (&replica.identity, replica.is_leaving) == (&own.identity, own.is_leaving)
                && now - replica.seen_at < REFRESH_AFTER
        };
        // Two processes cannot listen at one address, so the earlier one has ended.
        let is_replaced = |replica: &Replica| {
            replica.identity == own.identity || (own.peer_address.is_some() && replica.peer_address == own.peer_address)
        };
        list.replicas
            .retain(|replica| is_current(replica) || (now - replica.seen_at < DROP_AFTER && !is_replaced(replica)));
        if !list.replicas.iter().any(is_current) {
            list.replicas.push(Replica {
                seen_at: now,
                ..own.clone()
            });
            list.replicas.sort_by(|a, b| a.identity.cmp(&b.identity));
        }
        if list.token.is_empty() {
            list.token.clone_from(&self.endpoint.borrow().token);
        }
        let is_changed = list != ReplicaList::of(lease);
        lease
            .annotations_mut()
            .insert(ANNOTATION.to_owned(), json!(list).to_string());
        is_changed
    }

    /// Tells the rest of the process what the stored Lease says. `holder` is None if it has expired.
    pub fn publish(&self, lease: &Lease, holder: Option<&str>, now: DateTime<Utc>) {
        let ReplicaList { token, replicas } = ReplicaList::of(lease);
        let (own, others): (Vec<_>, Vec<_>) = replicas.into_iter().partition(|it| it.identity == self.own.identity);
        if !own.is_empty() {
            let endpoint = WebhookEndpoint {
                own: self.own.address.clone(),
                others: (others
                    .iter()
                    .filter(|other| !other.is_leaving)
                    .map(|other| other.address.clone()))
                .collect(),
                authorities: own.iter().chain(&others).map(|replica| &*replica.authority).collect(),
                token,
            };
            self.endpoint.send_replace(endpoint);
        }
        self.peers.send_modify(|peers| {
            *peers = Peers {
                has_others: others.iter().any(|other| !other.is_leaving),
                leader: others.into_iter().find(|other| Some(&*other.identity) == holder),
                listed_since: peers.listed_since.or((!own.is_empty()).then_some(now)),
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::now;

    fn replica(identity: &str, ip: u8) -> Registration {
        let address = WebhookAddress::Service {
            name: "reseat-webhook".into(),
            port: 9443,
        };
        Registration {
            endpoint: watch::Sender::new(WebhookEndpoint {
                own: address.clone(),
                others: Vec::new(),
                authorities: String::new(),
                token: format!("token of {identity}"),
            }),
            peers: watch::Sender::default(),
            own: Replica {
                identity: identity.into(),
                address,
                peer_address: Some(([10, 0, 0, ip], 9443).into()),
                authority: identity.to_uppercase(),
                seen_at: now(),
                is_leaving: false,
            },
        }
    }

    #[test]
    fn replicas_share_the_first_token_and_drop_those_that_have_ended() {
        let (mut lease, after) = (Lease::default(), |seconds| now() + TimeDelta::seconds(seconds));
        let (a, mut b, restarted) = (replica("a", 1), replica("b", 2), replica("c", 1));
        assert!(a.enter(&mut lease, now()) && b.enter(&mut lease, now()));
        assert!(!b.enter(&mut lease, after(14)), "nothing is due yet");
        let view = |of: &Registration, lease: &Lease| {
            of.publish(lease, Some("a"), now());
            let (endpoint, peers) = (of.endpoint.borrow().clone(), of.peers.borrow().clone());
            assert_eq!(endpoint.token, "token of a");
            (endpoint.authorities, peers.has_others, peers.leader.is_some())
        };
        assert_eq!(view(&b, &lease), ("BA".to_owned(), true, true));

        b.own.is_leaving = true;
        assert!(b.enter(&mut lease, now()) && restarted.enter(&mut lease, now()));
        assert_eq!(view(&restarted, &lease), ("CB".to_owned(), false, false));
        assert!(restarted.enter(&mut lease, after(45)));
        assert_eq!(view(&restarted, &lease), ("C".to_owned(), false, false));
    }
}
