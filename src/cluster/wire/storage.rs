//! Claims, volumes and the kinds of `storage.k8s.io`, in their JSON form.

use super::{Metadata, Present, Wire, impl_wire, is_unset, non_empty, or_default, pod::Requirements, wire};
use crate::cluster::{
    self, Amount, Kind, NodeSelector, NodeTerm, Object, Operator, Requirement, Resources, Selector, Sym,
    storage::{self, InTreePlugin, SlotDriver},
};

wire! {
    pub struct Claim {
        metadata: Metadata,
        spec: ClaimSpec,
    }

    struct ClaimSpec {
        volume_name: Option<Sym>,
        storage_class_name: Option<Sym>,
        access_modes: Vec<Sym>,
        resources: Requirements,
    }

    pub struct Volume {
        metadata: Metadata,
        spec: VolumeSpec,
    }

    struct VolumeSpec {
        node_affinity: VolumeAffinity,
        csi: Option<Csi>,
        aws_elastic_block_store: Option<Present>,
        gce_persistent_disk: Option<Present>,
        azure_disk: Option<Present>,
        cinder: Option<Present>,
        portworx_volume: Option<Present>,
        storage_class_name: Option<Sym>,
        capacity: Resources,
        claim_ref: Option<Present>,
    }

    struct VolumeAffinity {
        required: Option<Box<NodeSelector>>,
    }

    struct Csi {
        driver: Sym,
    }

    pub struct StorageClass {
        metadata: Metadata,
        provisioner: Sym,
        volume_binding_mode: Sym,
        allowed_topologies: Vec<Topology>,
    }

    struct Topology {
        match_label_expressions: Vec<Requirement>,
    }

    pub struct CsiNode {
        metadata: Metadata,
        spec: CsiNodeSpec,
    }

    struct CsiNodeSpec {
        drivers: Vec<Driver>,
    }

    struct Driver {
        name: Sym,
        allocatable: DriverLimit,
    }

    struct DriverLimit {
        count: Option<u32>,
    }

    pub struct CsiDriver {
        metadata: Metadata,
        spec: CsiDriverSpec,
    }

    struct CsiDriverSpec {
        storage_capacity: bool,
        prevent_pod_scheduling_if_missing: bool,
    }

    pub struct StorageCapacity {
        metadata: Metadata,
        storage_class_name: Sym,
        node_topology: Option<Selector>,
        capacity: Option<Amount>,
        maximum_volume_size: Option<Amount>,
    }

    pub struct Attachment {
        metadata: Metadata,
        spec: AttachmentSpec,
    }

    struct AttachmentSpec {
        attacher: Sym,
        node_name: Sym,
        source: AttachmentSource,
    }

    struct AttachmentSource {
        persistent_volume_name: Option<Sym>,
    }
}

impl VolumeSpec {
    fn driver(&self) -> Option<SlotDriver> {
        let in_tree = [
            &self.aws_elastic_block_store,
            &self.gce_persistent_disk,
            &self.azure_disk,
            &self.cinder,
            &self.portworx_volume,
        ];
        let plugin = InTreePlugin::ALL
            .into_iter()
            .zip(in_tree)
            .find(|(_, source)| source.is_some());
        let csi = self.csi.as_ref().map(|csi| SlotDriver::Csi(csi.driver.clone()));
        csi.or(plugin.map(|(plugin, _)| SlotDriver::InTree(plugin)))
    }
}

impl_wire!(CsiNode, |this| {
    let drivers = this.spec.drivers.into_iter();
    let migrated = this.metadata.annotations.migrated_plugins.as_ref();
    let node = storage::CsiNode {
        drivers: (drivers.map(|driver| (driver.name, driver.allocatable.count.map(|count| count as usize)))).collect(),
        has_migrated_portworx: migrated
            .is_some_and(|plugins| plugins.split(',').any(|name| name == InTreePlugin::Portworx.name())),
    };
    Object::CsiNode(this.metadata.interned_name(), node)
});

impl_wire!(CsiDriver, |this| {
    let driver = storage::CsiDriver {
        reports_capacity: this.spec.storage_capacity,
        is_required_on_node: this.spec.prevent_pod_scheduling_if_missing,
    };
    Object::CsiDriver(this.metadata.interned_name(), driver)
});

impl_wire!(StorageCapacity, |this| {
    let capacity = storage::StorageCapacity {
        class: this.storage_class_name,
        nodes: this.node_topology,
        bytes: this.capacity.map(|amount| amount.0),
        largest_volume: this.maximum_volume_size.or(this.capacity).map(|amount| amount.0),
    };
    Object::StorageCapacity(
        this.metadata.namespace_or_default(),
        this.metadata.interned_name(),
        capacity,
    )
});

impl_wire!(Claim, |this| {
    let allows = |wanted: &str| this.spec.access_modes.iter().any(|mode| mode == wanted);
    let claim = cluster::Claim {
        volume: non_empty(this.spec.volume_name),
        class: non_empty(this.spec.storage_class_name),
        bytes: this.spec.resources.requests.get(&"storage".into()),
        exclusive: allows("ReadWriteOncePod"),
        single_node: allows("ReadWriteOnce") && !allows("ReadWriteMany"),
        deleting: this.metadata.deletion_timestamp.is_some(),
    };
    Object::Claim(
        this.metadata.namespace_or_default(),
        this.metadata.interned_name(),
        claim,
    )
});

impl_wire!(Volume, |this| {
    let places = |key: &Sym| {
        let name = key
            .strip_prefix("topology.kubernetes.io/")
            .or(key.strip_prefix("failure-domain.beta.kubernetes.io/"));
        matches!(name, Some("zone" | "region"))
    };
    let volume = cluster::Volume {
        driver: this.spec.driver(),
        topology: this
            .metadata
            .labels
            .iter()
            .filter(|(key, _)| places(key))
            .cloned()
            .collect(),
        affinity: this.spec.node_affinity.required,
        class: non_empty(this.spec.storage_class_name),
        bytes: this.spec.capacity.get(&"storage".into()),
        available: this.spec.claim_ref.is_none(),
    };
    Object::Volume(this.metadata.interned_name(), volume)
});

impl_wire!(StorageClass, |this| {
    let listed = |requirement| Requirement {
        operator: Operator::In,
        ..requirement
    };
    let terms = this.allowed_topologies.into_iter().map(|topology| NodeTerm {
        match_expressions: topology.match_label_expressions.into_iter().map(listed).collect(),
        match_fields: Vec::new(),
    });
    let topologies = NodeSelector {
        node_selector_terms: terms.collect(),
    };
    let class = storage::StorageClass {
        provisioner: this.provisioner,
        waits_for_pod: this.volume_binding_mode == "WaitForFirstConsumer",
        topologies: Some(topologies).filter(|selector| !selector.node_selector_terms.is_empty()),
    };
    Object::StorageClass(this.metadata.interned_name(), class)
});

impl_wire!(Attachment, |this| {
    let AttachmentSpec {
        attacher,
        node_name,
        source,
    } = this.spec;
    let attachment = storage::Attachment {
        node: node_name,
        driver: attacher,
        volume: source.persistent_volume_name,
    };
    Object::Attachment(this.metadata.interned_name(), attachment)
});
