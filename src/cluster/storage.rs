//! Volumes, claims and what ties them to nodes.

use super::{Labels, NodeSelector, Pod, Rule, Selector, Sym, Version, shared::pooled};

/// The volumes of a pod that affect whether and where it can move.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Volumes {
    /// The names of its PersistentVolumeClaims.
    pub claims: Box<[Sym]>,
    /// The names of its generic ephemeral volumes.
    pub ephemeral: Box<[Sym]>,
    /// Its hostPath and emptyDir volumes, by name.
    pub local: Box<[(Sym, LocalKind)]>,
    pub disks: Box<[InlineDisk]>,
    /// The disks that it names directly and that take an attachment slot, each with its ID.
    pub in_tree: Box<[(InTreePlugin, Sym)]>,
}

pooled!(Volumes);

impl Pod {
    /// Whether it has a volume that may rule out a node.
    pub fn has_placed_volumes(&self) -> bool {
        let own = &self.volumes;
        !(own.claims.is_empty() && own.ephemeral.is_empty() && own.disks.is_empty() && own.in_tree.is_empty())
    }

    /// The name of the claim that is made for one of its ephemeral volumes.
    pub fn ephemeral_claim(&self, volume: &Sym) -> Sym {
        format!("{}-{volume}", self.name).as_str().into()
    }

    /// The names of all its claims, those of ephemeral volumes last.
    pub fn claim_names(&self) -> impl Iterator<Item = Sym> {
        let ephemeral = self.volumes.ephemeral.iter().map(|volume| self.ephemeral_claim(volume));
        self.volumes.claims.iter().cloned().chain(ephemeral)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LocalKind {
    HostPath,
    DiskEmptyDir,
    MemoryEmptyDir,
}

/// A network disk that a pod names directly. Two pods on one node can share it only if both just read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InlineDisk {
    pub id: Sym,
    pub shareable: bool,
}

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    /// The PersistentVolume that it is bound to.
    pub volume: Option<Sym>,
    pub class: Option<Sym>,
    pub bytes: i64,
    /// ReadWriteOncePod.
    pub exclusive: bool,
    /// ReadWriteOnce, and not also ReadWriteMany.
    pub single_node: bool,
    pub deleting: bool,
}

/// A PersistentVolume.
#[derive(Clone, Debug, PartialEq)]
pub struct Volume {
    /// Its zone and region labels.
    pub topology: Labels,
    pub affinity: Option<Box<NodeSelector>>,
    pub driver: Option<SlotDriver>,
    pub class: Option<Sym>,
    pub bytes: i64,
    /// Whether no claim has it yet.
    pub available: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StorageClass {
    pub provisioner: Sym,
    /// WaitForFirstConsumer: a claim is bound only once its pod has a node.
    pub waits_for_pod: bool,
    /// Where it can provision volumes. None: anywhere.
    pub topologies: Option<NodeSelector>,
}

/// A VolumeAttachment.
#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    pub node: Sym,
    pub driver: Sym,
    pub volume: Option<Sym>,
}

/// The driver whose attachment slots a volume uses.
#[derive(Clone, Debug, PartialEq)]
pub enum SlotDriver {
    Csi(Sym),
    InTree(InTreePlugin),
}

/// A built-in kind of volume that a CSI driver has taken over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InTreePlugin {
    Ebs,
    GcePd,
    AzureDisk,
    Cinder,
    Portworx,
}

impl InTreePlugin {
    pub const ALL: [Self; 5] = [Self::Ebs, Self::GcePd, Self::AzureDisk, Self::Cinder, Self::Portworx];

    /// Its name as a provisioner.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ebs => "kubernetes.io/aws-ebs",
            Self::GcePd => "kubernetes.io/gce-pd",
            Self::AzureDisk => "kubernetes.io/azure-disk",
            Self::Cinder => "kubernetes.io/cinder",
            Self::Portworx => "kubernetes.io/portworx-volume",
        }
    }

    fn csi_driver(self) -> &'static str {
        match self {
            Self::Ebs => "ebs.csi.aws.com",
            Self::GcePd => "pd.csi.storage.gke.io",
            Self::AzureDisk => "disk.csi.azure.com",
            Self::Cinder => "cinder.csi.openstack.org",
            Self::Portworx => "pxd.portworx.com",
        }
    }
}

impl SlotDriver {
    pub fn of_provisioner(name: &Sym) -> Self {
        let plugin = InTreePlugin::ALL.into_iter().find(|plugin| name == plugin.name());
        plugin.map_or_else(|| Self::Csi(name.clone()), Self::InTree)
    }

    /// The CSI driver's name. None if the scheduler does not count such a volume on this node.
    pub fn name_on(&self, node: Option<&CsiNode>, version: Version) -> Option<Sym> {
        let counts_portworx = || {
            version.has(Rule::PortworxIsAlwaysMigrated)
                || (version.has(Rule::PortworxTakesSlots) && node.is_some_and(|node| node.has_migrated_portworx))
        };
        match self {
            Self::Csi(name) => Some(name.clone()),
            Self::InTree(InTreePlugin::Portworx) if !counts_portworx() => None,
            Self::InTree(plugin) => node.map(|_| plugin.csi_driver().into()),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct CsiNode {
    /// Each installed driver, with how many of its volumes the node can attach if there is a limit.
    pub drivers: Vec<(Sym, Option<usize>)>,
    pub has_migrated_portworx: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CsiDriver {
    /// Whether it publishes CSIStorageCapacities, which the scheduler then requires.
    pub reports_capacity: bool,
    /// `preventPodSchedulingIfMissing`.
    pub is_required_on_node: bool,
}

/// A CSIStorageCapacity.
#[derive(Clone, Debug, PartialEq)]
pub struct StorageCapacity {
    pub class: Sym,
    /// None selects no node.
    pub nodes: Option<Selector>,
    pub bytes: Option<i64>,
    pub largest_volume: Option<i64>,
}
