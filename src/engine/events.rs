//! Kubernetes Events, sent in the background so that a slow or refused one never holds up a run.
//!
//! kube's recorder is not used, because it folds Events that differ only in their note, and here the note is what matters.

use std::time::Duration;

use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use kube::{Api, Client, api::PostParams};
use tokio::sync::{mpsc, oneshot};

use super::{call, persist};
use crate::{
    executor::PodEvent,
    report::{clip, digest},
};

pub const EVENT_CONTROLLER: &str = "reseat.dev/operator";
/// Room for all the Events of the largest run.
const BACKLOG: usize = 4096;
/// The API server refuses longer notes and instances.
const NOTE_BYTES: usize = 1024;
const INSTANCE_BYTES: usize = 128;

#[derive(Clone)]
pub struct Events {
    queue: mpsc::Sender<Message>,
    instance: String,
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum Severity {
    Normal,
    Warning,
}

enum Message {
    Send(Box<Event>),
    Flush(oneshot::Sender<()>),
}

impl Events {
    pub fn start(client: Client, instance: &str) -> Self {
        let (queue, mut messages) = mpsc::channel(BACKLOG);
        tokio::spawn(async move {
            while let Some(message) = messages.recv().await {
                match message {
                    Message::Send(event) => send(&client, &event).await,
                    Message::Flush(done) => _ = done.send(()),
                }
            }
        });
        Self {
            queue,
            instance: clip(instance, INSTANCE_BYTES),
        }
    }

    pub fn publish(&self, regarding: &ObjectReference, severity: Severity, reason: &str, note: &str) {
        let unique = jiff::Timestamp::now().as_nanosecond() as u64;
        self.enqueue(unique, regarding, severity, reason, note);
    }

    /// The Event's name follows from its key, so the API server refuses a second copy.
    pub fn publish_once(&self, event: &PodEvent) {
        let severity = if event.is_warning {
            Severity::Warning
        } else {
            Severity::Normal
        };
        let suffix = digest(event.key.bytes());
        self.enqueue(suffix, &event.regarding, severity, &event.reason, &event.note);
    }

    fn enqueue(&self, name_suffix: u64, regarding: &ObjectReference, severity: Severity, reason: &str, note: &str) {
        let stem: String = regarding.name.iter().flat_map(|name| name.chars()).take(200).collect();
        let event = Event {
            metadata: ObjectMeta {
                name: Some(format!("{}.{name_suffix:x}", stem.trim_end_matches(['.', '-']))),
                // The API server takes Events about cluster-scoped objects there.
                namespace: Some(regarding.namespace.clone().unwrap_or_else(|| "default".into())),
                ..ObjectMeta::default()
            },
            event_time: Some(MicroTime(jiff::Timestamp::now())),
            regarding: Some(regarding.clone()),
            type_: Some(severity.to_string()),
            reason: Some(reason.to_owned()),
            action: Some("Descheduling".into()),
            note: Some(clip(note, NOTE_BYTES)),
            reporting_controller: Some(EVENT_CONTROLLER.into()),
            reporting_instance: Some(self.instance.clone()),
            ..Event::default()
        };
        if self.queue.try_send(Message::Send(Box::new(event))).is_err() {
            tracing::warn!(reason, "dropped an Event, since too many are waiting to be sent");
        }
    }

    /// Gives the Events that are still waiting a few seconds to be sent.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        let flush = async {
            if self.queue.send(Message::Flush(done)).await.is_ok() {
                let _ = flushed.await;
            }
        };
        let _ = tokio::time::timeout(Duration::from_secs(5), flush).await;
    }
}

async fn send(client: &Client, event: &Event) {
    let api: Api<Event> = Api::namespaced(client.clone(), event.metadata.namespace.as_deref().unwrap_or_default());
    let params = PostParams::default();
    let create = || async {
        match call(api.create(&params, event)).await {
            // An earlier attempt or an earlier process has stored it, or the namespace has gone.
            Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(()),
            result => result.map(drop),
        }
    };
    if let Err(error) = persist(create).await {
        tracing::warn!(%error, reason = event.reason, "cannot write an Event");
    }
}
