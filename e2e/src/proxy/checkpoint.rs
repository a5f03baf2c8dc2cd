//! Holds each eviction before it reaches the API server, so that a test can act at that very moment.

use std::sync::mpsc::{Receiver, Sender, channel};

use super::{Action, Proxy, Reply};
use crate::PATIENCE;

/// Once it is dropped, evictions pass again.
pub struct Checkpoint(Receiver<Held>);

/// An eviction that the API server has not seen yet. Dropping it lets it pass.
pub struct Held(Sender<Action>);

impl Proxy {
    /// Holds every eviction from now on. It takes the place of the hook.
    pub fn checkpoint(&self) -> Checkpoint {
        let (arrivals, arrived) = channel();
        self.on_request(move |request| {
            let (decide, decision) = channel();
            let held = request.evicts().is_some() && arrivals.send(Held(decide)).is_ok();
            held.then(|| decision.recv().ok()).flatten().unwrap_or(Action::Forward)
        });
        Checkpoint(arrived)
    }
}

impl Checkpoint {
    /// Waits for the next eviction.
    #[track_caller]
    pub fn next(&self) -> Held {
        self.0.recv_timeout(PATIENCE).expect("an eviction")
    }
}

impl Held {
    pub fn answer(self, action: Action) {
        // Fails only when the proxy has gone.
        self.0.send(action).ok();
    }

    /// Has the pod evicted, and calls `then` before the client learns of it.
    #[track_caller]
    pub fn carry_out(self, then: impl FnOnce()) {
        let (codes, code) = channel();
        let (_finished, finish) = channel::<()>();
        self.answer(Action::forward_then(move |code| {
            codes.send(code).ok();
            finish.recv().ok();
            Reply::Deliver
        }));
        assert_eq!(code.recv_timeout(PATIENCE), Ok(201), "the answer to an eviction");
        then();
    }
}
