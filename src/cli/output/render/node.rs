//! A node's scale-down blockers, as text.

use super::page::Page;
use crate::{
    cli::{error::Error, output::terminal},
    diagnose::{Blocker, NodeExplanation},
    report::count,
};

pub fn node(explanation: &NodeExplanation, width: usize) -> Result<String, Error> {
    let mut page = Page::new(width);
    let (load, pods) = (&explanation.utilization, count(explanation.pods, "pod"));
    page.paragraph(
        0,
        &format!(
            "{} runs {pods}. Requests are {}% of its {}.",
            explanation.node, load.percent, load.resource
        ),
    );
    if explanation.draining {
        page.paragraph(0, "An autoscaler is draining it already.");
    }
    if !explanation.autoscaler_found {
        page.paragraph(
            0,
            "No autoscaler shows in this cluster. If your provider runs one, it is most likely this one.",
        );
    }
    let verdict = explanation.verdict();
    let found = match verdict.blockers.len() {
        0 => "no blocker".to_owned(),
        blockers => count(blockers, "blocker"),
    };
    page.heading(&format!("By {}'s rules: {found}", explanation.autoscaler));
    let mut shown: Vec<&Blocker> = Vec::new();
    let caveats = (verdict.caveats.iter()).map(|caveat| (caveat, ", in older releases only"));
    for (blocker, remark) in verdict.blockers.iter().map(|blocker| (blocker, "")).chain(caveats) {
        let pod = blocker.pod.as_ref().map(|pod| format!(": {pod}")).unwrap_or_default();
        page.paragraph(2, &format!("{}{remark}{pod}", blocker.reason));
        blocker_details(&mut page, blocker, &shown)?;
        shown.push(blocker);
    }
    page.paragraph(2, "Not visible from the API:");
    (verdict.not_visible.iter()).for_each(|unseen| page.labelled(4, "- ", unseen));
    Ok(page.finish())
}

/// Replicas often have the same blocker. Details that were `shown` are not repeated.
fn blocker_details(page: &mut Page, blocker: &Blocker, shown: &[&Blocker]) -> Result<(), Error> {
    if shown.iter().any(|other| {
        (&other.message, &other.fix, &other.manifest) == (&blocker.message, &blocker.fix, &blocker.manifest)
    }) {
        page.paragraph(6, "as above");
        return Ok(());
    }
    page.paragraph(6, &blocker.message);
    page.labelled(6, "Fix: ", &blocker.fix);
    blocker.command.iter().for_each(|command| page.verbatim(8, command));
    if let Some(manifest) = &blocker.manifest {
        terminal::yaml(manifest)?
            .lines()
            .for_each(|line| page.verbatim(8, line));
    }
    Ok(())
}
