//! Takes an API server back to the objects that it had before a test.
//!
//! The objects are changed in etcd, where no finalizer, webhook or admission policy can stand in the way.

use std::collections::BTreeMap;

use serde_json::json;

use super::etcd::{Change, Entry, Etcd};
use super::{Api, admission_policy_version, path_of};
use crate::support::wait_until;

/// What a test may change and still leave its API server to the next, as folders of etcd under each API's path. Of
/// these, the API server keeps nothing but what its watches tell it. That is not so for quotas, Services or CRDs.
const RESETTABLE: &[(&str, &str)] = &[
    (
        "api/v1",
        "configmaps events minions namespaces persistentvolumeclaims persistentvolumes pods secrets serviceaccounts",
    ),
    (
        "apis/apps/v1",
        "controllerrevisions daemonsets deployments replicasets statefulsets",
    ),
    ("apis/batch/v1", "cronjobs jobs"),
    ("apis/coordination.k8s.io/v1", "leases"),
    ("apis/policy/v1", "poddisruptionbudgets"),
    (
        "apis/rbac.authorization.k8s.io/v1",
        "clusterrolebindings clusterroles rolebindings roles",
    ),
    ("apis/scheduling.k8s.io/v1", "priorityclasses"),
    ("apis/storage.k8s.io/v1", "csidrivers csinodes storageclasses"),
    (
        "apis/reseat.dev/v1alpha1",
        "clusterdeschedulingpolicies clusterdeschedulingruns deschedulingpolicies deschedulingruns",
    ),
    (
        "apis/admissionregistration.k8s.io/v1",
        "mutatingwebhookconfigurations validatingadmissionpolicies validatingadmissionpolicybindings \
         validatingwebhookconfigurations",
    ),
];

/// The API server renews its own Lease.
const OWN_LEASE: &str = "/registry/leases/kube-system/apiserver-";

/// The contents of etcd that each test starts with.
pub struct Baseline(BTreeMap<String, Entry>);

impl Baseline {
    pub fn record(etcd: &Etcd) -> Self {
        Self(etcd.entries(false))
    }

    /// False if the test has changed something that cannot be reset. No client may still be writing.
    pub fn restore(&mut self, etcd: &Etcd, api: &Api) -> bool {
        let Some(changes) = self.changes_by_collection(etcd) else {
            return false;
        };
        let had_policies = changes
            .keys()
            .any(|path| path.ends_with("/validatingadmissionpolicies"));
        for (collection, changes) in changes {
            let revision = etcd.write(changes.iter().cloned());
            for (key, _) in &changes {
                self.0.entry(key.clone()).and_modify(|entry| entry.revision = revision);
            }
            // Controllers list from the API server's cache, and this is answered only once that has caught up.
            let list = format!("{collection}?resourceVersion={revision}&resourceVersionMatch=NotOlderThan");
            wait_until("the API server's cache to be reset", || api.find(&list).is_some());
        }
        wait_until_webhooks_are_forgotten(api);
        if had_policies {
            wait_until_policies_are_forgotten(api);
        }
        // A request of a killed client may have arrived late.
        self.changes_by_collection(etcd).is_some_and(|left| left.is_empty())
    }

    fn changes_by_collection(&self, etcd: &Etcd) -> Option<BTreeMap<String, Vec<Change>>> {
        let present = etcd.entries(true);
        let added = present.keys().filter(|key| !self.0.contains_key(*key));
        let altered = (self.0.iter())
            .filter(|(key, before)| present.get(*key).is_none_or(|now| now.revision > before.revision))
            .map(|(key, before)| (key.clone(), Some(before.value.clone())));
        let mut changes = BTreeMap::<String, Vec<Change>>::new();
        for change in added.map(|key| (key.clone(), None)).chain(altered) {
            if !change.0.starts_with(OWN_LEASE) {
                changes.entry(collection_of_key(&change.0)?).or_default().push(change);
            }
        }
        Some(changes)
    }
}

/// The API path of the collection that holds this key, if it is resettable.
fn collection_of_key(key: &str) -> Option<String> {
    let path = key.trim_start_matches("/registry/").trim_start_matches("reseat.dev/");
    let (folder, _) = path.split_once('/')?;
    let has_folder = |(_, folders): &&(&str, &str)| folders.split(' ').any(|known| known == folder);
    let (api, _) = RESETTABLE.iter().find(has_folder)?;
    Some(match folder {
        "minions" => "/api/v1/nodes".to_owned(),
        _ if folder.starts_with("validatingadmissionpolic") => format!("/apis/{}/{folder}", admission_policy_version()),
        _ => format!("/{api}/{folder}"),
    })
}

/// The webhooks' servers have ended, so one that is still called refuses the pod.
fn wait_until_webhooks_are_forgotten(api: &Api) {
    let pod = json!({"metadata": {"name": "probe"}, "spec": {"containers": [{"name": "probe", "image": "probe"}]}});
    wait_until("the webhooks to be out of force", || {
        (api.call("POST", "/api/v1/namespaces/default/pods?dryRun=All", Some(&pod))).is_ok()
    });
}

/// The API server compiles its policies once a second. When it enforces a new one, it has dropped those deleted before.
fn wait_until_policies_are_forgotten(api: &Api) {
    let name = format!("probe-{:08x}", rand::random::<u32>());
    let rule = json!({
        "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"],
        "resourceNames": [name],
    });
    let created = [
        (
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]}),
        ),
        (
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": name, "validationActions": ["Deny"]}),
        ),
    ]
    .map(|(kind, spec)| {
        api.create(
            &json!({"apiVersion": admission_policy_version(), "kind": kind, "metadata": {"name": name}, "spec": spec}),
        )
    });
    let probe = json!({"metadata": {"name": name}});
    wait_until("the admission policies to be out of force", || {
        let answer = api.call("POST", "/api/v1/namespaces/default/configmaps?dryRun=All", Some(&probe));
        answer.is_err_and(|error| error.message.contains("ValidatingAdmissionPolicy"))
    });
    created.iter().for_each(|object| api.delete(&path_of(object)));
}
