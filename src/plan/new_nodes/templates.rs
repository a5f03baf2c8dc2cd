//! The nodes that could be launched: each type in each site, with the site's labels, taints and DaemonSets.

use std::{collections::BTreeMap, sync::Arc};

use hashbrown::{HashMap, HashSet};

use super::{
    catalog::{Origin, Type, types},
    limits::Limits,
    sites::{Site, sites},
};
use crate::{
    cluster::{
        ARCH_LABEL, Cluster, HOSTNAME_LABEL, Labels, NODE_GROUP_LABELS, NODE_POOL_LABEL, Node, NodeState, Object, Pod,
        Resource, STEERING_TAINT, Shared, Sym, Taint, TaintEffect, ZONE_LABEL, is_capacity_type_label, is_pool_label,
        is_type_label,
    },
    plan::{
        Request, count,
        request::launch_key,
        simulation::{Entry, LaunchLimit, NodeOffer},
        strategies::{Prices, cost_by_size},
    },
};

/// Each is a node in the first pass. Past this, each site keeps the types that cost least for their size.
const MAX_TEMPLATES: usize = 4096;
/// What a type has of these, unless it says so, is what the site's nodes have.
const INHERITED_RESOURCES: [&str; 2] = ["pods", "ephemeral-storage"];
/// How many of the causes for which types are left out a plan names.
const MAX_NOTES: usize = 4;

pub struct Template {
    pub node: Node,
    pub type_name: String,
    /// The labels that tell its type.
    pub selector: BTreeMap<Sym, Sym>,
    pub daemons: Vec<Arc<Pod>>,
    /// The node whose volume slots it has.
    like: Sym,
    pub offer: NodeOffer,
}

pub struct Templates {
    /// By a name that no node can have.
    pub by_name: BTreeMap<Sym, Template>,
    pub site_by_node: HashMap<Sym, usize>,
    pub limits: Vec<LaunchLimit>,
    /// Why types are left out.
    pub notes: Vec<String>,
}

impl Template {
    /// The node gets the NoSchedule steering taint, so that only the strategy that launches it sees room there.
    pub fn add_to(&self, cluster: &mut Cluster, name: &Sym) {
        let mut node = self.node.clone();
        let labels = node.labels.iter().cloned();
        node.labels = labels.chain([(HOSTNAME_LABEL.into(), name.clone())]).collect();
        node.taints.push(Taint::bare(STEERING_TAINT, TaintEffect::NoSchedule));
        (node.name, node.steered) = (name.clone(), true);
        // The placeholder that keeps the node takes one slot.
        (node.allocatable).set(&Resource::Pods, self.node.allocatable.get(&Resource::Pods) - 1);
        cluster.insert(Object::Node(node));
        if let Some(slots) = cluster.csi_node(&self.like).cloned() {
            cluster.insert(Object::CsiNode(name.clone(), slots));
        }
        for daemon in &self.daemons {
            cluster.insert(Object::Pod(Pod {
                name: format!("{}~{name}", daemon.name).into(),
                ..daemon.twin_on(Some(name.clone()))
            }));
        }
    }

    /// What is left of the resource for other pods than the DaemonSets'.
    pub fn room(&self, resource: &Resource) -> i64 {
        let taken = self.daemons.iter().map(|pod| pod.allocated.requests.get(resource));
        taken.fold(self.node.allocatable.get(resource), i64::saturating_sub)
    }

    /// Whether the node has the same type, zone and pool.
    fn is_like(&self, other: &Node) -> bool {
        let has_same = |key: &str| other.labels.named(key) == self.node.labels.named(key);
        self.selector.keys().all(|key| has_same(key)) && has_same(ZONE_LABEL) && other.pool() == self.node.pool()
    }

    /// Whether it costs no more than the other, and any pod that suits the other's size suits it too.
    fn outdoes(&self, other: &Self) -> bool {
        let kind = |own: &Self| (own.node.labels.named(ARCH_LABEL).cloned(), own.node.is_spot());
        self.offer.per_hour <= other.offer.per_hour
            && kind(self) == kind(other)
            && (other.node.allocatable.iter()).all(|(resource, amount)| self.node.allocatable.get(resource) >= amount)
    }
}

