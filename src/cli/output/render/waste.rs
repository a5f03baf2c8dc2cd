//! The workloads that request far more than they use.

use std::collections::BTreeMap;

use super::page::Page;
use crate::{
    api::Money,
    cluster::Resource,
    diagnose::{OversizedWorkload, Waste, WasteEffect, words::some_of},
    report::{count, describe_amount},
};

const WORKLOADS_IN_SUMMARY: usize = 5;

/// For `reseat nodes`. It says nothing unless some workload requests too much.
pub fn summary(page: &mut Page, waste: &Waste) {
    if waste.workloads.is_empty() {
        return;
    }
    totals(page, waste);
    list(
        page,
        &waste.workloads[..waste.workloads.len().min(WORKLOADS_IN_SUMMARY)],
    );
    page.paragraph(
        2,
        "`reseat nodes --waste` lists them all, with the nodes that smaller requests would free.",
    );
}

pub fn waste(waste: &Waste, width: usize) -> String {
    let mut page = Page::new(width);
    totals(&mut page, waste);
    if let Some(effect) = &waste.effect {
        page.paragraph(0, &describe_effect(effect));
        page.gap();
        list(&mut page, &waste.workloads);
        page.heading(
            "This is one sample. Check the peaks over several days before you lower a request. reseat changes none.",
        );
    }
    page.finish()
}

fn totals(page: &mut Page, waste: &Waste) {
    let both = |amounts: &BTreeMap<String, i64>| {
        let amount = |resource: &str| amounts.get(resource).copied().unwrap_or(0) as f64;
        format!(
            "{:.1} cores and {:.1} GiB",
            amount("cpu") / 1000.0,
            amount("memory") / f64::from(1 << 30)
        )
    };
    let verdict = match waste.workloads.len() {
        0 => "No workload requests three times what it uses".to_owned(),
        1 => "1 workload requests at least three times what it uses".to_owned(),
        workloads => format!("{workloads} workloads request at least three times what they use"),
    };
    let (requested, used) = (both(&waste.requested), both(&waste.used));
    page.heading(&format!("Pods request {requested}, and use {used}. {verdict}."));
    if !waste.pods_without_usage.is_empty() {
        let pods = some_of(&waste.pods_without_usage);
        page.paragraph(
            0,
            &format!("This leaves out the pods without recent usage figures: {pods}."),
        );
    }
}

fn describe_effect(effect: &WasteEffect) -> String {
    let (now, then) = (effect.with_present_requests, effect.with_suggested_requests);
    let more = Money::rounded(then.per_month.0 - now.per_month.0);
    if more.0 <= 0.0 {
        return format!(
            "The suggested requests would free no more nodes. With the present ones, consolidate frees {}.",
            count(now.nodes as usize, "node")
        );
    }
    format!(
        "With the suggested requests, consolidate would give back {} in place of {}, and save {} more a month.",
        count(then.nodes as usize, "node"),
        now.nodes,
        describe_amount(more, effect.currency.as_deref())
    )
}

fn list(page: &mut Page, workloads: &[OversizedWorkload]) {
    for own in workloads {
        page.paragraph(2, &format!("{}, {}", own.workload, count(own.pods, "pod")));
        for (name, request) in &own.resources {
            let [requested, used, suggested] =
                [request.requested, request.used, request.suggested].map(|amount| Resource::from(&**name).show(amount));
            page.paragraph(
                6,
                &format!("{name}: each requests {requested}, the busiest uses {used}; try {suggested}"),
            );
        }
    }
}
