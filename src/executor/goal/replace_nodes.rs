//! The steps that come before the moves of a plan that replaces nodes: ask for the nodes, wait, and keep them until they
//! have pods.
//!
//! A large placeholder pod asks for each node. Once all nodes have come, each is swapped for one that requests nothing,
//! so that the room is free and no autoscaler takes the node for empty.
//!
//! No placeholder is created before a stored status lists its node. `status.newNodes` is all that a restart needs,
//! since a placeholder's name follows from the run and the node.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use hashbrown::HashSet;

use crate::{
    api::{GoDuration, INSTANCE_TYPE_LABEL, LaunchOutcome, Money, NewNode, Policy, Replace},
    cluster::{Cluster, Node, Pod, Sym, Usage, marks::PLACEHOLDER_PREFIX},
    executor::{Placeholder, RunEvent, Step},
    plan::Prices,
    report::{self, count, describe_money},
};

/// A node may cost this much more than planned, as spot prices do from one minute to the next.
const PRICE_TOLERANCE: f64 = 1.02;
/// A kubelet's clock may be this far behind the operator's.
const CLOCK_SKEW: TimeDelta = TimeDelta::seconds(30);

#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum LaunchFailure {
    TimedOut,
    Dearer,
    PlaceholderRefused,
    PlaceholderDeleted,
    NotNew,
    NotUsed,
    RunStopped,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum LaunchStep {
    /// No placeholder is created before a stored status lists its node, or a crash could make a run ask for more.
    Recording {
        is_being_stored: bool,
    },
    Waiting,
    /// The large placeholders are being deleted.
    Clearing,
    /// The moves are being made.
    Keeping,
    #[default]
    Ended,
}

#[derive(Default)]
pub struct Launches {
    nodes: Vec<NewNode>,
    step: LaunchStep,
    /// The placeholders that the cache has shown.
    seen: HashSet<String>,
}

/// What a step has led to.
#[derive(Default)]
pub struct LaunchProgress {
    pub has_changed: bool,
    /// Set when the wait is over, with why some node did not come as planned.
    pub outcome: Option<Result<(), String>>,
}

/// Reading.
impl Launches {
    pub fn nodes(&self) -> &[NewNode] {
        &self.nodes
    }

    pub fn launched(&self) -> impl Iterator<Item = &NewNode> {
        self.nodes.iter().filter(|new| new.outcome == LaunchOutcome::Launched)
    }

    /// Whether the moves must still wait.
    pub fn is_under_way(&self) -> bool {
        !matches!(self.step, LaunchStep::Keeping | LaunchStep::Ended)
    }

    /// Such as `waiting for 2 of 3 new nodes`.
    pub fn describe_wait(&self) -> Option<String> {
        let (awaited, all) = (
            self.nodes.iter().filter(|new| is_awaited(new)).count(),
            self.nodes.len(),
        );
        (self.is_under_way() && awaited > 0).then(|| format!("waiting for {awaited} of {}", count(all, "new node")))
    }

    /// The node that came for a name in the plan. Any other name stays as it is.
    pub fn real_name(&self, planned: &Sym) -> Sym {
        let came = self
            .launched()
            .find(|new| *planned == *new.name)
            .and_then(|new| new.node.as_deref());
        came.map_or_else(|| planned.clone(), Sym::from)
    }

    /// By name, the placeholders that should exist now.
    pub fn placeholders(&self, step: &Step<'_>, cluster: &Cluster) -> BTreeMap<String, Placeholder> {
        let lifetime = step.limits.run_timeout();
        let placeholder = |new: &NewNode| {
            let is_waiting = self.step == LaunchStep::Waiting;
            let keeps = match new.outcome {
                LaunchOutcome::Requested if is_waiting => None,
                // Another placeholder that is still Pending would take the room.
                LaunchOutcome::Launched if is_waiting && asking_pod(step, cluster, new).is_some() => None,
                LaunchOutcome::Launched => Some(cluster.node(&new.node.as_deref()?.into())?.name.clone()),
                _ => return None,
            };
            Some((
                name_of(step, new, keeps.is_some()),
                Placeholder::new(new, keeps, lifetime),
            ))
        };
        let needs_any = !matches!(self.step, LaunchStep::Recording { .. } | LaunchStep::Ended);
        self.nodes
            .iter()
            .filter(|_| needs_any)
            .filter_map(placeholder)
            .collect()
    }
}

/// Changing.
impl Launches {
    pub fn restore(nodes: Vec<NewNode>) -> Self {
        let is_open = nodes.iter().any(|new| new.outcome != LaunchOutcome::Abandoned);
        Self {
            step: if is_open {
                LaunchStep::Waiting
            } else {
                LaunchStep::Ended
            },
            nodes,
            seen: HashSet::new(),
        }
    }

