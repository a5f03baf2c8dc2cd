//! One step of a remedy: its description, its commands and its cost.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::make_room::Relocation;
use crate::{
    cluster::{Sym, Taint},
    diagnose::words::{count, kubectl},
};

/// The names of the variants and of their fields are part of the JSON output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "action", rename_all_fields = "camelCase")]
pub enum Change {
    Uncordon {
        node: Sym,
    },
    MovePods {
        node: Sym,
        moves: Vec<Relocation>,
        #[serde(skip)]
        command: Option<String>,
    },
    Tolerate {
        taint: Taint,
    },
    RemoveTaint {
        node: Sym,
        taint: Taint,
    },
    /// The taint reflects the node's state, and is removed when the node recovers.
    RestoreNode {
        node: Sym,
        taint: Taint,
    },
    LabelNode {
        node: Sym,
        key: Sym,
        value: Sym,
        /// The value that the node has now, on which other pods may rely.
        was: Option<Sym>,
    },
    DropNodeSelector {
        key: Sym,
    },
    DropNodeAffinity {
        requirement: String,
    },
    DropHostPort {
        port: i32,
    },
    LowerRequest {
        resource: String,
        from: String,
        to: String,
        #[serde(skip)]
        cut_percent: u32,
    },
    RaisePodLimit {
        node: Sym,
        to: i64,
    },
    RaiseMaxSkew {
        topology_key: Sym,
        to: i32,
    },
    SoftenSpread {
        topology_key: Sym,
    },
    SoftenPodAffinity {
        term: String,
    },
    SoftenAntiAffinity {
        term: String,
    },
    /// `of` is a workload or a pod; it is missing where a report may not name it.
    SoftenOthersAntiAffinity {
        of: Option<String>,
    },
    CreateClaim {
        claim: Sym,
    },
    ProvideVolume {
        claim: Sym,
        node: Sym,
    },
    ReleaseVolume {
        volume: Sym,
    },
}

impl Change {
    /// How intrusive it is. Repairing a node costs less than relaxing a rule, and that less than touching data.
    pub fn cost(&self) -> u32 {
        match self {
            Self::Uncordon { .. } | Self::CreateClaim { .. } => 10,
            Self::MovePods { moves, .. } => 10 + moves.len().min(8) as u32,
            Self::LowerRequest { cut_percent, .. } => 19 + cut_percent / 3,
            Self::RaiseMaxSkew { .. } | Self::RestoreNode { .. } => 20,
            Self::Tolerate { taint } if taint.key.starts_with("node-role.kubernetes.io/") => 60,
            Self::RemoveTaint { taint, .. } if taint.key.starts_with("node-role.kubernetes.io/") => 70,
            Self::Tolerate { .. } | Self::DropNodeSelector { .. } | Self::DropNodeAffinity { .. } => 25,
            Self::SoftenSpread { .. } | Self::SoftenPodAffinity { .. } | Self::SoftenAntiAffinity { .. } => 25,
            Self::LabelNode { was: Some(_), .. } => 45,
            Self::LabelNode { .. } | Self::DropHostPort { .. } | Self::RemoveTaint { .. } => 30,
            Self::RaisePodLimit { .. } | Self::SoftenOthersAntiAffinity { .. } | Self::ReleaseVolume { .. } => 40,
            Self::ProvideVolume { .. } => 80,
        }
    }

    /// Whether it takes more than the right to edit the pod's namespace.
    pub fn needs_administrator(&self) -> bool {
        matches!(
            self,
            Self::Uncordon { .. }
                | Self::RemoveTaint { .. }
                | Self::RestoreNode { .. }
                | Self::LabelNode { .. }
                | Self::RaisePodLimit { .. }
                | Self::ProvideVolume { .. }
                | Self::SoftenOthersAntiAffinity { of: None }
        )
    }

