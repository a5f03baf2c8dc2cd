# A placeholder is there to bring a new node, so it must never push a pod off an old one.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: reseat-placeholder
  labels:
    app.kubernetes.io/name: reseat
value: 0
preemptionPolicy: Never
description: For the pods by which reseat asks an autoscaler for a node.
