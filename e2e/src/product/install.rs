//! Installs the manifests that the project ships, so that those are what is tested.

use std::sync::OnceLock;

use serde_json::{Value, json};

use crate::Cluster;
use crate::support::{Json, repository, wait_until};

impl Cluster {
    pub fn install_crds(&self) {
        self.kubectl("apply --server-side --validate=false -f")
            .arg(repository("crds"))
            .succeeds();
        wait_until("the CRDs to be served", || {
            let served = self.api().find("/apis/reseat.dev/v1alpha1").unwrap_or_default();
            served["resources"]
                .items_or_empty()
                .iter()
                .filter(|resource| !resource["name"].text().contains('/'))
                .count()
                == 4
        });
    }

    /// All of `config/base` but the Deployment, whose pod would be load on the scenario's nodes.
    pub fn install_permissions(&self) {
        static BASE: OnceLock<Vec<Value>> = OnceLock::new();
        let base = BASE.get_or_init(|| {
            let rendered = self.kubectl("kustomize").arg(repository("config/base")).succeeds();
            serde_saphyr::from_multiple(&rendered).expect("kustomize prints YAML")
        });
        for object in base.iter().filter(|object| object["kind"] != "Deployment") {
            if object["kind"] != "CustomResourceDefinition" {
                self.api().create(object);
            }
        }
        self.wait_until_operator_may(json!({"verb": "list", "resource": "nodes"}));
    }

    /// Grants the optional permission to taint nodes.
    pub fn install_steering(&self) {
        self.kubectl("apply -f")
            .arg(repository("config/steering/rbac.yaml"))
            .succeeds();
        self.wait_until_operator_may(json!({"verb": "patch", "resource": "nodes"}));
    }

    fn wait_until_operator_may(&self, action: Value) {
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": {"user": "system:serviceaccount:reseat-system:reseat", "resourceAttributes": action},
        });
        wait_until("the operator's permissions", || {
            self.api().create(&review)["status"]["allowed"] == true
        });
    }
}
