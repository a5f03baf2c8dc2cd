//! Follows what a policy's nodes cost, and how much of a fall in that is the policy's doing.
//!
//! The saving is the fall in the bill, up to what the nodes cost that the policy emptied and that have gone. So it starts
//! when a node is gone, ends when a node takes its place, and does not depend on the order in which nodes come and go.

use chrono::{DateTime, DurationRound, TimeDelta, Utc};

use super::{
    history::{DAYS_KEPT, day_of},
    instant, time,
};
use crate::{
    api::{Bill, DayBill, Money, NodeTotals, PolicyHistory},
    plan::BilledNodes,
};

/// Every time zone's days begin at such a step.
const STEP: TimeDelta = TimeDelta::minutes(15);
/// A bill that does not change is still written this often, for the day's cost.
const WRITE_INTERVAL: TimeDelta = TimeDelta::hours(1);

pub struct BillObservation<'a> {
    pub nodes: &'a BilledNodes,
    pub currency: Option<&'a str>,
    /// It changes with the fields of the policy that say which nodes count, and what they cost.
    pub pricing: String,
    pub has_run_in_progress: bool,
    pub now: DateTime<Utc>,
}

/// `date_of` gives the day of an instant, as 2026-03-01.
pub fn observe_bill(
    history: &mut PolicyHistory,
    seen: &BillObservation<'_>,
    date_of: impl Fn(DateTime<Utc>) -> String,
) {
    let (today, total) = (date_of(seen.now), seen.nodes.total());
    let known = history.bill.clone().unwrap_or_else(|| Bill {
        start_date: today.clone(),
        at_start: total,
        current: total,
        without_policy: total.per_hour,
        pricing: seen.pricing.clone(),
        ..Bill::default()
    });
    let mut bill = known.clone();
    let removed = bill.update(seen, &today);
    let since = known.observed_at.as_ref().map(instant);
    if bill == known && since.is_some_and(|since| seen.now - since < WRITE_INTERVAL && date_of(since) == today) {
        return;
    }

    // Until now, the bill was as it was last seen.
    let mut from = since
        .unwrap_or(seen.now)
        .max(seen.now - TimeDelta::days(DAYS_KEPT as i64));
    while from < seen.now {
        let until = (from.duration_trunc(STEP).unwrap_or(from) + STEP).min(seen.now);
        add_to_day(history, date_of(from), &known, (until - from).as_seconds_f64() / 3600.0);
        from = until;
    }
    add_to_day(history, today.clone(), &bill, 0.0);
    let day = day_of(&mut history.days, today);
    day.nodes_removed = day.nodes_removed.saturating_add(removed);
    history.days.drain(..history.days.len().saturating_sub(DAYS_KEPT));
    bill.observed_at = Some(time(seen.now));
    history.bill = Some(bill);
}

fn add_to_day(history: &mut PolicyHistory, date: String, bill: &Bill, hours: f64) {
    let day = day_of(&mut history.days, date);
    let so_far = day.bill.unwrap_or_default();
    day.saving_per_hour = bill.saving_per_hour;
    day.bill = Some(DayBill {
        nodes: bill.current.nodes,
        per_hour: bill.current.per_hour,
        at_start_per_hour: bill.at_start.per_hour,
        cost: Money::rounded(so_far.cost.0 + hours * bill.current.per_hour.0),
        saved: Money::rounded(so_far.saved.0 + hours * bill.saving_per_hour.0),
    });
}

impl Bill {
    /// Returns how many of the emptied nodes have gone.
    fn update(&mut self, seen: &BillObservation<'_>, today: &str) -> u32 {
        let total = seen.nodes.total();
        if self.pricing != seen.pricing {
            self.convert(total);
            self.pricing.clone_from(&seen.pricing);
        }
        // Once a day, other changes of the bill become its new level. Otherwise a cluster that has grown would never
        // show a saving again, and one that has shrunk would be credited for nodes that came back long ago. A swap that is
        // under way is waited for, since its new nodes run beside the old ones.
        if self.settled_on != today && !seen.has_run_in_progress && self.emptied_nodes.is_empty() {
            self.without_policy = Money::rounded(self.current.per_hour.0 + self.saving_per_hour.0);
            self.removed_per_hour = self.saving_per_hour;
            today.clone_into(&mut self.settled_on);
        }
        let (mean_price, mut removed) = (total.per_hour.0 / f64::from(total.nodes.max(1)), 0);
        self.emptied_nodes
            .retain_mut(|emptied| match seen.nodes.by_name.get(emptied.name.as_str()) {
                Some(node) => {
                    emptied.per_hour.get_or_insert(Money::rounded(node.per_hour));
                    !node.is_in_use
                }
                None => {
                    let price = emptied.per_hour.map_or(mean_price, |price| price.0);
                    self.removed_per_hour = Money::rounded(self.removed_per_hour.0 + price);
                    removed += 1;
                    false
                }
            });
        let fall = self.without_policy.0 - total.per_hour.0;
        self.saving_per_hour = Money::rounded(fall.min(self.removed_per_hour.0).max(0.0));
        (self.current, self.estimated) = (total, seen.nodes.is_estimated);
        self.currency = seen.currency.map(str::to_owned);
        removed
    }

