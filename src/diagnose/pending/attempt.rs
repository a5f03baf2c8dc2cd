//! Applies hypothetical changes to a pod and a cluster, one for each of the scheduler's refusals, until the pod fits.

use std::sync::Arc;

use super::{PendingAnalyzer, change::Change, obstacles};
use crate::{
    cluster::{
        Cluster, Demand, Node, NodeId, NodeRules, Object, Operator, Pod, Requirement, Resource, Shared, Spec, Sym,
        Taint, Toleration, TolerationOperator, Volumes,
    },
    diagnose::words::may_name,
    scheduler::{Blocked, IncomingPod, Rejection, Scheduler},
};

/// No remedy has more steps than the scheduler has filters.
const MAX_ROUNDS: usize = 12;

/// Whether to change the pod or the node, where either would work.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Pod,
    Cluster,
}

type Refusals = Result<Vec<Rejection>, Blocked>;

/// An attempt to get a pod onto one node.
pub struct RemedyAttempt<'e, 'c> {
    analyzer: &'e PendingAnalyzer<'c>,
    target: NodeId,
    side: Side,
    pod: Arc<Pod>,
    /// None until the cluster is changed, so that the analyzer's indexes can be reused.
    cluster: Option<Cluster>,
    changes: Vec<Change>,
}

pub fn with_spec(pod: &Pod, edit: impl FnOnce(&mut Spec)) -> Arc<Pod> {
    let mut spec = Spec::clone(&pod.spec);
    edit(&mut spec);
    Arc::new(Pod {
        spec: Shared::new(spec),
        ..pod.clone()
    })
}

fn with_volumes(pod: &Pod, keep: impl Fn(&Sym) -> bool) -> Arc<Pod> {
    let own = &pod.volumes;
    let volumes = Volumes {
        claims: own.claims.iter().filter(|claim| keep(claim)).cloned().collect(),
        ephemeral: own
            .ephemeral
            .iter()
            .filter(|volume| keep(&pod.ephemeral_claim(volume)))
            .cloned()
            .collect(),
        disks: own.disks.iter().filter(|disk| keep(&disk.id)).cloned().collect(),
        ..Volumes::clone(own)
    };
    Arc::new(Pod {
        volumes: Shared::new(volumes),
        ..pod.clone()
    })
}

fn without<T: Clone + PartialEq>(items: &[T], dropped: &[T]) -> Box<[T]> {
    items.iter().filter(|item| !dropped.contains(item)).cloned().collect()
}

impl<'e, 'c> RemedyAttempt<'e, 'c> {
    /// The changes after which the scheduler accepts the pod on the target, if there are any.
    pub fn run(analyzer: &'e PendingAnalyzer<'c>, pod: &Arc<Pod>, target: NodeId, side: Side) -> Option<Vec<Change>> {
        let mut attempt = Self {
            analyzer,
            target,
            side,
            pod: pod.clone(),
            cluster: None,
            changes: Vec::new(),
        };
        for _ in 0..MAX_ROUNDS {
            let (refusals, made) = (attempt.refusals(&attempt.pod), attempt.changes.len());
            match &refusals {
                Ok(rejections) if rejections.is_empty() => return Some(attempt.changes),
                Ok(rejections) => rejections
                    .iter()
                    .take(1)
                    .for_each(|first| attempt.fix(first, &refusals)),
                Err(_) => attempt.fix_volumes(&refusals),
            }
            if attempt.changes.len() == made {
                break;
            }
        }
        None
    }

    fn cluster(&self) -> &Cluster {
        self.cluster.as_ref().unwrap_or(self.analyzer.request.cluster)
    }

    fn node(&self) -> Arc<Node> {
        self.cluster().nodes()[self.target].node.clone()
    }

    fn refusals(&self, pod: &Arc<Pod>) -> Refusals {
        let arrival = IncomingPod::pending(pod);
        let by_node = match &self.cluster {
            Some(changed) => Scheduler::new(changed).rejections(&arrival),
            None => self.analyzer.scheduler.rejections(&arrival),
        };
        Ok(by_node?.swap_remove(self.target))
    }

