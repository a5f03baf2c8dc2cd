//! Dynamic resource allocation: the devices that nodes offer, and the claims through which pods get them.

use std::sync::{Arc, Mutex, PoisonError};

use chrono::{DateTime, Utc};
use hashbrown::HashMap;

use super::{Cluster, NodeSelector, Pod, Resource, Rule, Shared, Sym, Taint, Toleration, shared::pooled};

/// The most devices that one claim can hold.
pub const MAX_DEVICES_PER_CLAIM: usize = 32;
const IMPLICIT_RESOURCE_PREFIX: &str = "deviceclass.resource.kubernetes.io/";
/// How many selectors' results one slice keeps.
const MAX_REMEMBERED_SELECTORS: usize = 64;

/// An entry of a pod's `resourceClaims`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodClaim {
    pub name: Sym,
    pub source: ClaimSource,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ClaimSource {
    /// A ResourceClaim that every replica shares.
    Claim(Sym),
    /// Each pod gets a claim of its own from this ResourceClaimTemplate.
    Template(Sym),
    /// The alpha API of 1.29 to 1.31, or a snapshot of an earlier reseat.
    Unknown,
}

/// A ResourceClaim that was created for one pod.
#[derive(Clone, Debug, PartialEq)]
pub struct GeneratedClaim {
    /// The name of the `PodClaim`. None for the claim that stands for the pod's extended resources.
    pub of: Option<Sym>,
    pub claim: Sym,
}

/// What a claim or a template asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DeviceRequests {
    pub requests: Vec<DeviceRequest>,
    pub constraints: Vec<MatchAttribute>,
    /// A feature that it uses and that reseat does not model, such as `distinctAttribute`.
    pub unmodelled: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DeviceRequest {
    pub name: Sym,
    /// Those of `firstAvailable`, or else the one under `exactly`.
    pub alternatives: Vec<Alternative>,
    pub is_prioritized: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Alternative {
    /// `request`, or `request/alternative`.
    pub name: Sym,
    pub filter: Shared<DeviceFilter>,
    /// None: every matching device that the node can reach.
    pub count: Option<usize>,
    /// It may use devices that are in use, and does not take them from others.
    pub has_admin_access: bool,
}

/// Which devices will do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DeviceFilter {
    pub class: Sym,
    /// CEL expressions.
    pub selectors: Vec<Sym>,
    pub tolerations: Vec<Toleration>,
}

/// The devices of these requests must all have the same value for an attribute.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MatchAttribute {
    /// Empty: all of the claim's.
    pub requests: Vec<Sym>,
    /// As `domain/name`.
    pub attribute: Sym,
}

pooled!(DeviceRequests, DeviceFilter);

impl DeviceRequests {
    /// So many devices of a class.
    pub fn of_class(class: &Sym, count: usize) -> Self {
        let filter = DeviceFilter {
            class: class.clone(),
            ..DeviceFilter::default()
        };
        let alternative = Alternative {
            name: class.clone(),
            filter: Shared::new(filter),
            count: Some(count),
            has_admin_access: false,
        };
        let request = DeviceRequest {
            name: class.clone(),
            alternatives: vec![alternative],
            is_prioritized: false,
        };
        Self {
            requests: vec![request],
            ..Self::default()
        }
    }

    pub fn alternatives(&self) -> impl Iterator<Item = &Alternative> {
        self.requests.iter().flat_map(|request| &request.alternatives)
    }

