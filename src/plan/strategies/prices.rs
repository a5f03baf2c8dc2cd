//! The price of one node, running or not: from the policy's `nodeCosts`, or else from the series that `pricesFrom` names.

use std::collections::BTreeMap;

use crate::{
    api::{NodeCost, Policy},
    cluster::{Cluster, Node, Offering, PriceList, Sym, Usage, ZONE_LABEL},
    plan::Request,
};

pub struct Prices<'a> {
    entries: &'a [NodeCost],
    list: Option<&'a PriceList>,
    /// By instance type and whether it is spot: the most that a running node of that kind costs.
    of_running_types: BTreeMap<(&'a Sym, bool), f64>,
}

impl<'a> Prices<'a> {
    pub fn new(request: &Request<'a>) -> Self {
        Self::of_cluster(request.policy, request.usage, request.cluster)
    }

    pub fn of_cluster(policy: &'a Policy, usage: &'a Usage, cluster: &'a Cluster) -> Self {
        let (list, mut of_running_types) = (usage.price_list(), BTreeMap::new());
        for (name, price) in list.iter().flat_map(|list| &list.nodes) {
            if let Some(kind) = cluster
                .node(name)
                .and_then(|node| Some((node.instance_type()?, node.is_spot())))
            {
                let most: &mut f64 = of_running_types.entry(kind).or_default();
                *most = most.max(*price);
            }
        }
        Self {
            entries: &policy.node_costs,
            list,
            of_running_types,
        }
    }

    pub fn of(&self, node: &Node) -> Option<f64> {
        self.entry_for(node)
            .map(|entry| entry.per_hour.0)
            .or_else(|| self.published(node))
    }

    /// For a node that is yet to be launched, of the type that these labels tell. An error says why it has no price.
    pub fn of_type(&self, node: &Node, type_labels: &BTreeMap<Sym, Sym>) -> Result<f64, String> {
        let offer = self
            .offering(node)
            .and_then(|offering| self.list?.offerings.get(&offering));
        if offer.is_some_and(|offer| !offer.is_available) {
            return Err("Karpenter reports it as unavailable".to_owned());
        }
        let price = match self.entry_for(node) {
            // An entry for every node, or for every spot node, would make the largest type look cheapest.
            Some(entry)
                if !type_labels
                    .keys()
                    .any(|key| entry.match_labels.contains_key(key.as_str())) =>
            {
                None
            }
            Some(entry) => Some(entry.per_hour.0),
            None => self.published(node),
        };
        let missing = "it has no price above 0; add an entry for it to nodeCosts, before any that matches every type";
        price.filter(|price| *price > 0.0).ok_or_else(|| missing.to_owned())
    }

    fn entry_for(&self, node: &Node) -> Option<&'a NodeCost> {
        let has = |(key, value): (&String, &String)| node.labels.named(key).is_some_and(|own| own == value.as_str());
        self.entries.iter().find(|entry| entry.match_labels.iter().all(has))
    }

    fn offering(&self, node: &Node) -> Option<Offering> {
        Some(Offering {
            instance_type: node.instance_type()?.clone(),
            zone: node.labels.named(ZONE_LABEL)?.clone(),
            is_spot: node.is_spot(),
        })
    }

    fn published(&self, node: &Node) -> Option<f64> {
        let list = self.list?;
        let of_offering = || Some(list.offerings.get(&self.offering(node)?)?.price);
        let of_its_kind = || {
            self.of_running_types
                .get(&(node.instance_type()?, node.is_spot()))
                .copied()
        };
        list.nodes
            .get(&node.name)
            .copied()
            .or_else(of_offering)
            .or_else(of_its_kind)
    }
}