impl Templates {
    pub fn new(request: &Request<'_>, entry: &Entry<'_>) -> Self {
        let (types, sites) = (types(request), sites(request, entry));
        let replace = entry.strategy.replace().cloned().unwrap_or_default();
        let mut builder = Builder {
            request,
            entry,
            allows_spot: replace.allow_spot,
            prices: Prices::new(request),
            limits: Limits::new(request, &replace),
            daemon_sets: one_pod_of_each_daemon_set(request.cluster),
        };
        let (mut all, mut left_out) = (Vec::new(), BTreeMap::<String, Vec<&str>>::new());
        for (index, site) in sites.iter().enumerate() {
            let mut of_site = Vec::new();
            for own in &types {
                match builder.template(own, site, index) {
                    Ok(template) => of_site.extend(template),
                    Err(cause) => left_out.entry(cause).or_default().push(&own.name),
                }
            }
            all.extend(worth_trying(of_site, MAX_TEMPLATES / sites.len()));
        }
        let mut notes = describe_left_out(left_out, &all.iter().map(|template| &*template.type_name).collect());
        if types.is_empty() {
            notes.push("replace launches nothing, since no node has an instance type; set nodeTypes".to_owned());
        }
        let members =
            (sites.iter().enumerate()).flat_map(|(index, site)| site.nodes.iter().map(move |own| (own, index)));
        let name = |index: usize| Sym::from(format!("~{index:04}").as_str());
        Self {
            by_name: (all.into_iter().enumerate().map(|(index, own)| (name(index), own))).collect(),
            site_by_node: members.map(|(state, index)| (state.node.name.clone(), index)).collect(),
            limits: builder.limits.into_list(),
            notes,
        }
    }
}

/// Only the types that no site offers are named.
fn describe_left_out(by_cause: BTreeMap<String, Vec<&str>>, offered: &HashSet<&str>) -> Vec<String> {
    let notes = by_cause.into_iter().filter_map(|(cause, mut names)| {
        names.retain(|name| !offered.contains(name));
        names.sort_unstable();
        names.dedup();
        let which = match names.split_first()? {
            (only, []) => format!("{only} is"),
            (first, others) => format!("{first} and {} are", count(others.len(), "other type")),
        };
        Some(format!("{which} not launched, since {cause}"))
    });
    notes.take(MAX_NOTES).collect()
}

/// The cheapest first.
fn worth_trying(mut templates: Vec<Template>, most: usize) -> Vec<Template> {
    let size = |own: &Template| cost_by_size(&own.node, 0);
    templates.sort_by(|a, b| (a.offer.per_hour.total_cmp(&b.offer.per_hour)).then(size(b).total_cmp(&size(a))));
    let mut kept = Vec::<Template>::new();
    for template in templates {
        if !kept.iter().any(|other| other.outdoes(&template)) {
            kept.push(template);
        }
    }
    kept.sort_by(|a, b| (a.offer.per_hour / size(a)).total_cmp(&(b.offer.per_hour / size(b))));
    kept.truncate(most);
    kept.sort_by(|a, b| a.offer.per_hour.total_cmp(&b.offer.per_hour));
    kept
}

fn one_pod_of_each_daemon_set(cluster: &Cluster) -> Vec<&Arc<Pod>> {
    let sets = cluster.namespaces().flat_map(|name| cluster.pods_by_controller(name));
    let of_daemon_sets = sets.filter(|pods| pods.first().is_some_and(|pod| pod.is_daemon()));
    let first =
        of_daemon_sets.filter_map(|pods| pods.iter().filter(|pod| pod.is_active()).min_by_key(|pod| pod.order()));
    let mut pods = Vec::from_iter(first);
    pods.sort_unstable_by_key(|pod| pod.order());
    pods
}

struct Builder<'a> {
    request: &'a Request<'a>,
    entry: &'a Entry<'a>,
    allows_spot: bool,
    prices: Prices<'a>,
    limits: Limits<'a>,
    daemon_sets: Vec<&'a Arc<Pod>>,
}

impl Builder<'_> {
    /// None if the type is not meant for the site. An error completes "it is not launched, since …".
    fn template(&mut self, own: &Type, site: &Site<'_>, index: usize) -> Result<Option<Template>, String> {
        let (cluster, model) = (self.request.cluster, &*site.model.node);
        let of_type = (site.nodes.iter()).find(|state| state.node.labels.contains_all(&own.selector));
        let is_for_site = match own.origin {
            Origin::Policy => !names_other_place(own, model),
            Origin::Node => of_type.is_some() || model.node_group().is_none(),
            Origin::Karpenter => cluster.node_pool_of(model).is_some(),
        };
        let node = node_of(own, model, of_type.is_some());
        if !is_for_site || !self.entry.covers_node(Some(&node)) {
            return Ok(None);
        }
        if node.is_spot() && !model.is_spot() && !self.allows_spot {
            return Err("that would turn on-demand into spot; replace.allowSpot: true allows it".to_owned());
        }
        check_pool(cluster, &node)?;
        let zone = node.labels.named(ZONE_LABEL).map(|zone| zone.as_str());
        if let Some(refusal) = self.request.history.launch_back_offs.get(&launch_key(&own.name, zone)) {
            return Err(refusal.message.to_string());
        }
        let template = Template {
            offer: NodeOffer {
                per_hour: self.prices.of_type(&node, &own.selector)?,
                site: index,
                uses: self.limits.uses_of(&node, &own.name)?,
            },
            daemons: self.daemons_on(&node, site.model),
            like: of_type.map_or(model, |state| &state.node).name.clone(),
            type_name: own.name.clone(),
            selector: own.selector.clone(),
            node,
        };
        if [Resource::Cpu, Resource::Memory, Resource::Pods]
            .iter()
            .any(|resource| template.room(resource) <= 1)
        {
            return Err("its allocatable leaves no room beside the DaemonSets".to_owned());
        }
        // A placeholder would be scheduled onto that node, and bring no other.
        let is_empty_twin = |state: &Arc<NodeState>| {
            !state.is_in_use() && state.node.ready && !state.node.cordoned && template.is_like(&state.node)
        };
        Ok((!cluster.nodes().iter().any(is_empty_twin)).then_some(template))
    }

    /// A DaemonSet's pod shows its node selector but not its node affinity. So the new node gets the model's pods whose
    /// selector it meets, and the pods of those DaemonSets whose selector it meets and the model does not.
    fn daemons_on(&self, node: &Node, model: &NodeState) -> Vec<Arc<Pod>> {
        let selects = |pod: &Pod, node: &Node| pod.spec.node_rules.selector.matches(&node.labels);
        let mut of_model = Vec::from_iter(model.pods.iter().filter(|pod| pod.is_active() && pod.belongs_to_node()));
        of_model.sort_unstable_by_key(|pod| pod.order());
        let others =
            self.daemon_sets.iter().copied().filter(|pod| {
                !selects(pod, &model.node) && pod.spec.node_rules.repelling_taints(node).next().is_none()
            });
        (of_model
            .into_iter()
            .chain(others)
            .filter(|pod| selects(pod, node))
            .cloned())
        .collect()
    }
}

