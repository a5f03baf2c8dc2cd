//! Installs the manifests that the project ships, so that those are what is tested.

use std::path::Path;
use std::sync::OnceLock;

use serde_json::{Value, json};

use crate::Cluster;
use crate::support::{Json, Port, repository, wait_until};

/// The operator's ServiceAccount, as the API server names it.
pub const OPERATOR_USER: &str = "system:serviceaccount:reseat-system:reseat";

impl Cluster {
    pub fn install_crds(&self) {
        self.kubectl("apply --server-side -f")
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

    /// Adds the permissions and the admission policy of `config/components/surge` or `config/components/nomination`.
    pub fn install_component(&self, name: &str) {
        let component = repository("config/components").join(name);
        self.kubectl("apply -f").arg(component.join("rbac.yaml")).succeeds();
        self.apply(&self.kustomize(&component.join("admission")));
        self.wait_until_operator_may(match name {
            "surge" => json!({"verb": "get", "group": "apps", "resource": "replicasets"}),
            _ => json!({"verb": "patch", "group": "admissionregistration.k8s.io", "resource": "mutatingwebhookconfigurations", "name": "reseat"}),
        });
        self.wait_for_policy_on_pods(name);
    }

    /// The API server picks a policy up some time after storing it. `name` is that of a pod that is never scheduled.
    fn wait_for_policy_on_pods(&self, name: &str) {
        let path = "/api/v1/namespaces/default/pods";
        let spec = json!({"schedulerName": "none", "containers": [{"name": "probe", "image": "probe"}]});
        self.api().create(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "default", "name": name}, "spec": spec}));
        let (probe, label) = (
            format!("{path}/{name}?dryRun=All"),
            json!({"metadata": {"labels": {"probe": "probe"}}}),
        );
        wait_until("the admission policy", || {
            let answer = self.api().patch_as(OPERATOR_USER, &probe, &label);
            answer.is_err_and(|error| error.message.contains("ValidatingAdmissionPolicy"))
        });
        self.api().delete(&format!("{path}/{name}"));
    }

    /// Renders a kustomization, with its admission policies in the version that this Kubernetes serves.
    pub fn kustomize(&self, directory: &Path) -> String {
        let version = |version| format!("apiVersion: {version}\nkind: ValidatingAdmissionPolicy");
        let rendered = self.kubectl("kustomize").arg(directory).succeeds();
        rendered.replace(
            &version("admissionregistration.k8s.io/v1"),
            &version(crate::admission_policy_version()),
        )
    }

    /// The same for `config/components/interception`, which includes the one for surges.
    pub fn install_interception(&self) {
        let rendered: Vec<Value> =
            serde_saphyr::from_multiple(&self.kustomize(&repository("config/interception"))).expect("YAML");
        for object in rendered
            .iter()
            .filter(|object| object["metadata"]["name"].text().contains("intercept"))
        {
            self.api().create(object);
        }
        let configuration = json!({"verb": "patch", "group": "admissionregistration.k8s.io", "resource": "validatingwebhookconfigurations", "name": "reseat"});
        self.wait_until_operator_may(configuration);
        self.wait_for_policy_on_pods("interception");
    }

    /// The same for `config/components/replace-nodes`.
    pub fn install_replace_nodes(&self) {
        let rendered: Vec<Value> =
            serde_saphyr::from_multiple(&self.kustomize(&repository("config/replace-nodes"))).expect("YAML");
        let is_own = |object: &&Value| {
            ["placeholder", "node-groups"]
                .iter()
                .any(|word| object["metadata"]["name"].text().contains(word))
        };
        rendered
            .iter()
            .filter(is_own)
            .for_each(|object| drop(self.api().create(object)));
        self.wait_until_operator_may(json!({"verb": "create", "resource": "pods", "namespace": "reseat-system"}));
        let security = json!({"runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}});
        let spec = json!({"containers": [{"name": "probe", "image": "probe", "securityContext": security}]});
        let probe = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": spec});
        wait_until("the admission policy", || {
            let answer = (self.api_as("reseat-system/reseat")).call(
                "POST",
                "/api/v1/namespaces/reseat-system/pods?dryRun=All",
                Some(&probe),
            );
            answer.is_err_and(|error| error.message.contains("ValidatingAdmissionPolicy"))
        });
    }

    /// The API server resolves an ExternalName without kube-proxy, here to 127.0.0.1. Gives a port to listen on.
    pub fn route_webhook_service_to_loopback(&self) -> Port {
        let spec = json!({"type": "ExternalName", "externalName": "localhost", "clusterIP": null, "clusterIPs": null, "selector": null});
        self.api().patch(
            "/api/v1/namespaces/reseat-system/services/reseat-webhook",
            json!({"spec": spec}),
        );
        Port::reserve()
    }

    pub fn install_surge_and_nomination(&self) {
        self.install_component("surge");
        self.install_component("nomination");
    }

    fn wait_until_operator_may(&self, action: Value) {
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": {"user": OPERATOR_USER, "resourceAttributes": action},
        });
        wait_until("the operator's permissions", || {
            self.api().create(&review)["status"]["allowed"] == true
        });
    }
}
