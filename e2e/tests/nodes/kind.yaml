# A cluster for `make test-nodes NODES_KUBECONFIG=...`; see docs/development.md.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
  - role: worker
    kubeadmConfigPatches:
      - |
        kind: JoinConfiguration
        nodeRegistration:
          kubeletExtraArgs:
            allowed-unsafe-sysctls: net.core.somaxconn
  - role: worker
  - role: worker