    /// How many devices of the class it may come to hold, as a quota counts them.
    pub fn most_devices_of(&self, class: &str) -> usize {
        let most = |request: &DeviceRequest| {
            let of_class = request.alternatives.iter().filter(|own| own.filter.class == class);
            of_class.map(|own| own.count.unwrap_or(MAX_DEVICES_PER_CLAIM)).max()
        };
        self.requests.iter().filter_map(most).sum()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ResourceClaim {
    pub wanted: Shared<DeviceRequests>,
    pub allocation: Option<Allocation>,
    /// The name and UID of each pod that it is reserved for.
    pub consumers: Vec<(Sym, Sym)>,
    pub deleting: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Allocation {
    /// Without those that it has only admin access to.
    pub devices: Vec<DeviceName>,
    /// None: every node can use them.
    pub nodes: Option<NodeSelector>,
}

/// A driver, a pool and a device.
pub type DeviceName = [Sym; 3];

#[derive(Clone, Debug, PartialEq)]
pub struct DeviceClass {
    /// CEL expressions.
    pub selectors: Vec<Sym>,
    pub extended_resource: Option<Sym>,
    pub created: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug)]
pub struct ResourceSlice {
    pub driver: Sym,
    pub pool: Sym,
    pub generation: i64,
    /// How many slices the pool has at this generation.
    pub slices_in_pool: usize,
    pub reach: Reach,
    pub devices: Vec<Device>,
    pub selections: Arc<Selections>,
}

/// The nodes that can use a slice's devices.
#[derive(Clone, Debug, PartialEq)]
pub enum Reach {
    Node(Sym),
    Selected(NodeSelector),
    AllNodes,
}

#[derive(Clone, Debug)]
pub struct Device {
    pub name: Sym,
    /// By `domain/name`.
    pub attributes: Box<[(Sym, Attribute)]>,
    pub capacity: Box<[(Sym, i64)]>,
    pub taints: Box<[Taint]>,
    /// What kind of device it is, if reseat does not model that kind. It completes "the device is …".
    pub unmodelled: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    Int(i64),
    Bool(bool),
    Text(Sym),
    Version(Sym),
}

/// A taint on the devices that have each of the names that are set.
#[derive(Clone, Debug, PartialEq)]
pub struct DeviceTaintRule {
    /// A driver, a pool and a device. None selects no device.
    pub selector: Option<[Option<Sym>; 3]>,
    pub taint: Taint,
}

/// What one selector says of each device of a slice, or why it could not be evaluated for it.
pub type Selection = Arc<[Result<bool, Arc<str>>]>;

/// The selectors that have been evaluated on a slice. Each move is checked on a new copy of the cluster, and evaluating
/// them on every device again would take far longer than the rest of that check.
#[derive(Debug, Default)]
pub struct Selections(Mutex<HashMap<Sym, Selection>>);

impl Selections {
    pub fn get(&self, expression: &Sym, evaluate: impl FnOnce() -> Selection) -> Selection {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = lock().get(expression) {
            return known.clone();
        }
        let selection = evaluate();
        let mut known = lock();
        if known.len() >= MAX_REMEMBERED_SELECTORS {
            known.clear();
        }
        known.insert(expression.clone(), selection.clone());
        selection
    }
}

impl Pod {
    pub fn has_resource_claims(&self) -> bool {
        !self.spec.resource_claims.is_empty()
    }
}

impl Cluster {
    /// The DeviceClass whose devices stand in for an extended resource on nodes that do not offer it. Of several, the
    /// newest counts.
    pub fn class_backing(&self, resource: &Resource) -> Option<&Sym> {
        let Resource::Other(name) = resource else { return None };
        let implicit = (name.strip_prefix(IMPLICIT_RESOURCE_PREFIX))
            .filter(|_| self.version().has(Rule::ClassesBackImplicitResources));
        let backing = self
            .device_classes()
            .filter(|(own, class)| class.extended_resource.as_ref() == Some(name) || implicit == Some(own.as_str()));
        let newest = backing.min_by_key(|(own, class)| (std::cmp::Reverse(class.created), *own));
        newest.map(|(own, _)| own)
    }

    /// Whether the scheduler may have to allocate devices for a pod like this one.
    pub fn needs_devices(&self, pod: &Pod) -> bool {
        let mut requests = pod.spec.demand.requests.iter();
        pod.has_resource_claims()
            || requests.any(|(resource, amount)| amount > 0 && self.class_backing(resource).is_some())
    }
}
