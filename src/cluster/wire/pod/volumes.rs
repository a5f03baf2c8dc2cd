//! A pod's volumes.

use crate::cluster::{
    LocalKind, Sym,
    storage::{InTreePlugin, InlineDisk, Volumes},
    wire::{Present, is_unset, message, or_default},
};

message! {
    pub struct Volume {
        name: Box<str> = 1,
    } + inline 2 {
        persistent_volume_claim: Option<ClaimSource> = 10,
        ephemeral: Option<Present> = 29,
        host_path: Option<Present> = 1,
        empty_dir: Option<EmptyDir> = 2,
        pub image: Option<ImageSource> = 30,
        aws_elastic_block_store: Option<DiskWithId> = 4,
        gce_persistent_disk: Option<GceDisk> = 3,
        azure_disk: Option<AzureDisk> = 22,
        cinder: Option<DiskWithId> = 13,
        portworx_volume: Option<DiskWithId> = 24,
        iscsi: Option<IscsiDisk> = 8,
        rbd: Option<RbdImage> = 11,
    }

    pub struct ImageSource {
        pub reference: Sym = 1,
    }

    struct ClaimSource {
        claim_name: Sym = 1,
    }

    struct EmptyDir {
        medium: Option<Sym> = 1,
    }

    struct DiskWithId {
        #[serde(rename = "volumeID")]
        volume_id: Option<Sym> = 1,
    }

    struct GceDisk {
        pd_name: Option<Sym> = 1,
        read_only: bool = 4,
    }

    struct AzureDisk {
        #[serde(rename = "diskURI")]
        disk_uri: Option<Sym> = 2,
    }

    struct IscsiDisk {
        iqn: Option<Sym> = 2,
        read_only: bool = 6,
    }

    struct RbdImage {
        image: Option<Sym> = 2,
        read_only: bool = 8,
    }
}

pub fn of(volumes: &[Volume]) -> Volumes {
    let mut in_tree = Vec::new();
    let (mut claims, mut ephemeral, mut local, mut disks) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for volume in volumes {
        let name = || Sym::from(&*volume.name);
        claims.extend(
            volume
                .persistent_volume_claim
                .as_ref()
                .map(|source| source.claim_name.clone()),
        );
        ephemeral.extend(volume.ephemeral.as_ref().map(|_| name()));
        local.extend(volume.host_path.as_ref().map(|_| (name(), LocalKind::HostPath)));
        local.extend(volume.empty_dir.as_ref().map(|dir| match &dir.medium {
            Some(medium) if !medium.is_empty() => (name(), LocalKind::MemoryEmptyDir),
            _ => (name(), LocalKind::DiskEmptyDir),
        }));
        let aws = volume.aws_elastic_block_store.as_ref();
        let gce = volume.gce_persistent_disk.as_ref();
        let inline = [
            aws.map(|disk| (&disk.volume_id, false)),
            gce.map(|disk| (&disk.pd_name, disk.read_only)),
            volume.iscsi.as_ref().map(|disk| (&disk.iqn, disk.read_only)),
            volume.rbd.as_ref().map(|disk| (&disk.image, disk.read_only)),
        ];
        disks.extend(
            inline
                .into_iter()
                .flatten()
                .filter_map(|(id, shareable)| id.clone().map(|id| InlineDisk { id, shareable })),
        );
        let migrated = [
            aws.map(|disk| &disk.volume_id),
            gce.map(|disk| &disk.pd_name),
            volume.azure_disk.as_ref().map(|disk| &disk.disk_uri),
            volume.cinder.as_ref().map(|disk| &disk.volume_id),
            volume.portworx_volume.as_ref().map(|disk| &disk.volume_id),
        ];
        let migrated = InTreePlugin::ALL.into_iter().zip(migrated);
        in_tree.extend(migrated.filter_map(|(plugin, id)| Some((plugin, id?.clone()?))));
    }
    Volumes {
        claims: claims.into(),
        ephemeral: ephemeral.into(),
        local: local.into(),
        disks: disks.into(),
        in_tree: in_tree.into(),
    }
}
