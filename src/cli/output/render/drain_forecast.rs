//! What a drain would do, as text.

use super::page::Page;
use crate::{
    diagnose::{DrainEffect, DrainExplanation, DrainedPod, words::some_of},
    report::count,
};

pub fn drain_forecast(explanation: &DrainExplanation, width: usize) -> String {
    let DrainExplanation {
        nodes,
        policies,
        kubectl_flags,
        pods,
    } = explanation;
    let mut page = Page::new(width);
    let together = if nodes.len() > 1 { " together" } else { "" };
    let (drain, evicted) = (
        format!("Draining {}{together}", some_of(nodes)),
        count(pods.len(), "pod"),
    );
    page.paragraph(0, &format!("{drain} evicts {evicted}. {}", answer(pods)));
    match &policies[..] {
        [] if pods.is_empty() => {}
        [] => page.paragraph(0, "No policy holds these evictions."),
        _ => page.paragraph(0, &format!("The evictions are held by {}.", some_of(policies))),
    }
    if !kubectl_flags.is_empty() {
        page.paragraph(0, &format!("kubectl drain needs {}.", kubectl_flags.join(" ")));
    }
    for group in pods.chunk_by(|a, b| a.effect == b.effect) {
        let Some(first) = group.first() else { continue };
        page.heading(&format!("{}: {}", heading(first.effect), count(group.len(), "pod")));
        let mut group: Vec<&DrainedPod> = group.iter().collect();
        group.sort_by_key(|pod| (&pod.message, &pod.fix));
        for alike in group.chunk_by(|a, b| (&a.message, &a.fix) == (&b.message, &b.fix)) {
            page.paragraph(2, &Vec::from_iter(alike.iter().map(|pod| &*pod.pod)).join(", "));
            for pod in alike.iter().take(1) {
                page.paragraph(6, &pod.message);
                pod.fix.iter().for_each(|fix| page.labelled(6, "Fix: ", fix));
            }
        }
    }
    page.finish()
}

fn answer(pods: &[DrainedPod]) -> String {
    let with = |effect| pods.iter().filter(move |pod| pod.effect == effect);
    let namespace = |pod: &DrainedPod| pod.pod.split('/').next().map(str::to_owned);
    let down =
        std::collections::BTreeSet::from_iter(with(DrainEffect::GoesDown).map(|pod| (namespace(pod), &pod.workload)));
    let amount = |number: usize, noun: &str| {
        if number == 0 {
            format!("no {noun}")
        } else {
            count(number, noun)
        }
    };
    let blocking = with(DrainEffect::Blocks).count();
    format!(
        "It would take down {}, and be blocked by {}.",
        amount(down.len(), "workload"),
        amount(blocking, "pod")
    )
}

fn heading(effect: DrainEffect) -> &'static str {
    match effect {
        DrainEffect::GoesDown => "Takes its workload down",
        DrainEffect::Blocks => "Blocks the drain",
        DrainEffect::Interrupted => "Interrupted",
        DrainEffect::Waits => "Has to wait",
        DrainEffect::Dips => "Leaves its workload with fewer Ready pods for a while",
        DrainEffect::Surged => "Replaced first",
        DrainEffect::NotReady => "Not serving",
    }
}