    /// The parts of the pod that are refused even when `alone` leaves it no other of their kind.
    fn rejected_parts<T: Clone>(&self, parts: &[T], seen: &Refusals, alone: impl Fn(&T) -> Arc<Pod>) -> Vec<T> {
        let guilty: Vec<T> = parts
            .iter()
            .filter(|part| self.refusals(&alone(part)) == *seen)
            .cloned()
            .collect();
        if guilty.is_empty() { parts.to_vec() } else { guilty }
    }

    fn edit_spec(&mut self, edit: impl FnOnce(&mut Spec)) {
        self.pod = with_spec(&self.pod, edit);
    }

    fn edit_rules(&mut self, edit: impl FnOnce(&mut NodeRules)) {
        let mut rules = NodeRules::clone(&self.pod.spec.node_rules);
        edit(&mut rules);
        self.edit_spec(|spec| spec.node_rules = Shared::new(rules));
    }

    fn insert(&mut self, object: Object) {
        self.cluster
            .get_or_insert_with(|| self.analyzer.request.cluster.clone())
            .insert(object);
    }

    fn edit_node(&mut self, edit: impl FnOnce(&mut Node)) {
        let mut node = Node::clone(&self.node());
        edit(&mut node);
        self.insert(Object::Node(node));
    }

    fn fix(&mut self, rejection: &Rejection, seen: &Refusals) {
        use Rejection::*;
        match rejection {
            Cordoned => {
                self.changes.push(Change::Uncordon {
                    node: self.node().name.clone(),
                });
                self.edit_node(|node| {
                    node.cordoned = false;
                    node.taints
                        .retain(|taint| taint.key != "node.kubernetes.io/unschedulable");
                });
            }
            Taint => self.fix_taints(),
            NodeAffinity => self.fix_node_rules(),
            Ports => self.fix_ports(seen),
            TooManyPods | Insufficient(_) => self.fix_shortages(seen),
            DiskConflict | ClaimInUse | VolumeLimit | VolumeAffinity | NoVolumeToBind | VolumeMissing | VolumeZone
            | DriverMissing(_) | NoStorage => {
                self.fix_volumes(seen);
            }
            Spread | SpreadLabelMissing => self.fix_spread(seen),
            PodAffinity => self.fix_affinity(seen),
            PodAntiAffinity => self.fix_anti_affinity(seen),
            ExistingAntiAffinity => self.fix_existing_anti_affinity(),
            // A pod that names its node, as a DaemonSet's does, is of no use on another.
            NotNamed | NodeName => {}
            // A pod is of no use without its devices, so only makeRoom or another node can help.
            NoDevices | ResourceClaimElsewhere | Features => {}
        }
    }

    fn fix_taints(&mut self) {
        let node = self.node();
        let repels = |taint: &&Taint| taint.is_hard() && !self.pod.spec.node_rules.tolerates(taint);
        for taint in node.taints.iter().filter(repels).cloned().collect::<Vec<_>>() {
            if self.side == Side::Pod && !taint.is_transient() {
                let Taint { key, value, effect } = taint.clone();
                let toleration = Toleration {
                    key,
                    value,
                    effect,
                    operator: TolerationOperator::Equal,
                };
                self.edit_rules(|rules| {
                    rules.tolerations = Shared::new(rules.tolerations.iter().cloned().chain([toleration]).collect());
                });
                self.changes.push(Change::Tolerate { taint });
                continue;
            }
            self.edit_node(|node| node.taints.retain(|own| *own != taint));
            let node = node.name.clone();
            self.changes.push(match taint.is_transient() {
                true => Change::RestoreNode { node, taint },
                false => Change::RemoveTaint { node, taint },
            });
        }
    }

