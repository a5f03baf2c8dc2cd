//! Keeps a stored status small on any cluster. Totals stay exact, the journal stays whole, a finished run keeps a row for
//! every move, and each cut is stated.

use super::{drain, skips};
use crate::{
    api::{Eviction, INSTANCE_TYPE_LABEL, RunStatus},
    cluster::ZONE_LABEL,
};

#[derive(Clone, Copy, Debug)]
pub struct Caps {
    pub skips_per_reason: usize,
    pub nodes: usize,
    pub pods_per_node: usize,
    pub findings: usize,
    pub message_bytes: usize,
    /// The whole status, as JSON.
    pub bytes: usize,
}

impl Caps {
    /// For a status that the API server stores. It leaves room within 1 MiB for a spec and metadata.
    pub const STORED: Self = Self {
        skips_per_reason: 20,
        nodes: 50,
        pods_per_node: 5,
        findings: 100,
        message_bytes: 600,
        bytes: 896 << 10,
    };

    /// For a status that is printed.
    pub const NONE: Self = Self {
        skips_per_reason: usize::MAX,
        nodes: usize::MAX,
        pods_per_node: usize::MAX,
        findings: usize::MAX,
        message_bytes: usize::MAX,
        bytes: usize::MAX,
    };
}

const ROWS: &str = "evictions";
const ROW_NAMES: &str = "evictions[].workload, replacement and time";
const ROW_GOALS: &str = "evictions[].goal";
const ROW_NODES: &str = "evictions[].from and to";
/// How many rows a run lists while its journal takes up the room.
const ROWS_BESIDE_JOURNAL: usize = 100;
const GOALS_IF_TOO_LARGE: usize = 50;
const NODES_IF_TOO_LARGE: usize = 10;

/// Ways to save room, from the least missed to the most. Only a run of many moves with long names needs any.
const SAVINGS: [fn(&mut RunStatus); 8] = [
    |status| {
        status.skipped.iter_mut().for_each(|group| group.pods.truncate(3));
        skips::state_cut(status);
        if let Some(nodes) = &mut status.drain {
            nodes.empty_nodes.truncate(NODES_IF_TOO_LARGE);
            nodes.held_nodes.truncate(NODES_IF_TOO_LARGE);
            nodes.held_nodes.iter_mut().for_each(|node| node.held_by.truncate(1));
        }
        drain::state_drain_cut(status);
    },
    |status| {
        status.evictions.iter_mut().for_each(|row| row.predicted.truncate(1));
        state_cut(
            status,
            "evictions[].predicted",
            Some("only the likeliest node is named".into()),
        );
    },
    |status| {
        (status.evictions.iter_mut().flat_map(explanations)).for_each(|text| *text = clip(text, 80));
        for request in status.interception.iter_mut().flat_map(|own| &mut own.requests) {
            request.message = clip(&request.message, 80);
        }
        state_cut(status, "evictions[].why", Some("shortened".into()));
    },
    |status| {
        for row in &mut status.evictions {
            explanations(row).for_each(String::clear);
            (row.why_not_surge, row.predicted) = Default::default();
        }
        status.findings.clear();
        status.saving.iter_mut().for_each(|saving| saving.fleet.clear());
        for new in &mut status.new_nodes {
            new.labels
                .retain(|key, _| key == ZONE_LABEL || key == INSTANCE_TYPE_LABEL);
        }
        let of_saving = status.saving.is_some().then_some("saving.fleet and newNodes[].labels");
        for part in ["evictions[].why", "evictions[].predicted", "findings"]
            .into_iter()
            .chain(of_saving)
        {
            state_cut(status, part, Some("left out".into()));
        }
    },
    |status| {
        status
            .evictions
            .iter_mut()
            .for_each(|row| (row.workload, row.replacement, row.time) = (None, None, None));
        state_cut(status, ROW_NAMES, Some("left out".into()));
    },
    |status| {
        if status.goals.len() > GOALS_IF_TOO_LARGE {
            let cut = format!("the first {GOALS_IF_TOO_LARGE} of {} are listed", status.goals.len());
            status.goals.truncate(GOALS_IF_TOO_LARGE);
            state_cut(status, "goals", Some(cut));
        }
        if status.evictions.iter_mut().filter_map(|row| row.goal.take()).count() > 0 {
            state_cut(status, ROW_GOALS, Some("left out".into()));
        }
    },
    |status| {
        status
            .evictions
            .iter_mut()
            .for_each(|row| (row.from, row.to) = (None, None));
        state_cut(status, ROW_NODES, Some("left out".into()));
    },
    |status| {
        let is_in_journal = status.journal.as_ref().is_some_and(|journal| !journal.moves.is_empty());
        if is_in_journal && status.evictions.len() > ROWS_BESIDE_JOURNAL {
            status.evictions.truncate(ROWS_BESIDE_JOURNAL);
            let cut =
                format!("the first {ROWS_BESIDE_JOURNAL} are listed until the run ends; journal.moves has the rest");
            state_cut(status, ROWS, Some(cut));
        }
    },
];

/// The sentences in a row.
fn explanations(row: &mut Eviction) -> impl Iterator<Item = &mut String> {
    let rollback = row.rollback.as_mut().map(|rollback| &mut rollback.message);
    [Some(&mut row.why), row.why_not_surge.as_mut(), rollback]
        .into_iter()
        .flatten()
}

/// Forgets the cuts that rows built from the journal no longer have.
pub(super) fn clear_row_cuts(status: &mut RunStatus) {
    for part in [ROWS, ROW_NAMES, ROW_GOALS, ROW_NODES] {
        state_cut(status, part, None);
    }
}

/// Applies the caps that the lists were not built with. Call it last.
pub fn fit(status: &mut RunStatus, caps: Caps) {
    let findings = status.findings.len();
    if findings > caps.findings {
        status.findings.truncate(caps.findings);
        state_cut(
            status,
            "findings",
            Some(format!("{} of {findings} are listed", caps.findings)),
        );
    }
    if caps.bytes == usize::MAX {
        return;
    }
    let messages = (status.evictions.iter_mut().flat_map(explanations))
        .chain(status.problems.iter_mut().map(|problem| &mut problem.message))
        .chain((status.interception.iter_mut().flat_map(|own| &mut own.requests)).map(|request| &mut request.message))
        .chain(status.goals.iter_mut().map(|goal| &mut goal.message))
        .chain(status.strategies.iter_mut().map(|strategy| &mut strategy.message));
    for message in messages.filter(|message| message.len() > caps.message_bytes) {
        *message = clip(message, caps.message_bytes);
    }
    for save in SAVINGS {
        if serde_json::to_vec(status).is_ok_and(|json| json.len() <= caps.bytes) {
            return;
        }
        save(status);
    }
}

/// The text within so many bytes, ending in `...` if it was longer.
pub fn clip(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let kept = text.floor_char_boundary(bytes.saturating_sub(3));
    format!("{}...", text.get(..kept).unwrap_or_default())
}

/// Replaces what `status.cuts` says about one part of the status.
pub(super) fn state_cut(status: &mut RunStatus, part: &str, cut: Option<String>) {
    let prefix = format!("{part}: ");
    status.cuts.retain(|stated| !stated.starts_with(&prefix));
    status.cuts.extend(cut.map(|cut| prefix + &cut));
}
