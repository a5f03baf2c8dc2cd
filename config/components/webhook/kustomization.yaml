# Has the operator serve its webhooks. The components nomination and interception both include it, so the flags may
# come twice, which the operator allows.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: reseat}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--webhook-listen=0.0.0.0:9443"}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --webhook-service=reseat-webhook}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --webhook-peer-ip=$(POD_IP)}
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
                ports:
                  - {name: http, containerPort: 8080}
                  - {name: webhook, containerPort: 9443}
