# Lets policies use `placement.steering: Nominate`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - service.yaml
  - admission
patches:
  - target: {kind: Deployment, name: reseat}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--webhook-listen=0.0.0.0:9443"}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --webhook-service=reseat-webhook}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --webhook-peer-ip=$(POD_IP)}
      - {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: webhook, containerPort: 9443}}
  - target: {kind: Deployment, name: reseat}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: reseat}
      spec:
        template:
          spec:
            containers:
              - name: reseat
                env:
                  - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
