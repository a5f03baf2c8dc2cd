# Whoever may create a pod could otherwise run any code on any node, with any account and Secret of the namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: reseat-placeholders
  labels:
    app.kubernetes.io/name: reseat
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE, DELETE]
  matchConditions:
    - name: by-reseat
      expression: request.userInfo.username == 'system:serviceaccount:reseat-system:reseat'
  variables:
    # As a plain map, so that every field is checked, also those that a later Kubernetes adds.
    - name: pod
      expression: "request.operation == 'DELETE' ? dyn(oldObject) : dyn(object)"
    - name: isDeletion
      expression: request.operation == 'DELETE'
    - name: container
      expression: variables.pod.spec.containers[0]
  validations:
    - message: reseat may create and delete only its placeholders, in its own namespace
      expression: |
        request.namespace == 'reseat-system' &&
        variables.pod.metadata.name.startsWith('reseat-placeholder-') &&
        'reseat.dev/placeholder' in variables.pod.metadata.?labels.orValue({})
    # With another label, it could receive a Service's requests. Kubernetes copies the topology labels from the node.
    - message: a placeholder has only its own label and annotations, and no owner or finalizer
      expression: |
        variables.isDeletion || (
          !has(variables.pod.metadata.ownerReferences) && !has(variables.pod.metadata.finalizers) &&
          variables.pod.metadata.labels.all(key, key == 'reseat.dev/placeholder' || key.startsWith('topology.kubernetes.io/')) &&
          variables.pod.metadata.?annotations.orValue({}).all(key, key in [
            'karpenter.sh/do-not-disrupt', 'cluster-autoscaler.kubernetes.io/safe-to-evict', 'kubernetes.io/limit-ranger',
            'openshift.io/scc', 'security.openshift.io/validated-scc-subject-type', 'seccomp.security.alpha.kubernetes.io/pod'
          ])
        )
    - message: a placeholder has no token, no volume and no access to its host
      expression: |
        variables.isDeletion || (
          variables.pod.spec.all(field, field in [
            'activeDeadlineSeconds', 'affinity', 'automountServiceAccountToken', 'containers', 'dnsPolicy',
            'enableServiceLinks', 'imagePullSecrets', 'nodeName', 'nodeSelector', 'preemptionPolicy', 'priority',
            'priorityClassName', 'restartPolicy', 'schedulerName', 'securityContext', 'serviceAccount',
            'serviceAccountName', 'terminationGracePeriodSeconds', 'tolerations'
          ]) &&
          variables.pod.spec.?automountServiceAccountToken.orValue(true) == false &&
          variables.pod.spec.?serviceAccountName.orValue('default') == 'default' &&
          variables.pod.spec.securityContext.?runAsNonRoot.orValue(false) == true &&
          variables.pod.spec.securityContext.all(field, field in ['runAsNonRoot', 'seccompProfile', 'fsGroup', 'seLinuxOptions'])
        )
    - message: a placeholder runs only the pause image, without privileges
      expression: |
        variables.isDeletion || (
          size(variables.pod.spec.containers) == 1 &&
          variables.container.image == 'registry.k8s.io/pause:3.10' &&
          variables.container.all(field, field in [
            'name', 'image', 'imagePullPolicy', 'resources', 'securityContext', 'terminationMessagePath',
            'terminationMessagePolicy'
          ]) &&
          variables.container.securityContext.all(field, field in [
            'allowPrivilegeEscalation', 'capabilities', 'readOnlyRootFilesystem', 'runAsUser'
          ]) &&
          variables.container.securityContext.allowPrivilegeEscalation == false &&
          variables.container.securityContext.capabilities == {'drop': ['ALL']}
        )
    - message: a placeholder has a deadline, and neither preempts nor repels other pods
      expression: |
        variables.isDeletion || (
          has(variables.pod.spec.activeDeadlineSeconds) &&
          variables.pod.spec.?priorityClassName.orValue('') == 'reseat-placeholder' &&
          variables.pod.spec.?affinity.orValue({}).all(kind, kind == 'nodeAffinity')
        )
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: reseat-placeholders
  labels:
    app.kubernetes.io/name: reseat
spec:
  policyName: reseat-placeholders
  validationActions: [Deny]
