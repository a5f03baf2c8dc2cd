//! Volumes, claims and what ties them to nodes.

use super::{Labels, NodeSelector, Pod, Sym, shared::pooled};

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
}

pooled!(Volumes);

impl Pod {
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
    /// ReadWriteOnce.
    pub single_node: bool,
    pub deleting: bool,
}

/// A PersistentVolume.
#[derive(Clone, Debug, PartialEq)]
pub struct Volume {
    /// Its zone and region labels.
    pub topology: Labels,
    pub affinity: Option<Box<NodeSelector>>,
    pub driver: Option<Sym>,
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
