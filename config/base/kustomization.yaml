# The operator, without the CRDs. docs/install.md explains the permissions.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - rbac.yaml
  - deployment.yaml
  - service.yaml
  - webhook-service.yaml
labels:
  - pairs:
      app.kubernetes.io/name: reseat
images:
  - name: reseat
    newTag: 0.3.0
