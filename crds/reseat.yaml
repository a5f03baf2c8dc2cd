---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: deschedulingpolicies.reseat.dev
spec:
  group: reseat.dev
  names:
    categories:
    - descheduling
    kind: DeschedulingPolicy
    plural: deschedulingpolicies
    shortNames:
    - dsp
    singular: deschedulingpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.triggers['schedule','interval']
      name: Schedule
      type: string
    - jsonPath: .spec.suspend
      name: Suspend
      type: boolean
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.lastRun.startTime
      name: Last run
      type: date
    - jsonPath: .status.lastRun.totals.evicted
      name: Evicted
      type: integer
    - jsonPath: .status.nextRunTime
      name: Next run
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Says which pods of its own namespace to evict, and when. It starts
          DeschedulingRuns as a CronJob starts Jobs.
        properties:
          spec:
            description: What to evict, within which limits, and when.
            properties:
              historyLimit:
                description: "How many of the finished runs that this policy started are kept. Default: 10."
                format: int64
                maximum: 1000
                minimum: 0
                type: integer
              limits:
                description: How many pods are evicted, and how fast.
                properties:
                  gracePeriodSeconds:
                    description: "How long an evicted pod gets to stop. Unset: the pod's own terminationGracePeriodSeconds."
                    format: int64
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  inFlight:
                    description: "The most moves of one run that are under way at once. Default: 10."
                    format: int64
                    maximum: 1000
                    minimum: 1
                    type: integer
                  perNamespace:
                    description: "The most evictions from one namespace in one run. Unset: no limit."
                    format: int64
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  perNode:
                    description: "The most evictions from one node in one run. Unset: no limit."
                    format: int64
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  rate:
                    description: "The most evictions in a stretch of time, across this policy's runs. Unset: no limit."
                    properties:
                      evictions:
                        description: The most evictions.
                        format: int64
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      per:
                        description: The stretch of time.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                          rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                    required:
                    - evictions
                    - per
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .per
                      message: must be longer than 0s
                      rule: duration(self.per) > duration('0s')
                  readyTimeout:
                    description: "How long a replacement has to turn Ready, from when the old pod is gone. The owner's minReadySeconds is waited out too. Default: 5m."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                  runTimeout:
                    description: "How long a run may go on evicting. Default: 1h."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                  total:
                    description: "The most evictions in one run. Unset: 1,000, which no run exceeds."
                    format: int64
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  unavailablePerWorkload:
                    description: "How many of a workload's pods may be down at once: a number, or a percentage such as \"10%\", rounded down but to at least 1. Pods that are already down count, but evicting one of those is free. Default: 1."
                    maximum: 1000000
                    minimum: 1
                    pattern: ^(100|[1-9][0-9]?)%$
                    x-kubernetes-int-or-string: true
                  workloadCooldown:
                    description: "No placement strategy moves a workload's pod so soon after another run, of any policy, moved that workload. Default: 10m."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                type: object
                x-kubernetes-validations:
                - fieldPath: .readyTimeout
                  message: must be longer than 0s
                  rule: "!has(self.readyTimeout) || duration(self.readyTimeout) > duration('0s')"
                - fieldPath: .runTimeout
                  message: must be longer than 0s
                  rule: "!has(self.runTimeout) || duration(self.runTimeout) > duration('0s')"
              mode:
                default: Enforce
                description: >-
                  Enforce evicts. DryRun only plans. With Approve, each run publishes its plan
                  and waits for `spec.approvedPlan`.
                enum:
                - Enforce
                - DryRun
                - Approve
                type: string
              placement:
                description: What must be known about a replacement's node before a pod is moved.
                properties:
                  check:
                    description: "Predict (default): every node that the scheduler is predicted to choose must help. Fit: some other node must pass the scheduler's filters and help. None: a broken rule is mended without looking for a node, as a user of a node autoscaler may want, and balancing needs a node that helps by its own measure alone."
                    enum:
                    - Predict
                    - Fit
                    - None
                    type: string
                  schedulers:
                    description: "How each schedulerName scores resources, for Predict. Known already: default-scheduler (LeastAllocated) and gke.io/optimize-utilization-scheduler (MostAllocated). Pods of any other scheduler are not moved."
                    items:
                      description: How one scheduler scores.
                      properties:
                        name:
                          description: The schedulerName that pods give.
                          maxLength: 253
                          minLength: 1
                          type: string
                        scoring:
                          description: LeastAllocated favours empty nodes; MostAllocated favours full ones.
                          enum:
                          - LeastAllocated
                          - MostAllocated
                          type: string
                      required:
                      - name
                      - scoring
                      type: object
                    maxItems: 16
                    type: array
                type: object
              protect:
                description: Pods that stay whatever a strategy wants.
                properties:
                  daemonSetPods:
                    description: "Keep the pods of DaemonSets. Default: true."
                    type: boolean
                  doNotDisrupt:
                    description: "Keep pods annotated karpenter.sh/do-not-disrupt, or cluster-autoscaler.kubernetes.io/safe-to-evict=false. Default: true."
                    type: boolean
                  failedBarePods:
                    description: "Keep Failed pods that have no controller. Other pods without a controller always stay. Default: true."
                    type: boolean
                  lastReadyReplica:
                    description: "Keep a workload's last Ready pod. Binds placement strategies only. Default: true."
                    type: boolean
                  localStorage:
                    description: "Which node-local volumes keep a pod. Data (default): hostPath and on-disk emptyDir, except a service mesh's scratch volumes and those that the pod's cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes annotation names. All: any hostPath or emptyDir. HostPath: hostPath only. None: no volume does."
                    enum:
                    - Data
                    - All
                    - HostPath
                    - None
                    type: string
                  minPodAge:
                    description: "Keep pods that started less than this long ago. Default: 0s."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                  minReplicas:
                    description: "Keep the pods of workloads that have fewer replicas than this. Default: 0."
                    format: int64
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  movableOwners:
                    description: "The kinds of controller whose pods may be moved; \"*\" stands for any. The pods of others, such as Jobs, would lose work. Binds placement strategies only. Default: ReplicaSet, ReplicationController, StatefulSet."
                    items:
                      maxLength: 63
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                  podsWithoutPdb:
                    description: "Keep pods that no PodDisruptionBudget selects. Default: false."
                    type: boolean
                  preferNoEviction:
                    description: "Keep pods annotated descheduler.alpha.kubernetes.io/prefer-no-eviction. If false, they are only chosen last. Default: true."
                    type: boolean
                  priorityThreshold:
                    description: "Keep pods of this priority or a higher one. Default: no threshold."
                    properties:
                      className:
                        description: >-
                          The PriorityClass whose value is the lowest priority that is kept. While it
                          does not exist, every pod is kept.
                        maxLength: 253
                        minLength: 1
                        type: string
                      value:
                        description: The lowest priority that is kept.
                        format: int32
                        maximum: 2147483647
                        minimum: -2147483648
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of value and className
                      rule: has(self.value) != has(self.className)
                  pvcStorageClasses:
                    description: "Narrows `pvcs` to claims of these storage classes, and those whose class is unknown. Default: every class."
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                  pvcs:
                    description: "Keep pods that use a PersistentVolumeClaim. Default: false."
                    type: boolean
                  resourceClaims:
                    description: "Keep pods that have resource claims. Default: false."
                    type: boolean
                  systemCriticalPods:
                    description: "Keep pods of the system-cluster-critical and system-node-critical priorities. Default: true."
                    type: boolean
                  unsettledWorkloads:
                    description: "Keep the pods of workloads that are rolling out or starting, and pods that would come back at another revision. Binds placement strategies only. Default: true."
                    type: boolean
                type: object
              reports:
                description: "Findings to put in each run's status. PendingPods: why pods have no node. On the cluster kinds also ScaleDownBlockers: what keeps an autoscaler from removing idle nodes; and Overcommit: nodes that promise too much."
                items:
                  enum:
                  - PendingPods
                  type: string
                maxItems: 3
                type: array
              scope:
                description: >-
                  Which pods may be evicted. Pods outside the scope still count as load and as
                  neighbours.
                properties:
                  nodeSelector:
                    description: >-
                      Only pods on these nodes are evicted, and only these nodes are compared and
                      averaged. The scheduler may still pick any node.
                    properties:
                      matchExpressions:
                        description: Requirements on single labels.
                        items:
                          description: A requirement on one label.
                          properties:
                            key:
                              description: The label's key.
                              maxLength: 317
                              minLength: 1
                              type: string
                            operator:
                              description: How the label is compared with `values`.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values for In and NotIn.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 1024
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .values
                            message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: >-
                              (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                              size(self.values) > 0)
                        maxItems: 64
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must have exactly these values.
                        maxProperties: 64
                        type: object
                    type: object
                  podSelector:
                    description: Only pods with these labels are evicted.
                    properties:
                      matchExpressions:
                        description: Requirements on single labels.
                        items:
                          description: A requirement on one label.
                          properties:
                            key:
                              description: The label's key.
                              maxLength: 317
                              minLength: 1
                              type: string
                            operator:
                              description: How the label is compared with `values`.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values for In and NotIn.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 1024
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .values
                            message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: >-
                              (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                              size(self.values) > 0)
                        maxItems: 64
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must have exactly these values.
                        maxProperties: 64
                        type: object
                    type: object
                type: object
              strategies:
                description: The troubles to look for, in order. Each entry holds exactly one strategy.
                items:
                  description: One strategy, with any settings of its own.
                  properties:
                    lowNodeUtilization:
                      description: Moves pods off over-used nodes while some node is under-used.
                      properties:
                        evictionLimits:
                          description: Limits for this strategy alone.
                          properties:
                            node:
                              description: "The most evictions from one node in one run. Unset: no limit, or 1 with the Prometheus source."
                              format: int64
                              maximum: 1000000
                              minimum: 0
                              type: integer
                          type: object
                        metricsUtilization:
                          description: "Judge nodes by real usage. Unset: by their pods' requests."
                          properties:
                            source:
                              description: >-
                                KubernetesMetrics reads the metrics.k8s.io API. Prometheus, on the cluster
                                kinds, runs a query.
                              enum:
                              - KubernetesMetrics
                              type: string
                          required:
                          - source
                          type: object
                        numberOfNodes:
                          description: "Act only when more nodes than this are under-used. Default: 0."
                          format: int64
                          maximum: 1000000
                          minimum: 0
                          type: integer
                        targetThresholds:
                          additionalProperties:
                            maximum: 100
                            minimum: 0
                            type: number
                          description: A node is over-used when any of these resources is above its percentage.
                          maxProperties: 8
                          minProperties: 1
                          type: object
                        thresholds:
                          additionalProperties:
                            maximum: 100
                            minimum: 0
                            type: number
                          description: "A node is under-used when every one of these resources is at or below its percentage, such as `cpu: 20`."
                          maxProperties: 8
                          minProperties: 1
                          type: object
                        useDeviationThresholds:
                          description: "Read `thresholds` as points below the nodes' mean, and `targetThresholds` as points above it. Default: false."
                          type: boolean
                      required:
                      - targetThresholds
                      - thresholds
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .targetThresholds
                        message: must name the same resources as thresholds
                        rule: >-
                          size(self.thresholds) == size(self.targetThresholds) && self.thresholds.all(r,
                          r in self.targetThresholds)
                      - fieldPath: .thresholds
                        message: no threshold may be above its value in targetThresholds
                        rule: >-
                          (has(self.useDeviationThresholds) && self.useDeviationThresholds) ||
                          self.thresholds.all(r, !(r in self.targetThresholds) || self.thresholds[r] <=
                          self.targetThresholds[r])
                      - fieldPath: .thresholds
                        message: with the Prometheus source, and only with it, the one resource is MetricResource
                        rule: "(has(self.metricsUtilization) && self.metricsUtilization.source == 'Prometheus') ? self.thresholds.all(r, r == 'MetricResource') : !('MetricResource' in self.thresholds)"
                      - fieldPath: .thresholds
                        message: the KubernetesMetrics source measures only cpu, memory and pods
                        rule: "!has(self.metricsUtilization) || self.metricsUtilization.source != 'KubernetesMetrics' || self.thresholds.all(r, r == 'cpu' || r == 'memory' || r == 'pods')"
                    name:
                      description: "What runs call this entry. Default: the strategy's name."
                      maxLength: 63
                      minLength: 1
                      type: string
                    placement:
                      description: Overrides the policy's placement settings for this entry, field by field.
                      properties:
                        check:
                          description: "Predict (default): every node that the scheduler is predicted to choose must help. Fit: some other node must pass the scheduler's filters and help. None: a broken rule is mended without looking for a node, as a user of a node autoscaler may want, and balancing needs a node that helps by its own measure alone."
                          enum:
                          - Predict
                          - Fit
                          - None
                          type: string
                        schedulers:
                          description: "How each schedulerName scores resources, for Predict. Known already: default-scheduler (LeastAllocated) and gke.io/optimize-utilization-scheduler (MostAllocated). Pods of any other scheduler are not moved."
                          items:
                            description: How one scheduler scores.
                            properties:
                              name:
                                description: The schedulerName that pods give.
                                maxLength: 253
                                minLength: 1
                                type: string
                              scoring:
                                description: LeastAllocated favours empty nodes; MostAllocated favours full ones.
                                enum:
                                - LeastAllocated
                                - MostAllocated
                                type: string
                            required:
                            - name
                            - scoring
                            type: object
                          maxItems: 16
                          type: array
                      type: object
                    podLifeTime:
                      description: Removes pods by age, state, condition or exit code.
                      properties:
                        conditions:
                          description: One of these describes one of the pod's conditions.
                          items:
                            description: Matches a pod condition that equals every field that is set.
                            minProperties: 1
                            properties:
                              minTimeSinceLastTransitionSeconds:
                                description: The condition last changed at least this many seconds ago.
                                format: int64
                                maximum: 4294967295
                                minimum: 0
                                type: integer
                              reason:
                                description: The condition's reason.
                                maxLength: 1024
                                minLength: 1
                                type: string
                              status:
                                description: "The condition's status: \"True\", \"False\" or \"Unknown\"."
                                enum:
                                - "True"
                                - "False"
                                - Unknown
                                type: string
                              type:
                                description: The condition's type, such as Ready.
                                maxLength: 316
                                minLength: 1
                                type: string
                            type: object
                          maxItems: 16
                          type: array
                        exitCodes:
                          description: A container is terminated with one of these exit codes.
                          items:
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                          maxItems: 256
                          type: array
                        includingEphemeralContainers:
                          description: "Read ephemeral containers too, for `states`. Default: false."
                          type: boolean
                        includingInitContainers:
                          description: "Read init containers too, for `states` and `exitCodes`. Default: false."
                          type: boolean
                        maxPodLifeTimeSeconds:
                          description: >-
                            The pod was created more than this many seconds ago. Every criterion that is
                            set must hold.
                          format: int64
                          maximum: 4294967295
                          minimum: 0
                          type: integer
                        ownerKinds:
                          description: The kinds of owner to take, or to leave alone.
                          properties:
                            exclude:
                              description: All but these.
                              items:
                                maxLength: 253
                                minLength: 1
                                type: string
                              maxItems: 1024
                              type: array
                            include:
                              description: "Only these. Empty: all."
                              items:
                                maxLength: 253
                                minLength: 1
                                type: string
                              maxItems: 1024
                              type: array
                          type: object
                          x-kubernetes-validations:
                          - message: set include or exclude, not both
                            rule: "!has(self.include) || !has(self.exclude) || size(self.include) == 0 || size(self.exclude) == 0"
                        states:
                          description: >-
                            One of these is the pod's phase, its status.reason, or the reason that one of
                            its containers is waiting or terminated, such as Pending, Evicted or
                            ImagePullBackOff.
                          items:
                            maxLength: 128
                            pattern: ^[A-Z][A-Za-z]*$
                            type: string
                          maxItems: 64
                          type: array
                      type: object
                      x-kubernetes-validations:
                      - message: set at least one of maxPodLifeTimeSeconds, states, conditions and exitCodes
                        rule: >-
                          has(self.maxPodLifeTimeSeconds) || (has(self.states) && size(self.states) > 0)
                          || (has(self.conditions) && size(self.conditions) > 0) || (has(self.exitCodes) &&
                          size(self.exitCodes) > 0)
                    protect:
                      description: Overrides the policy's protections for this entry, field by field.
                      properties:
                        daemonSetPods:
                          description: "Keep the pods of DaemonSets. Default: true."
                          type: boolean
                        doNotDisrupt:
                          description: "Keep pods annotated karpenter.sh/do-not-disrupt, or cluster-autoscaler.kubernetes.io/safe-to-evict=false. Default: true."
                          type: boolean
                        failedBarePods:
                          description: "Keep Failed pods that have no controller. Other pods without a controller always stay. Default: true."
                          type: boolean
                        lastReadyReplica:
                          description: "Keep a workload's last Ready pod. Binds placement strategies only. Default: true."
                          type: boolean
                        localStorage:
                          description: "Which node-local volumes keep a pod. Data (default): hostPath and on-disk emptyDir, except a service mesh's scratch volumes and those that the pod's cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes annotation names. All: any hostPath or emptyDir. HostPath: hostPath only. None: no volume does."
                          enum:
                          - Data
                          - All
                          - HostPath
                          - None
                          type: string
                        minPodAge:
                          description: "Keep pods that started less than this long ago. Default: 0s."
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                            rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                        minReplicas:
                          description: "Keep the pods of workloads that have fewer replicas than this. Default: 0."
                          format: int64
                          maximum: 1000000
                          minimum: 0
                          type: integer
                        movableOwners:
                          description: "The kinds of controller whose pods may be moved; \"*\" stands for any. The pods of others, such as Jobs, would lose work. Binds placement strategies only. Default: ReplicaSet, ReplicationController, StatefulSet."
                          items:
                            maxLength: 63
                            minLength: 1
                            type: string
                          maxItems: 64
                          type: array
                        podsWithoutPdb:
                          description: "Keep pods that no PodDisruptionBudget selects. Default: false."
                          type: boolean
                        preferNoEviction:
                          description: "Keep pods annotated descheduler.alpha.kubernetes.io/prefer-no-eviction. If false, they are only chosen last. Default: true."
                          type: boolean
                        priorityThreshold:
                          description: "Keep pods of this priority or a higher one. Default: no threshold."
                          properties:
                            className:
                              description: >-
                                The PriorityClass whose value is the lowest priority that is kept. While it
                                does not exist, every pod is kept.
                              maxLength: 253
                              minLength: 1
                              type: string
                            value:
                              description: The lowest priority that is kept.
                              format: int32
                              maximum: 2147483647
                              minimum: -2147483648
                              type: integer
                          type: object
                          x-kubernetes-validations:
                          - message: set exactly one of value and className
                            rule: has(self.value) != has(self.className)
                        pvcStorageClasses:
                          description: "Narrows `pvcs` to claims of these storage classes, and those whose class is unknown. Default: every class."
                          items:
                            maxLength: 253
                            minLength: 1
                            type: string
                          maxItems: 64
                          type: array
                        pvcs:
                          description: "Keep pods that use a PersistentVolumeClaim. Default: false."
                          type: boolean
                        resourceClaims:
                          description: "Keep pods that have resource claims. Default: false."
                          type: boolean
                        systemCriticalPods:
                          description: "Keep pods of the system-cluster-critical and system-node-critical priorities. Default: true."
                          type: boolean
                        unsettledWorkloads:
                          description: "Keep the pods of workloads that are rolling out or starting, and pods that would come back at another revision. Binds placement strategies only. Default: true."
                          type: boolean
                      type: object
                    removeDuplicates:
                      description: Spreads a workload's replicas, so that no node holds more than an even share.
                      properties:
                        excludeOwnerKinds:
                          description: Leave the pods of these kinds of owner alone.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 64
                          type: array
                      type: object
                    removeFailedPods:
                      description: Removes Failed pods.
                      properties:
                        excludeOwnerKinds:
                          description: Leave the pods of these kinds of owner alone.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 64
                          type: array
                        exitCodes:
                          description: A container is terminated with one of these exit codes.
                          items:
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                          maxItems: 256
                          type: array
                        includingInitContainers:
                          description: "Read init containers too, for `reasons` and `exitCodes`. Default: false."
                          type: boolean
                        minPodLifetimeSeconds:
                          description: "The pod was created at least this many seconds ago. Default: 3600."
                          format: int64
                          maximum: 4294967295
                          minimum: 0
                          type: integer
                        reasons:
                          description: >-
                            One of these is the pod's status.reason, or the reason that one of its
                            containers is waiting or terminated.
                          items:
                            maxLength: 1024
                            type: string
                          maxItems: 64
                          type: array
                      type: object
                    removePodsHavingTooManyRestarts:
                      description: Removes pods whose containers keep restarting.
                      properties:
                        includingInitContainers:
                          description: "Count init containers too. Default: false."
                          type: boolean
                        podRestartThreshold:
                          description: A pod is removed when its containers have restarted this many times in sum.
                          format: int64
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                        requireOtherNode:
                          description: "Remove a pod only if its replacement would go to another node. Default: false."
                          type: boolean
                        states:
                          description: "Remove only pods in one of these states. Empty: in any."
                          items:
                            enum:
                            - Running
                            - CrashLoopBackOff
                            type: string
                          maxItems: 2
                          type: array
                      required:
                      - podRestartThreshold
                      type: object
                    removePodsViolatingInterPodAntiAffinity:
                      description: Parts pods whose anti-affinity rules say that they should not stand together.
                      properties:
                        includePreferred:
                          description: "Mend preferred anti-affinity rules as well as required ones. Default: false."
                          type: boolean
                      type: object
                    removePodsViolatingNodeAffinity:
                      description: >-
                        Moves pods off nodes that their node affinity no longer accepts, or to nodes
                        that it prefers.
                      properties:
                        nodeAffinityType:
                          description: "The kinds of affinity to mend. The required kind covers a pod's nodeSelector too. Default: the required kind."
                          items:
                            enum:
                            - requiredDuringSchedulingIgnoredDuringExecution
                            - preferredDuringSchedulingIgnoredDuringExecution
                            type: string
                          maxItems: 2
                          type: array
                      type: object
                    removePodsViolatingNodeTaints:
                      description: Moves pods off nodes whose taints they do not tolerate.
                      properties:
                        excludedTaints:
                          description: Taints to overlook, each as `key` or `key=value`.
                          items:
                            maxLength: 381
                            type: string
                          maxItems: 128
                          type: array
                        includePreferNoSchedule:
                          description: "Act on PreferNoSchedule taints as well as on NoSchedule ones. Default: false."
                          type: boolean
                        includedTaints:
                          description: "The only taints to act on, each as `key` or `key=value`. Empty: all."
                          items:
                            maxLength: 381
                            type: string
                          maxItems: 128
                          type: array
                      type: object
                      x-kubernetes-validations:
                      - message: set includedTaints or excludedTaints, not both
                        rule: "!has(self.includedTaints) || !has(self.excludedTaints) || size(self.includedTaints) == 0 || size(self.excludedTaints) == 0"
                    removePodsViolatingTopologySpreadConstraint:
                      description: Moves pods until their topology spread constraints hold again.
                      properties:
                        constraints:
                          description: "The constraints to mend, by their whenUnsatisfiable. Default: DoNotSchedule."
                          items:
                            enum:
                            - DoNotSchedule
                            - ScheduleAnyway
                            type: string
                          maxItems: 2
                          type: array
                      type: object
                    scope:
                      description: Narrows the policy's scope for this entry.
                      properties:
                        nodeSelector:
                          description: >-
                            Only pods on these nodes are evicted, and only these nodes are compared and
                            averaged. The scheduler may still pick any node.
                          properties:
                            matchExpressions:
                              description: Requirements on single labels.
                              items:
                                description: A requirement on one label.
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 317
                                    minLength: 1
                                    type: string
                                  operator:
                                    description: How the label is compared with `values`.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values for In and NotIn.
                                    items:
                                      maxLength: 63
                                      type: string
                                    maxItems: 1024
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - fieldPath: .values
                                  message: In and NotIn need values; Exists and DoesNotExist take none
                                  rule: >-
                                    (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                                    size(self.values) > 0)
                              maxItems: 64
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must have exactly these values.
                              maxProperties: 64
                              type: object
                          type: object
                        podSelector:
                          description: Only pods with these labels are evicted.
                          properties:
                            matchExpressions:
                              description: Requirements on single labels.
                              items:
                                description: A requirement on one label.
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 317
                                    minLength: 1
                                    type: string
                                  operator:
                                    description: How the label is compared with `values`.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values for In and NotIn.
                                    items:
                                      maxLength: 63
                                      type: string
                                    maxItems: 1024
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - fieldPath: .values
                                  message: In and NotIn need values; Exists and DoesNotExist take none
                                  rule: >-
                                    (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                                    size(self.values) > 0)
                              maxItems: 64
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must have exactly these values.
                              maxProperties: 64
                              type: object
                          type: object
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - rule: "[has(self.removeDuplicates), has(self.lowNodeUtilization), has(self.removePodsViolatingNodeAffinity), has(self.removePodsViolatingNodeTaints), has(self.removePodsViolatingInterPodAntiAffinity), has(self.removePodsViolatingTopologySpreadConstraint), has(self.podLifeTime), has(self.removePodsHavingTooManyRestarts), has(self.removeFailedPods)].exists_one(set, set)"
                    message: "each entry of strategies needs exactly one strategy key with a value; write a strategy without arguments as `removeDuplicates: {}`"
                maxItems: 64
                minItems: 1
                type: array
              suspend:
                default: false
                description: If true, no run starts, and a run that is under way stops evicting.
                type: boolean
              timeZone:
                description: "The IANA time zone of `triggers.schedule` and `windows`, such as Europe/Berlin. Default: UTC."
                maxLength: 64
                minLength: 1
                type: string
              triggers:
                description: What starts a run. With none, runs are created by hand.
                properties:
                  interval:
                    description: The time from one run's start to the next, at least 1m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                  nodeChanges:
                    description: "Also start a run shortly after a node joins, turns Ready, or changes its labels or taints. Default: false."
                    type: boolean
                  schedule:
                    description: A five-field cron line, such as "*/10 * * * *", read in `timeZone`.
                    maxLength: 128
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set schedule or interval, not both
                  rule: "!has(self.schedule) || !has(self.interval)"
                - fieldPath: .interval
                  message: must be at least 1m
                  rule: "!has(self.interval) || duration(self.interval) >= duration('1m')"
              windows:
                description: Pods are evicted only inside one of these windows. With none, at any time.
                items:
                  description: A recurring stretch of time in which pods may be evicted.
                  properties:
                    duration:
                      description: How long it stays open.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                        rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                    schedule:
                      description: "When the window opens: a five-field cron line, read in `timeZone`."
                      maxLength: 128
                      minLength: 1
                      type: string
                  required:
                  - duration
                  - schedule
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .duration
                    message: must be longer than 0s
                    rule: duration(self.duration) > duration('0s')
                maxItems: 16
                type: array
            required:
            - strategies
            type: object
          status:
            description: The state of a policy and of its last run.
            properties:
              conditions:
                description: Ready says whether the policy is valid, and what will start its runs.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastRun:
                description: The run that started last.
                properties:
                  name:
                    description: The run's name.
                    type: string
                  phase:
                    description: Its phase.
                    enum:
                    - Pending
                    - AwaitingApproval
                    - Running
                    - Succeeded
                    - Failed
                    - Cancelled
                    type: string
                  startTime:
                    description: When it started.
                    format: date-time
                    type: string
                  totals:
                    default:
                      planned: 0
                      evicted: 0
                      skipped: 0
                      moved: 0
                      cameBack: 0
                      stranded: 0
                    description: Its totals.
                    properties:
                      cameBack:
                        default: 0
                        description: Replacements that returned to the node that they were meant to leave.
                        format: int64
                        minimum: 0
                        type: integer
                      evicted:
                        default: 0
                        description: Pods that were evicted.
                        format: int64
                        minimum: 0
                        type: integer
                      moved:
                        default: 0
                        description: Replacements that turned Ready on another node.
                        format: int64
                        minimum: 0
                        type: integer
                      planned:
                        default: 0
                        description: Moves that were made or are still to come.
                        format: int64
                        minimum: 0
                        type: integer
                      skipped:
                        default: 0
                        description: Pods that a strategy wanted to evict and that stayed.
                        format: int64
                        minimum: 0
                        type: integer
                      stranded:
                        default: 0
                        description: Replacements that found no node.
                        format: int64
                        minimum: 0
                        type: integer
                    type: object
                required:
                - name
                - phase
                type: object
              lastTriggerTime:
                description: When a trigger last created a run.
                format: date-time
                type: string
              nextRunTime:
                description: When the schedule or the interval starts the next run.
                format: date-time
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: DeschedulingPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: deschedulingruns.reseat.dev
spec:
  group: reseat.dev
  names:
    categories:
    - descheduling
    kind: DeschedulingRun
    plural: deschedulingruns
    shortNames:
    - dsr
    singular: deschedulingrun
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.policyRef.name
      name: Policy
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.totals.planned
      name: Planned
      type: integer
    - jsonPath: .status.totals.evicted
      name: Evicted
      type: integer
    - jsonPath: .status.totals.skipped
      name: Skipped
      type: integer
    - jsonPath: .status.trigger
      name: Trigger
      priority: 1
      type: string
    - jsonPath: .status.planId
      name: Plan
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=='Complete')].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "One pass of a policy over its own namespace: what was evicted, where it went, and why other pods stayed."
        properties:
          spec:
            description: One pass of a policy.
            properties:
              approvedPlan:
                description: >-
                  Set this to `status.planId` to approve exactly the listed pods. Each is checked
                  again, and none is added.
                maxLength: 64
                type: string
              cancel:
                description: Stop evicting. Moves that are under way are still recorded.
                type: boolean
              dryRun:
                default: false
                description: Only plan. Immutable.
                type: boolean
              notAfter:
                description: >-
                  Evict nothing after this time, so that a cluster rebuilt from Git does not
                  replay an old run.
                format: date-time
                type: string
              policy:
                description: A policy written out in place, without timing. Immutable.
                properties:
                  limits:
                    description: How many pods are evicted, and how fast.
                    properties:
                      gracePeriodSeconds:
                        description: "How long an evicted pod gets to stop. Unset: the pod's own terminationGracePeriodSeconds."
                        format: int64
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      inFlight:
                        description: "The most moves of one run that are under way at once. Default: 10."
                        format: int64
                        maximum: 1000
                        minimum: 1
                        type: integer
                      perNamespace:
                        description: "The most evictions from one namespace in one run. Unset: no limit."
                        format: int64
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      perNode:
                        description: "The most evictions from one node in one run. Unset: no limit."
                        format: int64
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      rate:
                        description: "The most evictions in a stretch of time, across this policy's runs. Unset: no limit."
                        properties:
                          evictions:
                            description: The most evictions.
                            format: int64
                            maximum: 1000000
                            minimum: 1
                            type: integer
                          per:
                            description: The stretch of time.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                              rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                        required:
                        - evictions
                        - per
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .per
                          message: must be longer than 0s
                          rule: duration(self.per) > duration('0s')
                      readyTimeout:
                        description: "How long a replacement has to turn Ready, from when the old pod is gone. The owner's minReadySeconds is waited out too. Default: 5m."
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                          rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                      runTimeout:
                        description: "How long a run may go on evicting. Default: 1h."
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                          rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                      total:
                        description: "The most evictions in one run. Unset: 1,000, which no run exceeds."
                        format: int64
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      unavailablePerWorkload:
                        description: "How many of a workload's pods may be down at once: a number, or a percentage such as \"10%\", rounded down but to at least 1. Pods that are already down count, but evicting one of those is free. Default: 1."
                        maximum: 1000000
                        minimum: 1
                        pattern: ^(100|[1-9][0-9]?)%$
                        x-kubernetes-int-or-string: true
                      workloadCooldown:
                        description: "No placement strategy moves a workload's pod so soon after another run, of any policy, moved that workload. Default: 10m."
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                          rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .readyTimeout
                      message: must be longer than 0s
                      rule: "!has(self.readyTimeout) || duration(self.readyTimeout) > duration('0s')"
                    - fieldPath: .runTimeout
                      message: must be longer than 0s
                      rule: "!has(self.runTimeout) || duration(self.runTimeout) > duration('0s')"
                  mode:
                    default: Enforce
                    description: >-
                      Enforce evicts. DryRun only plans. With Approve, each run publishes its plan
                      and waits for `spec.approvedPlan`.
                    enum:
                    - Enforce
                    - DryRun
                    - Approve
                    type: string
                  placement:
                    description: What must be known about a replacement's node before a pod is moved.
                    properties:
                      check:
                        description: "Predict (default): every node that the scheduler is predicted to choose must help. Fit: some other node must pass the scheduler's filters and help. None: a broken rule is mended without looking for a node, as a user of a node autoscaler may want, and balancing needs a node that helps by its own measure alone."
                        enum:
                        - Predict
                        - Fit
                        - None
                        type: string
                      schedulers:
                        description: "How each schedulerName scores resources, for Predict. Known already: default-scheduler (LeastAllocated) and gke.io/optimize-utilization-scheduler (MostAllocated). Pods of any other scheduler are not moved."
                        items:
                          description: How one scheduler scores.
                          properties:
                            name:
                              description: The schedulerName that pods give.
                              maxLength: 253
                              minLength: 1
                              type: string
                            scoring:
                              description: LeastAllocated favours empty nodes; MostAllocated favours full ones.
                              enum:
                              - LeastAllocated
                              - MostAllocated
                              type: string
                          required:
                          - name
                          - scoring
                          type: object
                        maxItems: 16
                        type: array
                    type: object
                  protect:
                    description: Pods that stay whatever a strategy wants.
                    properties:
                      daemonSetPods:
                        description: "Keep the pods of DaemonSets. Default: true."
                        type: boolean
                      doNotDisrupt:
                        description: "Keep pods annotated karpenter.sh/do-not-disrupt, or cluster-autoscaler.kubernetes.io/safe-to-evict=false. Default: true."
                        type: boolean
                      failedBarePods:
                        description: "Keep Failed pods that have no controller. Other pods without a controller always stay. Default: true."
                        type: boolean
                      lastReadyReplica:
                        description: "Keep a workload's last Ready pod. Binds placement strategies only. Default: true."
                        type: boolean
                      localStorage:
                        description: "Which node-local volumes keep a pod. Data (default): hostPath and on-disk emptyDir, except a service mesh's scratch volumes and those that the pod's cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes annotation names. All: any hostPath or emptyDir. HostPath: hostPath only. None: no volume does."
                        enum:
                        - Data
                        - All
                        - HostPath
                        - None
                        type: string
                      minPodAge:
                        description: "Keep pods that started less than this long ago. Default: 0s."
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                          rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                      minReplicas:
                        description: "Keep the pods of workloads that have fewer replicas than this. Default: 0."
                        format: int64
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      movableOwners:
                        description: "The kinds of controller whose pods may be moved; \"*\" stands for any. The pods of others, such as Jobs, would lose work. Binds placement strategies only. Default: ReplicaSet, ReplicationController, StatefulSet."
                        items:
                          maxLength: 63
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                      podsWithoutPdb:
                        description: "Keep pods that no PodDisruptionBudget selects. Default: false."
                        type: boolean
                      preferNoEviction:
                        description: "Keep pods annotated descheduler.alpha.kubernetes.io/prefer-no-eviction. If false, they are only chosen last. Default: true."
                        type: boolean
                      priorityThreshold:
                        description: "Keep pods of this priority or a higher one. Default: no threshold."
                        properties:
                          className:
                            description: >-
                              The PriorityClass whose value is the lowest priority that is kept. While it
                              does not exist, every pod is kept.
                            maxLength: 253
                            minLength: 1
                            type: string
                          value:
                            description: The lowest priority that is kept.
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of value and className
                          rule: has(self.value) != has(self.className)
                      pvcStorageClasses:
                        description: "Narrows `pvcs` to claims of these storage classes, and those whose class is unknown. Default: every class."
                        items:
                          maxLength: 253
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                      pvcs:
                        description: "Keep pods that use a PersistentVolumeClaim. Default: false."
                        type: boolean
                      resourceClaims:
                        description: "Keep pods that have resource claims. Default: false."
                        type: boolean
                      systemCriticalPods:
                        description: "Keep pods of the system-cluster-critical and system-node-critical priorities. Default: true."
                        type: boolean
                      unsettledWorkloads:
                        description: "Keep the pods of workloads that are rolling out or starting, and pods that would come back at another revision. Binds placement strategies only. Default: true."
                        type: boolean
                    type: object
                  reports:
                    description: "Findings to put in each run's status. PendingPods: why pods have no node. On the cluster kinds also ScaleDownBlockers: what keeps an autoscaler from removing idle nodes; and Overcommit: nodes that promise too much."
                    items:
                      enum:
                      - PendingPods
                      type: string
                    maxItems: 3
                    type: array
                  scope:
                    description: >-
                      Which pods may be evicted. Pods outside the scope still count as load and as
                      neighbours.
                    properties:
                      nodeSelector:
                        description: >-
                          Only pods on these nodes are evicted, and only these nodes are compared and
                          averaged. The scheduler may still pick any node.
                        properties:
                          matchExpressions:
                            description: Requirements on single labels.
                            items:
                              description: A requirement on one label.
                              properties:
                                key:
                                  description: The label's key.
                                  maxLength: 317
                                  minLength: 1
                                  type: string
                                operator:
                                  description: How the label is compared with `values`.
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  description: The values for In and NotIn.
                                  items:
                                    maxLength: 63
                                    type: string
                                  maxItems: 1024
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .values
                                message: In and NotIn need values; Exists and DoesNotExist take none
                                rule: >-
                                  (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                                  size(self.values) > 0)
                            maxItems: 64
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: Labels that must have exactly these values.
                            maxProperties: 64
                            type: object
                        type: object
                      podSelector:
                        description: Only pods with these labels are evicted.
                        properties:
                          matchExpressions:
                            description: Requirements on single labels.
                            items:
                              description: A requirement on one label.
                              properties:
                                key:
                                  description: The label's key.
                                  maxLength: 317
                                  minLength: 1
                                  type: string
                                operator:
                                  description: How the label is compared with `values`.
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  description: The values for In and NotIn.
                                  items:
                                    maxLength: 63
                                    type: string
                                  maxItems: 1024
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .values
                                message: In and NotIn need values; Exists and DoesNotExist take none
                                rule: >-
                                  (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                                  size(self.values) > 0)
                            maxItems: 64
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: Labels that must have exactly these values.
                            maxProperties: 64
                            type: object
                        type: object
                    type: object
                  strategies:
                    description: The troubles to look for, in order. Each entry holds exactly one strategy.
                    items:
                      description: One strategy, with any settings of its own.
                      properties:
                        lowNodeUtilization:
                          description: Moves pods off over-used nodes while some node is under-used.
                          properties:
                            evictionLimits:
                              description: Limits for this strategy alone.
                              properties:
                                node:
                                  description: "The most evictions from one node in one run. Unset: no limit, or 1 with the Prometheus source."
                                  format: int64
                                  maximum: 1000000
                                  minimum: 0
                                  type: integer
                              type: object
                            metricsUtilization:
                              description: "Judge nodes by real usage. Unset: by their pods' requests."
                              properties:
                                source:
                                  description: >-
                                    KubernetesMetrics reads the metrics.k8s.io API. Prometheus, on the cluster
                                    kinds, runs a query.
                                  enum:
                                  - KubernetesMetrics
                                  type: string
                              required:
                              - source
                              type: object
                            numberOfNodes:
                              description: "Act only when more nodes than this are under-used. Default: 0."
                              format: int64
                              maximum: 1000000
                              minimum: 0
                              type: integer
                            targetThresholds:
                              additionalProperties:
                                maximum: 100
                                minimum: 0
                                type: number
                              description: A node is over-used when any of these resources is above its percentage.
                              maxProperties: 8
                              minProperties: 1
                              type: object
                            thresholds:
                              additionalProperties:
                                maximum: 100
                                minimum: 0
                                type: number
                              description: "A node is under-used when every one of these resources is at or below its percentage, such as `cpu: 20`."
                              maxProperties: 8
                              minProperties: 1
                              type: object
                            useDeviationThresholds:
                              description: "Read `thresholds` as points below the nodes' mean, and `targetThresholds` as points above it. Default: false."
                              type: boolean
                          required:
                          - targetThresholds
                          - thresholds
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .targetThresholds
                            message: must name the same resources as thresholds
                            rule: >-
                              size(self.thresholds) == size(self.targetThresholds) && self.thresholds.all(r,
                              r in self.targetThresholds)
                          - fieldPath: .thresholds
                            message: no threshold may be above its value in targetThresholds
                            rule: >-
                              (has(self.useDeviationThresholds) && self.useDeviationThresholds) ||
                              self.thresholds.all(r, !(r in self.targetThresholds) || self.thresholds[r] <=
                              self.targetThresholds[r])
                          - fieldPath: .thresholds
                            message: with the Prometheus source, and only with it, the one resource is MetricResource
                            rule: "(has(self.metricsUtilization) && self.metricsUtilization.source == 'Prometheus') ? self.thresholds.all(r, r == 'MetricResource') : !('MetricResource' in self.thresholds)"
                          - fieldPath: .thresholds
                            message: the KubernetesMetrics source measures only cpu, memory and pods
                            rule: "!has(self.metricsUtilization) || self.metricsUtilization.source != 'KubernetesMetrics' || self.thresholds.all(r, r == 'cpu' || r == 'memory' || r == 'pods')"
                        name:
                          description: "What runs call this entry. Default: the strategy's name."
                          maxLength: 63
                          minLength: 1
                          type: string
                        placement:
                          description: Overrides the policy's placement settings for this entry, field by field.
                          properties:
                            check:
                              description: "Predict (default): every node that the scheduler is predicted to choose must help. Fit: some other node must pass the scheduler's filters and help. None: a broken rule is mended without looking for a node, as a user of a node autoscaler may want, and balancing needs a node that helps by its own measure alone."
                              enum:
                              - Predict
                              - Fit
                              - None
                              type: string
                            schedulers:
                              description: "How each schedulerName scores resources, for Predict. Known already: default-scheduler (LeastAllocated) and gke.io/optimize-utilization-scheduler (MostAllocated). Pods of any other scheduler are not moved."
                              items:
                                description: How one scheduler scores.
                                properties:
                                  name:
                                    description: The schedulerName that pods give.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  scoring:
                                    description: LeastAllocated favours empty nodes; MostAllocated favours full ones.
                                    enum:
                                    - LeastAllocated
                                    - MostAllocated
                                    type: string
                                required:
                                - name
                                - scoring
                                type: object
                              maxItems: 16
                              type: array
                          type: object
                        podLifeTime:
                          description: Removes pods by age, state, condition or exit code.
                          properties:
                            conditions:
                              description: One of these describes one of the pod's conditions.
                              items:
                                description: Matches a pod condition that equals every field that is set.
                                minProperties: 1
                                properties:
                                  minTimeSinceLastTransitionSeconds:
                                    description: The condition last changed at least this many seconds ago.
                                    format: int64
                                    maximum: 4294967295
                                    minimum: 0
                                    type: integer
                                  reason:
                                    description: The condition's reason.
                                    maxLength: 1024
                                    minLength: 1
                                    type: string
                                  status:
                                    description: "The condition's status: \"True\", \"False\" or \"Unknown\"."
                                    enum:
                                    - "True"
                                    - "False"
                                    - Unknown
                                    type: string
                                  type:
                                    description: The condition's type, such as Ready.
                                    maxLength: 316
                                    minLength: 1
                                    type: string
                                type: object
                              maxItems: 16
                              type: array
                            exitCodes:
                              description: A container is terminated with one of these exit codes.
                              items:
                                format: int32
                                maximum: 2147483647
                                minimum: -2147483648
                                type: integer
                              maxItems: 256
                              type: array
                            includingEphemeralContainers:
                              description: "Read ephemeral containers too, for `states`. Default: false."
                              type: boolean
                            includingInitContainers:
                              description: "Read init containers too, for `states` and `exitCodes`. Default: false."
                              type: boolean
                            maxPodLifeTimeSeconds:
                              description: >-
                                The pod was created more than this many seconds ago. Every criterion that is
                                set must hold.
                              format: int64
                              maximum: 4294967295
                              minimum: 0
                              type: integer
                            ownerKinds:
                              description: The kinds of owner to take, or to leave alone.
                              properties:
                                exclude:
                                  description: All but these.
                                  items:
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  maxItems: 1024
                                  type: array
                                include:
                                  description: "Only these. Empty: all."
                                  items:
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  maxItems: 1024
                                  type: array
                              type: object
                              x-kubernetes-validations:
                              - message: set include or exclude, not both
                                rule: "!has(self.include) || !has(self.exclude) || size(self.include) == 0 || size(self.exclude) == 0"
                            states:
                              description: >-
                                One of these is the pod's phase, its status.reason, or the reason that one of
                                its containers is waiting or terminated, such as Pending, Evicted or
                                ImagePullBackOff.
                              items:
                                maxLength: 128
                                pattern: ^[A-Z][A-Za-z]*$
                                type: string
                              maxItems: 64
                              type: array
                          type: object
                          x-kubernetes-validations:
                          - message: set at least one of maxPodLifeTimeSeconds, states, conditions and exitCodes
                            rule: >-
                              has(self.maxPodLifeTimeSeconds) || (has(self.states) && size(self.states) > 0)
                              || (has(self.conditions) && size(self.conditions) > 0) || (has(self.exitCodes) &&
                              size(self.exitCodes) > 0)
                        protect:
                          description: Overrides the policy's protections for this entry, field by field.
                          properties:
                            daemonSetPods:
                              description: "Keep the pods of DaemonSets. Default: true."
                              type: boolean
                            doNotDisrupt:
                              description: "Keep pods annotated karpenter.sh/do-not-disrupt, or cluster-autoscaler.kubernetes.io/safe-to-evict=false. Default: true."
                              type: boolean
                            failedBarePods:
                              description: "Keep Failed pods that have no controller. Other pods without a controller always stay. Default: true."
                              type: boolean
                            lastReadyReplica:
                              description: "Keep a workload's last Ready pod. Binds placement strategies only. Default: true."
                              type: boolean
                            localStorage:
                              description: "Which node-local volumes keep a pod. Data (default): hostPath and on-disk emptyDir, except a service mesh's scratch volumes and those that the pod's cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes annotation names. All: any hostPath or emptyDir. HostPath: hostPath only. None: no volume does."
                              enum:
                              - Data
                              - All
                              - HostPath
                              - None
                              type: string
                            minPodAge:
                              description: "Keep pods that started less than this long ago. Default: 0s."
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                                rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                            minReplicas:
                              description: "Keep the pods of workloads that have fewer replicas than this. Default: 0."
                              format: int64
                              maximum: 1000000
                              minimum: 0
                              type: integer
                            movableOwners:
                              description: "The kinds of controller whose pods may be moved; \"*\" stands for any. The pods of others, such as Jobs, would lose work. Binds placement strategies only. Default: ReplicaSet, ReplicationController, StatefulSet."
                              items:
                                maxLength: 63
                                minLength: 1
                                type: string
                              maxItems: 64
                              type: array
                            podsWithoutPdb:
                              description: "Keep pods that no PodDisruptionBudget selects. Default: false."
                              type: boolean
                            preferNoEviction:
                              description: "Keep pods annotated descheduler.alpha.kubernetes.io/prefer-no-eviction. If false, they are only chosen last. Default: true."
                              type: boolean
                            priorityThreshold:
                              description: "Keep pods of this priority or a higher one. Default: no threshold."
                              properties:
                                className:
                                  description: >-
                                    The PriorityClass whose value is the lowest priority that is kept. While it
                                    does not exist, every pod is kept.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                value:
                                  description: The lowest priority that is kept.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: -2147483648
                                  type: integer
                              type: object
                              x-kubernetes-validations:
                              - message: set exactly one of value and className
                                rule: has(self.value) != has(self.className)
                            pvcStorageClasses:
                              description: "Narrows `pvcs` to claims of these storage classes, and those whose class is unknown. Default: every class."
                              items:
                                maxLength: 253
                                minLength: 1
                                type: string
                              maxItems: 64
                              type: array
                            pvcs:
                              description: "Keep pods that use a PersistentVolumeClaim. Default: false."
                              type: boolean
                            resourceClaims:
                              description: "Keep pods that have resource claims. Default: false."
                              type: boolean
                            systemCriticalPods:
                              description: "Keep pods of the system-cluster-critical and system-node-critical priorities. Default: true."
                              type: boolean
                            unsettledWorkloads:
                              description: "Keep the pods of workloads that are rolling out or starting, and pods that would come back at another revision. Binds placement strategies only. Default: true."
                              type: boolean
                          type: object
                        removeDuplicates:
                          description: Spreads a workload's replicas, so that no node holds more than an even share.
                          properties:
                            excludeOwnerKinds:
                              description: Leave the pods of these kinds of owner alone.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 64
                              type: array
                          type: object
                        removeFailedPods:
                          description: Removes Failed pods.
                          properties:
                            excludeOwnerKinds:
                              description: Leave the pods of these kinds of owner alone.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 64
                              type: array
                            exitCodes:
                              description: A container is terminated with one of these exit codes.
                              items:
                                format: int32
                                maximum: 2147483647
                                minimum: -2147483648
                                type: integer
                              maxItems: 256
                              type: array
                            includingInitContainers:
                              description: "Read init containers too, for `reasons` and `exitCodes`. Default: false."
                              type: boolean
                            minPodLifetimeSeconds:
                              description: "The pod was created at least this many seconds ago. Default: 3600."
                              format: int64
                              maximum: 4294967295
                              minimum: 0
                              type: integer
                            reasons:
                              description: >-
                                One of these is the pod's status.reason, or the reason that one of its
                                containers is waiting or terminated.
                              items:
                                maxLength: 1024
                                type: string
                              maxItems: 64
                              type: array
                          type: object
                        removePodsHavingTooManyRestarts:
                          description: Removes pods whose containers keep restarting.
                          properties:
                            includingInitContainers:
                              description: "Count init containers too. Default: false."
                              type: boolean
                            podRestartThreshold:
                              description: A pod is removed when its containers have restarted this many times in sum.
                              format: int64
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                            requireOtherNode:
                              description: "Remove a pod only if its replacement would go to another node. Default: false."
                              type: boolean
                            states:
                              description: "Remove only pods in one of these states. Empty: in any."
                              items:
                                enum:
                                - Running
                                - CrashLoopBackOff
                                type: string
                              maxItems: 2
                              type: array
                          required:
                          - podRestartThreshold
                          type: object
                        removePodsViolatingInterPodAntiAffinity:
                          description: Parts pods whose anti-affinity rules say that they should not stand together.
                          properties:
                            includePreferred:
                              description: "Mend preferred anti-affinity rules as well as required ones. Default: false."
                              type: boolean
                          type: object
                        removePodsViolatingNodeAffinity:
                          description: >-
                            Moves pods off nodes that their node affinity no longer accepts, or to nodes
                            that it prefers.
                          properties:
                            nodeAffinityType:
                              description: "The kinds of affinity to mend. The required kind covers a pod's nodeSelector too. Default: the required kind."
                              items:
                                enum:
                                - requiredDuringSchedulingIgnoredDuringExecution
                                - preferredDuringSchedulingIgnoredDuringExecution
                                type: string
                              maxItems: 2
                              type: array
                          type: object
                        removePodsViolatingNodeTaints:
                          description: Moves pods off nodes whose taints they do not tolerate.
                          properties:
                            excludedTaints:
                              description: Taints to overlook, each as `key` or `key=value`.
                              items:
                                maxLength: 381
                                type: string
                              maxItems: 128
                              type: array
                            includePreferNoSchedule:
                              description: "Act on PreferNoSchedule taints as well as on NoSchedule ones. Default: false."
                              type: boolean
                            includedTaints:
                              description: "The only taints to act on, each as `key` or `key=value`. Empty: all."
                              items:
                                maxLength: 381
                                type: string
                              maxItems: 128
                              type: array
                          type: object
                          x-kubernetes-validations:
                          - message: set includedTaints or excludedTaints, not both
                            rule: "!has(self.includedTaints) || !has(self.excludedTaints) || size(self.includedTaints) == 0 || size(self.excludedTaints) == 0"
                        removePodsViolatingTopologySpreadConstraint:
                          description: Moves pods until their topology spread constraints hold again.
                          properties:
                            constraints:
                              description: "The constraints to mend, by their whenUnsatisfiable. Default: DoNotSchedule."
                              items:
                                enum:
                                - DoNotSchedule
                                - ScheduleAnyway
                                type: string
                              maxItems: 2
                              type: array
                          type: object
                        scope:
                          description: Narrows the policy's scope for this entry.
                          properties:
                            nodeSelector:
                              description: >-
                                Only pods on these nodes are evicted, and only these nodes are compared and
                                averaged. The scheduler may still pick any node.
                              properties:
                                matchExpressions:
                                  description: Requirements on single labels.
                                  items:
                                    description: A requirement on one label.
                                    properties:
                                      key:
                                        description: The label's key.
                                        maxLength: 317
                                        minLength: 1
                                        type: string
                                      operator:
                                        description: How the label is compared with `values`.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        description: The values for In and NotIn.
                                        items:
                                          maxLength: 63
                                          type: string
                                        maxItems: 1024
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .values
                                      message: In and NotIn need values; Exists and DoesNotExist take none
                                      rule: >-
                                        (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                                        size(self.values) > 0)
                                  maxItems: 64
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                              type: object
                            podSelector:
                              description: Only pods with these labels are evicted.
                              properties:
                                matchExpressions:
                                  description: Requirements on single labels.
                                  items:
                                    description: A requirement on one label.
                                    properties:
                                      key:
                                        description: The label's key.
                                        maxLength: 317
                                        minLength: 1
                                        type: string
                                      operator:
                                        description: How the label is compared with `values`.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        description: The values for In and NotIn.
                                        items:
                                          maxLength: 63
                                          type: string
                                        maxItems: 1024
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .values
                                      message: In and NotIn need values; Exists and DoesNotExist take none
                                      rule: >-
                                        (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                                        size(self.values) > 0)
                                  maxItems: 64
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                              type: object
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - rule: "[has(self.removeDuplicates), has(self.lowNodeUtilization), has(self.removePodsViolatingNodeAffinity), has(self.removePodsViolatingNodeTaints), has(self.removePodsViolatingInterPodAntiAffinity), has(self.removePodsViolatingTopologySpreadConstraint), has(self.podLifeTime), has(self.removePodsHavingTooManyRestarts), has(self.removeFailedPods)].exists_one(set, set)"
                        message: "each entry of strategies needs exactly one strategy key with a value; write a strategy without arguments as `removeDuplicates: {}`"
                    maxItems: 64
                    minItems: 1
                    type: array
                required:
                - strategies
                type: object
              policyRef:
                description: >-
                  The policy to run, of the same scope and namespace. Its mode, suspension and
                  windows bind the run. Immutable.
                properties:
                  name:
                    description: The policy's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
            type: object
            x-kubernetes-validations:
            - message: set exactly one of policyRef and policy
              rule: has(self.policyRef) != has(self.policy)
            - fieldPath: .policyRef
              message: is immutable
              rule: >-
                has(self.policyRef) == has(oldSelf.policyRef) && (!has(self.policyRef) ||
                self.policyRef == oldSelf.policyRef)
            - fieldPath: .policy
              message: is immutable
              rule: >-
                has(self.policy) == has(oldSelf.policy) && (!has(self.policy) || self.policy ==
                oldSelf.policy)
            - fieldPath: .dryRun
              message: is immutable
              rule: self.dryRun == oldSelf.dryRun
          status:
            description: What a run evicted, where the pods went, and why the others stayed.
            properties:
              completionTime:
                description: When the run ended.
                format: date-time
                type: string
              conditions:
                description: >-
                  PodsEvicted and PodsSkipped list the pods. Complete says what the run waits for
                  or, once it is True, how the run ended. Reconciling is present until then, and
                  Stalled if the run failed.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              cuts:
                description: What was left out to keep this object small.
                items:
                  type: string
                type: array
              evictions:
                description: Every move, in order.
                items:
                  description: One move.
                  properties:
                    from:
                      description: The node that it leaves.
                      type: string
                    outcome:
                      default: Planned
                      description: "Planned: not evicted. Evicting: under way, or so it was when the run was cancelled. Moved: the replacement is on another node, and Ready if the pod was. CameBack: it is on the same node. Stranded: it found no node. NotReady: it did not turn Ready in time. NotReplaced: none appeared. Removed: a clean-up strategy removed the pod."
                      enum:
                      - Planned
                      - Evicting
                      - Moved
                      - CameBack
                      - Stranded
                      - NotReady
                      - NotReplaced
                      - Removed
                      type: string
                    pod:
                      description: The pod, as namespace/name.
                      type: string
                    predicted:
                      description: Where the replacement is expected. At most three nodes are named.
                      items:
                        type: string
                      type: array
                    replacement:
                      description: The replacement's name.
                      type: string
                    strategy:
                      description: The strategy that wanted it.
                      type: string
                    to:
                      description: The replacement's node.
                      type: string
                    uid:
                      description: The pod's UID, which tells it from a successor of the same name.
                      type: string
                    why:
                      default: ""
                      description: The trouble that the move mends.
                      type: string
                    workload:
                      description: Its workload, as Kind/name.
                      type: string
                  required:
                  - pod
                  - strategy
                  type: object
                type: array
              findings:
                description: What the policy's `reports` found.
                items:
                  description: One thing that a report found.
                  properties:
                    fix:
                      description: What would mend it.
                      type: string
                    message:
                      description: The particulars.
                      type: string
                    reason:
                      description: The kind of finding.
                      type: string
                    report:
                      description: The report that found it.
                      type: string
                    subject:
                      description: The pod, as namespace/name, or the node that it is about.
                      type: string
                  required:
                  - message
                  - reason
                  - report
                  - subject
                  type: object
                type: array
              journal:
                description: >-
                  The operator's notes, from which it resumes an unfinished run. Their form may
                  change with any release.
                properties:
                  approved:
                    description: Whether the run keeps to an approved plan.
                    type: boolean
                  evictingSince:
                    description: When the run was cleared to evict.
                    format: date-time
                    type: string
                  intents:
                    description: >-
                      The evictions that are under way or may be sent next. No pod is evicted before
                      it is listed here.
                    items:
                      description: What it takes to follow one eviction without the evicted pod at hand.
                      properties:
                        assumed:
                          description: The node on which room is held for the replacement.
                          type: string
                        cleanUp:
                          description: Whether a clean-up strategy wanted the pod.
                          type: boolean
                        createdSince:
                          description: The replacement is created in this second or later.
                          format: date-time
                          type: string
                        mustLeave:
                          description: Whether the move is wasted if the replacement returns to the same node.
                          type: boolean
                        others:
                          description: How the UIDs begin of pods that are that young, and yet are not the replacement.
                          items:
                            type: string
                          type: array
                        owner:
                          description: The controller that will replace the pod.
                          properties:
                            kind:
                              description: Its kind.
                              type: string
                            name:
                              description: Its name.
                              type: string
                            replicas:
                              description: How many pods it wanted, if that is known.
                              format: int64
                              minimum: 0
                              type: integer
                            uid:
                              description: Its UID.
                              type: string
                          type: object
                        uid:
                          description: The pod's UID.
                          type: string
                        wasReady:
                          description: Whether the pod was Ready.
                          type: boolean
                      type: object
                    type: array
                type: object
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              phase:
                default: Pending
                description: >-
                  Where the run stands. Skipping pods is a success; Failed means that the run
                  could not do its job.
                enum:
                - Pending
                - AwaitingApproval
                - Running
                - Succeeded
                - Failed
                - Cancelled
                type: string
              planId:
                description: Identifies the planned pods. Copy it to `spec.approvedPlan` to approve them.
                type: string
              skipped:
                description: The pods that a strategy wanted to evict and that stayed, grouped by reason.
                items:
                  description: The pods that stayed for one reason.
                  properties:
                    count:
                      description: How many pods stayed for it.
                      format: int64
                      minimum: 0
                      type: integer
                    pods:
                      default: []
                      description: Those pods. Where `count` is larger, the list is cut.
                      items:
                        properties:
                          message:
                            description: The particulars.
                            type: string
                          pod:
                            description: The pod, as namespace/name.
                            type: string
                          strategy:
                            description: The strategy that wanted it.
                            type: string
                        required:
                        - message
                        - pod
                        - strategy
                        type: object
                      type: array
                    reason:
                      description: The reason, such as NoNodeFits. Later releases may add reasons.
                      type: string
                  required:
                  - count
                  - reason
                  type: object
                type: array
              startTime:
                description: When the run started.
                format: date-time
                type: string
              strategies:
                description: What each strategy did, and why it stopped.
                items:
                  properties:
                    message:
                      description: Why it stopped.
                      type: string
                    name:
                      description: The entry's name, or else the strategy's.
                      type: string
                    planned:
                      description: How many moves it planned.
                      format: int64
                      minimum: 0
                      type: integer
                  required:
                  - message
                  - name
                  - planned
                  type: object
                type: array
              totals:
                default:
                  planned: 0
                  evicted: 0
                  skipped: 0
                  moved: 0
                  cameBack: 0
                  stranded: 0
                description: Exact counts, even where a list is cut.
                properties:
                  cameBack:
                    default: 0
                    description: Replacements that returned to the node that they were meant to leave.
                    format: int64
                    minimum: 0
                    type: integer
                  evicted:
                    default: 0
                    description: Pods that were evicted.
                    format: int64
                    minimum: 0
                    type: integer
                  moved:
                    default: 0
                    description: Replacements that turned Ready on another node.
                    format: int64
                    minimum: 0
                    type: integer
                  planned:
                    default: 0
                    description: Moves that were made or are still to come.
                    format: int64
                    minimum: 0
                    type: integer
                  skipped:
                    default: 0
                    description: Pods that a strategy wanted to evict and that stayed.
                    format: int64
                    minimum: 0
                    type: integer
                  stranded:
                    default: 0
                    description: Replacements that found no node.
                    format: int64
                    minimum: 0
                    type: integer
                type: object
              trigger:
                default: Manual
                description: What started the run.
                enum:
                - Manual
                - Schedule
                - NodeChange
                type: string
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: DeschedulingRun
        type: object
    selectableFields:
    - jsonPath: .spec.policyRef.name
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterdeschedulingpolicies.reseat.dev
spec:
  group: reseat.dev
  names:
    categories:
    - descheduling
    kind: ClusterDeschedulingPolicy
    plural: clusterdeschedulingpolicies
    shortNames:
    - cdsp
    singular: clusterdeschedulingpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.triggers['schedule','interval']
      name: Schedule
      type: string
    - jsonPath: .spec.suspend
      name: Suspend
      type: boolean
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.lastRun.startTime
      name: Last run
      type: date
    - jsonPath: .status.lastRun.totals.evicted
      name: Evicted
      type: integer
    - jsonPath: .status.nextRunTime
      name: Next run
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Says which pods of any namespace to evict, and when. It starts
          ClusterDeschedulingRuns as a CronJob starts Jobs.
        properties:
          spec:
            description: What to evict, within which limits, and when.
            properties:
              historyLimit:
                description: "How many of the finished runs that this policy started are kept. Default: 10."
                format: int64
                maximum: 1000
                minimum: 0
                type: integer
              limits:
                description: How many pods are evicted, and how fast.
                properties:
                  gracePeriodSeconds:
                    description: "How long an evicted pod gets to stop. Unset: the pod's own terminationGracePeriodSeconds."
                    format: int64
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  inFlight:
                    description: "The most moves of one run that are under way at once. Default: 10."
                    format: int64
                    maximum: 1000
                    minimum: 1
                    type: integer
                  perNamespace:
                    description: "The most evictions from one namespace in one run. Unset: no limit."
                    format: int64
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  perNode:
                    description: "The most evictions from one node in one run. Unset: no limit."
                    format: int64
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  rate:
                    description: "The most evictions in a stretch of time, across this policy's runs. Unset: no limit."
                    properties:
                      evictions:
                        description: The most evictions.
                        format: int64
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      per:
                        description: The stretch of time.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                          rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                    required:
                    - evictions
                    - per
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .per
                      message: must be longer than 0s
                      rule: duration(self.per) > duration('0s')
                  readyTimeout:
                    description: "How long a replacement has to turn Ready, from when the old pod is gone. The owner's minReadySeconds is waited out too. Default: 5m."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                  runTimeout:
                    description: "How long a run may go on evicting. Default: 1h."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                  total:
                    description: "The most evictions in one run. Unset: 1,000, which no run exceeds."
                    format: int64
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  unavailablePerWorkload:
                    description: "How many of a workload's pods may be down at once: a number, or a percentage such as \"10%\", rounded down but to at least 1. Pods that are already down count, but evicting one of those is free. Default: 1."
                    maximum: 1000000
                    minimum: 1
                    pattern: ^(100|[1-9][0-9]?)%$
                    x-kubernetes-int-or-string: true
                  workloadCooldown:
                    description: "No placement strategy moves a workload's pod so soon after another run, of any policy, moved that workload. Default: 10m."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                type: object
                x-kubernetes-validations:
                - fieldPath: .readyTimeout
                  message: must be longer than 0s
                  rule: "!has(self.readyTimeout) || duration(self.readyTimeout) > duration('0s')"
                - fieldPath: .runTimeout
                  message: must be longer than 0s
                  rule: "!has(self.runTimeout) || duration(self.runTimeout) > duration('0s')"
              mode:
                default: Enforce
                description: >-
                  Enforce evicts. DryRun only plans. With Approve, each run publishes its plan
                  and waits for `spec.approvedPlan`.
                enum:
                - Enforce
                - DryRun
                - Approve
                type: string
              placement:
                description: What must be known about a replacement's node before a pod is moved.
                properties:
                  check:
                    description: "Predict (default): every node that the scheduler is predicted to choose must help. Fit: some other node must pass the scheduler's filters and help. None: a broken rule is mended without looking for a node, as a user of a node autoscaler may want, and balancing needs a node that helps by its own measure alone."
                    enum:
                    - Predict
                    - Fit
                    - None
                    type: string
                  schedulers:
                    description: "How each schedulerName scores resources, for Predict. Known already: default-scheduler (LeastAllocated) and gke.io/optimize-utilization-scheduler (MostAllocated). Pods of any other scheduler are not moved."
                    items:
                      description: How one scheduler scores.
                      properties:
                        name:
                          description: The schedulerName that pods give.
                          maxLength: 253
                          minLength: 1
                          type: string
                        scoring:
                          description: LeastAllocated favours empty nodes; MostAllocated favours full ones.
                          enum:
                          - LeastAllocated
                          - MostAllocated
                          type: string
                      required:
                      - name
                      - scoring
                      type: object
                    maxItems: 16
                    type: array
                  steering:
                    description: "Taint keeps replacements off the nodes being relieved, with a PreferNoSchedule taint that lasts for the run; the operator needs the optional right to patch nodes. Default: None. Cluster kinds only."
                    enum:
                    - None
                    - Taint
                    type: string
                type: object
              protect:
                description: Pods that stay whatever a strategy wants.
                properties:
                  daemonSetPods:
                    description: "Keep the pods of DaemonSets. Default: true."
                    type: boolean
                  doNotDisrupt:
                    description: "Keep pods annotated karpenter.sh/do-not-disrupt, or cluster-autoscaler.kubernetes.io/safe-to-evict=false. Default: true."
                    type: boolean
                  failedBarePods:
                    description: "Keep Failed pods that have no controller. Other pods without a controller always stay. Default: true."
                    type: boolean
                  lastReadyReplica:
                    description: "Keep a workload's last Ready pod. Binds placement strategies only. Default: true."
                    type: boolean
                  localStorage:
                    description: "Which node-local volumes keep a pod. Data (default): hostPath and on-disk emptyDir, except a service mesh's scratch volumes and those that the pod's cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes annotation names. All: any hostPath or emptyDir. HostPath: hostPath only. None: no volume does."
                    enum:
                    - Data
                    - All
                    - HostPath
                    - None
                    type: string
                  minPodAge:
                    description: "Keep pods that started less than this long ago. Default: 0s."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                  minReplicas:
                    description: "Keep the pods of workloads that have fewer replicas than this. Default: 0."
                    format: int64
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  movableOwners:
                    description: "The kinds of controller whose pods may be moved; \"*\" stands for any. The pods of others, such as Jobs, would lose work. Binds placement strategies only. Default: ReplicaSet, ReplicationController, StatefulSet."
                    items:
                      maxLength: 63
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                  podsWithoutPdb:
                    description: "Keep pods that no PodDisruptionBudget selects. Default: false."
                    type: boolean
                  preferNoEviction:
                    description: "Keep pods annotated descheduler.alpha.kubernetes.io/prefer-no-eviction. If false, they are only chosen last. Default: true."
                    type: boolean
                  priorityThreshold:
                    description: "Keep pods of this priority or a higher one. Default: no threshold."
                    properties:
                      className:
                        description: >-
                          The PriorityClass whose value is the lowest priority that is kept. While it
                          does not exist, every pod is kept.
                        maxLength: 253
                        minLength: 1
                        type: string
                      value:
                        description: The lowest priority that is kept.
                        format: int32
                        maximum: 2147483647
                        minimum: -2147483648
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of value and className
                      rule: has(self.value) != has(self.className)
                  pvcStorageClasses:
                    description: "Narrows `pvcs` to claims of these storage classes, and those whose class is unknown. Default: every class."
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                  pvcs:
                    description: "Keep pods that use a PersistentVolumeClaim. Default: false."
                    type: boolean
                  resourceClaims:
                    description: "Keep pods that have resource claims. Default: false."
                    type: boolean
                  systemCriticalPods:
                    description: "Keep pods of the system-cluster-critical and system-node-critical priorities. Default: true."
                    type: boolean
                  unsettledWorkloads:
                    description: "Keep the pods of workloads that are rolling out or starting, and pods that would come back at another revision. Binds placement strategies only. Default: true."
                    type: boolean
                type: object
              reports:
                description: "Findings to put in each run's status. PendingPods: why pods have no node. On the cluster kinds also ScaleDownBlockers: what keeps an autoscaler from removing idle nodes; and Overcommit: nodes that promise too much."
                items:
                  enum:
                  - PendingPods
                  - ScaleDownBlockers
                  - Overcommit
                  type: string
                maxItems: 3
                type: array
              scope:
                description: >-
                  Which pods may be evicted. Pods outside the scope still count as load and as
                  neighbours.
                properties:
                  namespaceSelector:
                    description: Only pods in namespaces with these labels are evicted. Cluster kinds only.
                    properties:
                      matchExpressions:
                        description: Requirements on single labels.
                        items:
                          description: A requirement on one label.
                          properties:
                            key:
                              description: The label's key.
                              maxLength: 317
                              minLength: 1
                              type: string
                            operator:
                              description: How the label is compared with `values`.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values for In and NotIn.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 1024
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .values
                            message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: >-
                              (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                              size(self.values) > 0)
                        maxItems: 64
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must have exactly these values.
                        maxProperties: 64
                        type: object
                    type: object
                  namespaces:
                    description: Namespaces to evict in, or to leave alone, by name. Cluster kinds only.
                    properties:
                      exclude:
                        description: All but these.
                        items:
                          maxLength: 253
                          minLength: 1
                          type: string
                        maxItems: 1024
                        type: array
                      include:
                        description: "Only these. Empty: all."
                        items:
                          maxLength: 253
                          minLength: 1
                          type: string
                        maxItems: 1024
                        type: array
                    type: object
                    x-kubernetes-validations:
                    - message: set include or exclude, not both
                      rule: "!has(self.include) || !has(self.exclude) || size(self.include) == 0 || size(self.exclude) == 0"
                  nodeSelector:
                    description: >-
                      Only pods on these nodes are evicted, and only these nodes are compared and
                      averaged. The scheduler may still pick any node.
                    properties:
                      matchExpressions:
                        description: Requirements on single labels.
                        items:
                          description: A requirement on one label.
                          properties:
                            key:
                              description: The label's key.
                              maxLength: 317
                              minLength: 1
                              type: string
                            operator:
                              description: How the label is compared with `values`.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values for In and NotIn.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 1024
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .values
                            message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: >-
                              (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                              size(self.values) > 0)
                        maxItems: 64
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must have exactly these values.
                        maxProperties: 64
                        type: object
                    type: object
                  podSelector:
                    description: Only pods with these labels are evicted.
                    properties:
                      matchExpressions:
                        description: Requirements on single labels.
                        items:
                          description: A requirement on one label.
                          properties:
                            key:
                              description: The label's key.
                              maxLength: 317
                              minLength: 1
                              type: string
                            operator:
                              description: How the label is compared with `values`.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values for In and NotIn.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 1024
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .values
                            message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: >-
                              (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                              size(self.values) > 0)
                        maxItems: 64
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must have exactly these values.
                        maxProperties: 64
                        type: object
                    type: object
                type: object
              strategies:
                description: The troubles to look for, in order. Each entry holds exactly one strategy.
                items:
                  description: One strategy, with any settings of its own.
                  properties:
                    highNodeUtilization:
                      description: >-
                        Empties under-used nodes, so that an autoscaler can remove them. Cluster kinds
                        only.
                      properties:
                        evictionModes:
                          description: "OnlyThresholdingResources: a node counts as empty once the pods that request a resource in `thresholds` are gone."
                          items:
                            enum:
                            - OnlyThresholdingResources
                            type: string
                          maxItems: 1
                          type: array
                        numberOfNodes:
                          description: "Act only when more nodes than this are under-used. Default: 0."
                          format: int64
                          maximum: 1000000
                          minimum: 0
                          type: integer
                        thresholds:
                          additionalProperties:
                            maximum: 100
                            minimum: 0
                            type: number
                          description: >-
                            A node is under-used, and emptied if it can be, when every one of these
                            resources is at or below its percentage.
                          maxProperties: 8
                          minProperties: 1
                          type: object
                      required:
                      - thresholds
                      type: object
                    lowNodeUtilization:
                      description: Moves pods off over-used nodes while some node is under-used.
                      properties:
                        evictionLimits:
                          description: Limits for this strategy alone.
                          properties:
                            node:
                              description: "The most evictions from one node in one run. Unset: no limit, or 1 with the Prometheus source."
                              format: int64
                              maximum: 1000000
                              minimum: 0
                              type: integer
                          type: object
                        metricsUtilization:
                          description: "Judge nodes by real usage. Unset: by their pods' requests."
                          properties:
                            prometheus:
                              description: The query, and where to send it. Cluster kinds only.
                              properties:
                                authToken:
                                  description: "A bearer token to send. Unset: no credential is sent."
                                  properties:
                                    secretReference:
                                      description: The Secret whose key `prometheusAuthToken` holds the token.
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          maxLength: 253
                                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                          type: string
                                        namespace:
                                          description: The Secret's namespace.
                                          maxLength: 63
                                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                          type: string
                                      required:
                                      - name
                                      - namespace
                                      type: object
                                  required:
                                  - secretReference
                                  type: object
                                caBundle:
                                  description: "PEM certificates to trust for an https address. Unset: the system's."
                                  maxLength: 65536
                                  minLength: 1
                                  type: string
                                query:
                                  description: >-
                                    An instant query that gives each node a value from 0 to 1, with the node's name
                                    in the label `instance`.
                                  maxLength: 8192
                                  minLength: 1
                                  type: string
                                url:
                                  description: The server's base address, such as http://prometheus.monitoring:9090.
                                  maxLength: 2048
                                  pattern: ^https?://[^/]
                                  type: string
                              required:
                              - query
                              - url
                              type: object
                            source:
                              description: >-
                                KubernetesMetrics reads the metrics.k8s.io API. Prometheus, on the cluster
                                kinds, runs a query.
                              enum:
                              - KubernetesMetrics
                              - Prometheus
                              type: string
                          required:
                          - source
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .prometheus
                            message: is needed with the Prometheus source, and only with it
                            rule: (self.source == 'Prometheus') == has(self.prometheus)
                        numberOfNodes:
                          description: "Act only when more nodes than this are under-used. Default: 0."
                          format: int64
                          maximum: 1000000
                          minimum: 0
                          type: integer
                        targetThresholds:
                          additionalProperties:
                            maximum: 100
                            minimum: 0
                            type: number
                          description: A node is over-used when any of these resources is above its percentage.
                          maxProperties: 8
                          minProperties: 1
                          type: object
                        thresholds:
                          additionalProperties:
                            maximum: 100
                            minimum: 0
                            type: number
                          description: "A node is under-used when every one of these resources is at or below its percentage, such as `cpu: 20`."
                          maxProperties: 8
                          minProperties: 1
                          type: object
                        useDeviationThresholds:
                          description: "Read `thresholds` as points below the nodes' mean, and `targetThresholds` as points above it. Default: false."
                          type: boolean
                      required:
                      - targetThresholds
                      - thresholds
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .targetThresholds
                        message: must name the same resources as thresholds
                        rule: >-
                          size(self.thresholds) == size(self.targetThresholds) && self.thresholds.all(r,
                          r in self.targetThresholds)
                      - fieldPath: .thresholds
                        message: no threshold may be above its value in targetThresholds
                        rule: >-
                          (has(self.useDeviationThresholds) && self.useDeviationThresholds) ||
                          self.thresholds.all(r, !(r in self.targetThresholds) || self.thresholds[r] <=
                          self.targetThresholds[r])
                      - fieldPath: .thresholds
                        message: with the Prometheus source, and only with it, the one resource is MetricResource
                        rule: "(has(self.metricsUtilization) && self.metricsUtilization.source == 'Prometheus') ? self.thresholds.all(r, r == 'MetricResource') : !('MetricResource' in self.thresholds)"
                      - fieldPath: .thresholds
                        message: the KubernetesMetrics source measures only cpu, memory and pods
                        rule: "!has(self.metricsUtilization) || self.metricsUtilization.source != 'KubernetesMetrics' || self.thresholds.all(r, r == 'cpu' || r == 'memory' || r == 'pods')"
                    name:
                      description: "What runs call this entry. Default: the strategy's name."
                      maxLength: 63
                      minLength: 1
                      type: string
                    placement:
                      description: Overrides the policy's placement settings for this entry, field by field.
                      properties:
                        check:
                          description: "Predict (default): every node that the scheduler is predicted to choose must help. Fit: some other node must pass the scheduler's filters and help. None: a broken rule is mended without looking for a node, as a user of a node autoscaler may want, and balancing needs a node that helps by its own measure alone."
                          enum:
                          - Predict
                          - Fit
                          - None
                          type: string
                        schedulers:
                          description: "How each schedulerName scores resources, for Predict. Known already: default-scheduler (LeastAllocated) and gke.io/optimize-utilization-scheduler (MostAllocated). Pods of any other scheduler are not moved."
                          items:
                            description: How one scheduler scores.
                            properties:
                              name:
                                description: The schedulerName that pods give.
                                maxLength: 253
                                minLength: 1
                                type: string
                              scoring:
                                description: LeastAllocated favours empty nodes; MostAllocated favours full ones.
                                enum:
                                - LeastAllocated
                                - MostAllocated
                                type: string
                            required:
                            - name
                            - scoring
                            type: object
                          maxItems: 16
                          type: array
                        steering:
                          description: "Taint keeps replacements off the nodes being relieved, with a PreferNoSchedule taint that lasts for the run; the operator needs the optional right to patch nodes. Default: None. Cluster kinds only."
                          enum:
                          - None
                          - Taint
                          type: string
                      type: object
                    podLifeTime:
                      description: Removes pods by age, state, condition or exit code.
                      properties:
                        conditions:
                          description: One of these describes one of the pod's conditions.
                          items:
                            description: Matches a pod condition that equals every field that is set.
                            minProperties: 1
                            properties:
                              minTimeSinceLastTransitionSeconds:
                                description: The condition last changed at least this many seconds ago.
                                format: int64
                                maximum: 4294967295
                                minimum: 0
                                type: integer
                              reason:
                                description: The condition's reason.
                                maxLength: 1024
                                minLength: 1
                                type: string
                              status:
                                description: "The condition's status: \"True\", \"False\" or \"Unknown\"."
                                enum:
                                - "True"
                                - "False"
                                - Unknown
                                type: string
                              type:
                                description: The condition's type, such as Ready.
                                maxLength: 316
                                minLength: 1
                                type: string
                            type: object
                          maxItems: 16
                          type: array
                        exitCodes:
                          description: A container is terminated with one of these exit codes.
                          items:
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                          maxItems: 256
                          type: array
                        includingEphemeralContainers:
                          description: "Read ephemeral containers too, for `states`. Default: false."
                          type: boolean
                        includingInitContainers:
                          description: "Read init containers too, for `states` and `exitCodes`. Default: false."
                          type: boolean
                        maxPodLifeTimeSeconds:
                          description: >-
                            The pod was created more than this many seconds ago. Every criterion that is
                            set must hold.
                          format: int64
                          maximum: 4294967295
                          minimum: 0
                          type: integer
                        ownerKinds:
                          description: The kinds of owner to take, or to leave alone.
                          properties:
                            exclude:
                              description: All but these.
                              items:
                                maxLength: 253
                                minLength: 1
                                type: string
                              maxItems: 1024
                              type: array
                            include:
                              description: "Only these. Empty: all."
                              items:
                                maxLength: 253
                                minLength: 1
                                type: string
                              maxItems: 1024
                              type: array
                          type: object
                          x-kubernetes-validations:
                          - message: set include or exclude, not both
                            rule: "!has(self.include) || !has(self.exclude) || size(self.include) == 0 || size(self.exclude) == 0"
                        states:
                          description: >-
                            One of these is the pod's phase, its status.reason, or the reason that one of
                            its containers is waiting or terminated, such as Pending, Evicted or
                            ImagePullBackOff.
                          items:
                            maxLength: 128
                            pattern: ^[A-Z][A-Za-z]*$
                            type: string
                          maxItems: 64
                          type: array
                      type: object
                      x-kubernetes-validations:
                      - message: set at least one of maxPodLifeTimeSeconds, states, conditions and exitCodes
                        rule: >-
                          has(self.maxPodLifeTimeSeconds) || (has(self.states) && size(self.states) > 0)
                          || (has(self.conditions) && size(self.conditions) > 0) || (has(self.exitCodes) &&
                          size(self.exitCodes) > 0)
                    protect:
                      description: Overrides the policy's protections for this entry, field by field.
                      properties:
                        daemonSetPods:
                          description: "Keep the pods of DaemonSets. Default: true."
                          type: boolean
                        doNotDisrupt:
                          description: "Keep pods annotated karpenter.sh/do-not-disrupt, or cluster-autoscaler.kubernetes.io/safe-to-evict=false. Default: true."
                          type: boolean
                        failedBarePods:
                          description: "Keep Failed pods that have no controller. Other pods without a controller always stay. Default: true."
                          type: boolean
                        lastReadyReplica:
                          description: "Keep a workload's last Ready pod. Binds placement strategies only. Default: true."
                          type: boolean
                        localStorage:
                          description: "Which node-local volumes keep a pod. Data (default): hostPath and on-disk emptyDir, except a service mesh's scratch volumes and those that the pod's cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes annotation names. All: any hostPath or emptyDir. HostPath: hostPath only. None: no volume does."
                          enum:
                          - Data
                          - All
                          - HostPath
                          - None
                          type: string
                        minPodAge:
                          description: "Keep pods that started less than this long ago. Default: 0s."
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                            rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                        minReplicas:
                          description: "Keep the pods of workloads that have fewer replicas than this. Default: 0."
                          format: int64
                          maximum: 1000000
                          minimum: 0
                          type: integer
                        movableOwners:
                          description: "The kinds of controller whose pods may be moved; \"*\" stands for any. The pods of others, such as Jobs, would lose work. Binds placement strategies only. Default: ReplicaSet, ReplicationController, StatefulSet."
                          items:
                            maxLength: 63
                            minLength: 1
                            type: string
                          maxItems: 64
                          type: array
                        podsWithoutPdb:
                          description: "Keep pods that no PodDisruptionBudget selects. Default: false."
                          type: boolean
                        preferNoEviction:
                          description: "Keep pods annotated descheduler.alpha.kubernetes.io/prefer-no-eviction. If false, they are only chosen last. Default: true."
                          type: boolean
                        priorityThreshold:
                          description: "Keep pods of this priority or a higher one. Default: no threshold."
                          properties:
                            className:
                              description: >-
                                The PriorityClass whose value is the lowest priority that is kept. While it
                                does not exist, every pod is kept.
                              maxLength: 253
                              minLength: 1
                              type: string
                            value:
                              description: The lowest priority that is kept.
                              format: int32
                              maximum: 2147483647
                              minimum: -2147483648
                              type: integer
                          type: object
                          x-kubernetes-validations:
                          - message: set exactly one of value and className
                            rule: has(self.value) != has(self.className)
                        pvcStorageClasses:
                          description: "Narrows `pvcs` to claims of these storage classes, and those whose class is unknown. Default: every class."
                          items:
                            maxLength: 253
                            minLength: 1
                            type: string
                          maxItems: 64
                          type: array
                        pvcs:
                          description: "Keep pods that use a PersistentVolumeClaim. Default: false."
                          type: boolean
                        resourceClaims:
                          description: "Keep pods that have resource claims. Default: false."
                          type: boolean
                        systemCriticalPods:
                          description: "Keep pods of the system-cluster-critical and system-node-critical priorities. Default: true."
                          type: boolean
                        unsettledWorkloads:
                          description: "Keep the pods of workloads that are rolling out or starting, and pods that would come back at another revision. Binds placement strategies only. Default: true."
                          type: boolean
                      type: object
                    removeDuplicates:
                      description: Spreads a workload's replicas, so that no node holds more than an even share.
                      properties:
                        excludeOwnerKinds:
                          description: Leave the pods of these kinds of owner alone.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 64
                          type: array
                      type: object
                    removeFailedPods:
                      description: Removes Failed pods.
                      properties:
                        excludeOwnerKinds:
                          description: Leave the pods of these kinds of owner alone.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 64
                          type: array
                        exitCodes:
                          description: A container is terminated with one of these exit codes.
                          items:
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                          maxItems: 256
                          type: array
                        includingInitContainers:
                          description: "Read init containers too, for `reasons` and `exitCodes`. Default: false."
                          type: boolean
                        minPodLifetimeSeconds:
                          description: "The pod was created at least this many seconds ago. Default: 3600."
                          format: int64
                          maximum: 4294967295
                          minimum: 0
                          type: integer
                        reasons:
                          description: >-
                            One of these is the pod's status.reason, or the reason that one of its
                            containers is waiting or terminated.
                          items:
                            maxLength: 1024
                            type: string
                          maxItems: 64
                          type: array
                      type: object
                    removePodsHavingTooManyRestarts:
                      description: Removes pods whose containers keep restarting.
                      properties:
                        includingInitContainers:
                          description: "Count init containers too. Default: false."
                          type: boolean
                        podRestartThreshold:
                          description: A pod is removed when its containers have restarted this many times in sum.
                          format: int64
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                        requireOtherNode:
                          description: "Remove a pod only if its replacement would go to another node. Default: false."
                          type: boolean
                        states:
                          description: "Remove only pods in one of these states. Empty: in any."
                          items:
                            enum:
                            - Running
                            - CrashLoopBackOff
                            type: string
                          maxItems: 2
                          type: array
                      required:
                      - podRestartThreshold
                      type: object
                    removePodsViolatingInterPodAntiAffinity:
                      description: Parts pods whose anti-affinity rules say that they should not stand together.
                      properties:
                        includePreferred:
                          description: "Mend preferred anti-affinity rules as well as required ones. Default: false."
                          type: boolean
                      type: object
                    removePodsViolatingNodeAffinity:
                      description: >-
                        Moves pods off nodes that their node affinity no longer accepts, or to nodes
                        that it prefers.
                      properties:
                        nodeAffinityType:
                          description: "The kinds of affinity to mend. The required kind covers a pod's nodeSelector too. Default: the required kind."
                          items:
                            enum:
                            - requiredDuringSchedulingIgnoredDuringExecution
                            - preferredDuringSchedulingIgnoredDuringExecution
                            type: string
                          maxItems: 2
                          type: array
                      type: object
                    removePodsViolatingNodeTaints:
                      description: Moves pods off nodes whose taints they do not tolerate.
                      properties:
                        excludedTaints:
                          description: Taints to overlook, each as `key` or `key=value`.
                          items:
                            maxLength: 381
                            type: string
                          maxItems: 128
                          type: array
                        includePreferNoSchedule:
                          description: "Act on PreferNoSchedule taints as well as on NoSchedule ones. Default: false."
                          type: boolean
                        includedTaints:
                          description: "The only taints to act on, each as `key` or `key=value`. Empty: all."
                          items:
                            maxLength: 381
                            type: string
                          maxItems: 128
                          type: array
                      type: object
                      x-kubernetes-validations:
                      - message: set includedTaints or excludedTaints, not both
                        rule: "!has(self.includedTaints) || !has(self.excludedTaints) || size(self.includedTaints) == 0 || size(self.excludedTaints) == 0"
                    removePodsViolatingTopologySpreadConstraint:
                      description: Moves pods until their topology spread constraints hold again.
                      properties:
                        constraints:
                          description: "The constraints to mend, by their whenUnsatisfiable. Default: DoNotSchedule."
                          items:
                            enum:
                            - DoNotSchedule
                            - ScheduleAnyway
                            type: string
                          maxItems: 2
                          type: array
                      type: object
                    scope:
                      description: Narrows the policy's scope for this entry.
                      properties:
                        namespaceSelector:
                          description: Only pods in namespaces with these labels are evicted. Cluster kinds only.
                          properties:
                            matchExpressions:
                              description: Requirements on single labels.
                              items:
                                description: A requirement on one label.
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 317
                                    minLength: 1
                                    type: string
                                  operator:
                                    description: How the label is compared with `values`.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values for In and NotIn.
                                    items:
                                      maxLength: 63
                                      type: string
                                    maxItems: 1024
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - fieldPath: .values
                                  message: In and NotIn need values; Exists and DoesNotExist take none
                                  rule: >-
                                    (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                                    size(self.values) > 0)
                              maxItems: 64
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must have exactly these values.
                              maxProperties: 64
                              type: object
                          type: object
                        namespaces:
                          description: Namespaces to evict in, or to leave alone, by name. Cluster kinds only.
                          properties:
                            exclude:
                              description: All but these.
                              items:
                                maxLength: 253
                                minLength: 1
                                type: string
                              maxItems: 1024
                              type: array
                            include:
                              description: "Only these. Empty: all."
                              items:
                                maxLength: 253
                                minLength: 1
                                type: string
                              maxItems: 1024
                              type: array
                          type: object
                          x-kubernetes-validations:
                          - message: set include or exclude, not both
                            rule: "!has(self.include) || !has(self.exclude) || size(self.include) == 0 || size(self.exclude) == 0"
                        nodeSelector:
                          description: >-
                            Only pods on these nodes are evicted, and only these nodes are compared and
                            averaged. The scheduler may still pick any node.
                          properties:
                            matchExpressions:
                              description: Requirements on single labels.
                              items:
                                description: A requirement on one label.
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 317
                                    minLength: 1
                                    type: string
                                  operator:
                                    description: How the label is compared with `values`.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values for In and NotIn.
                                    items:
                                      maxLength: 63
                                      type: string
                                    maxItems: 1024
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - fieldPath: .values
                                  message: In and NotIn need values; Exists and DoesNotExist take none
                                  rule: >-
                                    (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                                    size(self.values) > 0)
                              maxItems: 64
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must have exactly these values.
                              maxProperties: 64
                              type: object
                          type: object
                        podSelector:
                          description: Only pods with these labels are evicted.
                          properties:
                            matchExpressions:
                              description: Requirements on single labels.
                              items:
                                description: A requirement on one label.
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 317
                                    minLength: 1
                                    type: string
                                  operator:
                                    description: How the label is compared with `values`.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values for In and NotIn.
                                    items:
                                      maxLength: 63
                                      type: string
                                    maxItems: 1024
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - fieldPath: .values
                                  message: In and NotIn need values; Exists and DoesNotExist take none
                                  rule: >-
                                    (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                                    size(self.values) > 0)
                              maxItems: 64
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must have exactly these values.
                              maxProperties: 64
                              type: object
                          type: object
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - rule: "[has(self.removeDuplicates), has(self.lowNodeUtilization), has(self.highNodeUtilization), has(self.removePodsViolatingNodeAffinity), has(self.removePodsViolatingNodeTaints), has(self.removePodsViolatingInterPodAntiAffinity), has(self.removePodsViolatingTopologySpreadConstraint), has(self.podLifeTime), has(self.removePodsHavingTooManyRestarts), has(self.removeFailedPods)].exists_one(set, set)"
                    message: "each entry of strategies needs exactly one strategy key with a value; write a strategy without arguments as `removeDuplicates: {}`"
                maxItems: 64
                minItems: 1
                type: array
              suspend:
                default: false
                description: If true, no run starts, and a run that is under way stops evicting.
                type: boolean
              timeZone:
                description: "The IANA time zone of `triggers.schedule` and `windows`, such as Europe/Berlin. Default: UTC."
                maxLength: 64
                minLength: 1
                type: string
              triggers:
                description: What starts a run. With none, runs are created by hand.
                properties:
                  interval:
                    description: The time from one run's start to the next, at least 1m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                  nodeChanges:
                    description: "Also start a run shortly after a node joins, turns Ready, or changes its labels or taints. Default: false."
                    type: boolean
                  schedule:
                    description: A five-field cron line, such as "*/10 * * * *", read in `timeZone`.
                    maxLength: 128
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set schedule or interval, not both
                  rule: "!has(self.schedule) || !has(self.interval)"
                - fieldPath: .interval
                  message: must be at least 1m
                  rule: "!has(self.interval) || duration(self.interval) >= duration('1m')"
              windows:
                description: Pods are evicted only inside one of these windows. With none, at any time.
                items:
                  description: A recurring stretch of time in which pods may be evicted.
                  properties:
                    duration:
                      description: How long it stays open.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                        rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                    schedule:
                      description: "When the window opens: a five-field cron line, read in `timeZone`."
                      maxLength: 128
                      minLength: 1
                      type: string
                  required:
                  - duration
                  - schedule
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .duration
                    message: must be longer than 0s
                    rule: duration(self.duration) > duration('0s')
                maxItems: 16
                type: array
            required:
            - strategies
            type: object
          status:
            description: The state of a policy and of its last run.
            properties:
              conditions:
                description: Ready says whether the policy is valid, and what will start its runs.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastRun:
                description: The run that started last.
                properties:
                  name:
                    description: The run's name.
                    type: string
                  phase:
                    description: Its phase.
                    enum:
                    - Pending
                    - AwaitingApproval
                    - Running
                    - Succeeded
                    - Failed
                    - Cancelled
                    type: string
                  startTime:
                    description: When it started.
                    format: date-time
                    type: string
                  totals:
                    default:
                      planned: 0
                      evicted: 0
                      skipped: 0
                      moved: 0
                      cameBack: 0
                      stranded: 0
                    description: Its totals.
                    properties:
                      cameBack:
                        default: 0
                        description: Replacements that returned to the node that they were meant to leave.
                        format: int64
                        minimum: 0
                        type: integer
                      evicted:
                        default: 0
                        description: Pods that were evicted.
                        format: int64
                        minimum: 0
                        type: integer
                      moved:
                        default: 0
                        description: Replacements that turned Ready on another node.
                        format: int64
                        minimum: 0
                        type: integer
                      planned:
                        default: 0
                        description: Moves that were made or are still to come.
                        format: int64
                        minimum: 0
                        type: integer
                      skipped:
                        default: 0
                        description: Pods that a strategy wanted to evict and that stayed.
                        format: int64
                        minimum: 0
                        type: integer
                      stranded:
                        default: 0
                        description: Replacements that found no node.
                        format: int64
                        minimum: 0
                        type: integer
                    type: object
                required:
                - name
                - phase
                type: object
              lastTriggerTime:
                description: When a trigger last created a run.
                format: date-time
                type: string
              nextRunTime:
                description: When the schedule or the interval starts the next run.
                format: date-time
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: ClusterDeschedulingPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterdeschedulingruns.reseat.dev
spec:
  group: reseat.dev
  names:
    categories:
    - descheduling
    kind: ClusterDeschedulingRun
    plural: clusterdeschedulingruns
    shortNames:
    - cdsr
    singular: clusterdeschedulingrun
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.policyRef.name
      name: Policy
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.totals.planned
      name: Planned
      type: integer
    - jsonPath: .status.totals.evicted
      name: Evicted
      type: integer
    - jsonPath: .status.totals.skipped
      name: Skipped
      type: integer
    - jsonPath: .status.trigger
      name: Trigger
      priority: 1
      type: string
    - jsonPath: .status.planId
      name: Plan
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=='Complete')].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "One pass of a policy over the cluster: what was evicted, where it went, and why other pods stayed."
        properties:
          spec:
            description: One pass of a policy.
            properties:
              approvedPlan:
                description: >-
                  Set this to `status.planId` to approve exactly the listed pods. Each is checked
                  again, and none is added.
                maxLength: 64
                type: string
              cancel:
                description: Stop evicting. Moves that are under way are still recorded.
                type: boolean
              dryRun:
                default: false
                description: Only plan. Immutable.
                type: boolean
              notAfter:
                description: >-
                  Evict nothing after this time, so that a cluster rebuilt from Git does not
                  replay an old run.
                format: date-time
                type: string
              policy:
                description: A policy written out in place, without timing. Immutable.
                properties:
                  limits:
                    description: How many pods are evicted, and how fast.
                    properties:
                      gracePeriodSeconds:
                        description: "How long an evicted pod gets to stop. Unset: the pod's own terminationGracePeriodSeconds."
                        format: int64
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      inFlight:
                        description: "The most moves of one run that are under way at once. Default: 10."
                        format: int64
                        maximum: 1000
                        minimum: 1
                        type: integer
                      perNamespace:
                        description: "The most evictions from one namespace in one run. Unset: no limit."
                        format: int64
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      perNode:
                        description: "The most evictions from one node in one run. Unset: no limit."
                        format: int64
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      rate:
                        description: "The most evictions in a stretch of time, across this policy's runs. Unset: no limit."
                        properties:
                          evictions:
                            description: The most evictions.
                            format: int64
                            maximum: 1000000
                            minimum: 1
                            type: integer
                          per:
                            description: The stretch of time.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                              rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                        required:
                        - evictions
                        - per
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .per
                          message: must be longer than 0s
                          rule: duration(self.per) > duration('0s')
                      readyTimeout:
                        description: "How long a replacement has to turn Ready, from when the old pod is gone. The owner's minReadySeconds is waited out too. Default: 5m."
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                          rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                      runTimeout:
                        description: "How long a run may go on evicting. Default: 1h."
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                          rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                      total:
                        description: "The most evictions in one run. Unset: 1,000, which no run exceeds."
                        format: int64
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      unavailablePerWorkload:
                        description: "How many of a workload's pods may be down at once: a number, or a percentage such as \"10%\", rounded down but to at least 1. Pods that are already down count, but evicting one of those is free. Default: 1."
                        maximum: 1000000
                        minimum: 1
                        pattern: ^(100|[1-9][0-9]?)%$
                        x-kubernetes-int-or-string: true
                      workloadCooldown:
                        description: "No placement strategy moves a workload's pod so soon after another run, of any policy, moved that workload. Default: 10m."
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                          rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .readyTimeout
                      message: must be longer than 0s
                      rule: "!has(self.readyTimeout) || duration(self.readyTimeout) > duration('0s')"
                    - fieldPath: .runTimeout
                      message: must be longer than 0s
                      rule: "!has(self.runTimeout) || duration(self.runTimeout) > duration('0s')"
                  mode:
                    default: Enforce
                    description: >-
                      Enforce evicts. DryRun only plans. With Approve, each run publishes its plan
                      and waits for `spec.approvedPlan`.
                    enum:
                    - Enforce
                    - DryRun
                    - Approve
                    type: string
                  placement:
                    description: What must be known about a replacement's node before a pod is moved.
                    properties:
                      check:
                        description: "Predict (default): every node that the scheduler is predicted to choose must help. Fit: some other node must pass the scheduler's filters and help. None: a broken rule is mended without looking for a node, as a user of a node autoscaler may want, and balancing needs a node that helps by its own measure alone."
                        enum:
                        - Predict
                        - Fit
                        - None
                        type: string
                      schedulers:
                        description: "How each schedulerName scores resources, for Predict. Known already: default-scheduler (LeastAllocated) and gke.io/optimize-utilization-scheduler (MostAllocated). Pods of any other scheduler are not moved."
                        items:
                          description: How one scheduler scores.
                          properties:
                            name:
                              description: The schedulerName that pods give.
                              maxLength: 253
                              minLength: 1
                              type: string
                            scoring:
                              description: LeastAllocated favours empty nodes; MostAllocated favours full ones.
                              enum:
                              - LeastAllocated
                              - MostAllocated
                              type: string
                          required:
                          - name
                          - scoring
                          type: object
                        maxItems: 16
                        type: array
                      steering:
                        description: "Taint keeps replacements off the nodes being relieved, with a PreferNoSchedule taint that lasts for the run; the operator needs the optional right to patch nodes. Default: None. Cluster kinds only."
                        enum:
                        - None
                        - Taint
                        type: string
                    type: object
                  protect:
                    description: Pods that stay whatever a strategy wants.
                    properties:
                      daemonSetPods:
                        description: "Keep the pods of DaemonSets. Default: true."
                        type: boolean
                      doNotDisrupt:
                        description: "Keep pods annotated karpenter.sh/do-not-disrupt, or cluster-autoscaler.kubernetes.io/safe-to-evict=false. Default: true."
                        type: boolean
                      failedBarePods:
                        description: "Keep Failed pods that have no controller. Other pods without a controller always stay. Default: true."
                        type: boolean
                      lastReadyReplica:
                        description: "Keep a workload's last Ready pod. Binds placement strategies only. Default: true."
                        type: boolean
                      localStorage:
                        description: "Which node-local volumes keep a pod. Data (default): hostPath and on-disk emptyDir, except a service mesh's scratch volumes and those that the pod's cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes annotation names. All: any hostPath or emptyDir. HostPath: hostPath only. None: no volume does."
                        enum:
                        - Data
                        - All
                        - HostPath
                        - None
                        type: string
                      minPodAge:
                        description: "Keep pods that started less than this long ago. Default: 0s."
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                          rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                      minReplicas:
                        description: "Keep the pods of workloads that have fewer replicas than this. Default: 0."
                        format: int64
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      movableOwners:
                        description: "The kinds of controller whose pods may be moved; \"*\" stands for any. The pods of others, such as Jobs, would lose work. Binds placement strategies only. Default: ReplicaSet, ReplicationController, StatefulSet."
                        items:
                          maxLength: 63
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                      podsWithoutPdb:
                        description: "Keep pods that no PodDisruptionBudget selects. Default: false."
                        type: boolean
                      preferNoEviction:
                        description: "Keep pods annotated descheduler.alpha.kubernetes.io/prefer-no-eviction. If false, they are only chosen last. Default: true."
                        type: boolean
                      priorityThreshold:
                        description: "Keep pods of this priority or a higher one. Default: no threshold."
                        properties:
                          className:
                            description: >-
                              The PriorityClass whose value is the lowest priority that is kept. While it
                              does not exist, every pod is kept.
                            maxLength: 253
                            minLength: 1
                            type: string
                          value:
                            description: The lowest priority that is kept.
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of value and className
                          rule: has(self.value) != has(self.className)
                      pvcStorageClasses:
                        description: "Narrows `pvcs` to claims of these storage classes, and those whose class is unknown. Default: every class."
                        items:
                          maxLength: 253
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                      pvcs:
                        description: "Keep pods that use a PersistentVolumeClaim. Default: false."
                        type: boolean
                      resourceClaims:
                        description: "Keep pods that have resource claims. Default: false."
                        type: boolean
                      systemCriticalPods:
                        description: "Keep pods of the system-cluster-critical and system-node-critical priorities. Default: true."
                        type: boolean
                      unsettledWorkloads:
                        description: "Keep the pods of workloads that are rolling out or starting, and pods that would come back at another revision. Binds placement strategies only. Default: true."
                        type: boolean
                    type: object
                  reports:
                    description: "Findings to put in each run's status. PendingPods: why pods have no node. On the cluster kinds also ScaleDownBlockers: what keeps an autoscaler from removing idle nodes; and Overcommit: nodes that promise too much."
                    items:
                      enum:
                      - PendingPods
                      - ScaleDownBlockers
                      - Overcommit
                      type: string
                    maxItems: 3
                    type: array
                  scope:
                    description: >-
                      Which pods may be evicted. Pods outside the scope still count as load and as
                      neighbours.
                    properties:
                      namespaceSelector:
                        description: Only pods in namespaces with these labels are evicted. Cluster kinds only.
                        properties:
                          matchExpressions:
                            description: Requirements on single labels.
                            items:
                              description: A requirement on one label.
                              properties:
                                key:
                                  description: The label's key.
                                  maxLength: 317
                                  minLength: 1
                                  type: string
                                operator:
                                  description: How the label is compared with `values`.
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  description: The values for In and NotIn.
                                  items:
                                    maxLength: 63
                                    type: string
                                  maxItems: 1024
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .values
                                message: In and NotIn need values; Exists and DoesNotExist take none
                                rule: >-
                                  (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                                  size(self.values) > 0)
                            maxItems: 64
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: Labels that must have exactly these values.
                            maxProperties: 64
                            type: object
                        type: object
                      namespaces:
                        description: Namespaces to evict in, or to leave alone, by name. Cluster kinds only.
                        properties:
                          exclude:
                            description: All but these.
                            items:
                              maxLength: 253
                              minLength: 1
                              type: string
                            maxItems: 1024
                            type: array
                          include:
                            description: "Only these. Empty: all."
                            items:
                              maxLength: 253
                              minLength: 1
                              type: string
                            maxItems: 1024
                            type: array
                        type: object
                        x-kubernetes-validations:
                        - message: set include or exclude, not both
                          rule: "!has(self.include) || !has(self.exclude) || size(self.include) == 0 || size(self.exclude) == 0"
                      nodeSelector:
                        description: >-
                          Only pods on these nodes are evicted, and only these nodes are compared and
                          averaged. The scheduler may still pick any node.
                        properties:
                          matchExpressions:
                            description: Requirements on single labels.
                            items:
                              description: A requirement on one label.
                              properties:
                                key:
                                  description: The label's key.
                                  maxLength: 317
                                  minLength: 1
                                  type: string
                                operator:
                                  description: How the label is compared with `values`.
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  description: The values for In and NotIn.
                                  items:
                                    maxLength: 63
                                    type: string
                                  maxItems: 1024
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .values
                                message: In and NotIn need values; Exists and DoesNotExist take none
                                rule: >-
                                  (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                                  size(self.values) > 0)
                            maxItems: 64
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: Labels that must have exactly these values.
                            maxProperties: 64
                            type: object
                        type: object
                      podSelector:
                        description: Only pods with these labels are evicted.
                        properties:
                          matchExpressions:
                            description: Requirements on single labels.
                            items:
                              description: A requirement on one label.
                              properties:
                                key:
                                  description: The label's key.
                                  maxLength: 317
                                  minLength: 1
                                  type: string
                                operator:
                                  description: How the label is compared with `values`.
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  description: The values for In and NotIn.
                                  items:
                                    maxLength: 63
                                    type: string
                                  maxItems: 1024
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .values
                                message: In and NotIn need values; Exists and DoesNotExist take none
                                rule: >-
                                  (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                                  size(self.values) > 0)
                            maxItems: 64
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: Labels that must have exactly these values.
                            maxProperties: 64
                            type: object
                        type: object
                    type: object
                  strategies:
                    description: The troubles to look for, in order. Each entry holds exactly one strategy.
                    items:
                      description: One strategy, with any settings of its own.
                      properties:
                        highNodeUtilization:
                          description: >-
                            Empties under-used nodes, so that an autoscaler can remove them. Cluster kinds
                            only.
                          properties:
                            evictionModes:
                              description: "OnlyThresholdingResources: a node counts as empty once the pods that request a resource in `thresholds` are gone."
                              items:
                                enum:
                                - OnlyThresholdingResources
                                type: string
                              maxItems: 1
                              type: array
                            numberOfNodes:
                              description: "Act only when more nodes than this are under-used. Default: 0."
                              format: int64
                              maximum: 1000000
                              minimum: 0
                              type: integer
                            thresholds:
                              additionalProperties:
                                maximum: 100
                                minimum: 0
                                type: number
                              description: >-
                                A node is under-used, and emptied if it can be, when every one of these
                                resources is at or below its percentage.
                              maxProperties: 8
                              minProperties: 1
                              type: object
                          required:
                          - thresholds
                          type: object
                        lowNodeUtilization:
                          description: Moves pods off over-used nodes while some node is under-used.
                          properties:
                            evictionLimits:
                              description: Limits for this strategy alone.
                              properties:
                                node:
                                  description: "The most evictions from one node in one run. Unset: no limit, or 1 with the Prometheus source."
                                  format: int64
                                  maximum: 1000000
                                  minimum: 0
                                  type: integer
                              type: object
                            metricsUtilization:
                              description: "Judge nodes by real usage. Unset: by their pods' requests."
                              properties:
                                prometheus:
                                  description: The query, and where to send it. Cluster kinds only.
                                  properties:
                                    authToken:
                                      description: "A bearer token to send. Unset: no credential is sent."
                                      properties:
                                        secretReference:
                                          description: The Secret whose key `prometheusAuthToken` holds the token.
                                          properties:
                                            name:
                                              description: The Secret's name.
                                              maxLength: 253
                                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                              type: string
                                            namespace:
                                              description: The Secret's namespace.
                                              maxLength: 63
                                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                              type: string
                                          required:
                                          - name
                                          - namespace
                                          type: object
                                      required:
                                      - secretReference
                                      type: object
                                    caBundle:
                                      description: "PEM certificates to trust for an https address. Unset: the system's."
                                      maxLength: 65536
                                      minLength: 1
                                      type: string
                                    query:
                                      description: >-
                                        An instant query that gives each node a value from 0 to 1, with the node's name
                                        in the label `instance`.
                                      maxLength: 8192
                                      minLength: 1
                                      type: string
                                    url:
                                      description: The server's base address, such as http://prometheus.monitoring:9090.
                                      maxLength: 2048
                                      pattern: ^https?://[^/]
                                      type: string
                                  required:
                                  - query
                                  - url
                                  type: object
                                source:
                                  description: >-
                                    KubernetesMetrics reads the metrics.k8s.io API. Prometheus, on the cluster
                                    kinds, runs a query.
                                  enum:
                                  - KubernetesMetrics
                                  - Prometheus
                                  type: string
                              required:
                              - source
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .prometheus
                                message: is needed with the Prometheus source, and only with it
                                rule: (self.source == 'Prometheus') == has(self.prometheus)
                            numberOfNodes:
                              description: "Act only when more nodes than this are under-used. Default: 0."
                              format: int64
                              maximum: 1000000
                              minimum: 0
                              type: integer
                            targetThresholds:
                              additionalProperties:
                                maximum: 100
                                minimum: 0
                                type: number
                              description: A node is over-used when any of these resources is above its percentage.
                              maxProperties: 8
                              minProperties: 1
                              type: object
                            thresholds:
                              additionalProperties:
                                maximum: 100
                                minimum: 0
                                type: number
                              description: "A node is under-used when every one of these resources is at or below its percentage, such as `cpu: 20`."
                              maxProperties: 8
                              minProperties: 1
                              type: object
                            useDeviationThresholds:
                              description: "Read `thresholds` as points below the nodes' mean, and `targetThresholds` as points above it. Default: false."
                              type: boolean
                          required:
                          - targetThresholds
                          - thresholds
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .targetThresholds
                            message: must name the same resources as thresholds
                            rule: >-
                              size(self.thresholds) == size(self.targetThresholds) && self.thresholds.all(r,
                              r in self.targetThresholds)
                          - fieldPath: .thresholds
                            message: no threshold may be above its value in targetThresholds
                            rule: >-
                              (has(self.useDeviationThresholds) && self.useDeviationThresholds) ||
                              self.thresholds.all(r, !(r in self.targetThresholds) || self.thresholds[r] <=
                              self.targetThresholds[r])
                          - fieldPath: .thresholds
                            message: with the Prometheus source, and only with it, the one resource is MetricResource
                            rule: "(has(self.metricsUtilization) && self.metricsUtilization.source == 'Prometheus') ? self.thresholds.all(r, r == 'MetricResource') : !('MetricResource' in self.thresholds)"
                          - fieldPath: .thresholds
                            message: the KubernetesMetrics source measures only cpu, memory and pods
                            rule: "!has(self.metricsUtilization) || self.metricsUtilization.source != 'KubernetesMetrics' || self.thresholds.all(r, r == 'cpu' || r == 'memory' || r == 'pods')"
                        name:
                          description: "What runs call this entry. Default: the strategy's name."
                          maxLength: 63
                          minLength: 1
                          type: string
                        placement:
                          description: Overrides the policy's placement settings for this entry, field by field.
                          properties:
                            check:
                              description: "Predict (default): every node that the scheduler is predicted to choose must help. Fit: some other node must pass the scheduler's filters and help. None: a broken rule is mended without looking for a node, as a user of a node autoscaler may want, and balancing needs a node that helps by its own measure alone."
                              enum:
                              - Predict
                              - Fit
                              - None
                              type: string
                            schedulers:
                              description: "How each schedulerName scores resources, for Predict. Known already: default-scheduler (LeastAllocated) and gke.io/optimize-utilization-scheduler (MostAllocated). Pods of any other scheduler are not moved."
                              items:
                                description: How one scheduler scores.
                                properties:
                                  name:
                                    description: The schedulerName that pods give.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  scoring:
                                    description: LeastAllocated favours empty nodes; MostAllocated favours full ones.
                                    enum:
                                    - LeastAllocated
                                    - MostAllocated
                                    type: string
                                required:
                                - name
                                - scoring
                                type: object
                              maxItems: 16
                              type: array
                            steering:
                              description: "Taint keeps replacements off the nodes being relieved, with a PreferNoSchedule taint that lasts for the run; the operator needs the optional right to patch nodes. Default: None. Cluster kinds only."
                              enum:
                              - None
                              - Taint
                              type: string
                          type: object
                        podLifeTime:
                          description: Removes pods by age, state, condition or exit code.
                          properties:
                            conditions:
                              description: One of these describes one of the pod's conditions.
                              items:
                                description: Matches a pod condition that equals every field that is set.
                                minProperties: 1
                                properties:
                                  minTimeSinceLastTransitionSeconds:
                                    description: The condition last changed at least this many seconds ago.
                                    format: int64
                                    maximum: 4294967295
                                    minimum: 0
                                    type: integer
                                  reason:
                                    description: The condition's reason.
                                    maxLength: 1024
                                    minLength: 1
                                    type: string
                                  status:
                                    description: "The condition's status: \"True\", \"False\" or \"Unknown\"."
                                    enum:
                                    - "True"
                                    - "False"
                                    - Unknown
                                    type: string
                                  type:
                                    description: The condition's type, such as Ready.
                                    maxLength: 316
                                    minLength: 1
                                    type: string
                                type: object
                              maxItems: 16
                              type: array
                            exitCodes:
                              description: A container is terminated with one of these exit codes.
                              items:
                                format: int32
                                maximum: 2147483647
                                minimum: -2147483648
                                type: integer
                              maxItems: 256
                              type: array
                            includingEphemeralContainers:
                              description: "Read ephemeral containers too, for `states`. Default: false."
                              type: boolean
                            includingInitContainers:
                              description: "Read init containers too, for `states` and `exitCodes`. Default: false."
                              type: boolean
                            maxPodLifeTimeSeconds:
                              description: >-
                                The pod was created more than this many seconds ago. Every criterion that is
                                set must hold.
                              format: int64
                              maximum: 4294967295
                              minimum: 0
                              type: integer
                            ownerKinds:
                              description: The kinds of owner to take, or to leave alone.
                              properties:
                                exclude:
                                  description: All but these.
                                  items:
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  maxItems: 1024
                                  type: array
                                include:
                                  description: "Only these. Empty: all."
                                  items:
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  maxItems: 1024
                                  type: array
                              type: object
                              x-kubernetes-validations:
                              - message: set include or exclude, not both
                                rule: "!has(self.include) || !has(self.exclude) || size(self.include) == 0 || size(self.exclude) == 0"
                            states:
                              description: >-
                                One of these is the pod's phase, its status.reason, or the reason that one of
                                its containers is waiting or terminated, such as Pending, Evicted or
                                ImagePullBackOff.
                              items:
                                maxLength: 128
                                pattern: ^[A-Z][A-Za-z]*$
                                type: string
                              maxItems: 64
                              type: array
                          type: object
                          x-kubernetes-validations:
                          - message: set at least one of maxPodLifeTimeSeconds, states, conditions and exitCodes
                            rule: >-
                              has(self.maxPodLifeTimeSeconds) || (has(self.states) && size(self.states) > 0)
                              || (has(self.conditions) && size(self.conditions) > 0) || (has(self.exitCodes) &&
                              size(self.exitCodes) > 0)
                        protect:
                          description: Overrides the policy's protections for this entry, field by field.
                          properties:
                            daemonSetPods:
                              description: "Keep the pods of DaemonSets. Default: true."
                              type: boolean
                            doNotDisrupt:
                              description: "Keep pods annotated karpenter.sh/do-not-disrupt, or cluster-autoscaler.kubernetes.io/safe-to-evict=false. Default: true."
                              type: boolean
                            failedBarePods:
                              description: "Keep Failed pods that have no controller. Other pods without a controller always stay. Default: true."
                              type: boolean
                            lastReadyReplica:
                              description: "Keep a workload's last Ready pod. Binds placement strategies only. Default: true."
                              type: boolean
                            localStorage:
                              description: "Which node-local volumes keep a pod. Data (default): hostPath and on-disk emptyDir, except a service mesh's scratch volumes and those that the pod's cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes annotation names. All: any hostPath or emptyDir. HostPath: hostPath only. None: no volume does."
                              enum:
                              - Data
                              - All
                              - HostPath
                              - None
                              type: string
                            minPodAge:
                              description: "Keep pods that started less than this long ago. Default: 0s."
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                                rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                            minReplicas:
                              description: "Keep the pods of workloads that have fewer replicas than this. Default: 0."
                              format: int64
                              maximum: 1000000
                              minimum: 0
                              type: integer
                            movableOwners:
                              description: "The kinds of controller whose pods may be moved; \"*\" stands for any. The pods of others, such as Jobs, would lose work. Binds placement strategies only. Default: ReplicaSet, ReplicationController, StatefulSet."
                              items:
                                maxLength: 63
                                minLength: 1
                                type: string
                              maxItems: 64
                              type: array
                            podsWithoutPdb:
                              description: "Keep pods that no PodDisruptionBudget selects. Default: false."
                              type: boolean
                            preferNoEviction:
                              description: "Keep pods annotated descheduler.alpha.kubernetes.io/prefer-no-eviction. If false, they are only chosen last. Default: true."
                              type: boolean
                            priorityThreshold:
                              description: "Keep pods of this priority or a higher one. Default: no threshold."
                              properties:
                                className:
                                  description: >-
                                    The PriorityClass whose value is the lowest priority that is kept. While it
                                    does not exist, every pod is kept.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                value:
                                  description: The lowest priority that is kept.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: -2147483648
                                  type: integer
                              type: object
                              x-kubernetes-validations:
                              - message: set exactly one of value and className
                                rule: has(self.value) != has(self.className)
                            pvcStorageClasses:
                              description: "Narrows `pvcs` to claims of these storage classes, and those whose class is unknown. Default: every class."
                              items:
                                maxLength: 253
                                minLength: 1
                                type: string
                              maxItems: 64
                              type: array
                            pvcs:
                              description: "Keep pods that use a PersistentVolumeClaim. Default: false."
                              type: boolean
                            resourceClaims:
                              description: "Keep pods that have resource claims. Default: false."
                              type: boolean
                            systemCriticalPods:
                              description: "Keep pods of the system-cluster-critical and system-node-critical priorities. Default: true."
                              type: boolean
                            unsettledWorkloads:
                              description: "Keep the pods of workloads that are rolling out or starting, and pods that would come back at another revision. Binds placement strategies only. Default: true."
                              type: boolean
                          type: object
                        removeDuplicates:
                          description: Spreads a workload's replicas, so that no node holds more than an even share.
                          properties:
                            excludeOwnerKinds:
                              description: Leave the pods of these kinds of owner alone.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 64
                              type: array
                          type: object
                        removeFailedPods:
                          description: Removes Failed pods.
                          properties:
                            excludeOwnerKinds:
                              description: Leave the pods of these kinds of owner alone.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 64
                              type: array
                            exitCodes:
                              description: A container is terminated with one of these exit codes.
                              items:
                                format: int32
                                maximum: 2147483647
                                minimum: -2147483648
                                type: integer
                              maxItems: 256
                              type: array
                            includingInitContainers:
                              description: "Read init containers too, for `reasons` and `exitCodes`. Default: false."
                              type: boolean
                            minPodLifetimeSeconds:
                              description: "The pod was created at least this many seconds ago. Default: 3600."
                              format: int64
                              maximum: 4294967295
                              minimum: 0
                              type: integer
                            reasons:
                              description: >-
                                One of these is the pod's status.reason, or the reason that one of its
                                containers is waiting or terminated.
                              items:
                                maxLength: 1024
                                type: string
                              maxItems: 64
                              type: array
                          type: object
                        removePodsHavingTooManyRestarts:
                          description: Removes pods whose containers keep restarting.
                          properties:
                            includingInitContainers:
                              description: "Count init containers too. Default: false."
                              type: boolean
                            podRestartThreshold:
                              description: A pod is removed when its containers have restarted this many times in sum.
                              format: int64
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                            requireOtherNode:
                              description: "Remove a pod only if its replacement would go to another node. Default: false."
                              type: boolean
                            states:
                              description: "Remove only pods in one of these states. Empty: in any."
                              items:
                                enum:
                                - Running
                                - CrashLoopBackOff
                                type: string
                              maxItems: 2
                              type: array
                          required:
                          - podRestartThreshold
                          type: object
                        removePodsViolatingInterPodAntiAffinity:
                          description: Parts pods whose anti-affinity rules say that they should not stand together.
                          properties:
                            includePreferred:
                              description: "Mend preferred anti-affinity rules as well as required ones. Default: false."
                              type: boolean
                          type: object
                        removePodsViolatingNodeAffinity:
                          description: >-
                            Moves pods off nodes that their node affinity no longer accepts, or to nodes
                            that it prefers.
                          properties:
                            nodeAffinityType:
                              description: "The kinds of affinity to mend. The required kind covers a pod's nodeSelector too. Default: the required kind."
                              items:
                                enum:
                                - requiredDuringSchedulingIgnoredDuringExecution
                                - preferredDuringSchedulingIgnoredDuringExecution
                                type: string
                              maxItems: 2
                              type: array
                          type: object
                        removePodsViolatingNodeTaints:
                          description: Moves pods off nodes whose taints they do not tolerate.
                          properties:
                            excludedTaints:
                              description: Taints to overlook, each as `key` or `key=value`.
                              items:
                                maxLength: 381
                                type: string
                              maxItems: 128
                              type: array
                            includePreferNoSchedule:
                              description: "Act on PreferNoSchedule taints as well as on NoSchedule ones. Default: false."
                              type: boolean
                            includedTaints:
                              description: "The only taints to act on, each as `key` or `key=value`. Empty: all."
                              items:
                                maxLength: 381
                                type: string
                              maxItems: 128
                              type: array
                          type: object
                          x-kubernetes-validations:
                          - message: set includedTaints or excludedTaints, not both
                            rule: "!has(self.includedTaints) || !has(self.excludedTaints) || size(self.includedTaints) == 0 || size(self.excludedTaints) == 0"
                        removePodsViolatingTopologySpreadConstraint:
                          description: Moves pods until their topology spread constraints hold again.
                          properties:
                            constraints:
                              description: "The constraints to mend, by their whenUnsatisfiable. Default: DoNotSchedule."
                              items:
                                enum:
                                - DoNotSchedule
                                - ScheduleAnyway
                                type: string
                              maxItems: 2
                              type: array
                          type: object
                        scope:
                          description: Narrows the policy's scope for this entry.
                          properties:
                            namespaceSelector:
                              description: Only pods in namespaces with these labels are evicted. Cluster kinds only.
                              properties:
                                matchExpressions:
                                  description: Requirements on single labels.
                                  items:
                                    description: A requirement on one label.
                                    properties:
                                      key:
                                        description: The label's key.
                                        maxLength: 317
                                        minLength: 1
                                        type: string
                                      operator:
                                        description: How the label is compared with `values`.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        description: The values for In and NotIn.
                                        items:
                                          maxLength: 63
                                          type: string
                                        maxItems: 1024
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .values
                                      message: In and NotIn need values; Exists and DoesNotExist take none
                                      rule: >-
                                        (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                                        size(self.values) > 0)
                                  maxItems: 64
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                              type: object
                            namespaces:
                              description: Namespaces to evict in, or to leave alone, by name. Cluster kinds only.
                              properties:
                                exclude:
                                  description: All but these.
                                  items:
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  maxItems: 1024
                                  type: array
                                include:
                                  description: "Only these. Empty: all."
                                  items:
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  maxItems: 1024
                                  type: array
                              type: object
                              x-kubernetes-validations:
                              - message: set include or exclude, not both
                                rule: "!has(self.include) || !has(self.exclude) || size(self.include) == 0 || size(self.exclude) == 0"
                            nodeSelector:
                              description: >-
                                Only pods on these nodes are evicted, and only these nodes are compared and
                                averaged. The scheduler may still pick any node.
                              properties:
                                matchExpressions:
                                  description: Requirements on single labels.
                                  items:
                                    description: A requirement on one label.
                                    properties:
                                      key:
                                        description: The label's key.
                                        maxLength: 317
                                        minLength: 1
                                        type: string
                                      operator:
                                        description: How the label is compared with `values`.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        description: The values for In and NotIn.
                                        items:
                                          maxLength: 63
                                          type: string
                                        maxItems: 1024
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .values
                                      message: In and NotIn need values; Exists and DoesNotExist take none
                                      rule: >-
                                        (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                                        size(self.values) > 0)
                                  maxItems: 64
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                              type: object
                            podSelector:
                              description: Only pods with these labels are evicted.
                              properties:
                                matchExpressions:
                                  description: Requirements on single labels.
                                  items:
                                    description: A requirement on one label.
                                    properties:
                                      key:
                                        description: The label's key.
                                        maxLength: 317
                                        minLength: 1
                                        type: string
                                      operator:
                                        description: How the label is compared with `values`.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        description: The values for In and NotIn.
                                        items:
                                          maxLength: 63
                                          type: string
                                        maxItems: 1024
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .values
                                      message: In and NotIn need values; Exists and DoesNotExist take none
                                      rule: >-
                                        (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                                        size(self.values) > 0)
                                  maxItems: 64
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                              type: object
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - rule: "[has(self.removeDuplicates), has(self.lowNodeUtilization), has(self.highNodeUtilization), has(self.removePodsViolatingNodeAffinity), has(self.removePodsViolatingNodeTaints), has(self.removePodsViolatingInterPodAntiAffinity), has(self.removePodsViolatingTopologySpreadConstraint), has(self.podLifeTime), has(self.removePodsHavingTooManyRestarts), has(self.removeFailedPods)].exists_one(set, set)"
                        message: "each entry of strategies needs exactly one strategy key with a value; write a strategy without arguments as `removeDuplicates: {}`"
                    maxItems: 64
                    minItems: 1
                    type: array
                required:
                - strategies
                type: object
              policyRef:
                description: >-
                  The policy to run, of the same scope and namespace. Its mode, suspension and
                  windows bind the run. Immutable.
                properties:
                  name:
                    description: The policy's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
            type: object
            x-kubernetes-validations:
            - message: set exactly one of policyRef and policy
              rule: has(self.policyRef) != has(self.policy)
            - fieldPath: .policyRef
              message: is immutable
              rule: >-
                has(self.policyRef) == has(oldSelf.policyRef) && (!has(self.policyRef) ||
                self.policyRef == oldSelf.policyRef)
            - fieldPath: .policy
              message: is immutable
              rule: >-
                has(self.policy) == has(oldSelf.policy) && (!has(self.policy) || self.policy ==
                oldSelf.policy)
            - fieldPath: .dryRun
              message: is immutable
              rule: self.dryRun == oldSelf.dryRun
          status:
            description: What a run evicted, where the pods went, and why the others stayed.
            properties:
              completionTime:
                description: When the run ended.
                format: date-time
                type: string
              conditions:
                description: >-
                  PodsEvicted and PodsSkipped list the pods. Complete says what the run waits for
                  or, once it is True, how the run ended. Reconciling is present until then, and
                  Stalled if the run failed.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              cuts:
                description: What was left out to keep this object small.
                items:
                  type: string
                type: array
              evictions:
                description: Every move, in order.
                items:
                  description: One move.
                  properties:
                    from:
                      description: The node that it leaves.
                      type: string
                    outcome:
                      default: Planned
                      description: "Planned: not evicted. Evicting: under way, or so it was when the run was cancelled. Moved: the replacement is on another node, and Ready if the pod was. CameBack: it is on the same node. Stranded: it found no node. NotReady: it did not turn Ready in time. NotReplaced: none appeared. Removed: a clean-up strategy removed the pod."
                      enum:
                      - Planned
                      - Evicting
                      - Moved
                      - CameBack
                      - Stranded
                      - NotReady
                      - NotReplaced
                      - Removed
                      type: string
                    pod:
                      description: The pod, as namespace/name.
                      type: string
                    predicted:
                      description: Where the replacement is expected. At most three nodes are named.
                      items:
                        type: string
                      type: array
                    replacement:
                      description: The replacement's name.
                      type: string
                    strategy:
                      description: The strategy that wanted it.
                      type: string
                    to:
                      description: The replacement's node.
                      type: string
                    uid:
                      description: The pod's UID, which tells it from a successor of the same name.
                      type: string
                    why:
                      default: ""
                      description: The trouble that the move mends.
                      type: string
                    workload:
                      description: Its workload, as Kind/name.
                      type: string
                  required:
                  - pod
                  - strategy
                  type: object
                type: array
              findings:
                description: What the policy's `reports` found.
                items:
                  description: One thing that a report found.
                  properties:
                    fix:
                      description: What would mend it.
                      type: string
                    message:
                      description: The particulars.
                      type: string
                    reason:
                      description: The kind of finding.
                      type: string
                    report:
                      description: The report that found it.
                      type: string
                    subject:
                      description: The pod, as namespace/name, or the node that it is about.
                      type: string
                  required:
                  - message
                  - reason
                  - report
                  - subject
                  type: object
                type: array
              journal:
                description: >-
                  The operator's notes, from which it resumes an unfinished run. Their form may
                  change with any release.
                properties:
                  approved:
                    description: Whether the run keeps to an approved plan.
                    type: boolean
                  evictingSince:
                    description: When the run was cleared to evict.
                    format: date-time
                    type: string
                  intents:
                    description: >-
                      The evictions that are under way or may be sent next. No pod is evicted before
                      it is listed here.
                    items:
                      description: What it takes to follow one eviction without the evicted pod at hand.
                      properties:
                        assumed:
                          description: The node on which room is held for the replacement.
                          type: string
                        cleanUp:
                          description: Whether a clean-up strategy wanted the pod.
                          type: boolean
                        createdSince:
                          description: The replacement is created in this second or later.
                          format: date-time
                          type: string
                        mustLeave:
                          description: Whether the move is wasted if the replacement returns to the same node.
                          type: boolean
                        others:
                          description: How the UIDs begin of pods that are that young, and yet are not the replacement.
                          items:
                            type: string
                          type: array
                        owner:
                          description: The controller that will replace the pod.
                          properties:
                            kind:
                              description: Its kind.
                              type: string
                            name:
                              description: Its name.
                              type: string
                            replicas:
                              description: How many pods it wanted, if that is known.
                              format: int64
                              minimum: 0
                              type: integer
                            uid:
                              description: Its UID.
                              type: string
                          type: object
                        uid:
                          description: The pod's UID.
                          type: string
                        wasReady:
                          description: Whether the pod was Ready.
                          type: boolean
                      type: object
                    type: array
                  steer:
                    description: >-
                      The nodes that carry the steering taint while the planned moves are made.
                      Cluster kinds only.
                    items:
                      type: string
                    type: array
                type: object
              nodes:
                description: >-
                  The nodes that changed or matter most, with their utilisation before and after.
                  Cluster kinds only.
                items:
                  properties:
                    after:
                      additionalProperties:
                        format: int64
                        minimum: 0
                        type: integer
                      description: The same when it ended, or as planned.
                      type: object
                    before:
                      additionalProperties:
                        format: int64
                        minimum: 0
                        type: integer
                      description: Requests as whole percentages of allocatable, by resource, when the run started.
                      type: object
                    name:
                      description: The node's name.
                      type: string
                  required:
                  - after
                  - before
                  - name
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              phase:
                default: Pending
                description: >-
                  Where the run stands. Skipping pods is a success; Failed means that the run
                  could not do its job.
                enum:
                - Pending
                - AwaitingApproval
                - Running
                - Succeeded
                - Failed
                - Cancelled
                type: string
              planId:
                description: Identifies the planned pods. Copy it to `spec.approvedPlan` to approve them.
                type: string
              skipped:
                description: The pods that a strategy wanted to evict and that stayed, grouped by reason.
                items:
                  description: The pods that stayed for one reason.
                  properties:
                    count:
                      description: How many pods stayed for it.
                      format: int64
                      minimum: 0
                      type: integer
                    pods:
                      default: []
                      description: Those pods. Where `count` is larger, the list is cut.
                      items:
                        properties:
                          message:
                            description: The particulars.
                            type: string
                          pod:
                            description: The pod, as namespace/name.
                            type: string
                          strategy:
                            description: The strategy that wanted it.
                            type: string
                        required:
                        - message
                        - pod
                        - strategy
                        type: object
                      type: array
                    reason:
                      description: The reason, such as NoNodeFits. Later releases may add reasons.
                      type: string
                  required:
                  - count
                  - reason
                  type: object
                type: array
              startTime:
                description: When the run started.
                format: date-time
                type: string
              strategies:
                description: What each strategy did, and why it stopped.
                items:
                  properties:
                    message:
                      description: Why it stopped.
                      type: string
                    name:
                      description: The entry's name, or else the strategy's.
                      type: string
                    planned:
                      description: How many moves it planned.
                      format: int64
                      minimum: 0
                      type: integer
                  required:
                  - message
                  - name
                  - planned
                  type: object
                type: array
              totals:
                default:
                  planned: 0
                  evicted: 0
                  skipped: 0
                  moved: 0
                  cameBack: 0
                  stranded: 0
                description: Exact counts, even where a list is cut.
                properties:
                  cameBack:
                    default: 0
                    description: Replacements that returned to the node that they were meant to leave.
                    format: int64
                    minimum: 0
                    type: integer
                  evicted:
                    default: 0
                    description: Pods that were evicted.
                    format: int64
                    minimum: 0
                    type: integer
                  moved:
                    default: 0
                    description: Replacements that turned Ready on another node.
                    format: int64
                    minimum: 0
                    type: integer
                  planned:
                    default: 0
                    description: Moves that were made or are still to come.
                    format: int64
                    minimum: 0
                    type: integer
                  skipped:
                    default: 0
                    description: Pods that a strategy wanted to evict and that stayed.
                    format: int64
                    minimum: 0
                    type: integer
                  stranded:
                    default: 0
                    description: Replacements that found no node.
                    format: int64
                    minimum: 0
                    type: integer
                type: object
              trigger:
                default: Manual
                description: What started the run.
                enum:
                - Manual
                - Schedule
                - NodeChange
                type: string
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: ClusterDeschedulingRun
        type: object
    selectableFields:
    - jsonPath: .spec.policyRef.name
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources:
      status: {}
