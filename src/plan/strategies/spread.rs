//! `removePodsViolatingTopologySpreadConstraint`: workloads that have drifted past their `maxSkew`.
//!
//! A move must bring one of the constraints that count the pod closer to holding, and none further from it.

use std::{rc::Rc, sync::Arc};

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use super::skew::Levels;
use crate::{
    api::{TopologySpread, WhenUnsatisfiable},
    cluster::{NodeId, Pod, PodId, SpreadConstraint, Sym},
    plan::{
        concern::{Change, Concern, Goal, Rank, Spot, Want, spots_by},
        draft::{Draft, Hop},
        entry::Entry,
    },
    scheduler::{Cache, Domains, Member},
};

pub struct Spread<'c> {
    entry: &'c Entry<'c>,
    args: &'c TopologySpread,
    namespaces: Cache<Sym, Constraints<'c>>,
}

/// The distinct constraints of one namespace's pods.
struct Constraints<'c> {
    groups: Vec<Group<'c>>,
    /// The groups that count each pod, whether or not it declares their constraint.
    by_pod: HashMap<PodId, SmallVec<[u32; 2]>>,
}

struct Group<'c> {
    constraint: &'c SpreadConstraint,
    domains: Rc<Domains>,
    members: Rc<Vec<Member<'c>>>,
    census: std::cell::RefCell<Option<Rc<Census>>>,
}

struct Census {
    by_domain: HashMap<usize, i64>,
    levels: Levels,
}

impl Census {
    fn size_of(&self, domain: usize) -> i64 {
        self.by_domain.get(&domain).copied().unwrap_or(0)
    }
}

impl<'c> Group<'c> {
    fn seats(&self, draft: &Draft<'c>) -> impl Iterator<Item = (usize, &'c Arc<Pod>)> {
        let counted = self.members.iter().filter(|member| !member.terminating);
        counted.filter_map(|member| Some((self.domains.of(draft.scheduler.node_of_member(member)?)?, member.pod)))
    }

    fn census(&self, draft: &Draft<'c>) -> Rc<Census> {
        let take = || {
            let mut by_domain = HashMap::<usize, i64>::new();
            self.seats(draft)
                .for_each(|(domain, _)| *by_domain.entry(domain).or_default() += 1);
            let levels = Levels::new(by_domain.values().copied(), self.domains.count, self.constraint);
            Rc::new(Census { by_domain, levels })
        };
        self.census.borrow_mut().get_or_insert_with(take).clone()
    }

    /// The size of the node's domain, if moving a pod out of it could help.
    fn crowding(&self, draft: &Draft<'c>, node: NodeId) -> Option<i64> {
        let census = self.census(draft);
        Some(census.size_of(self.domains.of(node)?)).filter(|size| census.levels.gains_by_leaving(*size))
    }
}

impl<'c> Spread<'c> {
    pub fn new(entry: &'c Entry<'c>, args: &'c TopologySpread) -> Self {
        Self {
            entry,
            args,
            namespaces: Cache::default(),
        }
    }

    fn heeds(&self, constraint: &SpreadConstraint) -> bool {
        let kind = if constraint.hard {
            WhenUnsatisfiable::DoNotSchedule
        } else {
            WhenUnsatisfiable::ScheduleAnyway
        };
        self.args.constraints.contains(&kind) || (self.args.constraints.is_empty() && constraint.hard)
    }

    fn constraints(&self, draft: &Draft<'c>, namespace: &Sym) -> Rc<Constraints<'c>> {
        self.namespaces.get(namespace.clone(), || {
            let declares = |pod: &&Arc<Pod>| !pod.spec.spread.is_empty() && pod.is_active() && self.entry.covers(pod);
            let mut holders: Vec<_> = draft.view.cluster.pods_in(namespace).filter(declares).collect();
            holders.sort_unstable_by_key(|pod| &pod.name);
            let (mut groups, mut by_pod, mut seen) = (Vec::new(), HashMap::<_, SmallVec<_>>::new(), HashSet::new());
            for spec in holders
                .iter()
                .map(|pod| &pod.spec)
                .filter(|spec| seen.insert((&spec.spread, &spec.node_rules)))
            {
                for constraint in spec.spread.iter().filter(|constraint| self.heeds(constraint)) {
                    // The scheduler counts no pod for an empty selector.
                    let Some(selector) = constraint.selector.as_ref().filter(|own| !own.is_empty()) else {
                        continue;
                    };
                    let members = draft.scheduler.matching(namespace, selector);
                    members
                        .iter()
                        .for_each(|member| by_pod.entry(member.id).or_default().push(groups.len() as u32));
                    let domains = draft.scheduler.domains(constraint, &spec.spread, &spec.node_rules);
                    groups.push(Group {
                        constraint,
                        domains,
                        members,
                        census: None.into(),
                    });
                }
            }
            Constraints { groups, by_pod }
        })
    }
}

impl<'c> Constraints<'c> {
    fn counting(&self, pod: &Pod) -> impl Iterator<Item = &Group<'c>> {
        self.by_pod
            .get(&pod.id)
            .into_iter()
            .flatten()
            .map(|group| &self.groups[*group as usize])
    }
}

