//! The Helm chart.

mod release;
mod rendering;
mod uninstall;

const CHART: &str = "config/helm/reseat";

/// Changes every name, and turns on all that has one.
const RENAMED: &str = "
nameOverride: mover
fullnameOverride: acme
serviceAccount: {name: robot, annotations: {example.com/role: descheduler}}
commonLabels: {team: platform}
onlyNamespaces: [shop]
steering: true
surge: true
nomination: true
prometheusTokenSecrets: [{namespace: shop, name: token}]
monitoring: {dashboard: true}
podDisruptionBudget: {enabled: true}
extraArgs: [--request-timeout=50s]
tolerations: [operator: Exists]
env: [{name: RUST_LOG, value: debug}]
extraObjects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ include \"reseat.fullname\" . }}-notes'}}
";