    fn fix_node_rules(&mut self) {
        let (node, rules) = (self.node(), self.pod.spec.node_rules.clone());
        for unmet in rules
            .selector
            .requirements()
            .iter()
            .filter(|wanted| !wanted.matches(&node.labels))
        {
            if !self.label_node(unmet) {
                self.edit_rules(|rules| {
                    rules.selector = rules
                        .selector
                        .requirements()
                        .iter()
                        .filter(|own| *own != unmet)
                        .cloned()
                        .collect();
                });
                self.changes.push(Change::DropNodeSelector { key: unmet.key.clone() });
            }
        }
        let node = self.node();
        let Some(required) = rules.required.as_ref().filter(|required| !required.matches(&node)) else {
            return;
        };
        let Some((place, unmet)) = obstacles::nearest_term(required, &node) else {
            return;
        };
        let mut relaxed = required.clone();
        for requirement in unmet {
            if !self.label_node(requirement) {
                relaxed.node_selector_terms[place]
                    .match_expressions
                    .retain(|own| own != requirement);
                self.changes.push(Change::DropNodeAffinity {
                    requirement: requirement.to_string(),
                });
            }
        }
        // A term that asks for nothing is to be deleted with the others, since an empty one matches no node.
        let emptied = relaxed.node_selector_terms[place] == Default::default();
        self.edit_rules(|rules| rules.required = Some(relaxed).filter(|_| !emptied));
    }

    /// Gives the node the required label, unless it is one that states a fact, such as its zone.
    fn label_node(&mut self, wanted: &Requirement) -> bool {
        let prefix = wanted.key.split_once('/').map_or("", |(prefix, _)| prefix);
        let is_fact = prefix.ends_with("kubernetes.io") && !prefix.starts_with("node-role.");
        let free = self.side == Side::Cluster && wanted.operator == Operator::In && !is_fact;
        let Some(value) = wanted.values.first().filter(|_| free) else {
            return false;
        };
        let was = self.node().labels.get(&wanted.key).cloned();
        self.edit_node(|node| {
            let others = node.labels.iter().filter(|(key, _)| *key != wanted.key).cloned();
            node.labels = others.chain([(wanted.key.clone(), value.clone())]).collect();
        });
        self.changes.push(Change::LabelNode {
            node: self.node().name.clone(),
            key: wanted.key.clone(),
            value: value.clone(),
            was,
        });
        true
    }

    fn fix_ports(&mut self, seen: &Refusals) {
        let ports = &self.pod.spec.host_ports;
        let taken = self.rejected_parts(ports, seen, |port| {
            with_spec(&self.pod, |spec| spec.host_ports = [port.clone()].into())
        });
        self.changes
            .extend(taken.iter().map(|port| Change::DropHostPort { port: port.port }));
        self.edit_spec(|spec| spec.host_ports = without(&spec.host_ports, &taken));
    }

    fn fix_shortages(&mut self, seen: &Refusals) {
        let node = self.node();
        for rejection in seen.iter().flatten() {
            let requested = &self.cluster().nodes()[self.target].load.requests;
            let Rejection::Insufficient(resource) = rejection else {
                let to = requested.get(&Resource::Pods) + 1;
                self.changes.push(Change::RaisePodLimit {
                    node: node.name.clone(),
                    to,
                });
                self.edit_node(|node| node.allocatable.set(&Resource::Pods, to));
                continue;
            };
            let free = node
                .allocatable
                .get(resource)
                .saturating_sub(requested.get(resource))
                .max(0);
            // Bytes are shown in whole MiB, and what is shown must fit.
            let to = if resource.show(free).ends_with('i') {
                free >> 20 << 20
            } else {
                free
            };
            let mut demand = Demand::clone(&self.pod.spec.demand);
            let from = demand.requests.get(resource).max(1);
            demand.requests.set(resource, to);
            self.edit_spec(|spec| spec.demand = Shared::new(demand));
            self.changes.push(Change::LowerRequest {
                resource: resource.to_string(),
                from: resource.show(from),
                to: resource.show(to),
                cut_percent: (i128::from(from - to) * 100 / i128::from(from)) as u32,
            });
        }
    }

