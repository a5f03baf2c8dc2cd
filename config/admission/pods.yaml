# RBAC cannot narrow a patch to some fields. This confines the operator's patches to what a move needs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: reseat-pods
  labels:
    app.kubernetes.io/name: reseat
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods, pods/status]
        operations: [UPDATE, DELETE]
  matchConditions:
    - name: by-reseat
      expression: request.userInfo.username == 'system:serviceaccount:reseat-system:reseat'
  variables:
    # As plain maps, so that every field is compared, also those that a later Kubernetes adds.
    - name: old
      expression: dyn(oldObject)
    - name: new
      expression: "request.operation == 'DELETE' ? dyn(oldObject) : dyn(object)"
    # Each before and after the change.
    - name: parts
      expression: |
        {
          'metadata': [variables.old.metadata, variables.new.metadata],
          'labels': [variables.old.metadata.?labels.orValue({}), variables.new.metadata.?labels.orValue({})],
          'annotations': [variables.old.metadata.?annotations.orValue({}), variables.new.metadata.?annotations.orValue({})],
          'spec': [variables.old.spec, variables.new.spec],
          'status': [variables.old.status, variables.new.status]
        }
    - name: mayChange
      expression: |
        {
          'metadata': ['labels', 'annotations', 'ownerReferences', 'managedFields', 'generation', 'resourceVersion'],
          'labels': ['reseat.dev/released', 'reseat.dev/surplus', 'reseat.dev/nominated'],
          'annotations': [
            'reseat.dev/former-owner', 'reseat.dev/ready-pods', 'reseat.dev/claimed-by', 'reseat.dev/claimed-until',
            'reseat.dev/evicting-until', 'reseat.dev/former-deletion-cost', 'controller.kubernetes.io/pod-deletion-cost',
            'reseat.dev/former-do-not-disrupt', 'karpenter.sh/do-not-disrupt'
          ],
          'spec': ['schedulingGates'],
          'status': ['nominatedNodeName']
        }
    # OpenShift's admission rewrites these whenever a pod is updated, except through its status, and the result looks
    # like part of reseat's patch. Only a pod that OpenShift admitted has the first, which reseat cannot add or remove.
    - name: rewrittenByOpenShift
      expression: |
        request.?subResource.orValue('') == '' &&
        variables.parts['annotations'].all(annotations, 'openshift.io/scc' in annotations)
          ? ['openshift.io/scc', 'security.openshift.io/validated-scc-subject-type']
          : []
    - name: doNotDisrupt
      expression: variables.parts['annotations'].map(annotations, annotations[?'karpenter.sh/do-not-disrupt'].orValue(''))
    - name: surgingKinds
      expression: "['apps/v1 Deployment', 'argoproj.io/v1alpha1 Rollout']"
    - name: oldGates
      expression: variables.old.spec.?schedulingGates.orValue([])
    - name: oldOwners
      expression: variables.old.metadata.?ownerReferences.orValue([])
    - name: newOwners
      expression: variables.new.metadata.?ownerReferences.orValue([])
  validations:
    - message: reseat removes pods only through the Eviction API, except for its own placeholders
      expression: |
        request.operation != 'DELETE' || (
          request.namespace == 'reseat-system' && variables.old.metadata.name.startsWith('reseat-placeholder-') &&
          'reseat.dev/placeholder' in variables.parts['labels'][0]
        )
    - message: reseat may change only its own labels and annotations, a pod's controller, its own gate and a nomination
      expression: |
        variables.parts.all(part, variables.parts[part].all(fields, fields.all(key,
          key in variables.mayChange[part] ||
          (part == 'annotations' && key in variables.rewrittenByOpenShift) ||
          variables.parts[part].all(other, key in other && other[key] == fields[key])
        )))
    - message: the value of reseat's label must be the pod's UID
      expression: |
        variables.mayChange['labels'].all(key,
          !(key in variables.parts['labels'][1]) ||
          variables.parts['labels'][1][key] in [variables.old.metadata.uid, variables.parts['labels'][0][?key].orValue(variables.old.metadata.uid)]
        )
    - message: reseat may change a deletion cost only on a pod that it marks as surplus, or unmarks
      expression: |
        variables.parts['labels'].exists(labels, 'reseat.dev/surplus' in labels) ||
        variables.parts['annotations'][0][?'controller.kubernetes.io/pod-deletion-cost'].orValue('') ==
        variables.parts['annotations'][1][?'controller.kubernetes.io/pod-deletion-cost'].orValue('')
    - message: reseat may set karpenter.sh/do-not-disrupt only on a pod that it releases, and must then restore it
      expression: |
        variables.doNotDisrupt[0] == variables.doNotDisrupt[1] || (
          'reseat.dev/released' in variables.parts['labels'][1]
            ? variables.doNotDisrupt[1] == 'true'
            : 'reseat.dev/released' in variables.parts['labels'][0] &&
              variables.doNotDisrupt[1] == variables.parts['annotations'][0][?'reseat.dev/former-do-not-disrupt'].orValue('')
        )
    - message: reseat may lift only its own scheduling gate
      expression: |
        variables.oldGates.all(gate,
          gate.name == 'reseat.dev/nomination' || gate in variables.new.spec.?schedulingGates.orValue([])
        )
    - message: reseat may nominate only a pod that has its scheduling gate, or that is unschedulable
      expression: |
        variables.new.status.?nominatedNodeName.orValue('') == variables.old.status.?nominatedNodeName.orValue('') ||
        variables.oldGates.exists(gate, gate.name == 'reseat.dev/nomination') ||
        variables.old.status.?conditions.orValue([]).exists(c, c.type == 'PodScheduled' && c.?reason.orValue('') == 'Unschedulable')
    - message: reseat may only hand a pod from a ReplicaSet to a Deployment or a Rollout, marked as released, and back
      expression: |
        variables.newOwners == variables.oldOwners || (
          variables.newOwners.filter(owner, !owner.?controller.orValue(false)) ==
            variables.oldOwners.filter(owner, !owner.?controller.orValue(false)) &&
          variables.oldOwners.exists(from, from.?controller.orValue(false) &&
            variables.newOwners.exists(to, to.?controller.orValue(false) && (
              (from.apiVersion + ' ' + from.kind == 'apps/v1 ReplicaSet' && to.apiVersion + ' ' + to.kind in variables.surgingKinds &&
                'reseat.dev/released' in variables.parts['labels'][1] &&
                variables.parts['annotations'][1][?'reseat.dev/former-owner'].orValue('') == from.name) ||
              (from.apiVersion + ' ' + from.kind in variables.surgingKinds && to.apiVersion + ' ' + to.kind == 'apps/v1 ReplicaSet' &&
                variables.parts['annotations'][0][?'reseat.dev/former-owner'].orValue('') == to.name)
            ))
          )
        )
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: reseat-pods
  labels:
    app.kubernetes.io/name: reseat
spec:
  policyName: reseat-pods
  validationActions: [Deny]