    /// A run asks for nodes once.
    pub fn adopt(&mut self, planned: Vec<NewNode>) {
        if self.nodes.is_empty() && !planned.is_empty() {
            (self.nodes, self.step) = (planned, LaunchStep::Recording { is_being_stored: false });
        }
    }

    pub fn begin_write(&mut self) {
        if let LaunchStep::Recording { is_being_stored } = &mut self.step {
            *is_being_stored = true;
        }
    }

    pub fn note_stored(&mut self) {
        if self.step == (LaunchStep::Recording { is_being_stored: true }) {
            self.step = LaunchStep::Waiting;
        }
    }

    /// For a run that may move pods.
    pub fn observe(
        &mut self,
        step: &mut Step<'_>,
        cluster: &Cluster,
        policy: &Policy,
        usage: &Usage,
    ) -> LaunchProgress {
        let mut progress = LaunchProgress::default();
        if self.step == LaunchStep::Waiting {
            for index in 0..self.nodes.len() {
                progress.has_changed |= self.follow(step, cluster, policy, usage, index);
            }
            if !self.nodes.iter().any(is_awaited) {
                self.step = LaunchStep::Clearing;
            }
        }
        if self.step == LaunchStep::Clearing {
            if let Some(error) = step
                .desired
                .placeholders
                .refused_deletion(&step.requester.id)
                .map(str::to_owned)
            {
                let message = format!("its placeholder cannot be deleted: {error}");
                self.abandon_all(step, LaunchFailure::PlaceholderRefused, &message, |_| true);
            } else if self.nodes.iter().any(|new| asking_pod(step, cluster, new).is_some()) {
                return progress;
            }
            self.step = LaunchStep::Keeping;
            progress.outcome = Some(self.first_failure());
        }
        progress
    }

    /// Lets every placeholder go. Returns why the nodes that are still awaited will not come, if there are any.
    pub fn give_up(&mut self, step: &mut Step<'_>, cause: &str) -> Option<String> {
        let was_under_way = self.is_under_way();
        self.abandon_all(step, LaunchFailure::RunStopped, cause, is_awaited);
        self.step = LaunchStep::Ended;
        self.first_failure().err().filter(|_| was_under_way)
    }

    /// For a run that makes no more moves. `is_stopped` says whether it stopped early.
    pub fn note_unused(&mut self, step: &mut Step<'_>, cluster: &Cluster, is_stopped: bool) {
        let is_unused = |new: &NewNode| {
            let id = new.node.as_deref().and_then(|name| cluster.node_id(&name.into()));
            let mut pods = id.into_iter().flat_map(|id| &cluster.nodes()[id].pods);
            !pods.any(|pod| pod.keeps_node_in_use() && !pod.is_placeholder())
        };
        let failure = if is_stopped {
            LaunchFailure::RunStopped
        } else {
            LaunchFailure::NotUsed
        };
        self.abandon_all(step, failure, "it came, and no pod was moved to it", is_unused);
        for new in self.nodes.iter().filter(|new| new.outcome == LaunchOutcome::Launched) {
            step.memory.end_launch_back_off(new, step.now);
        }
    }

    fn first_failure(&self) -> Result<(), String> {
        let failed = self.nodes.iter().find(|new| new.outcome == LaunchOutcome::Abandoned);
        failed.map_or(Ok(()), |new| {
            Err(format!(
                "{}, a {}, was abandoned: {}",
                new.name, new.node_type, new.message
            ))
        })
    }

    /// Returns whether the node's outcome has changed.
    fn follow(&mut self, step: &mut Step<'_>, cluster: &Cluster, policy: &Policy, usage: &Usage, index: usize) -> bool {
        let new = &self.nodes[index];
        let replace = (policy.strategies.iter()).find(|entry| entry.label() == new.strategy);
        let arrival = match (new.outcome, replace.and_then(|entry| entry.strategy.replace())) {
            (LaunchOutcome::Launched | LaunchOutcome::Abandoned, _) => return false,
            (_, None) => Err((
                LaunchFailure::RunStopped,
                "the policy no longer replaces nodes".to_owned(),
            )),
            (LaunchOutcome::Planned, _) => Ok(None),
            (LaunchOutcome::Requested, Some(replace)) => match self.arrival(step, cluster, replace, index) {
                Ok(None) => return false,
                other => other,
            },
        };
        let new = &mut self.nodes[index];
        match arrival {
            Ok(None) => (new.outcome, new.requested_at) = (LaunchOutcome::Requested, Some(report::time(step.now))),
            Ok(Some(node)) => {
                (new.outcome, new.node) = (LaunchOutcome::Launched, Some(node.name.to_string()));
                if let Some(message) = why_dearer(new, node, &Prices::of_cluster(policy, usage, cluster)) {
                    abandon(step, new, LaunchFailure::Dearer, &message);
                    return true;
                }
            }
            Err((failure, message)) => {
                abandon(step, new, failure, &message);
                return true;
            }
        }
        step.report(RunEvent::NewNode(new.clone()));
        true
    }