impl<'c> Concern<'c> for Spread<'c> {
    fn goal(&self) -> Goal {
        Goal::Balance(Rank::Preference)
    }

    fn survey(&self, draft: &Draft<'c>) -> Vec<Spot<'c>> {
        let mut spots = Vec::new();
        for namespace in &self.entry.namespaces {
            let (constraints, mut taken) = (self.constraints(draft, namespace), HashSet::new());
            for group in constraints
                .groups
                .iter()
                .filter(|group| !group.census(draft).levels.holds())
            {
                spots.extend(spots_by(group.seats(draft).filter(|(_, pod)| taken.insert(pod.id))));
            }
        }
        spots
    }

    fn want(&self, draft: &Draft<'c>, pod: &Pod) -> Option<Want> {
        let (constraints, home) = (self.constraints(draft, &pod.namespace), draft.scheduler.node_of(pod)?);
        let sizes = constraints
            .counting(pod)
            .filter_map(|group| group.crowding(draft, home));
        let (mended, crowding) = sizes.fold((0, 0), |(mended, sum), size| (mended + 1, sum + size));
        // First the pods that several constraints want gone, and among them those in the fullest domains.
        (mended > 0).then_some(Want {
            pressure: (mended << 32) + crowding,
            aptness: 0,
        })
    }

    fn why(&self, draft: &Draft<'c>, pod: &Pod) -> String {
        let (constraints, home) = (self.constraints(draft, &pod.namespace), draft.scheduler.node_of(pod));
        let describe = |group: &Group<'c>| {
            let (size, domain) = (group.crowding(draft, home?)?, group.domains.of(home?)?);
            let SpreadConstraint {
                topology_key, max_skew, ..
            } = group.constraint;
            let (name, fewest) = (
                &group.domains.topology.names[domain],
                group.census(draft).levels.floor(),
            );
            Some(format!(
                "{topology_key}={name} holds {size} of its pods, and the emptiest {fewest}; maxSkew is {max_skew}"
            ))
        };
        constraints.counting(pod).find_map(describe).unwrap_or_default()
    }

    fn at_rest(&self, _: &Draft<'c>) -> String {
        "no pod stands in a domain that is past its constraint's maxSkew".to_owned()
    }

    fn change<'a>(&'a self, draft: &'a Draft<'c>, pod: &'a Pod, from: NodeId) -> Option<Change<'a>> {
        let constraints = self.constraints(draft, &pod.namespace);
        let prepare = |group: &Group<'c>| {
            let (census, domains, source) = (group.census(draft), group.domains.clone(), group.domains.of(from));
            let changes = census.levels.changes(source.map(|domain| census.size_of(domain)));
            move |to: NodeId| match domains.of(to) {
                target if target == source => 0,
                target => changes.to(target.map(|domain| census.size_of(domain))),
            }
        };
        let changes = Some(constraints.counting(pod).map(prepare).collect::<Vec<_>>()).filter(|all| !all.is_empty())?;
        Some(Box::new(move |to| {
            let each = changes.iter().map(|change| change(to));
            each.fold(0, |sum, change| {
                if sum > 0 || change > 0 {
                    sum.max(change)
                } else {
                    sum + change
                }
            })
        }))
    }

    fn drawback(&self, _: &Draft<'c>, _: &Pod, _: NodeId) -> String {
        "its spread would be no more even".to_owned()
    }

    fn reseated(&mut self, pod: &Pod, _: Hop) {
        if let Some(constraints) = self.namespaces.known(&pod.namespace) {
            constraints.counting(pod).for_each(|group| drop(group.census.take()));
        }
    }
}
