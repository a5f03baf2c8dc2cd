//! Counts each group's pods by domain, for anti-affinity, host ports, topology spread and the limits on gathering.

use hashbrown::HashMap;

use super::problem::{LayoutProblem, NodeIndex, PodIndex, Rule};
use crate::scheduler::OldPodState;

#[derive(Clone, Copy, Default)]
struct Count {
    at_start: i32,
    left: i32,
    arrived: i32,
    /// The moves from one of the domain's nodes to another, which are among both of those.
    within: i32,
}

impl Count {
    fn now(self) -> i32 {
        self.at_start - self.left + self.arrived
    }

    /// The fewest and the most pods that the domain holds at any point, in any order of the moves.
    fn range(self) -> (i32, i32) {
        (
            self.at_start - self.left + self.within,
            self.at_start + self.arrived - self.within,
        )
    }
}

/// A pod that has been displaced and has no new node yet still counts on its source.
pub struct GroupCounts<'p> {
    problem: &'p LayoutProblem,
    /// By group and domain.
    counts: HashMap<(u32, u32), Count>,
    /// For a spread constraint's group: at index n, how many domains hold n pods.
    domains_by_size: Vec<Vec<i32>>,
}

impl<'p> GroupCounts<'p> {
    pub fn new(problem: &'p LayoutProblem) -> Self {
        let all_empty = |(_, domains): (usize, usize)| vec![domains as i32];
        let groups = problem.groups.iter();
        let mut counts = Self {
            problem,
            counts: HashMap::new(),
            domains_by_size: (groups.map(|group| group.spread_over.map(all_empty).unwrap_or_default())).collect(),
        };
        for (index, group) in problem.groups.iter().enumerate() {
            for node in &group.members_on {
                counts.edit(index, *node as usize, |count| count.at_start += 1);
            }
        }
        counts
    }

    /// Counts the pod's move to another node if `change` is 1, and takes that back if it is -1.
    pub fn count_move(&mut self, pod: PodIndex, to: NodeIndex, change: i32) {
        for &group in &self.problem.constraints_of(pod).groups {
            let source = self.problem.pods[pod].source;
            if source.is_some_and(|source| self.problem.domain(group, source) == self.problem.domain(group, to)) {
                self.edit(group, to, |count| {
                    count.left += change;
                    count.arrived += change;
                    count.within += change;
                });
                continue;
            }
            if let Some(source) = source {
                self.edit(group, source, |count| count.left += change);
            }
            self.edit(group, to, |count| count.arrived += change);
        }
    }

    /// Whether a running pod's rules allow it on the node, wherever the other moves come in the order.
    pub fn admit(&self, pod: PodIndex, node: NodeIndex) -> bool {
        let (constraints, source) = (self.problem.constraints_of(pod), self.problem.pods[pod].source);
        constraints.rules.iter().all(|rule| match *rule {
            Rule::Avoid { group } if source == Some(node) => self.on(group, node).arrived == 0,
            _ if source == Some(node) => true,
            Rule::Avoid { group } => {
                let count = self.on(group, node);
                let frees_domain = constraints.old_pod == OldPodState::Gone && self.is_counted_on(pod, group, node);
                count.at_start + count.arrived == i32::from(frees_domain)
            }
            Rule::ArriveAlone { group } => self.on(group, node).arrived == 0,
            Rule::Within { group, least, most } => source.is_none_or(|source| {
                let (from, to) = (self.problem.domain(group, source), self.problem.domain(group, node));
                let own = || i32::from(constraints.groups.contains(&group));
                from == to
                    || ((least == 0 || from.is_none() || self.on(group, source).range().0 - own() >= least)
                        && (to.is_none() || self.on(group, node).range().1 + own() <= most))
            }),
            Rule::Spread { .. } => self.keeps_spread(pod, node, *rule),
        })
    }

    /// How many pods of the group the node's domain holds now.
    pub fn pods_near(&self, group: usize, node: NodeIndex) -> i32 {
        self.on(group, node).now()
    }

    /// Whether the skew is within bounds after the move and, in a surge, also while both pods run. True for other rules.
    pub fn keeps_spread(&self, pod: PodIndex, node: NodeIndex, rule: Rule) -> bool {
        let Rule::Spread {
            group,
            max_skew,
            min_domains,
        } = rule
        else {
            return true;
        };
        let constraints = self.problem.constraints_of(pod);
        let sizes = &self.domains_by_size[group];
        let has_enough_domains = sizes.iter().sum::<i32>() as usize >= min_domains;
        let smallest = sizes.iter().position(|domains| *domains > 0);
        let smallest = smallest.filter(|_| has_enough_domains).unwrap_or(0) as i32;
        let is_member = constraints.groups.contains(&group);
        let with_both = self.pods_near(group, node) + i32::from(is_member);
        if constraints.old_pod == OldPodState::Running && with_both - smallest > max_skew {
            return false;
        }
        let source = self.problem.pods[pod].source;
        let source = source.filter(|source| is_member && self.problem.domain(group, *source).is_some());
        let smallest_after = source.map_or(smallest, |source| smallest.min(self.pods_near(group, source) - 1));
        with_both - i32::from(self.is_counted_on(pod, group, node)) - smallest_after <= max_skew
    }

    /// Whether the pod, on its source, is one of the group's pods in this node's domain.
    fn is_counted_on(&self, pod: PodIndex, group: usize, node: NodeIndex) -> bool {
        let domain = self.problem.domain(group, node);
        let source = self.problem.pods[pod].source;
        domain.is_some()
            && source.is_some_and(|source| self.problem.domain(group, source) == domain)
            && self.problem.constraints_of(pod).groups.contains(&group)
    }

    fn on(&self, group: usize, node: NodeIndex) -> Count {
        let domain = self.problem.domain(group, node);
        let count = domain.and_then(|domain| self.counts.get(&(group as u32, domain)));
        count.copied().unwrap_or_default()
    }

    fn edit(&mut self, group: usize, node: NodeIndex, edit: impl FnOnce(&mut Count)) {
        let Some(domain) = self.problem.domain(group, node) else {
            return;
        };
        let key = (group as u32, domain);
        let count = self.counts.entry(key).or_default();
        let before = count.now().max(0) as usize;
        edit(count);
        let after = count.now().max(0) as usize;
        if count.at_start == 0 && count.arrived == 0 {
            self.counts.remove(&key);
        }
        let sizes = &mut self.domains_by_size[group];
        if !sizes.is_empty() {
            sizes.resize(sizes.len().max(after + 1), 0);
            sizes[before] -= 1;
            sizes[after] += 1;
        }
    }
}
