//! Images from local files, as OCI archives, so that no registry and no builder is needed.
//!
//! reseat's has the Dockerfile's paths, user and command, with this machine's C library in place of the base image.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use reseat_e2e::*;
use tempfile::TempDir;

pub struct Image {
    pub repository: String,
    /// Follows from the content, so that a cluster never runs the image of an earlier build.
    pub tag: String,
    pub archive: PathBuf,
}

impl Image {
    /// With the path, user and command that the Dockerfile gives.
    pub fn of_reseat(folder: &Path) -> Self {
        let dockerfile = fs::read_to_string(repository("Dockerfile")).expect("the Dockerfile");
        let instruction = |name: &str| {
            let found = dockerfile.lines().rev().find_map(|line| line.strip_prefix(name));
            found.unwrap_or_else(|| panic!("the Dockerfile has no {name}")).trim()
        };
        let config = json!({
            "User": instruction("USER "),
            "Entrypoint": yaml(instruction("ENTRYPOINT ")),
            "Cmd": yaml(instruction("CMD ")),
        });
        Self::assemble(folder, "reseat", &reseat_binary(), &config)
    }

    /// The servers and clients. Without arguments it serves as the nodes' pause image.
    pub fn of_traffic(folder: &Path) -> Self {
        let config = json!({"User": "65532:65532", "Entrypoint": ["/traffic"], "Cmd": ["pause"]});
        Self::assemble(folder, "traffic", Path::new(env!("CARGO_BIN_EXE_traffic")), &config)
    }

    pub fn name(&self) -> String {
        format!("{}:{}", self.repository, self.tag)
    }

    fn assemble(folder: &Path, name: &str, binary: &Path, config: &Value) -> Self {
        let root = root_file_system(binary, config["Entrypoint"][0].text());
        let layout = Layout::new();
        let layer = layout.add("layer.v1.tar", |path| pack(root.path(), path));
        let config = json!({
            "os": "linux",
            "architecture": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
            "config": config,
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
        });
        let config = layout.add("config.v1+json", |path| write(path, &config));
        let manifest = json!({"schemaVersion": 2, "config": config, "layers": [layer]});
        let mut manifest = layout.add("manifest.v1+json", |path| write(path, &manifest));

        let image = Self {
            repository: format!("registry.example/{name}"),
            tag: manifest["digest"].text()["sha256:".len()..][..12].to_owned(),
            archive: folder.join(format!("{name}.tar")),
        };
        manifest["annotations"] = json!({"io.containerd.image.name": image.name()});
        let top = layout.0.path();
        write(
            &top.join("index.json"),
            &json!({"schemaVersion": 2, "manifests": [manifest]}),
        );
        write(&top.join("oci-layout"), &json!({"imageLayoutVersion": "1.0.0"}));
        pack(top, &image.archive);
        image
    }
}

/// The binary, with what a distroless base would bring: the C libraries and the CA certificates.
fn root_file_system(binary: &Path, entrypoint: &str) -> TempDir {
    let root = TempDir::new().expect("a temporary directory");
    fs::set_permissions(root.path(), fs::Permissions::from_mode(0o755)).expect("a directory of our own");
    let linked = Invocation::new("ldd").arg(binary).env("LD_LIBRARY_PATH", "").succeeds();
    let libraries = linked.split_whitespace().filter(|word| word.starts_with('/'));
    let base = libraries.chain(["/etc/ssl/certs/ca-certificates.crt"]);
    for (source, path) in base.map(|path| (Path::new(path), path)).chain([(binary, entrypoint)]) {
        let target = root.path().join(path.trim_start_matches('/'));
        Invocation::new("install").arg("-D").arg(source).arg(target).succeeds();
    }
    root
}

/// A directory in the OCI image layout.
struct Layout(TempDir);

impl Layout {
    fn new() -> Self {
        let directory = TempDir::new().expect("a temporary directory");
        fs::create_dir_all(directory.path().join("blobs/sha256")).expect("a directory of our own");
        Self(directory)
    }

    /// Stores the file that `create` writes, and gives its descriptor.
    fn add(&self, media_type: &str, create: impl FnOnce(&Path)) -> Value {
        let file = self.0.path().join("new");
        create(&file);
        let size = fs::metadata(&file).expect("the new blob").len();
        let output = Invocation::new("sha256sum").arg(&file).succeeds();
        let sum = &output[..64];
        fs::rename(&file, self.0.path().join("blobs/sha256").join(sum)).expect("a directory of our own");
        json!({
            "mediaType": format!("application/vnd.oci.image.{media_type}"),
            "digest": format!("sha256:{sum}"),
            "size": size,
        })
    }
}

fn write(path: &Path, content: &Value) {
    fs::write(path, content.to_string()).expect("room for an image");
}

fn pack(directory: &Path, archive: &Path) {
    let tar = Invocation::new("tar").words("--create --owner=0 --group=0 --mtime=@0 --sort=name --file");
    tar.arg(archive).arg(".").directory(directory).succeeds();
}
