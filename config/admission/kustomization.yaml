# Both components include this, each under a name of its own. It needs Kubernetes 1.30.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - pods.yaml
