//! The kinds of `resource.k8s.io`, in their JSON form.

use std::collections::BTreeMap;

use super::{Metadata, Present, Time, Wire, impl_wire, is_unset, non_empty, or_default, wire};
use crate::cluster::{
    Amount, Kind, NodeSelector, Object, PartialObject, Shared, Sym, Taint, Toleration, Unreadable,
    devices::{self, Allocation, Alternative, DeviceFilter, DeviceRequests, MatchAttribute, Reach},
};

wire! {
    pub struct ResourceClaim {
        metadata: Metadata,
        spec: ClaimSpec,
        status: ClaimStatus,
    }

    pub struct ResourceClaimTemplate {
        metadata: Metadata,
        spec: TemplateSpec,
    }

    struct TemplateSpec {
        spec: ClaimSpec,
    }

    struct ClaimSpec {
        devices: DeviceClaim,
    }

    struct DeviceClaim {
        requests: Vec<Request>,
        constraints: Vec<Constraint>,
    }

    struct Request {
        name: Sym,
        exactly: Option<Exactly>,
        first_available: Vec<Exactly>,
    }

    struct Exactly {
        name: Sym,
        device_class_name: Sym,
        selectors: Vec<DeviceSelector>,
        allocation_mode: Sym,
        count: Option<u64>,
        admin_access: bool,
        tolerations: Vec<Toleration>,
        capacity: Option<Present>,
    }

    struct DeviceSelector {
        cel: Cel,
    }

    struct Cel {
        expression: Sym,
    }

    struct Constraint {
        requests: Vec<Sym>,
        match_attribute: Option<Sym>,
    }

    struct ClaimStatus {
        allocation: Option<AllocationResult>,
        reserved_for: Vec<Consumer>,
    }

    struct AllocationResult {
        devices: AllocatedDevices,
        node_selector: Option<NodeSelector>,
    }

    struct AllocatedDevices {
        results: Vec<AllocatedDevice>,
    }

    struct AllocatedDevice {
        driver: Sym,
        pool: Sym,
        device: Sym,
        admin_access: bool,
    }

    struct Consumer {
        name: Sym,
        uid: Sym,
    }

    pub struct DeviceClass {
        metadata: Metadata,
        spec: ClassSpec,
    }

    struct ClassSpec {
        selectors: Vec<DeviceSelector>,
        extended_resource_name: Option<Sym>,
    }

    pub struct ResourceSlice {
        metadata: Metadata,
        spec: SliceSpec,
    }

    struct SliceSpec {
        driver: Sym,
        pool: Pool,
        node_name: Option<Sym>,
        node_selector: Option<NodeSelector>,
        per_device_node_selection: bool,
        devices: Vec<Device>,
    }

    struct Pool {
        name: Sym,
        generation: i64,
        resource_slice_count: u64,
    }

    struct Device {
        name: Sym,
        attributes: BTreeMap<Sym, Attribute>,
        capacity: BTreeMap<Sym, Capacity>,
        taints: Vec<Taint>,
        consumes_counters: Vec<Present>,
        allow_multiple_allocations: bool,
        binding_conditions: Vec<Sym>,
        /// Where `v1beta1` has all of the above.
        basic: Option<Present>,
    }

    struct Attribute {
        int: Option<i64>,
        bool: Option<bool>,
        string: Option<Sym>,
        version: Option<Sym>,
    }

    struct Capacity {
        value: Amount,
    }

    pub struct DeviceTaintRule {
        metadata: Metadata,
        spec: RuleSpec,
    }

    struct RuleSpec {
        device_selector: Option<RuleSelector>,
        taint: Taint,
    }

    struct RuleSelector {
        driver: Option<Sym>,
        pool: Option<Sym>,
        device: Option<Sym>,
        /// These two exist only until Kubernetes 1.34.
        device_class_name: Option<Sym>,
        selectors: Vec<DeviceSelector>,
    }
}

fn expressions(selectors: Vec<DeviceSelector>) -> Vec<Sym> {
    selectors.into_iter().map(|selector| selector.cel.expression).collect()
}