fn is_place_label(key: &str) -> bool {
    key == ZONE_LABEL || is_pool_label(key)
}

fn names_other_place(own: &Type, model: &Node) -> bool {
    let places = own.selector.iter().filter(|(key, _)| is_place_label(key));
    !model.labels.contains_all(places)
}

/// `is_in_site` says whether the site has a node of this type. If not, a node group that can launch it is another one.
fn node_of(own: &Type, model: &Node, is_in_site: bool) -> Node {
    let states_capacity_type = own.selector.keys().any(|key| is_capacity_type_label(key));
    let is_inherited = |(key, value): &&(Sym, Sym)| {
        let is_own = *value == model.name || key == HOSTNAME_LABEL || is_type_label(key);
        let is_deprecated = key.starts_with("beta.kubernetes.io/arch");
        let is_replaced = (!is_in_site && NODE_GROUP_LABELS.contains(&key.as_str()))
            || (states_capacity_type && is_capacity_type_label(key));
        !is_own && !is_deprecated && !is_replaced
    };
    let inherited = model.labels.iter().filter(is_inherited).cloned();
    let implied = own
        .implied
        .clone()
        .into_iter()
        .filter(|(key, _)| model.labels.get(key).is_some());
    let labels: BTreeMap<Sym, Sym> = inherited.chain(implied).chain(own.selector.clone()).collect();
    let mut allocatable = own.allocatable.clone();
    for resource in INHERITED_RESOURCES.map(Resource::from) {
        if let (None, Some(amount)) = (allocatable.stated(&resource), model.allocatable.stated(&resource)) {
            allocatable.set(&resource, amount);
        }
    }
    Node {
        name: Sym::default(),
        labels: Labels::from_iter(labels),
        annotations: Shared::default(),
        taints: model.lasting_taints().cloned().collect(),
        created: None,
        interrupted_at: None,
        allocatable,
        images: Box::default(),
        ..model.clone()
    }
}

fn check_pool(cluster: &Cluster, node: &Node) -> Result<(), String> {
    let Some((name, pool)) = cluster.node_pool_of(node) else {
        return Ok(());
    };
    if let Some(key) = pool.flexible_keys.iter().find(|key| is_type_label(key)) {
        return Err(format!(
            "the NodePool {name} has minValues for {key}, and so launches no one chosen type"
        ));
    }
    match (pool.requirements.iter()).find(|requirement| !requirement.matches(&node.labels)) {
        None => Ok(()),
        Some(unmet) if node.labels.get(&unmet.key).is_none() => Err(format!(
            "the NodePool {name} requires {unmet}, and that label is unknown; add it to the type in nodeTypes"
        )),
        Some(unmet) => Err(format!("the NodePool {name} requires {unmet}")),
    }
}

/// Why a type that names its place can never be launched there.
pub fn refused_type(request: &Request<'_>, entry: &Entry<'_>) -> Option<String> {
    let is_placed = |own: &Type| own.selector.keys().any(|key| is_place_label(key));
    entry.strategy.replace()?;
    let mut placed = types(request).into_iter().filter(is_placed).peekable();
    placed.peek()?;
    let sites = sites(request, entry);
    placed.find_map(|own| {
        let Some(site) = sites.iter().find(|site| !names_other_place(&own, &site.model.node)) else {
            return Some(format!(
                "the node type {} names a pool or a zone that no node in scope has; a new node is like an existing one, so correct or remove that label",
                own.name
            ));
        };
        own.selector.get(&NODE_POOL_LABEL.into())?;
        let cause = check_pool(request.cluster, &node_of(&own, &site.model.node, false)).err()?;
        Some(format!("the node type {} contradicts its pool: {cause}; change the type's labels or the NodePool", own.name))
    })
}