    /// The commands that make it, in order. A change to the pod has none, as it belongs in the workload's manifest.
    pub fn commands(&self) -> Vec<String> {
        match self {
            Self::Uncordon { node } => vec![kubectl(&["uncordon", node])],
            Self::RemoveTaint { node, taint } => vec![kubectl(&["taint", "node", node, &format!("{taint}-")])],
            Self::LabelNode { node, key, value, .. } => {
                vec![kubectl(&[
                    "label",
                    "node",
                    node,
                    &format!("{key}={value}"),
                    "--overwrite",
                ])]
            }
            Self::MovePods { command, .. } => Vec::from_iter(command.clone()),
            _ => Vec::new(),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uncordon { node } => write!(f, "uncordon {node}"),
            Self::MovePods { node, moves, .. } if moves.is_empty() => {
                write!(
                    f,
                    "let makeRoom move pods for the Pending pods before it, which leaves room on {node}"
                )
            }
            Self::MovePods { node, moves, .. } => {
                let steps: Vec<String> = moves
                    .iter()
                    .map(|step| format!("{} to {}", step.pod, step.to))
                    .collect();
                let pods = count(moves.len(), "pod");
                write!(
                    f,
                    "let makeRoom move {pods}, which makes room on {node}: {}",
                    steps.join(", then ")
                )
            }
            Self::Tolerate { taint } => write!(f, "give the pod a toleration for `{taint}`"),
            Self::RemoveTaint { node, taint } => write!(f, "remove the taint `{taint}` from {node}"),
            Self::RestoreNode { node, taint } if taint.is_steering() => {
                write!(
                    f,
                    "wait until makeRoom has made room on {node}, which removes `{taint}`"
                )
            }
            Self::RestoreNode { node, taint } => {
                write!(f, "bring {node} back into service, which removes `{taint}`")
            }
            Self::LabelNode {
                node,
                key,
                value,
                was: Some(was),
            } => {
                write!(f, "label {node} with `{key}={value}` in place of `{was}`")
            }
            Self::LabelNode { node, key, value, .. } => write!(f, "label {node} with `{key}={value}`"),
            Self::DropNodeSelector { key } => write!(f, "drop `{key}` from the pod's nodeSelector"),
            Self::DropNodeAffinity { requirement } => {
                write!(f, "drop `{requirement}` from the pod's required node affinity")
            }
            Self::DropHostPort { port } => write!(f, "drop the pod's hostPort {port}, or pick a free one"),
            Self::LowerRequest {
                resource,
                cut_percent: 100,
                ..
            } => write!(f, "drop the pod's request for {resource}"),
            Self::LowerRequest { resource, from, to, .. } => {
                write!(f, "lower the pod's {resource} request from {from} to {to}")
            }
            Self::RaisePodLimit { node, to } => write!(f, "raise the kubelet's maxPods on {node} to {to}"),
            Self::RaiseMaxSkew { topology_key, to } => write!(f, "raise the pod's maxSkew on `{topology_key}` to {to}"),
            Self::SoftenSpread { topology_key } => {
                write!(f, "make the pod's spread constraint on `{topology_key}` ScheduleAnyway")
            }
            Self::SoftenPodAffinity { term } => write!(f, "make the pod's affinity for {term} preferred, not required"),
            Self::SoftenAntiAffinity { term } => {
                write!(f, "make the pod's anti-affinity to {term} preferred, not required")
            }
            Self::SoftenOthersAntiAffinity { of } => {
                let of = of.as_deref().unwrap_or("a pod of another namespace");
                write!(f, "make the anti-affinity of {of} preferred, not required")
            }
            Self::CreateClaim { claim } => write!(f, "create the PersistentVolumeClaim {claim}"),
            Self::ProvideVolume { claim, node } => write!(f, "give the claim {claim} a volume that {node} can attach"),
            Self::ReleaseVolume { volume } => write!(f, "stop the other pod that uses {volume}"),
        }
    }
}
