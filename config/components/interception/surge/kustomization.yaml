apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
components:
  - ../../surge
nameSuffix: -interception
# An older kustomize renames a policy but not its binding's reference, which would leave the policy without effect.
patches:
  - target: {kind: ValidatingAdmissionPolicyBinding}
    patch: '[{"op": "replace", "path": "/spec/policyName", "value": "reseat-pods-surge-interception"}]'