    /// None while the node may still come.
    fn arrival<'c>(
        &mut self,
        step: &Step<'_>,
        cluster: &'c Cluster,
        replace: &Replace,
        index: usize,
    ) -> Result<Option<&'c Node>, (LaunchFailure, String)> {
        let new = &self.nodes[index];
        let (name, pod) = (name_of(step, new, false), asking_pod(step, cluster, new));
        if let Some(error) = step.desired.placeholders.refused_creation(&name) {
            return Err((
                LaunchFailure::PlaceholderRefused,
                format!("its placeholder was refused: {error}"),
            ));
        }
        if pod.is_none_or(Pod::is_terminating) && self.seen.contains(&name) {
            return Err((
                LaunchFailure::PlaceholderDeleted,
                format!("its placeholder {name} was deleted"),
            ));
        }
        self.seen.extend(pod.filter(|pod| !pod.is_terminating()).map(|_| name));
        let asked_at = new.requested_at.as_ref().map_or(step.now, report::instant);
        let id = pod.and_then(|pod| cluster.node_id(pod.node.as_ref()?));
        let Some(state) = id.map(|id| &cluster.nodes()[id]).filter(|state| state.node.ready) else {
            let timeout = GoDuration::from(replace.launch_timeout());
            let message =
                format!("no node came within replace.launchTimeout of {timeout}; the autoscaler's log says why");
            return match step.now - asked_at >= replace.launch_timeout() {
                true => Err((LaunchFailure::TimedOut, message)),
                false => Ok(None),
            };
        };
        let is_taken = self
            .nodes
            .iter()
            .any(|other| other.node.as_deref() == Some(&state.node.name));
        let has_older_pod =
            |pod: &Pod| pod.keeps_node_in_use() && pod.started.is_some_and(|at| at < asked_at - CLOCK_SKEW);
        if is_taken || state.pods.iter().any(|pod| has_older_pod(pod)) {
            let message = format!(
                "its placeholder found room on {}, so no node was launched",
                state.node.name
            );
            return Err((LaunchFailure::NotNew, message));
        }
        Ok(Some(&state.node))
    }

    fn abandon_all(
        &mut self,
        step: &mut Step<'_>,
        failure: LaunchFailure,
        message: &str,
        which: impl Fn(&NewNode) -> bool,
    ) {
        let open = self
            .nodes
            .iter_mut()
            .filter(|new| new.outcome != LaunchOutcome::Abandoned);
        open.filter(|new| which(new))
            .for_each(|new| abandon(step, new, failure, message));
    }
}

fn is_awaited(new: &NewNode) -> bool {
    matches!(new.outcome, LaunchOutcome::Planned | LaunchOutcome::Requested)
}

/// The same in every process that executes the run.
fn name_of(step: &Step<'_>, new: &NewNode, keeps: bool) -> String {
    let (run, suffix) = (
        report::digest(step.requester.id.bytes()) as u32,
        if keeps { "-keep" } else { "" },
    );
    format!("{PLACEHOLDER_PREFIX}{run:08x}-{}{suffix}", new.name)
}

fn asking_pod<'c>(step: &Step<'_>, cluster: &'c Cluster, new: &NewNode) -> Option<&'c Pod> {
    let namespace = &step.desired.placeholders.namespace;
    cluster.pod(namespace, &name_of(step, new, false)).map(|pod| &**pod)
}

/// A node of the planned type and capacity type is taken at its planned price, unless another is known.
fn why_dearer(new: &NewNode, node: &Node, prices: &Prices<'_>) -> Option<String> {
    let came = node.instance_type().map_or(node.name.as_str(), |name| name.as_str());
    let planned_type = new.labels.get(INSTANCE_TYPE_LABEL);
    match prices.of(node) {
        Some(price) if price > new.per_hour.0 * PRICE_TOLERANCE => Some(format!(
            "{} came, a {came} that costs {} an hour and not {}",
            node.name,
            describe_money(Money(price)),
            describe_money(new.per_hour)
        )),
        None if planned_type.is_some_and(|planned| planned != came) => {
            Some(format!("{} came, a {came} that has no price", node.name))
        }
        _ => None,
    }
}

fn abandon(step: &mut Step<'_>, new: &mut NewNode, failure: LaunchFailure, message: &str) {
    (new.outcome, new.reason, new.message) = (LaunchOutcome::Abandoned, Some(failure.to_string()), message.to_owned());
    if !matches!(failure, LaunchFailure::RunStopped | LaunchFailure::PlaceholderDeleted) {
        step.memory.back_off_launch(new, &step.requester.id, step.now);
    }
    step.report(RunEvent::NewNode(new.clone()));
}