impl Exactly {
    fn unmodelled(&self) -> Option<&'static str> {
        match self.allocation_mode.as_str() {
            _ if self.capacity.is_some() => Some("a share of a device's capacity"),
            "" | "ExactCount" | "All" => None,
            _ => Some("an unknown allocationMode"),
        }
    }

    fn into_model(self, name: Sym) -> Alternative {
        let filter = DeviceFilter {
            class: self.device_class_name,
            selectors: expressions(self.selectors),
            tolerations: self.tolerations,
        };
        let count = self.count.unwrap_or(1).clamp(1, u16::MAX.into()) as usize;
        Alternative {
            name,
            filter: Shared::new(filter),
            count: (self.allocation_mode != "All").then_some(count),
            has_admin_access: self.admin_access,
        }
    }
}

impl Request {
    fn unmodelled(&self) -> Option<&'static str> {
        let mut alternatives = self.exactly.iter().chain(&self.first_available).peekable();
        match alternatives.peek() {
            None => Some("a request with neither `exactly` nor `firstAvailable`"),
            Some(_) => alternatives.find_map(Exactly::unmodelled),
        }
    }

    fn into_model(self) -> devices::DeviceRequest {
        let is_prioritized = self.exactly.is_none();
        let listed = self.first_available.into_iter().map(|own| {
            let name = format!("{}/{}", self.name, own.name);
            own.into_model(name.as_str().into())
        });
        let alternatives = match self.exactly {
            Some(only) => vec![only.into_model(self.name.clone())],
            None => listed.collect(),
        };
        devices::DeviceRequest {
            name: self.name,
            alternatives,
            is_prioritized,
        }
    }
}

impl ClaimSpec {
    fn into_model(self) -> Shared<DeviceRequests> {
        let DeviceClaim { requests, constraints } = self.devices;
        let has_other_constraint = constraints.iter().any(|own| own.match_attribute.is_none());
        // If one node's devices break the constraint, the scheduler may fail for every node.
        let mut alternatives = requests
            .iter()
            .flat_map(|own| own.exactly.iter().chain(&own.first_available));
        let constrains_all = !constraints.is_empty() && alternatives.any(|own| own.allocation_mode == "All");
        let unmodelled = (requests.iter().find_map(Request::unmodelled))
            .or(has_other_constraint.then_some("a constraint other than matchAttribute"))
            .or(constrains_all.then_some("both allocationMode: All and a constraint"));
        let constraints = constraints.into_iter().filter_map(|own| {
            Some(MatchAttribute {
                attribute: own.match_attribute?,
                requests: own.requests,
            })
        });
        Shared::new(DeviceRequests {
            requests: requests.into_iter().map(Request::into_model).collect(),
            constraints: constraints.collect(),
            unmodelled,
        })
    }
}

impl_wire!(ResourceClaim, |this| {
    let allocation = this.status.allocation.map(|result| {
        let taken = result.devices.results.into_iter().filter(|own| !own.admin_access);
        Allocation {
            devices: taken.map(|own| [own.driver, own.pool, own.device]).collect(),
            nodes: result.node_selector,
        }
    });
    let consumers = this.status.reserved_for.into_iter();
    let claim = devices::ResourceClaim {
        wanted: this.spec.into_model(),
        allocation,
        consumers: consumers.map(|consumer| (consumer.name, consumer.uid)).collect(),
        deleting: this.metadata.deletion_timestamp.is_some(),
    };
    Object::ResourceClaim(
        this.metadata.namespace_or_default(),
        this.metadata.interned_name(),
        claim,
    )
});

impl_wire!(ResourceClaimTemplate, |this| Object::ResourceClaimTemplate(
    this.metadata.namespace_or_default(),
    this.metadata.interned_name(),
    this.spec.spec.into_model()
));

impl_wire!(DeviceClass, |this| {
    let class = devices::DeviceClass {
        selectors: expressions(this.spec.selectors),
        extended_resource: non_empty(this.spec.extended_resource_name),
        created: this.metadata.creation_timestamp.map(Time::get),
    };
    Object::DeviceClass(this.metadata.interned_name(), class)
});