    /// New prices, or another scope, save nothing. So what the bill is compared with changes in proportion.
    fn convert(&mut self, total: NodeTotals) {
        let factor = total.per_hour.0 / self.current.per_hour.0;
        let emptied = self.emptied_nodes.iter_mut().filter_map(|node| node.per_hour.as_mut());
        let own = [
            &mut self.at_start.per_hour,
            &mut self.current.per_hour,
            &mut self.saving_per_hour,
            &mut self.without_policy,
            &mut self.removed_per_hour,
        ];
        for amount in own.into_iter().chain(emptied) {
            *amount = Money::rounded(amount.0 * if factor.is_finite() { factor } else { 1.0 });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{api::EmptiedNode, plan::BilledNode, testing::now};

    /// Each node costs 1 an hour, unless `price` is changed.
    struct Books {
        history: PolicyHistory,
        price: f64,
        has_run_in_progress: bool,
    }

    impl Books {
        fn starting_with(nodes: &str) -> Self {
            let mut books = Self {
                history: PolicyHistory::default(),
                price: 1.0,
                has_run_in_progress: false,
            };
            books.saving(0, nodes);
            books
        }

        fn empty(&mut self, nodes: &str) {
            let emptied = nodes.chars().map(|name| EmptiedNode {
                name: name.into(),
                per_hour: Some(Money(self.price)),
            });
            self.history.bill.as_mut().unwrap().emptied_nodes.extend(emptied);
        }

        /// Each letter is a node. A capital one runs pods.
        fn saving(&mut self, hour: i64, nodes: &str) -> f64 {
            let node = |letter: char| BilledNode {
                per_hour: self.price,
                is_in_use: letter.is_uppercase(),
            };
            let nodes = BilledNodes {
                by_name: (nodes
                    .chars()
                    .map(|letter| (letter.to_lowercase().collect(), node(letter))))
                .collect(),
                is_estimated: false,
            };
            let seen = BillObservation {
                nodes: &nodes,
                currency: Some("EUR"),
                pricing: self.price.to_string(),
                has_run_in_progress: self.has_run_in_progress,
                now: now() + TimeDelta::hours(hour),
            };
            observe_bill(&mut self.history, &seen, |instant| instant.date_naive().to_string());
            self.history.bill.as_ref().unwrap().saving_per_hour.0
        }
    }

    #[test]
    fn a_saving_starts_when_the_node_is_gone_and_ends_when_one_comes_back() {
        let mut books = Books::starting_with("ABCD");
        books.empty("abc");
        let steps = [(1, "abcD"), (2, "CD"), (4, "D"), (6, "DE"), (24, "DE"), (25, "DEFGHI")];
        assert_eq!(
            steps.map(|(hour, nodes)| books.saving(hour, nodes)),
            [0.0, 2.0, 2.0, 2.0, 2.0, 0.0]
        );
        let first = &books.history.days[0];
        let (cost, saved) = first.bill.map(|bill| (bill.cost.0, bill.saved.0)).unwrap();
        assert_eq!((first.nodes_removed, cost, saved), (2, 8.0 + 4.0 + 2.0 + 36.0, 44.0));
    }

    #[test]
    fn nodes_that_others_replace_or_remove_change_no_saving() {
        let mut books = Books::starting_with("ABCD");
        books.empty("a");
        let steps = [(1, "BCD"), (2, "BCDXYZ"), (3, "XYZ"), (4, "X"), (30, "X")];
        assert_eq!(
            steps.map(|(hour, nodes)| books.saving(hour, nodes)),
            [1.0, 0.0, 1.0, 1.0, 1.0]
        );
    }

    #[test]
    fn a_cluster_that_has_grown_saves_again_from_its_new_level() {
        let mut books = Books::starting_with("AB");
        books.empty("a");
        assert_eq!(
            [(1, "B"), (2, "BCDEF"), (25, "BCDEF")].map(|(hour, nodes)| books.saving(hour, nodes)),
            [1.0, 0.0, 0.0]
        );
        books.empty("bc");
        assert_eq!(
            [(26, "DEF"), (27, "F")].map(|(hour, nodes)| books.saving(hour, nodes)),
            [2.0, 2.0]
        );
    }

    #[test]
    fn a_swap_saves_only_the_difference_even_across_midnight() {
        let mut books = Books::starting_with("ABC");
        books.has_run_in_progress = true;
        assert_eq!([23, 25].map(|hour| books.saving(hour, "ABCxy")), [0.0; 2]);
        books.has_run_in_progress = false;
        books.empty("abc");
        assert_eq!([26, 50].map(|hour| books.saving(hour, "XY")), [1.0; 2]);
    }

    #[test]
    fn lower_prices_save_nothing_and_a_steady_bill_is_not_written_again() {
        let mut books = Books::starting_with("ABCD");
        books.empty("a");
        books.saving(1, "BCD");
        let written = books.history.clone();
        books.saving(1, "BCD");
        assert_eq!(books.history, written);
        books.price = 0.5;
        assert_eq!(books.saving(25, "BCD"), 0.5);
        let days = books.history.days.iter().filter_map(|day| day.bill);
        let against_start = days.map(|day| day.per_hour.0 / day.at_start_per_hour.0);
        assert_eq!(Vec::from_iter(against_start), [0.75; 2]);
        assert_eq!(books.history.bill.unwrap().at_start.per_hour, Money(2.0));
    }
}
