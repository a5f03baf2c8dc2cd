//! `removePodsViolatingInterPodAntiAffinity`: pods that stand with those that they should avoid.
//!
//! The trouble is the number of such pairs, each weighted by its term.

use std::rc::Rc;

use hashbrown::HashMap;

use crate::{
    cluster::{NodeId, Pod, Sym},
    plan::{
        concern::{Change, Concern, Goal, Rank, Spot, Want, spots_by},
        count,
        draft::{Draft, Hop},
        entry::Entry,
    },
    scheduler::{Bond, Cache, Tie},
};

pub struct AntiAffinity<'c> {
    entry: &'c Entry<'c>,
    required: bool,
    /// By the address of a bond's list of pods, and its key. Each crowd holds its bond, so no address is reused.
    crowds: Cache<(usize, Sym), Crowd<'c>, 4096>,
}

/// Where the other side of a term stands.
struct Crowd<'c> {
    bond: Bond<'c>,
    by_domain: HashMap<usize, i64>,
    ids: hashbrown::HashSet<u32>,
}

/// A term as it bears on one pod.
struct Aversion<'c> {
    crowd: Rc<Crowd<'c>>,
    weight: i64,
    /// The domain in which the crowd counts the pod itself.
    itself: Option<usize>,
}

impl Aversion<'_> {
    fn others_at(&self, node: NodeId) -> i64 {
        let Some(domain) = self.crowd.bond.topology.domain_of(node) else {
            return 0;
        };
        self.crowd.by_domain.get(&domain).copied().unwrap_or(0) - i64::from(self.itself == Some(domain))
    }
}

fn trouble(aversions: &[Aversion<'_>], node: NodeId) -> i64 {
    aversions
        .iter()
        .map(|aversion| aversion.weight * aversion.others_at(node))
        .sum()
}

impl<'c> AntiAffinity<'c> {
    pub fn required(entry: &'c Entry<'c>) -> Self {
        Self {
            entry,
            required: true,
            crowds: Cache::default(),
        }
    }

    pub fn preferred(entry: &'c Entry<'c>) -> Self {
        Self {
            entry,
            required: false,
            crowds: Cache::default(),
        }
    }

    fn has_terms(&self, pod: &Pod) -> bool {
        if self.required {
            !pod.spec.required_anti_affinity.is_empty()
        } else {
            pod.spec.preferred_affinity.iter().any(|(_, weight)| *weight < 0)
        }
    }

    fn aversions(&self, draft: &Draft<'c>, pod: &Pod, bonds: Vec<Bond<'c>>) -> Vec<Aversion<'c>> {
        let home = draft.scheduler.node_of(pod);
        let aversion = |bond: Bond<'c>| {
            let weight = match bond.tie {
                Tie::Repels if self.required => 1,
                Tie::Weighs(weight) if !self.required && weight < 0 => -i64::from(weight),
                _ => return None,
            };
            let crowd = self
                .crowds
                .get((Rc::as_ptr(&bond.others).addr(), bond.key.clone()), || {
                    let (mut by_domain, mut ids) = (HashMap::new(), hashbrown::HashSet::new());
                    for member in bond.others.iter().filter(|member| !member.terminating) {
                        let domain = draft
                            .scheduler
                            .node_of_member(member)
                            .and_then(|node| bond.topology.domain_of(node));
                        domain
                            .into_iter()
                            .for_each(|domain| *by_domain.entry(domain).or_default() += 1);
                        ids.insert(member.id);
                    }
                    Crowd { bond, by_domain, ids }
                });
            let itself = home
                .filter(|_| crowd.ids.contains(&pod.id))
                .and_then(|home| crowd.bond.topology.domain_of(home));
            Some(Aversion { crowd, weight, itself })
        };
        bonds.into_iter().filter_map(aversion).collect()
    }

    /// The terms of the pod's own that are broken where it stands, and that node.
    fn broken(&self, draft: &Draft<'c>, pod: &Pod) -> Option<(Vec<Aversion<'c>>, NodeId)> {
        let home = self.has_terms(pod).then(|| draft.scheduler.node_of(pod))??;
        let mut aversions = self.aversions(draft, pod, draft.scheduler.own_bonds(pod));
        aversions.retain(|aversion| aversion.others_at(home) > 0);
        (!aversions.is_empty()).then_some((aversions, home))
    }

    fn kind(&self) -> &'static str {
        if self.required { "required" } else { "preferred" }
    }
}

impl<'c> Concern<'c> for AntiAffinity<'c> {
    fn goal(&self) -> Goal {
        if self.required {
            Goal::Obey(Rank::HardRule)
        } else {
            Goal::Balance(Rank::Preference)
        }
    }

    fn survey(&self, draft: &Draft<'c>) -> Vec<Spot<'c>> {
        let pods = self
            .entry
            .namespaces
            .iter()
            .flat_map(|namespace| draft.view.cluster.pods_in(namespace));
        spots_by(pods.filter_map(|pod| {
            let (aversions, home) = self.broken(draft, pod)?;
            Some((
                (
                    &pod.namespace,
                    &pod.owners,
                    aversions.first()?.crowd.bond.topology.domain_of(home),
                ),
                pod,
            ))
        }))
    }

    fn want(&self, draft: &Draft<'c>, pod: &Pod) -> Option<Want> {
        let (aversions, home) = self.broken(draft, pod)?;
        Some(Want {
            pressure: trouble(&aversions, home),
            aptness: 0,
        })
    }

    fn why(&self, draft: &Draft<'c>, pod: &Pod) -> String {
        let Some((aversions, home)) = self.broken(draft, pod) else {
            return String::new();
        };
        let describe = |aversion: &Aversion<'c>| {
            let Bond { key, topology, .. } = &aversion.crowd.bond;
            let domain = topology
                .domain_of(home)
                .map_or("", |domain| topology.names[domain].as_str());
            let others = count(aversion.others_at(home) as usize, "pod");
            format!(
                "it shares {key}={domain} with {others} that its {} anti-affinity selects",
                self.kind()
            )
        };
        aversions.first().map(describe).unwrap_or_default()
    }

    fn at_rest(&self, _: &Draft<'c>) -> String {
        format!("no pod breaks its {} anti-affinity", self.kind())
    }

    fn change<'a>(&'a self, draft: &'a Draft<'c>, pod: &'a Pod, from: NodeId) -> Option<Change<'a>> {
        let aversions = Some(self.aversions(draft, pod, draft.scheduler.bonds(pod))).filter(|all| !all.is_empty())?;
        let now = trouble(&aversions, from);
        Some(Box::new(move |to| trouble(&aversions, to) - now))
    }

    fn drawback(&self, _: &Draft<'c>, _: &Pod, _: NodeId) -> String {
        format!("{} anti-affinity would be broken no less", self.kind())
    }

    fn reseated(&mut self, _: &Pod, _: Hop) {
        self.crowds = Cache::default();
    }
}