impl Attribute {
    /// None for a kind of value from a later version, such as a list.
    fn into_model(self) -> Option<devices::Attribute> {
        use devices::Attribute::*;
        (self.int.map(Int).or(self.bool.map(Bool))).or(self.string.map(Text).or(self.version.map(Version)))
    }
}

impl Device {
    fn into_model(self, driver: &Sym, has_own_nodes: bool) -> devices::Device {
        // A name without a domain is in that of the driver.
        let qualified = |name: Sym| match name.contains('/') {
            true => name,
            false => format!("{driver}/{name}").as_str().into(),
        };
        let written = self.attributes.len();
        let attributes = self.attributes.into_iter();
        let attributes: Box<[_]> =
            (attributes.filter_map(|(name, value)| Some((qualified(name), value.into_model()?)))).collect();
        let capacity = self
            .capacity
            .into_iter()
            .map(|(name, own)| (qualified(name), own.value.0));
        devices::Device {
            unmodelled: match () {
                () if !self.consumes_counters.is_empty() || has_own_nodes => Some("partitioned"),
                () if self.allow_multiple_allocations => Some("shared by capacity"),
                () if !self.binding_conditions.is_empty() => Some("attached after scheduling (bindingConditions)"),
                () if self.basic.is_some() || attributes.len() < written => Some("described in an unknown form"),
                () => None,
            },
            name: self.name,
            attributes,
            capacity: capacity.collect(),
            taints: self.taints.into(),
        }
    }
}

impl_wire!(ResourceSlice, |this| {
    let spec = this.spec;
    let devices = spec.devices.into_iter();
    let slice = devices::ResourceSlice {
        devices: (devices.map(|device| device.into_model(&spec.driver, spec.per_device_node_selection))).collect(),
        driver: spec.driver,
        pool: spec.pool.name,
        generation: spec.pool.generation,
        slices_in_pool: spec.pool.resource_slice_count.clamp(1, u32::MAX.into()) as usize,
        reach: match (non_empty(spec.node_name), spec.node_selector) {
            (Some(node), _) => Reach::Node(node),
            (None, Some(selector)) => Reach::Selected(selector),
            (None, None) => Reach::AllNodes,
        },
        selections: Default::default(),
    };
    Object::ResourceSlice(this.metadata.interned_name(), slice)
});

impl_wire!(DeviceTaintRule, |this| {
    let is_not_by_name =
        |selector: &RuleSelector| selector.device_class_name.is_some() || !selector.selectors.is_empty();
    if this.spec.device_selector.as_ref().is_some_and(is_not_by_name) {
        let known = PartialObject {
            namespace: Sym::default(),
            name: this.metadata.interned_name(),
            problem: "it selects devices by class or by expression, which reseat does not model".into(),
            node: None,
            relations: None,
        };
        return Object::Unreadable(Unreadable {
            kind: Kind::DeviceTaintRule,
            known,
        });
    }
    let rule = devices::DeviceTaintRule {
        selector: (this.spec.device_selector).map(|names| [names.driver, names.pool, names.device]),
        taint: this.spec.taint,
    };
    Object::DeviceTaintRule(this.metadata.interned_name(), rule)
});

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::{cluster::Object, testing::decode};

    /// Read by its names alone, such a rule would taint every device.
    #[test]
    fn a_taint_rule_that_selects_by_class_or_expression_is_set_aside() {
        let rule = |selector: Value| {
            let spec = json!({"deviceSelector": selector, "taint": {"key": "worn", "effect": "NoSchedule"}});
            decode(json!({"kind": "DeviceTaintRule", "metadata": {"name": "worn"}, "spec": spec}))
        };
        assert!(matches!(rule(json!({"pool": "n1"})), Object::DeviceTaintRule(..)));
        for selector in [
            json!({"deviceClassName": "gpu"}),
            json!({"selectors": [{"cel": {"expression": "true"}}]}),
        ] {
            assert!(matches!(rule(selector), Object::Unreadable(_)));
        }
    }
}
