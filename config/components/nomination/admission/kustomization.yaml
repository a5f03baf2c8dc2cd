apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../admission
  - webhook.yaml
nameSuffix: -nomination
# An older kustomize renames a policy but not its binding's reference, which would leave the policy without effect.
patches:
  - target: {kind: ValidatingAdmissionPolicyBinding, name: reseat-pods}
    patch: '[{"op": "replace", "path": "/spec/policyName", "value": "reseat-pods-nomination"}]'
  - target: {kind: ValidatingAdmissionPolicyBinding, name: reseat-webhook}
    patch: '[{"op": "replace", "path": "/spec/policyName", "value": "reseat-webhook-nomination"}]'