    /// A volume that is provided anew asks nothing of the target, so it is taken out of the pod.
    fn fix_volumes(&mut self, seen: &Refusals) {
        let names: Vec<Sym> = self
            .pod
            .claim_names()
            .chain(self.pod.volumes.disks.iter().map(|disk| disk.id.clone()))
            .collect();
        let guilty = self.rejected_parts(&names, seen, |name| with_volumes(&self.pod, |other| other == name));
        self.pod = with_volumes(&self.pod, |name| !guilty.contains(name));
        let node = self.node().name.clone();
        self.changes
            .extend(guilty.into_iter().map(|claim| match seen.as_deref() {
                Err(Blocked::ClaimMissing(_) | Blocked::ClaimDeleted(_)) => Change::CreateClaim { claim },
                Ok([Rejection::ClaimInUse | Rejection::DiskConflict]) => Change::ReleaseVolume { volume: claim },
                _ => Change::ProvideVolume {
                    claim,
                    node: node.clone(),
                },
            }));
    }

    fn fix_spread(&mut self, seen: &Refusals) {
        let node = self.node();
        let spread = self.pod.spec.spread.clone();
        for (place, constraint) in spread.iter().enumerate().filter(|(_, constraint)| constraint.hard) {
            let topology_key = constraint.topology_key.clone();
            if node.labels.get(&topology_key).is_none() {
                self.edit_spec(|spec| spec.spread[place].hard = false);
                self.changes.push(Change::SoftenSpread { topology_key });
                return;
            }
            // The others are made harmless rather than dropped, as they decide which nodes count.
            let refused_at = |max_skew: i32| {
                let pod = with_spec(&self.pod, |spec| {
                    spec.spread.iter_mut().for_each(|other| other.max_skew = i32::MAX);
                    spec.spread[place].max_skew = max_skew;
                });
                self.refusals(&pod)
                    .is_ok_and(|rejections| rejections == [Rejection::Spread])
            };
            if seen.as_deref() == Ok(&[Rejection::Spread]) && refused_at(constraint.max_skew) {
                let (mut refused, mut to) = (constraint.max_skew, constraint.max_skew.saturating_add(1));
                while to < i32::MAX && refused_at(to) {
                    (refused, to) = (to, to.saturating_mul(2));
                }
                while to - refused > 1 {
                    let middle = refused.midpoint(to);
                    *(if refused_at(middle) { &mut refused } else { &mut to }) = middle;
                }
                self.edit_spec(|spec| spec.spread[place].max_skew = to);
                self.changes.push(Change::RaiseMaxSkew { topology_key, to });
            }
        }
    }

    fn fix_affinity(&mut self, seen: &Refusals) {
        let terms = self.rejected_parts(&self.pod.spec.required_affinity, seen, |term| {
            with_spec(&self.pod, |spec| spec.required_affinity = [term.clone()].into())
        });
        self.changes.extend(terms.iter().map(|term| Change::SoftenPodAffinity {
            term: obstacles::describe(term),
        }));
        self.edit_spec(|spec| spec.required_affinity = without(&spec.required_affinity, &terms));
    }

    fn fix_anti_affinity(&mut self, seen: &Refusals) {
        let terms = self.rejected_parts(&self.pod.spec.required_anti_affinity, seen, |term| {
            with_spec(&self.pod, |spec| spec.required_anti_affinity = [term.clone()].into())
        });
        self.changes.extend(terms.iter().map(|term| Change::SoftenAntiAffinity {
            term: obstacles::describe(term),
        }));
        self.edit_spec(|spec| spec.required_anti_affinity = without(&spec.required_anti_affinity, &terms));
    }

    fn fix_existing_anti_affinity(&mut self) {
        let request = self.analyzer.request;
        for other in obstacles::pods_with_anti_affinity_to(self.cluster(), &self.pod, &[self.target]) {
            let of = may_name(request.namespaces, &other).then(|| obstacles::owner_name(request.cluster, &other));
            let change = Change::SoftenOthersAntiAffinity { of };
            if !self.changes.contains(&change) {
                self.changes.push(change);
            }
            let softened = with_spec(&other, |spec| spec.required_anti_affinity = Box::default());
            self.insert(Object::Pod(Arc::unwrap_or_clone(softened)));
        }
    }
}
