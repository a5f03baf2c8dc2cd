//! Compares predictions with the scheduler's answers.

use std::collections::BTreeMap;
use std::fmt;

use reseat_e2e::*;

#[derive(Debug)]
pub enum Answer {
    Node(String),
    /// With the scheduler's message.
    Nowhere(String),
}

impl Answer {
    pub fn of(pod: &Value) -> Option<Self> {
        let scheduled = pod.condition("PodScheduled");
        match pod.node() {
            "" if scheduled["reason"] == "Unschedulable" => Some(Self::Nowhere(scheduled["message"].text().to_owned())),
            "" => None,
            node => Some(Self::Node(node.to_owned())),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Case {
    pub is_replacement: bool,
    pub has_devices: bool,
}

/// Pods that the scheduler placed.
#[derive(Default)]
pub struct Placements {
    pub placed: usize,
    hits: usize,
    predicted_nodes: usize,
}

impl Placements {
    pub fn hit_rate(&self) -> f64 {
        self.hits as f64 / self.placed as f64
    }

    pub fn mean_set_size(&self) -> f64 {
        self.predicted_nodes as f64 / self.placed as f64
    }
}

#[derive(Default)]
pub struct Score {
    pub all: Placements,
    pub replacements: Placements,
    pub with_devices: Placements,
    /// Those for which more nodes were feasible than the scheduler scores.
    pub sampled: Placements,
    /// Pods for which it found no node.
    pub nowhere: usize,
    /// Cases in which only one side says "nowhere", or the two give different tallies.
    disputes: usize,
}

/// Kubernetes releases read a pod affinity's namespace selector in two ways, and reseat predicts both. One of them must
/// hold throughout.
#[derive(Default)]
pub struct Readings([Score; 2]);

impl Readings {
    /// Says whether the answer agrees with either.
    pub fn record(&mut self, explanation: &Value, answer: &Answer, case: Case) -> bool {
        let (Self([lax, as_written]), placement) = (self, &explanation["placement"]);
        lax.record(placement, answer, case)
            | as_written.record(explanation.get("placementAsWritten").unwrap_or(placement), answer, case)
    }

    /// The score of the reading that this scheduler has.
    pub fn score(&self) -> &Score {
        self.0
            .iter()
            .min_by_key(|score| score.all.placed - score.all.hits + score.disputes)
            .expect("two readings")
    }
}

impl Score {
    fn record(&mut self, placement: &Value, answer: &Answer, case: Case) -> bool {
        let predicted = placement["predicted"].items();
        match answer {
            Answer::Node(node) => {
                let hit = predicted.contains(&json!(node));
                let groups = [
                    Some(&mut self.all),
                    case.is_replacement.then_some(&mut self.replacements),
                    case.has_devices.then_some(&mut self.with_devices),
                    (placement["sampled"] == true).then_some(&mut self.sampled),
                ];
                for group in groups.into_iter().flatten() {
                    group.placed += 1;
                    group.predicted_nodes += predicted.len();
                    group.hits += usize::from(hit);
                }
                self.disputes += usize::from(predicted.is_empty());
                hit
            }
            Answer::Nowhere(message) => {
                let agrees = predicted.is_empty() && tallies_agree(placement["tally"].text(), message);
                self.nowhere += 1;
                self.disputes += usize::from(!agrees);
                agrees
            }
        }
    }

    pub fn nowhere_agrees(&self) -> bool {
        self.disputes == 0
    }
}

/// An older scheduler leaves out the nodes that it rules out before filtering: for a pod that names its node, or has a
/// volume on one. Then each reason that it does give must be predicted, for at least as many nodes.
fn tallies_agree(predicted: &str, message: &str) -> bool {
    let nodes = (message.split(['/', ' ']).nth(1)).and_then(|nodes| nodes.parse::<usize>().ok());
    let (predicted, given) = (tally(predicted), tally(message));
    let is_partial = kubernetes_minor() < 33 && Some(given.values().sum()) < nodes;
    let is_predicted = |(reason, count): (&&str, &usize)| predicted.get(reason).unwrap_or(&0) >= count;
    predicted == given || (is_partial && given.iter().all(is_predicted))
}

/// The count of nodes for each reason. Kubernetes releases word three of them differently, so those go by a keyword.
fn tally(message: &str) -> BTreeMap<&str, usize> {
    let first_sentence = message.split(". ").next().unwrap_or_default().trim_end_matches('.');
    let reasons = first_sentence
        .split_once("available: ")
        .map_or("", |(_, reasons)| reasons);
    let mut counts = BTreeMap::new();
    for entry in reasons.split(", ") {
        let counted = entry
            .split_once(' ')
            .and_then(|(count, reason)| Some((count.parse().ok()?, reason)));
        let (count, reason) = counted.unwrap_or((0, entry));
        let keyword = ["untolerated taint", "ReadWriteOncePod"]
            .into_iter()
            .find(|keyword| reason.contains(keyword));
        let is_volume_affinity =
            reason.contains("volume node affinity") || reason.contains("PersistentVolume's node affinity");
        let keyword = keyword.or(is_volume_affinity.then_some("volume node affinity"));
        *counts.entry(keyword.unwrap_or(reason)).or_default() += count;
    }
    counts
}

impl fmt::Display for Placements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (percent, size) = (100.0 * self.hit_rate(), self.mean_set_size());
        write!(
            f,
            "{} of {} as predicted ({percent:.2}%), mean set size {size:.2}",
            self.hits, self.placed
        )
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups = [
            ("placed", &self.all),
            ("replacements", &self.replacements),
            ("with devices", &self.with_devices),
            ("sampled", &self.sampled),
        ];
        for (name, group) in groups.into_iter().filter(|(_, group)| group.placed > 0) {
            writeln!(f, "{name:14}{group}")?;
        }
        write!(
            f,
            "fits nowhere  {} pods, {} disagreements on that or on the tally",
            self.nowhere, self.disputes
        )
    }
}
