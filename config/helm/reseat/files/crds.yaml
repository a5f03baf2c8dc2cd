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
    - jsonPath: .status.state
      name: Status
      type: string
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
                description: "How many of the finished runs that this policy started are kept. The limit applies separately to runs that moved pods, runs that failed, and the rest. Default: 10 of each, but up to 100 that moved pods in the last 7 days."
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
                    description: "The most moves that one run has in progress at once. A move lasts until the pod is evicted and its replacement is stable. Default: 10, and no limit for pods that go anyway: those of intercepted evictions, and those on a node that is about to end."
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
                    description: "The most evictions in a period, such as 20 per hour, across all runs of this policy. Unset: no limit."
                    properties:
                      evictions:
                        description: The most evictions in the period.
                        format: int64
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      per:
                        description: The length of the period, such as 1h.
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
                    description: "How long a replacement has to turn Ready, counted from when the evicted pod is gone, or from the start of a surge. One that is Ready by then is still watched for `stableFor`. A workload is skipped if its minReadySeconds is longer than this timeout, than `stableFor` and than 5m. Default: 5m."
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
                  stableFor:
                    description: "How long a replacement must stay Ready, with no restart, before its move has worked. Only then does a surge evict the old pod, or the workload lose its next one. If the workload's minReadySeconds is longer, that counts instead. 0s: do not wait. Default: 15s."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                  total:
                    description: >-
                      The most evictions in one run. No run makes more than 1,000, which is also the
                      default.
                    format: int64
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  unavailablePerWorkload:
                    description: "How many of a workload's pods may be down at once: a number, or a percentage such as \"10%\", rounded down but to at least 1. Pods that are already down count toward the limit, but it never prevents their own eviction. A surge takes no pod down, so this does not apply to it. Default: 1."
                    maximum: 1000000
                    minimum: 1
                    pattern: ^(100|[1-9][0-9]?)%$
                    x-kubernetes-int-or-string: true
                  workloadCooldown:
                    description: "How long a workload is left alone after a run of any policy has moved one of its pods. It does not apply within that run, or to the clean-up strategies: podLifeTime, removePodsHavingTooManyRestarts and removeFailedPods. Default: 10m."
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
                description: "How a pod is moved: whether its replacement starts first, and how the replacement's node is checked or chosen."
                properties:
                  check:
                    description: "Predict (default): a pod is evicted only if every node that the scheduler is predicted to choose would reduce the violation. Fit: it is enough that some other node passes the scheduler's filters and would reduce it. None: a pod that violates a taint or an affinity rule is evicted even if no node has room, which suits a cluster with a node autoscaler; a strategy that balances still needs a better node, such as an under-used one, but ignores the scheduler's filters."
                    enum:
                    - Predict
                    - Fit
                    - None
                    type: string
                  schedulers:
                    description: "The schedulers that work as kube-scheduler does, and how each scores resources. Built in: default-scheduler (LeastAllocated) and gke.io/optimize-utilization-scheduler (MostAllocated). No move of any other scheduler's pod is predicted or nominated. With `steering: Nominate`, list only those that read status.nominatedNodeName."
                    items:
                      description: How one scheduler scores nodes.
                      properties:
                        name:
                          description: The scheduler's name, as in a pod's spec.schedulerName.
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
                    description: "None (default): the scheduler chooses the replacement's node. Nominate: reseat chooses the best node that reduces the violation, and the scheduler tries that node first; this needs the operator's optional webhook. The cluster kinds also take Taint: the nodes that a run moves pods off get a PreferNoSchedule taint until those moves are made; this needs the optional permission to patch nodes."
                    enum:
                    - None
                    - Nominate
                    type: string
                  surge:
                    description: "Whether the pod of a Deployment or an Argo Rollout is evicted only after its replacement is stable. Never (the default, except for interceptEvictions): the pod is evicted first. WhenNeeded: the replacement starts first if a budget or a limit forbids evicting first, if that would take a workload's last Ready pod, or if it would not help. Always: it starts first wherever that is possible. This needs the optional permission to patch pods."
                    enum:
                    - Never
                    - WhenNeeded
                    - Always
                    type: string
                type: object
              protect:
                description: Which pods are never evicted, even if a strategy selects them.
                properties:
                  daemonSetPods:
                    description: "Protect the pods of DaemonSets. Default: true."
                    type: boolean
                  deletionCandidates:
                    description: "No pod moves to a node that cluster-autoscaler has marked as a candidate for deletion. Default: true."
                    type: boolean
                  doNotDisrupt:
                    description: "Protect pods annotated karpenter.sh/do-not-disrupt, or cluster-autoscaler.kubernetes.io/safe-to-evict with false or on-completion. Default: true."
                    type: boolean
                  failedBarePods:
                    description: "Protect Failed pods that have no controller. Other pods without a controller are protected, unless they have the evict annotation. Default: true."
                    type: boolean
                  hotNodes:
                    description: "No pod moves to a node whose real usage is above 80% of its CPU or 90% of its memory, wherever figures exist. For consolidate, `maxUsage` sets those limits. Default: true."
                    type: boolean
                  lastJobAttempt:
                    description: "Protect an unfinished pod whose eviction would fail its Job, by the Job's backoffLimit, backoffLimitPerIndex or podFailurePolicy. Default: true."
                    type: boolean
                  lastReadyReplica:
                    description: "Protect a workload's last Ready pod from the placement strategies. If false, `lastReadyReplicaInCleanUp` does not apply either. Default: true."
                    type: boolean
                  lastReadyReplicaInCleanUp:
                    description: "Protect a workload's last Ready pod from the clean-up strategies too, such as podLifeTime. A surge may still replace it, and the pods of Jobs are not covered. Default: true."
                    type: boolean
                  localStorage:
                    description: "Which node-local volumes protect a pod from eviction. Data (default): hostPath and on-disk emptyDir volumes, except those that a service mesh injects, those listed in the pod's cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes annotation, and those of a pod that is annotated cluster-autoscaler.kubernetes.io/safe-to-evict=true. All: any hostPath or emptyDir. HostPath: hostPath only. None: no volume protects a pod."
                    enum:
                    - Data
                    - All
                    - HostPath
                    - None
                    type: string
                  maxFreeze:
                    description: "The longest time for which a workload's or a namespace's annotation reseat.dev/freeze-until keeps pods, counted from when it was written. 0s ignores freezes. Default: 744h, which is 31 days."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                  maxWindowWait:
                    description: "The longest time for which pods wait for the annotation reseat.dev/window, counted from when it was last open or was written. 0s ignores those windows. Default: 744h."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                  minPodAge:
                    description: "Protect pods that started less than this long ago. Default: 0s."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                  minReplicas:
                    description: "Protect the pods of workloads that have fewer replicas than this. Default: 0."
                    format: int64
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  movableOwners:
                    description: "The kinds of controller whose pods may be moved; \"*\" means any. The pods of other kinds, such as Jobs, are protected because they would lose work. The clean-up strategies, such as podLifeTime, ignore this. Default: ReplicaSet, ReplicationController, StatefulSet."
                    items:
                      maxLength: 63
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                  nodePlatform:
                    description: "No pod moves to another operating system or architecture, unless it asks for that, or its images run there already. Default: true."
                    type: boolean
                  onDemandReplica:
                    description: "consolidate and makeRoom never move a workload's last replica that is not on a spot node to one, unless the pod prefers spot nodes. Default: true."
                    type: boolean
                  podsWithoutPdb:
                    description: "Protect pods that no PodDisruptionBudget selects. Default: false."
                    type: boolean
                  preferNoEviction:
                    description: "Protect pods annotated descheduler.alpha.kubernetes.io/prefer-no-eviction. If false, they may be evicted, but other pods are chosen first. Default: true."
                    type: boolean
                  priorityThreshold:
                    description: "Protect pods of this priority or a higher one. Default: no threshold."
                    properties:
                      className:
                        description: >-
                          The PriorityClass whose value is the lowest priority that is protected. While
                          it does not exist, every pod is protected.
                        maxLength: 253
                        minLength: 1
                        type: string
                      value:
                        description: The lowest priority that is protected.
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
                    description: "Protect pods that use a PersistentVolumeClaim. Default: false."
                    type: boolean
                  replicaSpread:
                    description: "consolidate and makeRoom never gather a workload's replicas into one zone or onto one node. No zone or node gets more than half of them, rounded up, or than the fullest one has already. Default: true."
                    type: boolean
                  resizedPods:
                    description: "Protect pods that were resized in place and differ from their template, since a replacement does not inherit the new size. Default: true."
                    type: boolean
                  resourceClaims:
                    description: "Protect pods that have resource claims. Default: false."
                    type: boolean
                  schedulingPreferences:
                    description: "consolidate and makeRoom never make a preferred affinity or anti-affinity, or a ScheduleAnyway spread constraint, worse, and move no pod to a PreferNoSchedule taint that its own node lacks. Default: true."
                    type: boolean
                  scratchVolumes:
                    description: "The names of emptyDir volumes that hold nothing worth keeping, and so protect no pod. `*` stands for any characters, and `?` for one. It never covers a hostPath or a claim. Default: none."
                    items:
                      maxLength: 63
                      minLength: 1
                      pattern: ^[-a-z0-9*?]+$
                      type: string
                    maxItems: 64
                    type: array
                  surgeOnly:
                    description: "Evict no Ready pod before its replacement is stable, if its workload or its namespace is annotated reseat.dev/surge-only. Default: true."
                    type: boolean
                  systemCriticalPods:
                    description: "Protect pods of the system-cluster-critical and system-node-critical priorities. Default: true."
                    type: boolean
                  systemCriticalPodsInSurge:
                    description: "Protect those pods from a surge too. If false, they may move, but only by starting the replacement first. Default: true."
                    type: boolean
                  unsettledWorkloads:
                    description: "Protect the pods of workloads that are rolling out, starting, or have a pod that restarted within limits.stableFor, and pods whose replacement would be of another revision. The clean-up strategies, such as podLifeTime, ignore this. Default: true."
                    type: boolean
                type: object
              reports:
                description: "Findings to put in each run's status. PendingPods: why pods cannot be scheduled. The cluster kinds also take ScaleDownBlockers: what keeps an autoscaler from removing idle nodes; and Overcommit: nodes whose limits or usage are far from their requests or capacity."
                items:
                  enum:
                  - PendingPods
                  type: string
                maxItems: 3
                type: array
              scope:
                description: >-
                  Which pods may be evicted. Pods outside the scope still count toward node
                  utilisation, affinity and topology spread.
                properties:
                  nodeSelector:
                    description: >-
                      Only pods on these nodes are evicted, and only these nodes count when a
                      strategy compares nodes. The scheduler may still put a replacement on any node.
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
                description: >-
                  The strategies that select pods for eviction, applied in this order. Each entry
                  has exactly one strategy. They may be left out if there are `reports`.
                items:
                  description: One strategy, with any settings of its own.
                  properties:
                    interceptEvictions:
                      description: >-
                        Holds back an eviction by anyone else, such as `kubectl drain` or an
                        autoscaler, until the pod's replacement is stable. It must be the policy's only strategy,
                        without triggers, windows or approval, and needs the operator's optional webhook.
                        Here, `placement.surge` defaults to Always.
                      properties:
                        maxDelay:
                          description: "The longest that one pod's eviction is held. It is admitted after that, and sooner if the pod's node has a deadline. For a namespaced policy, the operator's --max-tenant-delay is the limit. Default: 5m."
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                            rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .maxDelay
                        message: must be longer than 0s
                        rule: "!has(self.maxDelay) || duration(self.maxDelay) > duration('0s')"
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
                          description: "Measure utilisation by real usage. Unset: by the requests of each node's pods."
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
                          description: "Read `thresholds` as percentage points below the nodes' mean utilisation, and `targetThresholds` as points above it. Default: false."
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
                    makeRoom:
                      description: "Moves running pods so that unschedulable ones fit, the highest priority and the oldest first. It needs `placement.steering: Nominate`."
                      properties:
                        minPendingAge:
                          description: "How long a pod must have been unschedulable, so that an autoscaler or preemption can act first. Default: 1m."
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                            rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                      type: object
                    name:
                      description: "The name of this entry in a run's status. Default: the strategy's name."
                      maxLength: 63
                      minLength: 1
                      type: string
                    placement:
                      description: Overrides the policy's placement settings for this entry, field by field.
                      properties:
                        check:
                          description: "Predict (default): a pod is evicted only if every node that the scheduler is predicted to choose would reduce the violation. Fit: it is enough that some other node passes the scheduler's filters and would reduce it. None: a pod that violates a taint or an affinity rule is evicted even if no node has room, which suits a cluster with a node autoscaler; a strategy that balances still needs a better node, such as an under-used one, but ignores the scheduler's filters."
                          enum:
                          - Predict
                          - Fit
                          - None
                          type: string
                        schedulers:
                          description: "The schedulers that work as kube-scheduler does, and how each scores resources. Built in: default-scheduler (LeastAllocated) and gke.io/optimize-utilization-scheduler (MostAllocated). No move of any other scheduler's pod is predicted or nominated. With `steering: Nominate`, list only those that read status.nominatedNodeName."
                          items:
                            description: How one scheduler scores nodes.
                            properties:
                              name:
                                description: The scheduler's name, as in a pod's spec.schedulerName.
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
                          description: "None (default): the scheduler chooses the replacement's node. Nominate: reseat chooses the best node that reduces the violation, and the scheduler tries that node first; this needs the operator's optional webhook. The cluster kinds also take Taint: the nodes that a run moves pods off get a PreferNoSchedule taint until those moves are made; this needs the optional permission to patch nodes."
                          enum:
                          - None
                          - Nominate
                          type: string
                        surge:
                          description: "Whether the pod of a Deployment or an Argo Rollout is evicted only after its replacement is stable. Never (the default, except for interceptEvictions): the pod is evicted first. WhenNeeded: the replacement starts first if a budget or a limit forbids evicting first, if that would take a workload's last Ready pod, or if it would not help. Always: it starts first wherever that is possible. This needs the optional permission to patch pods."
                          enum:
                          - Never
                          - WhenNeeded
                          - Always
                          type: string
                      type: object
                    podLifeTime:
                      description: Removes pods by age, state, condition or exit code.
                      properties:
                        conditions:
                          description: Select pods that have a condition that matches one of these.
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
                          description: Select pods with a container that has terminated with one of these exit codes.
                          items:
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                          maxItems: 256
                          type: array
                        includingEphemeralContainers:
                          description: "Check ephemeral containers too, for `states`. Default: false."
                          type: boolean
                        includingInitContainers:
                          description: "Check init containers too, for `states` and `exitCodes`. Default: false."
                          type: boolean
                        maxPodLifeTimeSeconds:
                          description: >-
                            Select pods that were created more than this many seconds ago. A pod must match
                            every criterion that is set.
                          format: int64
                          maximum: 4294967295
                          minimum: 0
                          type: integer
                        ownerKinds:
                          description: The kinds of owner, such as Job, whose pods are included or excluded.
                          properties:
                            exclude:
                              description: All names except these.
                              items:
                                maxLength: 253
                                minLength: 1
                                type: string
                              maxItems: 1024
                              type: array
                            include:
                              description: "Only these names. Empty: all names."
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
                            Select pods whose phase, status.reason, or container waiting or termination
                            reason is one of these, such as Pending, Evicted or ImagePullBackOff.
                            CrashLoopBackOff also selects a looping pod while its state is Error or the like.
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
                          description: "Protect the pods of DaemonSets. Default: true."
                          type: boolean
                        deletionCandidates:
                          description: "No pod moves to a node that cluster-autoscaler has marked as a candidate for deletion. Default: true."
                          type: boolean
                        doNotDisrupt:
                          description: "Protect pods annotated karpenter.sh/do-not-disrupt, or cluster-autoscaler.kubernetes.io/safe-to-evict with false or on-completion. Default: true."
                          type: boolean
                        failedBarePods:
                          description: "Protect Failed pods that have no controller. Other pods without a controller are protected, unless they have the evict annotation. Default: true."
                          type: boolean
                        hotNodes:
                          description: "No pod moves to a node whose real usage is above 80% of its CPU or 90% of its memory, wherever figures exist. For consolidate, `maxUsage` sets those limits. Default: true."
                          type: boolean
                        lastJobAttempt:
                          description: "Protect an unfinished pod whose eviction would fail its Job, by the Job's backoffLimit, backoffLimitPerIndex or podFailurePolicy. Default: true."
                          type: boolean
                        lastReadyReplica:
                          description: "Protect a workload's last Ready pod from the placement strategies. If false, `lastReadyReplicaInCleanUp` does not apply either. Default: true."
                          type: boolean
                        lastReadyReplicaInCleanUp:
                          description: "Protect a workload's last Ready pod from the clean-up strategies too, such as podLifeTime. A surge may still replace it, and the pods of Jobs are not covered. Default: true."
                          type: boolean
                        localStorage:
                          description: "Which node-local volumes protect a pod from eviction. Data (default): hostPath and on-disk emptyDir volumes, except those that a service mesh injects, those listed in the pod's cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes annotation, and those of a pod that is annotated cluster-autoscaler.kubernetes.io/safe-to-evict=true. All: any hostPath or emptyDir. HostPath: hostPath only. None: no volume protects a pod."
                          enum:
                          - Data
                          - All
                          - HostPath
                          - None
                          type: string
                        maxFreeze:
                          description: "The longest time for which a workload's or a namespace's annotation reseat.dev/freeze-until keeps pods, counted from when it was written. 0s ignores freezes. Default: 744h, which is 31 days."
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                            rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                        maxWindowWait:
                          description: "The longest time for which pods wait for the annotation reseat.dev/window, counted from when it was last open or was written. 0s ignores those windows. Default: 744h."
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                            rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                        minPodAge:
                          description: "Protect pods that started less than this long ago. Default: 0s."
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                            rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                        minReplicas:
                          description: "Protect the pods of workloads that have fewer replicas than this. Default: 0."
                          format: int64
                          maximum: 1000000
                          minimum: 0
                          type: integer
                        movableOwners:
                          description: "The kinds of controller whose pods may be moved; \"*\" means any. The pods of other kinds, such as Jobs, are protected because they would lose work. The clean-up strategies, such as podLifeTime, ignore this. Default: ReplicaSet, ReplicationController, StatefulSet."
                          items:
                            maxLength: 63
                            minLength: 1
                            type: string
                          maxItems: 64
                          type: array
                        nodePlatform:
                          description: "No pod moves to another operating system or architecture, unless it asks for that, or its images run there already. Default: true."
                          type: boolean
                        onDemandReplica:
                          description: "consolidate and makeRoom never move a workload's last replica that is not on a spot node to one, unless the pod prefers spot nodes. Default: true."
                          type: boolean
                        podsWithoutPdb:
                          description: "Protect pods that no PodDisruptionBudget selects. Default: false."
                          type: boolean
                        preferNoEviction:
                          description: "Protect pods annotated descheduler.alpha.kubernetes.io/prefer-no-eviction. If false, they may be evicted, but other pods are chosen first. Default: true."
                          type: boolean
                        priorityThreshold:
                          description: "Protect pods of this priority or a higher one. Default: no threshold."
                          properties:
                            className:
                              description: >-
                                The PriorityClass whose value is the lowest priority that is protected. While
                                it does not exist, every pod is protected.
                              maxLength: 253
                              minLength: 1
                              type: string
                            value:
                              description: The lowest priority that is protected.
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
                          description: "Protect pods that use a PersistentVolumeClaim. Default: false."
                          type: boolean
                        replicaSpread:
                          description: "consolidate and makeRoom never gather a workload's replicas into one zone or onto one node. No zone or node gets more than half of them, rounded up, or than the fullest one has already. Default: true."
                          type: boolean
                        resizedPods:
                          description: "Protect pods that were resized in place and differ from their template, since a replacement does not inherit the new size. Default: true."
                          type: boolean
                        resourceClaims:
                          description: "Protect pods that have resource claims. Default: false."
                          type: boolean
                        schedulingPreferences:
                          description: "consolidate and makeRoom never make a preferred affinity or anti-affinity, or a ScheduleAnyway spread constraint, worse, and move no pod to a PreferNoSchedule taint that its own node lacks. Default: true."
                          type: boolean
                        scratchVolumes:
                          description: "The names of emptyDir volumes that hold nothing worth keeping, and so protect no pod. `*` stands for any characters, and `?` for one. It never covers a hostPath or a claim. Default: none."
                          items:
                            maxLength: 63
                            minLength: 1
                            pattern: ^[-a-z0-9*?]+$
                            type: string
                          maxItems: 64
                          type: array
                        surgeOnly:
                          description: "Evict no Ready pod before its replacement is stable, if its workload or its namespace is annotated reseat.dev/surge-only. Default: true."
                          type: boolean
                        systemCriticalPods:
                          description: "Protect pods of the system-cluster-critical and system-node-critical priorities. Default: true."
                          type: boolean
                        systemCriticalPodsInSurge:
                          description: "Protect those pods from a surge too. If false, they may move, but only by starting the replacement first. Default: true."
                          type: boolean
                        unsettledWorkloads:
                          description: "Protect the pods of workloads that are rolling out, starting, or have a pod that restarted within limits.stableFor, and pods whose replacement would be of another revision. The clean-up strategies, such as podLifeTime, ignore this. Default: true."
                          type: boolean
                      type: object
                    removeDuplicates:
                      description: >-
                        Spreads a workload's replicas evenly over the nodes or, with `topologyKey`,
                        over zones.
                      properties:
                        excludeOwnerKinds:
                          description: Do not evict pods whose owner is of one of these kinds, such as Job.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 64
                          type: array
                        topologyKey:
                          description: "Spread over the values of this node label, such as topology.kubernetes.io/zone, until the numbers of replicas differ by at most one. Unset: over the nodes, until none runs more than an even share."
                          maxLength: 317
                          minLength: 1
                          type: string
                      type: object
                    removeFailedPods:
                      description: Removes Failed pods.
                      properties:
                        excludeOwnerKinds:
                          description: Do not evict pods whose owner is of one of these kinds, such as Job.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 64
                          type: array
                        exitCodes:
                          description: Select pods with a container that has terminated with one of these exit codes.
                          items:
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                          maxItems: 256
                          type: array
                        includingInitContainers:
                          description: "Check init containers too, for `reasons` and `exitCodes`. Default: false."
                          type: boolean
                        minPodLifetimeSeconds:
                          description: "Select pods that were created at least this many seconds ago. Default: 3600."
                          format: int64
                          maximum: 4294967295
                          minimum: 0
                          type: integer
                        reasons:
                          description: >-
                            Select pods whose status.reason, or container waiting or termination reason, is
                            one of these, such as OOMKilled.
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
                          description: A pod is removed when its containers have restarted this many times in total.
                          format: int64
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                        requireOtherNode:
                          description: "Remove a pod only if its replacement would go to another node. Default: false."
                          type: boolean
                        states:
                          description: "Remove only pods in one of these states. Empty: any state. CrashLoopBackOff also selects a looping pod while its state is Error or the like."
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
                      description: Separates pods that run together in violation of their anti-affinity rules.
                      properties:
                        includePreferred:
                          description: "Enforce preferred anti-affinity rules as well as required ones. Default: false."
                          type: boolean
                      type: object
                    removePodsViolatingNodeAffinity:
                      description: >-
                        Moves pods off nodes that no longer match their required node affinity, or to
                        nodes that better match their preferred one.
                      properties:
                        nodeAffinityType:
                          description: "The kinds of node affinity to enforce. The required kind covers a pod's nodeSelector too. Default: the required kind."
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
                          description: Taints to ignore, each as `key` or `key=value`.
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
                      description: Moves pods until their topology spread constraints are satisfied again.
                      properties:
                        constraints:
                          description: "Which constraints to enforce, by their whenUnsatisfiable value. Default: DoNotSchedule."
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
                            Only pods on these nodes are evicted, and only these nodes count when a
                            strategy compares nodes. The scheduler may still put a replacement on any node.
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
                  - rule: "[has(self.removeDuplicates), has(self.lowNodeUtilization), has(self.removePodsViolatingNodeAffinity), has(self.removePodsViolatingNodeTaints), has(self.removePodsViolatingInterPodAntiAffinity), has(self.removePodsViolatingTopologySpreadConstraint), has(self.podLifeTime), has(self.removePodsHavingTooManyRestarts), has(self.removeFailedPods), has(self.makeRoom), has(self.interceptEvictions)].exists_one(set, set)"
                    message: "each entry of strategies needs exactly one strategy key with a value; write a strategy without arguments as `removeDuplicates: {}`"
                maxItems: 64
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
                description: >-
                  What starts a run. Without triggers, the policy runs only when you create a run
                  for it. With any trigger, it also runs again at the last run's `retryAfter`.
                properties:
                  interval:
                    description: The time from one run's start to the next, at least 1m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                  nodeChanges:
                    description: "Also start a run shortly after a node joins, turns Ready, or changes its labels or taints, and at once if it gets a taint that `includedTaints` lists, or a deadline. Default: false."
                    type: boolean
                  pendingPods:
                    description: "Also start a run shortly after a pod in scope has been unschedulable for the minPendingAge of a makeRoom entry, and every 15 minutes while it stays so. Default: false."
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
                description: >-
                  Pods are evicted only inside one of these windows. Without windows, pods may be
                  evicted at any time.
                items:
                  description: A recurring period in which pods may be evicted.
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
            type: object
            x-kubernetes-validations:
            - rule: >-
                (has(self.strategies) && size(self.strategies) > 0) || (has(self.reports) &&
                size(self.reports) > 0)
              message: list at least one entry in `strategies`, or in `reports`
              fieldPath: .strategies
            - rule: "!has(self.strategies) || self.strategies.all(entry, !has(entry.makeRoom) || (has(entry.placement) && has(entry.placement.steering) ? entry.placement.steering == 'Nominate' : has(self.placement) && has(self.placement.steering) && self.placement.steering == 'Nominate'))"
              message: "makeRoom chooses each pod's node: set `placement: {steering: Nominate}` on the policy or on that entry"
              fieldPath: .strategies
            - rule: "!has(self.triggers) || !has(self.triggers.pendingPods) || !self.triggers.pendingPods || (has(self.strategies) && self.strategies.exists(entry, has(entry.makeRoom)))"
              message: "pendingPods needs an entry `makeRoom: {}` in strategies"
              fieldPath: .triggers
            - rule: >-
                (has(self.strategies) && size(self.strategies) == 1) || !has(self.strategies)
                || self.strategies.all(entry, !has(entry.interceptEvictions))
              message: >-
                interceptEvictions must be the only entry of its policy, since its runs make no
                plan; put the others in a second policy
              fieldPath: .strategies
            - rule: "!has(self.triggers) || !has(self.strategies) || self.strategies.all(entry, !has(entry.interceptEvictions))"
              message: interceptEvictions takes no triggers, since each drain starts a run by itself
              fieldPath: .triggers
            - rule: >-
                (!has(self.windows) || size(self.windows) == 0) || !has(self.strategies) ||
                self.strategies.all(entry, !has(entry.interceptEvictions))
              message: interceptEvictions takes no windows, since others decide when pods are evicted
              fieldPath: .windows
            - rule: >-
                (!has(self.mode) || self.mode != 'Approve') || !has(self.strategies) ||
                self.strategies.all(entry, !has(entry.interceptEvictions))
              message: >-
                interceptEvictions cannot wait for an approval, since that would hold up the
                drain; use Enforce or DryRun
              fieldPath: .mode
          status:
            description: The state of a policy and of its last run.
            properties:
              conditions:
                description: >-
                  The Ready condition says whether the policy can work, and what will start its
                  runs. Degraded is present while the policy or some of its strategies cannot work,
                  and gives the causes. Paused is present while the ConfigMap reseat-pause stops
                  all moves.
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
              history:
                description: What the policy's runs have achieved. `reseat history` shows it.
                properties:
                  countedBefore:
                    description: "Internal state: `days` also includes every run that ended before this time."
                    format: date-time
                    type: string
                  countedRuns:
                    description: "Internal state: the runs that are already counted in `days`, each as the first 8 characters of its UID."
                    type: string
                  days:
                    description: >-
                      The totals of the last 35 days on which a run ended or the bill was followed,
                      the oldest first.
                    items:
                      description: The results of the runs that ended on one day, and that day's bill.
                      properties:
                        date:
                          description: The day in the policy's `timeZone`, such as 2026-03-01.
                          type: string
                        failedRuns:
                          default: 0
                          description: Runs that failed.
                          format: int64
                          minimum: 0
                          type: integer
                        moves:
                          default: 0
                          description: Pods that were evicted.
                          format: int64
                          minimum: 0
                          type: integer
                        nodesEmptied:
                          default: 0
                          description: Nodes that were emptied. Always 0 for a namespaced policy.
                          format: int64
                          minimum: 0
                          type: integer
                        outages:
                          description: Workloads that intercepted evictions left without a Ready pod.
                          format: int64
                          minimum: 0
                          type: integer
                        outagesPrevented:
                          description: Workloads that they would have left so, and that kept one.
                          format: int64
                          minimum: 0
                          type: integer
                        podsGivenRoom:
                          default: 0
                          description: Pending pods that makeRoom got scheduled.
                          format: int64
                          minimum: 0
                          type: integer
                        runs:
                          default: 0
                          description: Runs that ended, dry runs included.
                          format: int64
                          minimum: 0
                          type: integer
                        savingPerHour:
                          default: 0
                          description: >-
                            The bill's `savingPerHour` at the end of the day. On a day without `bill`, it
                            is 0, or an earlier release's sum for the emptied nodes.
                          type: number
                        undone:
                          default: 0
                          description: Surges that were undone.
                          format: int64
                          minimum: 0
                          type: integer
                        violationsLeft:
                          default: 0
                          description: >-
                            The pods that a strategy selected in the day's last run, and that were not
                            evicted.
                          format: int64
                          minimum: 0
                          type: integer
                      type: object
                    type: array
                type: object
              lastRun:
                description: The run that started last.
                properties:
                  name:
                    description: The run's name.
                    type: string
                  phase:
                    description: The run's phase.
                    enum:
                    - Pending
                    - AwaitingApproval
                    - Running
                    - Succeeded
                    - Failed
                    - Cancelled
                    type: string
                  retryAfter:
                    description: The run's `retryAfter`.
                    format: date-time
                    type: string
                  startTime:
                    description: When the run started.
                    format: date-time
                    type: string
                  state:
                    description: The run's `state`.
                    type: string
                  totals:
                    default:
                      planned: 0
                      evicted: 0
                      skipped: 0
                      moved: 0
                      cameBack: 0
                      stranded: 0
                      rolledBack: 0
                    description: The run's counts of evicted and skipped pods.
                    properties:
                      admitted:
                        description: Intercepted evictions that were let through.
                        format: int64
                        minimum: 0
                        type: integer
                      cameBack:
                        default: 0
                        description: >-
                          Replacements that were scheduled back onto the node that the evicted pod had to
                          leave.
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
                        description: Replacements that turned Ready on another node, and stayed so.
                        format: int64
                        minimum: 0
                        type: integer
                      outages:
                        description: Workloads that those left without a Ready pod.
                        format: int64
                        minimum: 0
                        type: integer
                      outagesPrevented:
                        description: >-
                          Workloads that the intercepted evictions would have left without a Ready pod,
                          and that kept one.
                        format: int64
                        minimum: 0
                        type: integer
                      planned:
                        default: 0
                        description: Moves that were made, were rolled back or are still planned.
                        format: int64
                        minimum: 0
                        type: integer
                      podsGivenRoom:
                        description: Pending pods that makeRoom got scheduled.
                        format: int64
                        minimum: 0
                        type: integer
                      rolledBack:
                        description: Surges that were undone, so that no pod was evicted.
                        format: int64
                        minimum: 0
                        type: integer
                      skipped:
                        default: 0
                        description: Pods that a strategy selected but that were not evicted.
                        format: int64
                        minimum: 0
                        type: integer
                      stranded:
                        default: 0
                        description: Replacements that stayed Pending because no node could take them.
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
                description: >-
                  When the schedule, the interval, or the end of a cooldown or a back-off starts
                  the next run.
                format: date-time
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              problems:
                description: >-
                  What keeps the policy, or some of its strategies, from working. The other
                  strategies still run.
                items:
                  description: Something that keeps a policy, or some of its strategies, from working.
                  properties:
                    message:
                      description: The cause, and what to do about it.
                      type: string
                    reason:
                      description: The reason, such as NoPodInScope. Later releases may add reasons.
                      type: string
                    strategies:
                      description: "The strategies that it concerns. Unset: the installation lacks something."
                      items:
                        type: string
                      type: array
                  required:
                  - message
                  - reason
                  type: object
                type: array
              state:
                description: "The policy's state in one word, for `kubectl get`: AwaitingApproval, Paused, Running, NodesHeld if the last run ended so, or the reason of the condition Degraded or Ready."
                type: string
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
    - jsonPath: .status.state
      name: Status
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
    - jsonPath: .status.mode
      name: Mode
      type: string
    - jsonPath: .status.interception.requestedBy
      name: Requested by
      type: string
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
        description: "One pass of a policy over its own namespace: what was evicted, where it went, and why other pods were skipped."
        properties:
          spec:
            description: One pass of a policy.
            properties:
              approvedPlan:
                description: >-
                  Set this to `status.planId` to approve exactly the listed pods. Each pod is
                  checked again before its eviction, and no other pod is evicted.
                maxLength: 64
                type: string
              cancel:
                description: >-
                  Set this to true to stop evicting. Moves that are in progress are still
                  recorded.
                type: boolean
              dryRun:
                default: false
                description: If true, the run only plans, and evicts nothing. Immutable.
                type: boolean
              notAfter:
                description: >-
                  Evict nothing after this time, so that a cluster rebuilt from Git does not
                  replay an old run.
                format: date-time
                type: string
              policy:
                description: >-
                  An inline policy, instead of `policyRef`. It has no triggers or windows.
                  Immutable.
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
                        description: "The most moves that one run has in progress at once. A move lasts until the pod is evicted and its replacement is stable. Default: 10, and no limit for pods that go anyway: those of intercepted evictions, and those on a node that is about to end."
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
                        description: "The most evictions in a period, such as 20 per hour, across all runs of this policy. Unset: no limit."
                        properties:
                          evictions:
                            description: The most evictions in the period.
                            format: int64
                            maximum: 1000000
                            minimum: 1
                            type: integer
                          per:
                            description: The length of the period, such as 1h.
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
                        description: "How long a replacement has to turn Ready, counted from when the evicted pod is gone, or from the start of a surge. One that is Ready by then is still watched for `stableFor`. A workload is skipped if its minReadySeconds is longer than this timeout, than `stableFor` and than 5m. Default: 5m."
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
                      stableFor:
                        description: "How long a replacement must stay Ready, with no restart, before its move has worked. Only then does a surge evict the old pod, or the workload lose its next one. If the workload's minReadySeconds is longer, that counts instead. 0s: do not wait. Default: 15s."
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                          rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                      total:
                        description: >-
                          The most evictions in one run. No run makes more than 1,000, which is also the
                          default.
                        format: int64
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      unavailablePerWorkload:
                        description: "How many of a workload's pods may be down at once: a number, or a percentage such as \"10%\", rounded down but to at least 1. Pods that are already down count toward the limit, but it never prevents their own eviction. A surge takes no pod down, so this does not apply to it. Default: 1."
                        maximum: 1000000
                        minimum: 1
                        pattern: ^(100|[1-9][0-9]?)%$
                        x-kubernetes-int-or-string: true
                      workloadCooldown:
                        description: "How long a workload is left alone after a run of any policy has moved one of its pods. It does not apply within that run, or to the clean-up strategies: podLifeTime, removePodsHavingTooManyRestarts and removeFailedPods. Default: 10m."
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
                    description: "How a pod is moved: whether its replacement starts first, and how the replacement's node is checked or chosen."
                    properties:
                      check:
                        description: "Predict (default): a pod is evicted only if every node that the scheduler is predicted to choose would reduce the violation. Fit: it is enough that some other node passes the scheduler's filters and would reduce it. None: a pod that violates a taint or an affinity rule is evicted even if no node has room, which suits a cluster with a node autoscaler; a strategy that balances still needs a better node, such as an under-used one, but ignores the scheduler's filters."
                        enum:
                        - Predict
                        - Fit
                        - None
                        type: string
                      schedulers:
                        description: "The schedulers that work as kube-scheduler does, and how each scores resources. Built in: default-scheduler (LeastAllocated) and gke.io/optimize-utilization-scheduler (MostAllocated). No move of any other scheduler's pod is predicted or nominated. With `steering: Nominate`, list only those that read status.nominatedNodeName."
                        items:
                          description: How one scheduler scores nodes.
                          properties:
                            name:
                              description: The scheduler's name, as in a pod's spec.schedulerName.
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
                        description: "None (default): the scheduler chooses the replacement's node. Nominate: reseat chooses the best node that reduces the violation, and the scheduler tries that node first; this needs the operator's optional webhook. The cluster kinds also take Taint: the nodes that a run moves pods off get a PreferNoSchedule taint until those moves are made; this needs the optional permission to patch nodes."
                        enum:
                        - None
                        - Nominate
                        type: string
                      surge:
                        description: "Whether the pod of a Deployment or an Argo Rollout is evicted only after its replacement is stable. Never (the default, except for interceptEvictions): the pod is evicted first. WhenNeeded: the replacement starts first if a budget or a limit forbids evicting first, if that would take a workload's last Ready pod, or if it would not help. Always: it starts first wherever that is possible. This needs the optional permission to patch pods."
                        enum:
                        - Never
                        - WhenNeeded
                        - Always
                        type: string
                    type: object
                  protect:
                    description: Which pods are never evicted, even if a strategy selects them.
                    properties:
                      daemonSetPods:
                        description: "Protect the pods of DaemonSets. Default: true."
                        type: boolean
                      deletionCandidates:
                        description: "No pod moves to a node that cluster-autoscaler has marked as a candidate for deletion. Default: true."
                        type: boolean
                      doNotDisrupt:
                        description: "Protect pods annotated karpenter.sh/do-not-disrupt, or cluster-autoscaler.kubernetes.io/safe-to-evict with false or on-completion. Default: true."
                        type: boolean
                      failedBarePods:
                        description: "Protect Failed pods that have no controller. Other pods without a controller are protected, unless they have the evict annotation. Default: true."
                        type: boolean
                      hotNodes:
                        description: "No pod moves to a node whose real usage is above 80% of its CPU or 90% of its memory, wherever figures exist. For consolidate, `maxUsage` sets those limits. Default: true."
                        type: boolean
                      lastJobAttempt:
                        description: "Protect an unfinished pod whose eviction would fail its Job, by the Job's backoffLimit, backoffLimitPerIndex or podFailurePolicy. Default: true."
                        type: boolean
                      lastReadyReplica:
                        description: "Protect a workload's last Ready pod from the placement strategies. If false, `lastReadyReplicaInCleanUp` does not apply either. Default: true."
                        type: boolean
                      lastReadyReplicaInCleanUp:
                        description: "Protect a workload's last Ready pod from the clean-up strategies too, such as podLifeTime. A surge may still replace it, and the pods of Jobs are not covered. Default: true."
                        type: boolean
                      localStorage:
                        description: "Which node-local volumes protect a pod from eviction. Data (default): hostPath and on-disk emptyDir volumes, except those that a service mesh injects, those listed in the pod's cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes annotation, and those of a pod that is annotated cluster-autoscaler.kubernetes.io/safe-to-evict=true. All: any hostPath or emptyDir. HostPath: hostPath only. None: no volume protects a pod."
                        enum:
                        - Data
                        - All
                        - HostPath
                        - None
                        type: string
                      maxFreeze:
                        description: "The longest time for which a workload's or a namespace's annotation reseat.dev/freeze-until keeps pods, counted from when it was written. 0s ignores freezes. Default: 744h, which is 31 days."
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                          rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                      maxWindowWait:
                        description: "The longest time for which pods wait for the annotation reseat.dev/window, counted from when it was last open or was written. 0s ignores those windows. Default: 744h."
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                          rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                      minPodAge:
                        description: "Protect pods that started less than this long ago. Default: 0s."
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                          rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                      minReplicas:
                        description: "Protect the pods of workloads that have fewer replicas than this. Default: 0."
                        format: int64
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      movableOwners:
                        description: "The kinds of controller whose pods may be moved; \"*\" means any. The pods of other kinds, such as Jobs, are protected because they would lose work. The clean-up strategies, such as podLifeTime, ignore this. Default: ReplicaSet, ReplicationController, StatefulSet."
                        items:
                          maxLength: 63
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                      nodePlatform:
                        description: "No pod moves to another operating system or architecture, unless it asks for that, or its images run there already. Default: true."
                        type: boolean
                      onDemandReplica:
                        description: "consolidate and makeRoom never move a workload's last replica that is not on a spot node to one, unless the pod prefers spot nodes. Default: true."
                        type: boolean
                      podsWithoutPdb:
                        description: "Protect pods that no PodDisruptionBudget selects. Default: false."
                        type: boolean
                      preferNoEviction:
                        description: "Protect pods annotated descheduler.alpha.kubernetes.io/prefer-no-eviction. If false, they may be evicted, but other pods are chosen first. Default: true."
                        type: boolean
                      priorityThreshold:
                        description: "Protect pods of this priority or a higher one. Default: no threshold."
                        properties:
                          className:
                            description: >-
                              The PriorityClass whose value is the lowest priority that is protected. While
                              it does not exist, every pod is protected.
                            maxLength: 253
                            minLength: 1
                            type: string
                          value:
                            description: The lowest priority that is protected.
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
                        description: "Protect pods that use a PersistentVolumeClaim. Default: false."
                        type: boolean
                      replicaSpread:
                        description: "consolidate and makeRoom never gather a workload's replicas into one zone or onto one node. No zone or node gets more than half of them, rounded up, or than the fullest one has already. Default: true."
                        type: boolean
                      resizedPods:
                        description: "Protect pods that were resized in place and differ from their template, since a replacement does not inherit the new size. Default: true."
                        type: boolean
                      resourceClaims:
                        description: "Protect pods that have resource claims. Default: false."
                        type: boolean
                      schedulingPreferences:
                        description: "consolidate and makeRoom never make a preferred affinity or anti-affinity, or a ScheduleAnyway spread constraint, worse, and move no pod to a PreferNoSchedule taint that its own node lacks. Default: true."
                        type: boolean
                      scratchVolumes:
                        description: "The names of emptyDir volumes that hold nothing worth keeping, and so protect no pod. `*` stands for any characters, and `?` for one. It never covers a hostPath or a claim. Default: none."
                        items:
                          maxLength: 63
                          minLength: 1
                          pattern: ^[-a-z0-9*?]+$
                          type: string
                        maxItems: 64
                        type: array
                      surgeOnly:
                        description: "Evict no Ready pod before its replacement is stable, if its workload or its namespace is annotated reseat.dev/surge-only. Default: true."
                        type: boolean
                      systemCriticalPods:
                        description: "Protect pods of the system-cluster-critical and system-node-critical priorities. Default: true."
                        type: boolean
                      systemCriticalPodsInSurge:
                        description: "Protect those pods from a surge too. If false, they may move, but only by starting the replacement first. Default: true."
                        type: boolean
                      unsettledWorkloads:
                        description: "Protect the pods of workloads that are rolling out, starting, or have a pod that restarted within limits.stableFor, and pods whose replacement would be of another revision. The clean-up strategies, such as podLifeTime, ignore this. Default: true."
                        type: boolean
                    type: object
                  reports:
                    description: "Findings to put in each run's status. PendingPods: why pods cannot be scheduled. The cluster kinds also take ScaleDownBlockers: what keeps an autoscaler from removing idle nodes; and Overcommit: nodes whose limits or usage are far from their requests or capacity."
                    items:
                      enum:
                      - PendingPods
                      type: string
                    maxItems: 3
                    type: array
                  scope:
                    description: >-
                      Which pods may be evicted. Pods outside the scope still count toward node
                      utilisation, affinity and topology spread.
                    properties:
                      nodeSelector:
                        description: >-
                          Only pods on these nodes are evicted, and only these nodes count when a
                          strategy compares nodes. The scheduler may still put a replacement on any node.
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
                    description: >-
                      The strategies that select pods for eviction, applied in this order. Each entry
                      has exactly one strategy. They may be left out if there are `reports`.
                    items:
                      description: One strategy, with any settings of its own.
                      properties:
                        interceptEvictions:
                          description: >-
                            Holds back an eviction by anyone else, such as `kubectl drain` or an
                            autoscaler, until the pod's replacement is stable. It must be the policy's only strategy,
                            without triggers, windows or approval, and needs the operator's optional webhook.
                            Here, `placement.surge` defaults to Always.
                          properties:
                            maxDelay:
                              description: "The longest that one pod's eviction is held. It is admitted after that, and sooner if the pod's node has a deadline. For a namespaced policy, the operator's --max-tenant-delay is the limit. Default: 5m."
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                                rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .maxDelay
                            message: must be longer than 0s
                            rule: "!has(self.maxDelay) || duration(self.maxDelay) > duration('0s')"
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
                              description: "Measure utilisation by real usage. Unset: by the requests of each node's pods."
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
                              description: "Read `thresholds` as percentage points below the nodes' mean utilisation, and `targetThresholds` as points above it. Default: false."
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
                        makeRoom:
                          description: "Moves running pods so that unschedulable ones fit, the highest priority and the oldest first. It needs `placement.steering: Nominate`."
                          properties:
                            minPendingAge:
                              description: "How long a pod must have been unschedulable, so that an autoscaler or preemption can act first. Default: 1m."
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                                rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                          type: object
                        name:
                          description: "The name of this entry in a run's status. Default: the strategy's name."
                          maxLength: 63
                          minLength: 1
                          type: string
                        placement:
                          description: Overrides the policy's placement settings for this entry, field by field.
                          properties:
                            check:
                              description: "Predict (default): a pod is evicted only if every node that the scheduler is predicted to choose would reduce the violation. Fit: it is enough that some other node passes the scheduler's filters and would reduce it. None: a pod that violates a taint or an affinity rule is evicted even if no node has room, which suits a cluster with a node autoscaler; a strategy that balances still needs a better node, such as an under-used one, but ignores the scheduler's filters."
                              enum:
                              - Predict
                              - Fit
                              - None
                              type: string
                            schedulers:
                              description: "The schedulers that work as kube-scheduler does, and how each scores resources. Built in: default-scheduler (LeastAllocated) and gke.io/optimize-utilization-scheduler (MostAllocated). No move of any other scheduler's pod is predicted or nominated. With `steering: Nominate`, list only those that read status.nominatedNodeName."
                              items:
                                description: How one scheduler scores nodes.
                                properties:
                                  name:
                                    description: The scheduler's name, as in a pod's spec.schedulerName.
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
                              description: "None (default): the scheduler chooses the replacement's node. Nominate: reseat chooses the best node that reduces the violation, and the scheduler tries that node first; this needs the operator's optional webhook. The cluster kinds also take Taint: the nodes that a run moves pods off get a PreferNoSchedule taint until those moves are made; this needs the optional permission to patch nodes."
                              enum:
                              - None
                              - Nominate
                              type: string
                            surge:
                              description: "Whether the pod of a Deployment or an Argo Rollout is evicted only after its replacement is stable. Never (the default, except for interceptEvictions): the pod is evicted first. WhenNeeded: the replacement starts first if a budget or a limit forbids evicting first, if that would take a workload's last Ready pod, or if it would not help. Always: it starts first wherever that is possible. This needs the optional permission to patch pods."
                              enum:
                              - Never
                              - WhenNeeded
                              - Always
                              type: string
                          type: object
                        podLifeTime:
                          description: Removes pods by age, state, condition or exit code.
                          properties:
                            conditions:
                              description: Select pods that have a condition that matches one of these.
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
                              description: Select pods with a container that has terminated with one of these exit codes.
                              items:
                                format: int32
                                maximum: 2147483647
                                minimum: -2147483648
                                type: integer
                              maxItems: 256
                              type: array
                            includingEphemeralContainers:
                              description: "Check ephemeral containers too, for `states`. Default: false."
                              type: boolean
                            includingInitContainers:
                              description: "Check init containers too, for `states` and `exitCodes`. Default: false."
                              type: boolean
                            maxPodLifeTimeSeconds:
                              description: >-
                                Select pods that were created more than this many seconds ago. A pod must match
                                every criterion that is set.
                              format: int64
                              maximum: 4294967295
                              minimum: 0
                              type: integer
                            ownerKinds:
                              description: The kinds of owner, such as Job, whose pods are included or excluded.
                              properties:
                                exclude:
                                  description: All names except these.
                                  items:
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  maxItems: 1024
                                  type: array
                                include:
                                  description: "Only these names. Empty: all names."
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
                                Select pods whose phase, status.reason, or container waiting or termination
                                reason is one of these, such as Pending, Evicted or ImagePullBackOff.
                                CrashLoopBackOff also selects a looping pod while its state is Error or the like.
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
                              description: "Protect the pods of DaemonSets. Default: true."
                              type: boolean
                            deletionCandidates:
                              description: "No pod moves to a node that cluster-autoscaler has marked as a candidate for deletion. Default: true."
                              type: boolean
                            doNotDisrupt:
                              description: "Protect pods annotated karpenter.sh/do-not-disrupt, or cluster-autoscaler.kubernetes.io/safe-to-evict with false or on-completion. Default: true."
                              type: boolean
                            failedBarePods:
                              description: "Protect Failed pods that have no controller. Other pods without a controller are protected, unless they have the evict annotation. Default: true."
                              type: boolean
                            hotNodes:
                              description: "No pod moves to a node whose real usage is above 80% of its CPU or 90% of its memory, wherever figures exist. For consolidate, `maxUsage` sets those limits. Default: true."
                              type: boolean
                            lastJobAttempt:
                              description: "Protect an unfinished pod whose eviction would fail its Job, by the Job's backoffLimit, backoffLimitPerIndex or podFailurePolicy. Default: true."
                              type: boolean
                            lastReadyReplica:
                              description: "Protect a workload's last Ready pod from the placement strategies. If false, `lastReadyReplicaInCleanUp` does not apply either. Default: true."
                              type: boolean
                            lastReadyReplicaInCleanUp:
                              description: "Protect a workload's last Ready pod from the clean-up strategies too, such as podLifeTime. A surge may still replace it, and the pods of Jobs are not covered. Default: true."
                              type: boolean
                            localStorage:
                              description: "Which node-local volumes protect a pod from eviction. Data (default): hostPath and on-disk emptyDir volumes, except those that a service mesh injects, those listed in the pod's cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes annotation, and those of a pod that is annotated cluster-autoscaler.kubernetes.io/safe-to-evict=true. All: any hostPath or emptyDir. HostPath: hostPath only. None: no volume protects a pod."
                              enum:
                              - Data
                              - All
                              - HostPath
                              - None
                              type: string
                            maxFreeze:
                              description: "The longest time for which a workload's or a namespace's annotation reseat.dev/freeze-until keeps pods, counted from when it was written. 0s ignores freezes. Default: 744h, which is 31 days."
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                                rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                            maxWindowWait:
                              description: "The longest time for which pods wait for the annotation reseat.dev/window, counted from when it was last open or was written. 0s ignores those windows. Default: 744h."
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                                rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                            minPodAge:
                              description: "Protect pods that started less than this long ago. Default: 0s."
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                                rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                            minReplicas:
                              description: "Protect the pods of workloads that have fewer replicas than this. Default: 0."
                              format: int64
                              maximum: 1000000
                              minimum: 0
                              type: integer
                            movableOwners:
                              description: "The kinds of controller whose pods may be moved; \"*\" means any. The pods of other kinds, such as Jobs, are protected because they would lose work. The clean-up strategies, such as podLifeTime, ignore this. Default: ReplicaSet, ReplicationController, StatefulSet."
                              items:
                                maxLength: 63
                                minLength: 1
                                type: string
                              maxItems: 64
                              type: array
                            nodePlatform:
                              description: "No pod moves to another operating system or architecture, unless it asks for that, or its images run there already. Default: true."
                              type: boolean
                            onDemandReplica:
                              description: "consolidate and makeRoom never move a workload's last replica that is not on a spot node to one, unless the pod prefers spot nodes. Default: true."
                              type: boolean
                            podsWithoutPdb:
                              description: "Protect pods that no PodDisruptionBudget selects. Default: false."
                              type: boolean
                            preferNoEviction:
                              description: "Protect pods annotated descheduler.alpha.kubernetes.io/prefer-no-eviction. If false, they may be evicted, but other pods are chosen first. Default: true."
                              type: boolean
                            priorityThreshold:
                              description: "Protect pods of this priority or a higher one. Default: no threshold."
                              properties:
                                className:
                                  description: >-
                                    The PriorityClass whose value is the lowest priority that is protected. While
                                    it does not exist, every pod is protected.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                value:
                                  description: The lowest priority that is protected.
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
                              description: "Protect pods that use a PersistentVolumeClaim. Default: false."
                              type: boolean
                            replicaSpread:
                              description: "consolidate and makeRoom never gather a workload's replicas into one zone or onto one node. No zone or node gets more than half of them, rounded up, or than the fullest one has already. Default: true."
                              type: boolean
                            resizedPods:
                              description: "Protect pods that were resized in place and differ from their template, since a replacement does not inherit the new size. Default: true."
                              type: boolean
                            resourceClaims:
                              description: "Protect pods that have resource claims. Default: false."
                              type: boolean
                            schedulingPreferences:
                              description: "consolidate and makeRoom never make a preferred affinity or anti-affinity, or a ScheduleAnyway spread constraint, worse, and move no pod to a PreferNoSchedule taint that its own node lacks. Default: true."
                              type: boolean
                            scratchVolumes:
                              description: "The names of emptyDir volumes that hold nothing worth keeping, and so protect no pod. `*` stands for any characters, and `?` for one. It never covers a hostPath or a claim. Default: none."
                              items:
                                maxLength: 63
                                minLength: 1
                                pattern: ^[-a-z0-9*?]+$
                                type: string
                              maxItems: 64
                              type: array
                            surgeOnly:
                              description: "Evict no Ready pod before its replacement is stable, if its workload or its namespace is annotated reseat.dev/surge-only. Default: true."
                              type: boolean
                            systemCriticalPods:
                              description: "Protect pods of the system-cluster-critical and system-node-critical priorities. Default: true."
                              type: boolean
                            systemCriticalPodsInSurge:
                              description: "Protect those pods from a surge too. If false, they may move, but only by starting the replacement first. Default: true."
                              type: boolean
                            unsettledWorkloads:
                              description: "Protect the pods of workloads that are rolling out, starting, or have a pod that restarted within limits.stableFor, and pods whose replacement would be of another revision. The clean-up strategies, such as podLifeTime, ignore this. Default: true."
                              type: boolean
                          type: object
                        removeDuplicates:
                          description: >-
                            Spreads a workload's replicas evenly over the nodes or, with `topologyKey`,
                            over zones.
                          properties:
                            excludeOwnerKinds:
                              description: Do not evict pods whose owner is of one of these kinds, such as Job.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 64
                              type: array
                            topologyKey:
                              description: "Spread over the values of this node label, such as topology.kubernetes.io/zone, until the numbers of replicas differ by at most one. Unset: over the nodes, until none runs more than an even share."
                              maxLength: 317
                              minLength: 1
                              type: string
                          type: object
                        removeFailedPods:
                          description: Removes Failed pods.
                          properties:
                            excludeOwnerKinds:
                              description: Do not evict pods whose owner is of one of these kinds, such as Job.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 64
                              type: array
                            exitCodes:
                              description: Select pods with a container that has terminated with one of these exit codes.
                              items:
                                format: int32
                                maximum: 2147483647
                                minimum: -2147483648
                                type: integer
                              maxItems: 256
                              type: array
                            includingInitContainers:
                              description: "Check init containers too, for `reasons` and `exitCodes`. Default: false."
                              type: boolean
                            minPodLifetimeSeconds:
                              description: "Select pods that were created at least this many seconds ago. Default: 3600."
                              format: int64
                              maximum: 4294967295
                              minimum: 0
                              type: integer
                            reasons:
                              description: >-
                                Select pods whose status.reason, or container waiting or termination reason, is
                                one of these, such as OOMKilled.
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
                              description: A pod is removed when its containers have restarted this many times in total.
                              format: int64
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                            requireOtherNode:
                              description: "Remove a pod only if its replacement would go to another node. Default: false."
                              type: boolean
                            states:
                              description: "Remove only pods in one of these states. Empty: any state. CrashLoopBackOff also selects a looping pod while its state is Error or the like."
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
                          description: Separates pods that run together in violation of their anti-affinity rules.
                          properties:
                            includePreferred:
                              description: "Enforce preferred anti-affinity rules as well as required ones. Default: false."
                              type: boolean
                          type: object
                        removePodsViolatingNodeAffinity:
                          description: >-
                            Moves pods off nodes that no longer match their required node affinity, or to
                            nodes that better match their preferred one.
                          properties:
                            nodeAffinityType:
                              description: "The kinds of node affinity to enforce. The required kind covers a pod's nodeSelector too. Default: the required kind."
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
                              description: Taints to ignore, each as `key` or `key=value`.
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
                          description: Moves pods until their topology spread constraints are satisfied again.
                          properties:
                            constraints:
                              description: "Which constraints to enforce, by their whenUnsatisfiable value. Default: DoNotSchedule."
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
                                Only pods on these nodes are evicted, and only these nodes count when a
                                strategy compares nodes. The scheduler may still put a replacement on any node.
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
                      - rule: "[has(self.removeDuplicates), has(self.lowNodeUtilization), has(self.removePodsViolatingNodeAffinity), has(self.removePodsViolatingNodeTaints), has(self.removePodsViolatingInterPodAntiAffinity), has(self.removePodsViolatingTopologySpreadConstraint), has(self.podLifeTime), has(self.removePodsHavingTooManyRestarts), has(self.removeFailedPods), has(self.makeRoom), has(self.interceptEvictions)].exists_one(set, set)"
                        message: "each entry of strategies needs exactly one strategy key with a value; write a strategy without arguments as `removeDuplicates: {}`"
                    maxItems: 64
                    type: array
                type: object
                x-kubernetes-validations:
                - rule: >-
                    (has(self.strategies) && size(self.strategies) > 0) || (has(self.reports) &&
                    size(self.reports) > 0)
                  message: list at least one entry in `strategies`, or in `reports`
                  fieldPath: .strategies
                - rule: "!has(self.strategies) || self.strategies.all(entry, !has(entry.makeRoom) || (has(entry.placement) && has(entry.placement.steering) ? entry.placement.steering == 'Nominate' : has(self.placement) && has(self.placement.steering) && self.placement.steering == 'Nominate'))"
                  message: "makeRoom chooses each pod's node: set `placement: {steering: Nominate}` on the policy or on that entry"
                  fieldPath: .strategies
                - rule: >-
                    false || !has(self.strategies) || self.strategies.all(entry,
                    !has(entry.interceptEvictions))
                  message: interceptEvictions works only in a policy, which starts a run for each drain
                  fieldPath: .strategies
              policyRef:
                description: "The policy to run: a DeschedulingPolicy in the run's namespace or, for a ClusterDeschedulingRun, a ClusterDeschedulingPolicy. Its `mode`, `suspend` and `windows` apply to the run. Immutable."
                properties:
                  name:
                    description: The policy's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              query:
                description: >-
                  A question for the operator, instead of a policy. The run evicts nothing, and
                  gets `status.answer`. With it, `reseat explain pod` and `reseat history` need only
                  a tenant's rights. Immutable.
                properties:
                  explainPod:
                    description: "The name of a pod: which policies cover it, and what they would do with it."
                    maxLength: 317
                    minLength: 1
                    type: string
                  movesOf:
                    description: "The name of a pod or a workload: its last 100 moves, in the last 20 ClusterDeschedulingRuns that moved it."
                    maxLength: 317
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set exactly one of explainPod and movesOf
                  rule: has(self.explainPod) != has(self.movesOf)
            type: object
            x-kubernetes-validations:
            - message: set exactly one of policyRef and policy, or else a query
              rule: "[has(self.policyRef), has(self.policy), has(self.query)].exists_one(set, set)"
            - fieldPath: .query
              message: is immutable
              rule: >-
                has(self.query) == has(oldSelf.query) && (!has(self.query) || self.query ==
                oldSelf.query)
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
            description: What a run evicted, where the pods went, and why other pods were skipped.
            properties:
              answer:
                description: >-
                  The answer to `spec.query`, as JSON. It is for the command line of the same
                  release.
                type: string
              completionTime:
                description: When the run ended.
                format: date-time
                type: string
              conditions:
                description: >-
                  PodsEvicted and PodsSkipped name the pods. While Complete is False it says what
                  the run is waiting for; once True, how the run ended. Degraded is present if
                  there are `problems`, and NodesDrained with `drain`. For GitOps tools, Reconciling
                  is present until the run ends, and Stalled if it failed.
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
                description: Which lists were truncated to keep this object small.
                items:
                  type: string
                type: array
              evictions:
                description: >-
                  Every move, in order. A move is the eviction of one pod and the start of its
                  replacement.
                items:
                  description: "One move: the eviction of a pod, and what became of its replacement."
                  properties:
                    downtime:
                      description: >-
                        Whether the pod is its workload's only Ready one and is evicted first, so that
                        the workload is down until the replacement is Ready.
                      type: boolean
                    from:
                      description: The node that the pod is evicted from.
                      type: string
                    goal:
                      description: The `subject` of the entry in `goals` that the move serves.
                      type: string
                    method:
                      description: "EvictFirst: the pod is evicted, and its owner then replaces it. Surge: the pod is evicted only after its replacement is stable. Unset in the runs of release 0.1.0, which always evicted first."
                      enum:
                      - EvictFirst
                      - Surge
                      type: string
                    noPreStop:
                      description: >-
                        Whether the pod serves a Service and has no preStop hook, so that connections
                        may fail while it stops.
                      type: boolean
                    nominated:
                      description: Whether the replacement is nominated to the one node in `predicted`.
                      type: boolean
                    outcome:
                      default: Planned
                      description: "Planned: not evicted. Surging: the pod still runs while its replacement starts. RolledBack: a surge was undone, and the pod was not evicted. Evicting: the move is in progress, or was when the run was cancelled. Moved: the replacement runs on another node, and is stable if the evicted pod was Ready; for an intercepted eviction, any node will do. CameBack: the replacement was scheduled onto the same node. Stranded: no node could take the replacement. NotReady: the replacement did not turn Ready in time, or crashed. NotReplaced: no replacement was created. Removed: a clean-up strategy such as podLifeTime evicted the pod, so any node will do for its replacement."
                      enum:
                      - Planned
                      - Evicting
                      - Moved
                      - CameBack
                      - Stranded
                      - NotReady
                      - NotReplaced
                      - Removed
                      - Surging
                      - RolledBack
                      type: string
                    pod:
                      description: The pod, as namespace/name.
                      type: string
                    predicted:
                      description: >-
                        The nodes that the scheduler is predicted to choose from for the replacement.
                        At most three are listed.
                      items:
                        type: string
                      type: array
                    replacement:
                      description: The replacement's name.
                      type: string
                    rollback:
                      description: Why the surge was undone.
                      properties:
                        message:
                          description: The details, in a sentence.
                          type: string
                        reason:
                          description: The reason, such as NotReady. Later releases may add reasons.
                          type: string
                      required:
                      - message
                      - reason
                      type: object
                    stateful:
                      description: >-
                        Whether the pod belongs to a StatefulSet or uses a PersistentVolumeClaim, as a
                        database's does.
                      type: boolean
                    strategy:
                      description: The strategy that selected the pod.
                      type: string
                    time:
                      description: When the pod was evicted, or its surge was undone.
                      format: date-time
                      type: string
                    to:
                      description: The replacement's node.
                      type: string
                    uid:
                      description: >-
                        The pod's UID, which distinguishes it from a replacement of the same name, as
                        in a StatefulSet.
                      type: string
                    why:
                      default: ""
                      description: Why the strategy selected the pod, such as the taint that it does not tolerate.
                      type: string
                    whyNotSurge:
                      description: Why the pod is evicted first, although `placement.surge` prefers a surge.
                      type: string
                    workload:
                      description: The pod's workload, as Kind/name, such as Deployment/web.
                      type: string
                  required:
                  - pod
                  - strategy
                  type: object
                type: array
              executor:
                description: >-
                  The operator process that executes the run, or that ended it. Other operators
                  leave the run to it.
                properties:
                  identity:
                    description: The process's name, as in the `holderIdentity` of its Lease.
                    type: string
                  leaseNamespace:
                    description: The namespace of its Lease, `reseat`.
                    type: string
                required:
                - identity
                - leaseNamespace
                type: object
              findings:
                description: What the policy's `reports` found.
                items:
                  description: One thing that a report found.
                  properties:
                    fix:
                      description: A suggested fix.
                      type: string
                    message:
                      description: The details, in a sentence.
                      type: string
                    reason:
                      description: The kind of finding.
                      type: string
                    report:
                      description: The report that found it.
                      type: string
                    subject:
                      description: "What the finding is about: a pod, as namespace/name, or a node."
                      type: string
                  required:
                  - message
                  - reason
                  - report
                  - subject
                  type: object
                type: array
              goals:
                description: "The nodes to empty and the Pending pods to make room for: first the goals that have moves, in order, and then the skipped ones."
                items:
                  description: "One node to empty, or one Pending pod to make room for: what that gains and costs, or what prevents it."
                  properties:
                    kind:
                      default: EmptyNode
                      description: EmptyNode or MakeRoom.
                      enum:
                      - EmptyNode
                      - MakeRoom
                      type: string
                    message:
                      description: The details, in a sentence.
                      type: string
                    moves:
                      default: 0
                      description: >-
                        How many moves it takes. For an Abandoned goal, how many pods were evicted for
                        it.
                      format: int64
                      minimum: 0
                      type: integer
                    node:
                      description: The node on which room is made for the Pending pod.
                      type: string
                    outcome:
                      default: Planned
                      description: "Planned: its moves are planned or under way. Reached: the node is empty, or the pod was scheduled. Abandoned: the run gave it up after its first move had started. Skipped: it could not be planned, or was dropped before its first move."
                      enum:
                      - Reached
                      - Planned
                      - Abandoned
                      - Skipped
                      type: string
                    reason:
                      description: >-
                        For a goal that is Skipped or Abandoned, the kind of obstacle, such as
                        NoNodeFits. Later releases may add reasons.
                      type: string
                    strategy:
                      default: ""
                      description: The strategy that planned the goal.
                      type: string
                    subject:
                      default: ""
                      description: >-
                        The node to empty, or the Pending pod, as namespace/name. Each of its moves has
                        this in `goal`.
                      type: string
                  type: object
                type: array
              interception:
                description: "For a run of interceptEvictions: who asked to evict which pods, and what became of each request."
                properties:
                  node:
                    description: "The node that is being drained. Unset: the run handles evictions from nodes that are not cordoned or being removed, such as those of a vertical pod autoscaler."
                    type: string
                  requestedBy:
                    description: >-
                      The users who asked for the evictions, separated by commas. At most three are
                      named.
                    type: string
                  requests:
                    description: One entry for each pod. The moves that they led to are in `evictions`.
                    items:
                      description: One pod that someone asked to evict, however often.
                      properties:
                        deadline:
                          description: The time from which the eviction is admitted in any case.
                          format: date-time
                          type: string
                        downtime:
                          description: Whether the eviction was admitted and left its workload without a Ready pod.
                          type: boolean
                        gracePeriodSeconds:
                          description: The grace period that was asked for. reseat's own eviction keeps it.
                          format: int64
                          minimum: 0
                          type: integer
                        lastReplica:
                          description: >-
                            Whether its workload would have had no Ready pod, had the evictions been
                            admitted when they were asked for.
                          type: boolean
                        message:
                          description: What the eviction waits for, or why it has this outcome.
                          type: string
                        outcome:
                          description: "Held: the eviction is refused with 429 for now. Surged: reseat evicted the pod after its replacement was Ready. Paced: reseat evicted it once its workload could spare it. Admitted: the eviction was let through, for `reason`. Withdrawn: the pod went by other means, or its node's drain was called off."
                          enum:
                          - Held
                          - Surged
                          - Paced
                          - Admitted
                          - Withdrawn
                          type: string
                        pod:
                          description: The pod, as namespace/name.
                          type: string
                        reason:
                          description: Why the eviction was admitted. Later releases may add reasons.
                          type: string
                        requestedAt:
                          description: When that was.
                          format: date-time
                          type: string
                        requestedBy:
                          description: The user who asked first.
                          type: string
                        uid:
                          description: The pod's UID.
                          type: string
                        workload:
                          description: The pod's workload, as Kind/name.
                          type: string
                      type: object
                    type: array
                type: object
              journal:
                description: >-
                  Internal state, from which the operator resumes an unfinished run after a
                  restart. Its format may change with any release; see docs/executor.md.
                properties:
                  approved:
                    description: Whether the run evicts only the pods of an approved plan.
                    type: boolean
                  evictingSince:
                    description: When the run was allowed to start evicting.
                    format: date-time
                    type: string
                  intents:
                    description: >-
                      What reseat 0.1.0 stored in place of `moves`. It is read when such a run is
                      resumed, and never written.
                    items:
                      description: What is needed to follow an eviction after the evicted pod has gone.
                      properties:
                        assumed:
                          description: >-
                            The node on which later moves assume the replacement to be, until it is
                            scheduled.
                          type: string
                        cleanUp:
                          description: Whether a clean-up strategy selected the pod.
                          type: boolean
                        createdSince:
                          description: >-
                            When the workload's newest pod was created, before the eviction. The
                            replacement is not older than this.
                          format: date-time
                          type: string
                        evacuates:
                          description: >-
                            Whether the pod's controller answers the eviction by moving the pod itself, as
                            KubeVirt migrates a virtual machine. The pod then runs until that has ended.
                          type: boolean
                        mustLeave:
                          description: Whether the move has failed if the replacement is scheduled to the same node.
                          type: boolean
                        nominates:
                          description: Whether the replacement is nominated to that node.
                          type: boolean
                        others:
                          description: >-
                            The workload's pods that were created in that same second, each as the first 8
                            characters of its UID. They existed before the eviction, so none of them is the
                            replacement.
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
                              description: Its spec.replicas, if it is of a kind that reseat watches.
                              format: int64
                              minimum: 0
                              type: integer
                            uid:
                              description: Its UID.
                              type: string
                          type: object
                        readyBeforeSurge:
                          description: "For a surge: how many Ready pods the workload must have besides the old pod, before that is evicted."
                          format: int64
                          minimum: 0
                          type: integer
                        uid:
                          description: The pod's UID.
                          type: string
                        wasReady:
                          description: Whether the pod was Ready.
                          type: boolean
                      type: object
                    type: array
                  moves:
                    description: >-
                      The moves that the run has started or may start next. No pod is evicted before
                      it is listed here. This list is never shortened to save space.
                    items:
                      description: One move, with all that is needed to resume it.
                      properties:
                        evictedAt:
                          description: When the pod was evicted.
                          format: date-time
                          type: string
                        finishedAt:
                          description: When a Finished move got its outcome.
                          format: date-time
                          type: string
                        from:
                          description: The node that it leaves.
                          type: string
                        goal:
                          description: The subject of the goal that it serves.
                          type: string
                        intent:
                          description: How to recognise and judge the replacement. Set until the move is Finished.
                          properties:
                            assumed:
                              description: >-
                                The node on which later moves assume the replacement to be, until it is
                                scheduled.
                              type: string
                            cleanUp:
                              description: Whether a clean-up strategy selected the pod.
                              type: boolean
                            createdSince:
                              description: >-
                                When the workload's newest pod was created, before the eviction. The
                                replacement is not older than this.
                              format: date-time
                              type: string
                            evacuates:
                              description: >-
                                Whether the pod's controller answers the eviction by moving the pod itself, as
                                KubeVirt migrates a virtual machine. The pod then runs until that has ended.
                              type: boolean
                            mustLeave:
                              description: Whether the move has failed if the replacement is scheduled to the same node.
                              type: boolean
                            nominates:
                              description: Whether the replacement is nominated to that node.
                              type: boolean
                            others:
                              description: >-
                                The workload's pods that were created in that same second, each as the first 8
                                characters of its UID. They existed before the eviction, so none of them is the
                                replacement.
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
                                  description: Its spec.replicas, if it is of a kind that reseat watches.
                                  format: int64
                                  minimum: 0
                                  type: integer
                                uid:
                                  description: Its UID.
                                  type: string
                              type: object
                            readyBeforeSurge:
                              description: "For a surge: how many Ready pods the workload must have besides the old pod, before that is evicted."
                              format: int64
                              minimum: 0
                              type: integer
                            uid:
                              description: The pod's UID.
                              type: string
                            wasReady:
                              description: Whether the pod was Ready.
                              type: boolean
                          type: object
                        method:
                          description: EvictFirst (default) or Surge.
                          enum:
                          - EvictFirst
                          - Surge
                          type: string
                        nominated:
                          description: Whether the replacement is nominated to a node.
                          type: boolean
                        outcome:
                          description: The outcome of a Finished move.
                          enum:
                          - Planned
                          - Evicting
                          - Moved
                          - CameBack
                          - Stranded
                          - NotReady
                          - NotReplaced
                          - Removed
                          - Surging
                          - RolledBack
                          type: string
                        phase:
                          description: "Approved (default): the pod is in the approved plan. Intended: it may have been released or evicted. Released: it was taken out of its ReplicaSet for a surge, and may have been evicted. Evicted: its replacement is being followed. Finished: the move has its outcome."
                          enum:
                          - Approved
                          - Intended
                          - Released
                          - Evicted
                          - Finished
                          type: string
                        pod:
                          description: The pod, as namespace/name.
                          type: string
                        replacement:
                          description: The replacement's name.
                          type: string
                        result:
                          description: "How a Finished move counts toward the slow start and the circuit breaker. Unset: it does not count."
                          enum:
                          - Worked
                          - Missed
                          - Failed
                          - RolledBack
                          type: string
                        rollback:
                          description: Why the surge is being undone, or was.
                          properties:
                            message:
                              description: The details, in a sentence.
                              type: string
                            reason:
                              description: The reason, such as NotReady. Later releases may add reasons.
                              type: string
                          required:
                          - message
                          - reason
                          type: object
                        strategy:
                          description: The strategy that selected it.
                          type: string
                        to:
                          description: The replacement's node.
                          type: string
                        uid:
                          description: The pod's UID.
                          type: string
                        workload:
                          description: Its workload, as Kind/name.
                          type: string
                      type: object
                    type: array
                  policyDigest:
                    description: >-
                      A digest of the policy under which the surges in `moves` began. They are undone
                      if the policy differs when the run is resumed.
                    type: string
                type: object
              mode:
                description: "The mode in effect: the policy's, unless the run's own spec is stricter."
                enum:
                - Enforce
                - DryRun
                - Approve
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              phase:
                default: Pending
                description: >-
                  The run's phase. A run that skips pods still ends as Succeeded. Failed means
                  that it could not do its job, and the Complete condition says why.
                enum:
                - Pending
                - AwaitingApproval
                - Running
                - Succeeded
                - Failed
                - Cancelled
                type: string
              planId:
                description: >-
                  An ID for the set of pods that the run plans to evict. Copy it to
                  `spec.approvedPlan` to approve that plan.
                type: string
              problems:
                description: >-
                  What keeps the policy, or some of its strategies, from working. A dry run also
                  lists what a real one would lack.
                items:
                  description: Something that keeps a policy, or some of its strategies, from working.
                  properties:
                    message:
                      description: The cause, and what to do about it.
                      type: string
                    reason:
                      description: The reason, such as NoPodInScope. Later releases may add reasons.
                      type: string
                    strategies:
                      description: "The strategies that it concerns. Unset: the installation lacks something."
                      items:
                        type: string
                      type: array
                  required:
                  - message
                  - reason
                  type: object
                type: array
              resilience:
                description: >-
                  In a plan or a dry run, how the moves change the spread of workloads over zones
                  and nodes.
                properties:
                  fewerNodes:
                    description: The workloads that end up on fewer nodes.
                    properties:
                      count:
                        description: How many there are.
                        format: int64
                        minimum: 0
                        type: integer
                      names:
                        description: The first five, as namespace/Kind/name.
                        items:
                          type: string
                        type: array
                    type: object
                  fewerZones:
                    description: The workloads that end up in fewer zones.
                    properties:
                      count:
                        description: How many there are.
                        format: int64
                        minimum: 0
                        type: integer
                      names:
                        description: The first five, as namespace/Kind/name.
                        items:
                          type: string
                        type: array
                    type: object
                  moreNodes:
                    description: The workloads that end up on more nodes.
                    properties:
                      count:
                        description: How many there are.
                        format: int64
                        minimum: 0
                        type: integer
                      names:
                        description: The first five, as namespace/Kind/name.
                        items:
                          type: string
                        type: array
                    type: object
                  moreZones:
                    description: The workloads that end up in more zones.
                    properties:
                      count:
                        description: How many there are.
                        format: int64
                        minimum: 0
                        type: integer
                      names:
                        description: The first five, as namespace/Kind/name.
                        items:
                          type: string
                        type: array
                    type: object
                  onlyOnSpot:
                    description: The workloads that end up wholly on spot nodes, and were not.
                    properties:
                      count:
                        description: How many there are.
                        format: int64
                        minimum: 0
                        type: integer
                      names:
                        description: The first five, as namespace/Kind/name.
                        items:
                          type: string
                        type: array
                    type: object
                type: object
              retryAfter:
                description: >-
                  When the earliest cooldown, back-off, freeze or wait for a tenant's window ends
                  for which this run skipped pods. A policy with triggers then runs again.
                format: date-time
                type: string
              skipped:
                description: The pods that a strategy selected but that were not evicted, grouped by reason.
                items:
                  description: The pods that were skipped for one reason.
                  properties:
                    count:
                      description: How many pods were skipped for this reason.
                      format: int64
                      minimum: 0
                      type: integer
                    pods:
                      default: []
                      description: The skipped pods. If there are fewer than `count`, the list was truncated.
                      items:
                        properties:
                          message:
                            description: The details, in a sentence.
                            type: string
                          node:
                            description: The node that the pod stays on.
                            type: string
                          pod:
                            description: The pod, as namespace/name.
                            type: string
                          strategy:
                            description: The strategy that selected the pod.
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
              state:
                description: >-
                  The run's state in one word, for `kubectl get`. It is the reason of the
                  Complete condition, except that a run that came to its end by itself has NodesHeld if a
                  node that it was to empty is still in use; else Outage if a workload went down in
                  a drain; else MovesFailed if a move went wrong; else GoalsAbandoned; and else
                  Done.
                type: string
              strategies:
                description: What each strategy did, and why it stopped.
                items:
                  properties:
                    message:
                      description: Why the strategy planned no further moves.
                      type: string
                    name:
                      description: >-
                        The `name` of the entry in the policy's `strategies`, or else the name of its
                        strategy.
                      type: string
                    planned:
                      description: How many moves the strategy planned.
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
                  rolledBack: 0
                description: Counts of pods. They are exact even when a list in this status is truncated.
                properties:
                  admitted:
                    description: Intercepted evictions that were let through.
                    format: int64
                    minimum: 0
                    type: integer
                  cameBack:
                    default: 0
                    description: >-
                      Replacements that were scheduled back onto the node that the evicted pod had to
                      leave.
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
                    description: Replacements that turned Ready on another node, and stayed so.
                    format: int64
                    minimum: 0
                    type: integer
                  outages:
                    description: Workloads that those left without a Ready pod.
                    format: int64
                    minimum: 0
                    type: integer
                  outagesPrevented:
                    description: >-
                      Workloads that the intercepted evictions would have left without a Ready pod,
                      and that kept one.
                    format: int64
                    minimum: 0
                    type: integer
                  planned:
                    default: 0
                    description: Moves that were made, were rolled back or are still planned.
                    format: int64
                    minimum: 0
                    type: integer
                  podsGivenRoom:
                    description: Pending pods that makeRoom got scheduled.
                    format: int64
                    minimum: 0
                    type: integer
                  rolledBack:
                    description: Surges that were undone, so that no pod was evicted.
                    format: int64
                    minimum: 0
                    type: integer
                  skipped:
                    default: 0
                    description: Pods that a strategy selected but that were not evicted.
                    format: int64
                    minimum: 0
                    type: integer
                  stranded:
                    default: 0
                    description: Replacements that stayed Pending because no node could take them.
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
                - PendingPod
                - Retry
                - Eviction
                type: string
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: DeschedulingRun
        type: object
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
    - jsonPath: .status.state
      name: Status
      type: string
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
              currency:
                description: "The currency of the prices, such as EUR. It labels the amounts, and converts nothing. Default: none with `nodeCosts` or OpenCost's prices, and otherwise USD. Cluster kinds only."
                pattern: ^[A-Z]{3}$
                type: string
              historyLimit:
                description: "How many of the finished runs that this policy started are kept. The limit applies separately to runs that moved pods, runs that failed, and the rest. Default: 10 of each, but up to 100 that moved pods in the last 7 days."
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
                    description: "The most moves that one run has in progress at once. A move lasts until the pod is evicted and its replacement is stable. Default: 10, and no limit for pods that go anyway: those of intercepted evictions, and those on a node that is about to end."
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
                    description: "The most evictions in a period, such as 20 per hour, across all runs of this policy. Unset: no limit."
                    properties:
                      evictions:
                        description: The most evictions in the period.
                        format: int64
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      per:
                        description: The length of the period, such as 1h.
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
                    description: "How long a replacement has to turn Ready, counted from when the evicted pod is gone, or from the start of a surge. One that is Ready by then is still watched for `stableFor`. A workload is skipped if its minReadySeconds is longer than this timeout, than `stableFor` and than 5m. Default: 5m."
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
                  stableFor:
                    description: "How long a replacement must stay Ready, with no restart, before its move has worked. Only then does a surge evict the old pod, or the workload lose its next one. If the workload's minReadySeconds is longer, that counts instead. 0s: do not wait. Default: 15s."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                  total:
                    description: >-
                      The most evictions in one run. No run makes more than 1,000, which is also the
                      default.
                    format: int64
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  unavailablePerWorkload:
                    description: "How many of a workload's pods may be down at once: a number, or a percentage such as \"10%\", rounded down but to at least 1. Pods that are already down count toward the limit, but it never prevents their own eviction. A surge takes no pod down, so this does not apply to it. Default: 1."
                    maximum: 1000000
                    minimum: 1
                    pattern: ^(100|[1-9][0-9]?)%$
                    x-kubernetes-int-or-string: true
                  workloadCooldown:
                    description: "How long a workload is left alone after a run of any policy has moved one of its pods. It does not apply within that run, or to the clean-up strategies: podLifeTime, removePodsHavingTooManyRestarts and removeFailedPods. Default: 10m."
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
              nodeCosts:
                description: >-
                  What nodes cost, for consolidate. The first entry that matches a node counts.
                  Without a match, the cost is estimated from the node's size. Cluster kinds only.
                items:
                  description: What some nodes cost.
                  properties:
                    matchLabels:
                      additionalProperties:
                        type: string
                      description: "The labels that a node must have, such as its node.kubernetes.io/instance-type. Unset: every node."
                      maxProperties: 16
                      type: object
                    perHour:
                      description: The price of one such node for an hour, in the policy's `currency`.
                      maximum: 1000000000
                      minimum: 0
                      type: number
                  required:
                  - perHour
                  type: object
                maxItems: 1024
                type: array
              nodeTypes:
                description: "What `consolidate.replace` may launch, at most 1,024 types. `nodeCosts` prices them, by their labels. Unset: the types of the cluster's nodes, and those that Karpenter publishes if `pricesFrom` names it. Cluster kinds only."
                items:
                  description: A kind of node that an autoscaler can launch.
                  properties:
                    allocatable:
                      additionalProperties:
                        maxLength: 32
                        minimum: 0
                        pattern: ^[0-9]+([.][0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$
                        x-kubernetes-int-or-string: true
                      default: {}
                      description: >-
                        What such a node offers to pods, DaemonSets included. cpu and memory are
                        required. pods and ephemeral-storage default to those of the pool's nodes.
                      maxProperties: 16
                      type: object
                    labels:
                      additionalProperties:
                        type: string
                      description: >-
                        The labels that tell it from other types, such as
                        node.kubernetes.io/instance-type. With a zone's or a pool's label, it is launched only there.
                      maxProperties: 16
                      minProperties: 1
                      type: object
                  required:
                  - labels
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .allocatable
                    message: "a type needs its size, as in `allocatable: {cpu: 7910m, memory: 14162Mi}`; `kubectl describe node` shows that of a running node"
                    rule: >-
                      has(self.allocatable) && 'cpu' in self.allocatable && 'memory' in
                      self.allocatable
                maxItems: 1024
                type: array
              placement:
                description: "How a pod is moved: whether its replacement starts first, and how the replacement's node is checked or chosen."
                properties:
                  check:
                    description: "Predict (default): a pod is evicted only if every node that the scheduler is predicted to choose would reduce the violation. Fit: it is enough that some other node passes the scheduler's filters and would reduce it. None: a pod that violates a taint or an affinity rule is evicted even if no node has room, which suits a cluster with a node autoscaler; a strategy that balances still needs a better node, such as an under-used one, but ignores the scheduler's filters."
                    enum:
                    - Predict
                    - Fit
                    - None
                    type: string
                  schedulers:
                    description: "The schedulers that work as kube-scheduler does, and how each scores resources. Built in: default-scheduler (LeastAllocated) and gke.io/optimize-utilization-scheduler (MostAllocated). No move of any other scheduler's pod is predicted or nominated. With `steering: Nominate`, list only those that read status.nominatedNodeName."
                    items:
                      description: How one scheduler scores nodes.
                      properties:
                        name:
                          description: The scheduler's name, as in a pod's spec.schedulerName.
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
                    description: "None (default): the scheduler chooses the replacement's node. Nominate: reseat chooses the best node that reduces the violation, and the scheduler tries that node first; this needs the operator's optional webhook. The cluster kinds also take Taint: the nodes that a run moves pods off get a PreferNoSchedule taint until those moves are made; this needs the optional permission to patch nodes."
                    enum:
                    - None
                    - Taint
                    - Nominate
                    type: string
                  surge:
                    description: "Whether the pod of a Deployment or an Argo Rollout is evicted only after its replacement is stable. Never (the default, except for interceptEvictions): the pod is evicted first. WhenNeeded: the replacement starts first if a budget or a limit forbids evicting first, if that would take a workload's last Ready pod, or if it would not help. Always: it starts first wherever that is possible. This needs the optional permission to patch pods."
                    enum:
                    - Never
                    - WhenNeeded
                    - Always
                    type: string
                type: object
              pricesFrom:
                description: >-
                  A Prometheus that has the prices of the nodes that match no entry of
                  `nodeCosts`. Cluster kinds only.
                properties:
                  authToken:
                    description: "A bearer token to send. Unset: no credential is sent."
                    properties:
                      secretReference:
                        description: The Secret whose key `prometheusAuthToken` contains the token.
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
                  matchers:
                    description: >-
                      Label matchers for this cluster's series, such as cluster="prod", if Prometheus
                      has those of others too.
                    maxLength: 1024
                    type: string
                  source:
                    description: >-
                      Whose series to read. OpenCost has a price for each running node. Karpenter, on
                      AWS, has a price and a size for each type that it can launch.
                    enum:
                    - OpenCost
                    - Karpenter
                    type: string
                  url:
                    description: >-
                      The base address of the Prometheus that scrapes it, such as
                      http://prometheus.monitoring:9090.
                    maxLength: 2048
                    pattern: ^https?://[^/]
                    type: string
                required:
                - source
                - url
                type: object
              protect:
                description: Which pods are never evicted, even if a strategy selects them.
                properties:
                  daemonSetPods:
                    description: "Protect the pods of DaemonSets. Default: true."
                    type: boolean
                  deletionCandidates:
                    description: "No pod moves to a node that cluster-autoscaler has marked as a candidate for deletion. Default: true."
                    type: boolean
                  doNotDisrupt:
                    description: "Protect pods annotated karpenter.sh/do-not-disrupt, or cluster-autoscaler.kubernetes.io/safe-to-evict with false or on-completion. Default: true."
                    type: boolean
                  failedBarePods:
                    description: "Protect Failed pods that have no controller. Other pods without a controller are protected, unless they have the evict annotation. Default: true."
                    type: boolean
                  hotNodes:
                    description: "No pod moves to a node whose real usage is above 80% of its CPU or 90% of its memory, wherever figures exist. For consolidate, `maxUsage` sets those limits. Default: true."
                    type: boolean
                  lastJobAttempt:
                    description: "Protect an unfinished pod whose eviction would fail its Job, by the Job's backoffLimit, backoffLimitPerIndex or podFailurePolicy. Default: true."
                    type: boolean
                  lastReadyReplica:
                    description: "Protect a workload's last Ready pod from the placement strategies. If false, `lastReadyReplicaInCleanUp` does not apply either. Default: true."
                    type: boolean
                  lastReadyReplicaInCleanUp:
                    description: "Protect a workload's last Ready pod from the clean-up strategies too, such as podLifeTime. A surge may still replace it, and the pods of Jobs are not covered. Default: true."
                    type: boolean
                  localStorage:
                    description: "Which node-local volumes protect a pod from eviction. Data (default): hostPath and on-disk emptyDir volumes, except those that a service mesh injects, those listed in the pod's cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes annotation, and those of a pod that is annotated cluster-autoscaler.kubernetes.io/safe-to-evict=true. All: any hostPath or emptyDir. HostPath: hostPath only. None: no volume protects a pod."
                    enum:
                    - Data
                    - All
                    - HostPath
                    - None
                    type: string
                  maxFreeze:
                    description: "The longest time for which a workload's or a namespace's annotation reseat.dev/freeze-until keeps pods, counted from when it was written. 0s ignores freezes. Default: 744h, which is 31 days."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                  maxWindowWait:
                    description: "The longest time for which pods wait for the annotation reseat.dev/window, counted from when it was last open or was written. 0s ignores those windows. Default: 744h."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                  minPodAge:
                    description: "Protect pods that started less than this long ago. Default: 0s."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                  minReplicas:
                    description: "Protect the pods of workloads that have fewer replicas than this. Default: 0."
                    format: int64
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  movableOwners:
                    description: "The kinds of controller whose pods may be moved; \"*\" means any. The pods of other kinds, such as Jobs, are protected because they would lose work. The clean-up strategies, such as podLifeTime, ignore this. Default: ReplicaSet, ReplicationController, StatefulSet."
                    items:
                      maxLength: 63
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                  nodePlatform:
                    description: "No pod moves to another operating system or architecture, unless it asks for that, or its images run there already. Default: true."
                    type: boolean
                  onDemandReplica:
                    description: "consolidate and makeRoom never move a workload's last replica that is not on a spot node to one, unless the pod prefers spot nodes. Default: true."
                    type: boolean
                  podsWithoutPdb:
                    description: "Protect pods that no PodDisruptionBudget selects. Default: false."
                    type: boolean
                  preferNoEviction:
                    description: "Protect pods annotated descheduler.alpha.kubernetes.io/prefer-no-eviction. If false, they may be evicted, but other pods are chosen first. Default: true."
                    type: boolean
                  priorityThreshold:
                    description: "Protect pods of this priority or a higher one. Default: no threshold."
                    properties:
                      className:
                        description: >-
                          The PriorityClass whose value is the lowest priority that is protected. While
                          it does not exist, every pod is protected.
                        maxLength: 253
                        minLength: 1
                        type: string
                      value:
                        description: The lowest priority that is protected.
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
                    description: "Protect pods that use a PersistentVolumeClaim. Default: false."
                    type: boolean
                  replicaSpread:
                    description: "consolidate and makeRoom never gather a workload's replicas into one zone or onto one node. No zone or node gets more than half of them, rounded up, or than the fullest one has already. Default: true."
                    type: boolean
                  resizedPods:
                    description: "Protect pods that were resized in place and differ from their template, since a replacement does not inherit the new size. Default: true."
                    type: boolean
                  resourceClaims:
                    description: "Protect pods that have resource claims. Default: false."
                    type: boolean
                  schedulingPreferences:
                    description: "consolidate and makeRoom never make a preferred affinity or anti-affinity, or a ScheduleAnyway spread constraint, worse, and move no pod to a PreferNoSchedule taint that its own node lacks. Default: true."
                    type: boolean
                  scratchVolumes:
                    description: "The names of emptyDir volumes that hold nothing worth keeping, and so protect no pod. `*` stands for any characters, and `?` for one. It never covers a hostPath or a claim. Default: none."
                    items:
                      maxLength: 63
                      minLength: 1
                      pattern: ^[-a-z0-9*?]+$
                      type: string
                    maxItems: 64
                    type: array
                  surgeOnly:
                    description: "Evict no Ready pod before its replacement is stable, if its workload or its namespace is annotated reseat.dev/surge-only. Default: true."
                    type: boolean
                  systemCriticalPods:
                    description: "Protect pods of the system-cluster-critical and system-node-critical priorities. Default: true."
                    type: boolean
                  systemCriticalPodsInSurge:
                    description: "Protect those pods from a surge too. If false, they may move, but only by starting the replacement first. Default: true."
                    type: boolean
                  unsettledWorkloads:
                    description: "Protect the pods of workloads that are rolling out, starting, or have a pod that restarted within limits.stableFor, and pods whose replacement would be of another revision. The clean-up strategies, such as podLifeTime, ignore this. Default: true."
                    type: boolean
                type: object
              reports:
                description: "Findings to put in each run's status. PendingPods: why pods cannot be scheduled. The cluster kinds also take ScaleDownBlockers: what keeps an autoscaler from removing idle nodes; and Overcommit: nodes whose limits or usage are far from their requests or capacity."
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
                  Which pods may be evicted. Pods outside the scope still count toward node
                  utilisation, affinity and topology spread.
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
                    description: >-
                      Namespaces to evict in, or to leave alone, by name. An entry of `exclude` may
                      end in *, as in openshift-*. Cluster kinds only.
                    properties:
                      exclude:
                        description: All names except these.
                        items:
                          maxLength: 253
                          minLength: 1
                          type: string
                        maxItems: 1024
                        type: array
                      include:
                        description: "Only these names. Empty: all names."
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
                      Only pods on these nodes are evicted, and only these nodes count when a
                      strategy compares nodes. The scheduler may still put a replacement on any node.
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
                description: >-
                  The strategies that select pods for eviction, applied in this order. Each entry
                  has exactly one strategy. They may be left out if there are `reports`.
                items:
                  description: One strategy, with any settings of its own.
                  properties:
                    consolidate:
                      description: "Empties the nodes that save most for the fewest moves, so that an autoscaler can remove them. It needs `placement.steering: Nominate`. Cluster kinds only."
                      properties:
                        keepEmptyFor:
                          description: "How long an emptied node keeps a PreferNoSchedule taint, so that new pods go elsewhere until an autoscaler has removed it. This needs the optional permission to patch nodes. Default: 0s, which sets no taint."
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                            rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                        maxNodes:
                          description: "The most nodes to empty in one run. Unset: no limit."
                          format: int64
                          maximum: 1000000
                          minimum: 1
                          type: integer
                        maxUsage:
                          description: >-
                            No move raises a node's real usage above these percentages of allocatable,
                            wherever figures exist.
                          properties:
                            cpu:
                              description: "From 1 to 100. Default: 80."
                              maximum: 100
                              minimum: 0
                              type: number
                            memory:
                              description: "From 1 to 100. Default: 90."
                              maximum: 100
                              minimum: 0
                              type: number
                          type: object
                          x-kubernetes-validations:
                          - message: "each value must be a percentage from 1 to 100, as in `cpu: 80`"
                            rule: (!has(self.cpu) || self.cpu >= 1.0) && (!has(self.memory) || self.memory >= 1.0)
                        maxUtilization:
                          additionalProperties:
                            maximum: 100
                            minimum: 0
                            type: number
                          description: "No move raises a node's requests above these percentages of allocatable, each from 1 to 100. Default: 85 for cpu and for memory, and 100 for any other resource."
                          maxProperties: 8
                          type: object
                        minNodesPerZone:
                          description: "Leave at least this many nodes in use in each zone, counted among the nodes in scope. Default: 0."
                          format: int64
                          maximum: 1000000
                          minimum: 0
                          type: integer
                        peakUsage:
                          description: "Prometheus queries for each workload's peak usage, so that a layout that is made at night survives the day. Unset: only the present usage counts."
                          properties:
                            cpu:
                              description: The most cores that one pod of each workload has used.
                              properties:
                                authToken:
                                  description: "A bearer token to send. Unset: no credential is sent."
                                  properties:
                                    secretReference:
                                      description: The Secret whose key `prometheusAuthToken` contains the token.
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
                                    An instant query. For metricsUtilization, it gives each node a value from 0 to
                                    1, with the node's name in the label `instance`. For peakUsage, it gives each
                                    workload a value, with the labels `namespace` and `workload`.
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
                            memory:
                              description: The most bytes of memory that one pod of each workload has used.
                              properties:
                                authToken:
                                  description: "A bearer token to send. Unset: no credential is sent."
                                  properties:
                                    secretReference:
                                      description: The Secret whose key `prometheusAuthToken` contains the token.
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
                                    An instant query. For metricsUtilization, it gives each node a value from 0 to
                                    1, with the node's name in the label `instance`. For peakUsage, it gives each
                                    workload a value, with the labels `namespace` and `workload`.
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
                          type: object
                        replace:
                          description: "Also replace nodes by cheaper ones, which an autoscaler launches for placeholder pods. This needs the optional permission to create those. Unset: nothing is launched."
                          properties:
                            allowSpot:
                              description: "Whether spot nodes may replace on-demand ones. Default: false."
                              type: boolean
                            launchTimeout:
                              description: "How long a run waits for a node that it has asked for. Default: 10m."
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                                rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                            maxNewNodes:
                              description: "The most nodes to launch in one run. No run launches more than 200, whatever `reseat plan` shows. Default: 10."
                              format: int64
                              maximum: 10000
                              minimum: 1
                              type: integer
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .launchTimeout
                            message: must be longer than 0s
                            rule: "!has(self.launchTimeout) || duration(self.launchTimeout) > duration('0s')"
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .maxUtilization
                        message: "each value must be a percentage from 1 to 100, as in `cpu: 85`"
                        rule: "!has(self.maxUtilization) || self.maxUtilization.all(r, self.maxUtilization[r] >= 1.0)"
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
                    interceptEvictions:
                      description: >-
                        Holds back an eviction by anyone else, such as `kubectl drain` or an
                        autoscaler, until the pod's replacement is stable. It must be the policy's only strategy,
                        without triggers, windows or approval, and needs the operator's optional webhook.
                        Here, `placement.surge` defaults to Always.
                      properties:
                        maxDelay:
                          description: "The longest that one pod's eviction is held. It is admitted after that, and sooner if the pod's node has a deadline. For a namespaced policy, the operator's --max-tenant-delay is the limit. Default: 5m."
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                            rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .maxDelay
                        message: must be longer than 0s
                        rule: "!has(self.maxDelay) || duration(self.maxDelay) > duration('0s')"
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
                          description: "Measure utilisation by real usage. Unset: by the requests of each node's pods."
                          properties:
                            prometheus:
                              description: The query, and where to send it. Cluster kinds only.
                              properties:
                                authToken:
                                  description: "A bearer token to send. Unset: no credential is sent."
                                  properties:
                                    secretReference:
                                      description: The Secret whose key `prometheusAuthToken` contains the token.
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
                                    An instant query. For metricsUtilization, it gives each node a value from 0 to
                                    1, with the node's name in the label `instance`. For peakUsage, it gives each
                                    workload a value, with the labels `namespace` and `workload`.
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
                          description: "Read `thresholds` as percentage points below the nodes' mean utilisation, and `targetThresholds` as points above it. Default: false."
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
                    makeRoom:
                      description: "Moves running pods so that unschedulable ones fit, the highest priority and the oldest first. It needs `placement.steering: Nominate`."
                      properties:
                        minPendingAge:
                          description: "How long a pod must have been unschedulable, so that an autoscaler or preemption can act first. Default: 1m."
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                            rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                      type: object
                    name:
                      description: "The name of this entry in a run's status. Default: the strategy's name."
                      maxLength: 63
                      minLength: 1
                      type: string
                    placement:
                      description: Overrides the policy's placement settings for this entry, field by field.
                      properties:
                        check:
                          description: "Predict (default): a pod is evicted only if every node that the scheduler is predicted to choose would reduce the violation. Fit: it is enough that some other node passes the scheduler's filters and would reduce it. None: a pod that violates a taint or an affinity rule is evicted even if no node has room, which suits a cluster with a node autoscaler; a strategy that balances still needs a better node, such as an under-used one, but ignores the scheduler's filters."
                          enum:
                          - Predict
                          - Fit
                          - None
                          type: string
                        schedulers:
                          description: "The schedulers that work as kube-scheduler does, and how each scores resources. Built in: default-scheduler (LeastAllocated) and gke.io/optimize-utilization-scheduler (MostAllocated). No move of any other scheduler's pod is predicted or nominated. With `steering: Nominate`, list only those that read status.nominatedNodeName."
                          items:
                            description: How one scheduler scores nodes.
                            properties:
                              name:
                                description: The scheduler's name, as in a pod's spec.schedulerName.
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
                          description: "None (default): the scheduler chooses the replacement's node. Nominate: reseat chooses the best node that reduces the violation, and the scheduler tries that node first; this needs the operator's optional webhook. The cluster kinds also take Taint: the nodes that a run moves pods off get a PreferNoSchedule taint until those moves are made; this needs the optional permission to patch nodes."
                          enum:
                          - None
                          - Taint
                          - Nominate
                          type: string
                        surge:
                          description: "Whether the pod of a Deployment or an Argo Rollout is evicted only after its replacement is stable. Never (the default, except for interceptEvictions): the pod is evicted first. WhenNeeded: the replacement starts first if a budget or a limit forbids evicting first, if that would take a workload's last Ready pod, or if it would not help. Always: it starts first wherever that is possible. This needs the optional permission to patch pods."
                          enum:
                          - Never
                          - WhenNeeded
                          - Always
                          type: string
                      type: object
                    podLifeTime:
                      description: Removes pods by age, state, condition or exit code.
                      properties:
                        conditions:
                          description: Select pods that have a condition that matches one of these.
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
                          description: Select pods with a container that has terminated with one of these exit codes.
                          items:
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                          maxItems: 256
                          type: array
                        includingEphemeralContainers:
                          description: "Check ephemeral containers too, for `states`. Default: false."
                          type: boolean
                        includingInitContainers:
                          description: "Check init containers too, for `states` and `exitCodes`. Default: false."
                          type: boolean
                        maxPodLifeTimeSeconds:
                          description: >-
                            Select pods that were created more than this many seconds ago. A pod must match
                            every criterion that is set.
                          format: int64
                          maximum: 4294967295
                          minimum: 0
                          type: integer
                        ownerKinds:
                          description: The kinds of owner, such as Job, whose pods are included or excluded.
                          properties:
                            exclude:
                              description: All names except these.
                              items:
                                maxLength: 253
                                minLength: 1
                                type: string
                              maxItems: 1024
                              type: array
                            include:
                              description: "Only these names. Empty: all names."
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
                            Select pods whose phase, status.reason, or container waiting or termination
                            reason is one of these, such as Pending, Evicted or ImagePullBackOff.
                            CrashLoopBackOff also selects a looping pod while its state is Error or the like.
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
                          description: "Protect the pods of DaemonSets. Default: true."
                          type: boolean
                        deletionCandidates:
                          description: "No pod moves to a node that cluster-autoscaler has marked as a candidate for deletion. Default: true."
                          type: boolean
                        doNotDisrupt:
                          description: "Protect pods annotated karpenter.sh/do-not-disrupt, or cluster-autoscaler.kubernetes.io/safe-to-evict with false or on-completion. Default: true."
                          type: boolean
                        failedBarePods:
                          description: "Protect Failed pods that have no controller. Other pods without a controller are protected, unless they have the evict annotation. Default: true."
                          type: boolean
                        hotNodes:
                          description: "No pod moves to a node whose real usage is above 80% of its CPU or 90% of its memory, wherever figures exist. For consolidate, `maxUsage` sets those limits. Default: true."
                          type: boolean
                        lastJobAttempt:
                          description: "Protect an unfinished pod whose eviction would fail its Job, by the Job's backoffLimit, backoffLimitPerIndex or podFailurePolicy. Default: true."
                          type: boolean
                        lastReadyReplica:
                          description: "Protect a workload's last Ready pod from the placement strategies. If false, `lastReadyReplicaInCleanUp` does not apply either. Default: true."
                          type: boolean
                        lastReadyReplicaInCleanUp:
                          description: "Protect a workload's last Ready pod from the clean-up strategies too, such as podLifeTime. A surge may still replace it, and the pods of Jobs are not covered. Default: true."
                          type: boolean
                        localStorage:
                          description: "Which node-local volumes protect a pod from eviction. Data (default): hostPath and on-disk emptyDir volumes, except those that a service mesh injects, those listed in the pod's cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes annotation, and those of a pod that is annotated cluster-autoscaler.kubernetes.io/safe-to-evict=true. All: any hostPath or emptyDir. HostPath: hostPath only. None: no volume protects a pod."
                          enum:
                          - Data
                          - All
                          - HostPath
                          - None
                          type: string
                        maxFreeze:
                          description: "The longest time for which a workload's or a namespace's annotation reseat.dev/freeze-until keeps pods, counted from when it was written. 0s ignores freezes. Default: 744h, which is 31 days."
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                            rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                        maxWindowWait:
                          description: "The longest time for which pods wait for the annotation reseat.dev/window, counted from when it was last open or was written. 0s ignores those windows. Default: 744h."
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                            rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                        minPodAge:
                          description: "Protect pods that started less than this long ago. Default: 0s."
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                            rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                        minReplicas:
                          description: "Protect the pods of workloads that have fewer replicas than this. Default: 0."
                          format: int64
                          maximum: 1000000
                          minimum: 0
                          type: integer
                        movableOwners:
                          description: "The kinds of controller whose pods may be moved; \"*\" means any. The pods of other kinds, such as Jobs, are protected because they would lose work. The clean-up strategies, such as podLifeTime, ignore this. Default: ReplicaSet, ReplicationController, StatefulSet."
                          items:
                            maxLength: 63
                            minLength: 1
                            type: string
                          maxItems: 64
                          type: array
                        nodePlatform:
                          description: "No pod moves to another operating system or architecture, unless it asks for that, or its images run there already. Default: true."
                          type: boolean
                        onDemandReplica:
                          description: "consolidate and makeRoom never move a workload's last replica that is not on a spot node to one, unless the pod prefers spot nodes. Default: true."
                          type: boolean
                        podsWithoutPdb:
                          description: "Protect pods that no PodDisruptionBudget selects. Default: false."
                          type: boolean
                        preferNoEviction:
                          description: "Protect pods annotated descheduler.alpha.kubernetes.io/prefer-no-eviction. If false, they may be evicted, but other pods are chosen first. Default: true."
                          type: boolean
                        priorityThreshold:
                          description: "Protect pods of this priority or a higher one. Default: no threshold."
                          properties:
                            className:
                              description: >-
                                The PriorityClass whose value is the lowest priority that is protected. While
                                it does not exist, every pod is protected.
                              maxLength: 253
                              minLength: 1
                              type: string
                            value:
                              description: The lowest priority that is protected.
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
                          description: "Protect pods that use a PersistentVolumeClaim. Default: false."
                          type: boolean
                        replicaSpread:
                          description: "consolidate and makeRoom never gather a workload's replicas into one zone or onto one node. No zone or node gets more than half of them, rounded up, or than the fullest one has already. Default: true."
                          type: boolean
                        resizedPods:
                          description: "Protect pods that were resized in place and differ from their template, since a replacement does not inherit the new size. Default: true."
                          type: boolean
                        resourceClaims:
                          description: "Protect pods that have resource claims. Default: false."
                          type: boolean
                        schedulingPreferences:
                          description: "consolidate and makeRoom never make a preferred affinity or anti-affinity, or a ScheduleAnyway spread constraint, worse, and move no pod to a PreferNoSchedule taint that its own node lacks. Default: true."
                          type: boolean
                        scratchVolumes:
                          description: "The names of emptyDir volumes that hold nothing worth keeping, and so protect no pod. `*` stands for any characters, and `?` for one. It never covers a hostPath or a claim. Default: none."
                          items:
                            maxLength: 63
                            minLength: 1
                            pattern: ^[-a-z0-9*?]+$
                            type: string
                          maxItems: 64
                          type: array
                        surgeOnly:
                          description: "Evict no Ready pod before its replacement is stable, if its workload or its namespace is annotated reseat.dev/surge-only. Default: true."
                          type: boolean
                        systemCriticalPods:
                          description: "Protect pods of the system-cluster-critical and system-node-critical priorities. Default: true."
                          type: boolean
                        systemCriticalPodsInSurge:
                          description: "Protect those pods from a surge too. If false, they may move, but only by starting the replacement first. Default: true."
                          type: boolean
                        unsettledWorkloads:
                          description: "Protect the pods of workloads that are rolling out, starting, or have a pod that restarted within limits.stableFor, and pods whose replacement would be of another revision. The clean-up strategies, such as podLifeTime, ignore this. Default: true."
                          type: boolean
                      type: object
                    removeDuplicates:
                      description: >-
                        Spreads a workload's replicas evenly over the nodes or, with `topologyKey`,
                        over zones.
                      properties:
                        excludeOwnerKinds:
                          description: Do not evict pods whose owner is of one of these kinds, such as Job.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 64
                          type: array
                        topologyKey:
                          description: "Spread over the values of this node label, such as topology.kubernetes.io/zone, until the numbers of replicas differ by at most one. Unset: over the nodes, until none runs more than an even share."
                          maxLength: 317
                          minLength: 1
                          type: string
                      type: object
                    removeFailedPods:
                      description: Removes Failed pods.
                      properties:
                        excludeOwnerKinds:
                          description: Do not evict pods whose owner is of one of these kinds, such as Job.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 64
                          type: array
                        exitCodes:
                          description: Select pods with a container that has terminated with one of these exit codes.
                          items:
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                          maxItems: 256
                          type: array
                        includingInitContainers:
                          description: "Check init containers too, for `reasons` and `exitCodes`. Default: false."
                          type: boolean
                        minPodLifetimeSeconds:
                          description: "Select pods that were created at least this many seconds ago. Default: 3600."
                          format: int64
                          maximum: 4294967295
                          minimum: 0
                          type: integer
                        reasons:
                          description: >-
                            Select pods whose status.reason, or container waiting or termination reason, is
                            one of these, such as OOMKilled.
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
                          description: A pod is removed when its containers have restarted this many times in total.
                          format: int64
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                        requireOtherNode:
                          description: "Remove a pod only if its replacement would go to another node. Default: false."
                          type: boolean
                        states:
                          description: "Remove only pods in one of these states. Empty: any state. CrashLoopBackOff also selects a looping pod while its state is Error or the like."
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
                      description: Separates pods that run together in violation of their anti-affinity rules.
                      properties:
                        includePreferred:
                          description: "Enforce preferred anti-affinity rules as well as required ones. Default: false."
                          type: boolean
                      type: object
                    removePodsViolatingNodeAffinity:
                      description: >-
                        Moves pods off nodes that no longer match their required node affinity, or to
                        nodes that better match their preferred one.
                      properties:
                        nodeAffinityType:
                          description: "The kinds of node affinity to enforce. The required kind covers a pod's nodeSelector too. Default: the required kind."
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
                          description: Taints to ignore, each as `key` or `key=value`.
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
                      description: Moves pods until their topology spread constraints are satisfied again.
                      properties:
                        constraints:
                          description: "Which constraints to enforce, by their whenUnsatisfiable value. Default: DoNotSchedule."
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
                          description: >-
                            Namespaces to evict in, or to leave alone, by name. An entry of `exclude` may
                            end in *, as in openshift-*. Cluster kinds only.
                          properties:
                            exclude:
                              description: All names except these.
                              items:
                                maxLength: 253
                                minLength: 1
                                type: string
                              maxItems: 1024
                              type: array
                            include:
                              description: "Only these names. Empty: all names."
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
                            Only pods on these nodes are evicted, and only these nodes count when a
                            strategy compares nodes. The scheduler may still put a replacement on any node.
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
                  - rule: "[has(self.removeDuplicates), has(self.lowNodeUtilization), has(self.highNodeUtilization), has(self.removePodsViolatingNodeAffinity), has(self.removePodsViolatingNodeTaints), has(self.removePodsViolatingInterPodAntiAffinity), has(self.removePodsViolatingTopologySpreadConstraint), has(self.podLifeTime), has(self.removePodsHavingTooManyRestarts), has(self.removeFailedPods), has(self.consolidate), has(self.makeRoom), has(self.interceptEvictions)].exists_one(set, set)"
                    message: "each entry of strategies needs exactly one strategy key with a value; write a strategy without arguments as `removeDuplicates: {}`"
                maxItems: 64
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
                description: >-
                  What starts a run. Without triggers, the policy runs only when you create a run
                  for it. With any trigger, it also runs again at the last run's `retryAfter`.
                properties:
                  interval:
                    description: The time from one run's start to the next, at least 1m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                      rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                  nodeChanges:
                    description: "Also start a run shortly after a node joins, turns Ready, or changes its labels or taints, and at once if it gets a taint that `includedTaints` lists, or a deadline. Default: false."
                    type: boolean
                  pendingPods:
                    description: "Also start a run shortly after a pod in scope has been unschedulable for the minPendingAge of a makeRoom entry, and every 15 minutes while it stays so. Default: false."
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
                description: >-
                  Pods are evicted only inside one of these windows. Without windows, pods may be
                  evicted at any time.
                items:
                  description: A recurring period in which pods may be evicted.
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
            type: object
            x-kubernetes-validations:
            - rule: >-
                (has(self.strategies) && size(self.strategies) > 0) || (has(self.reports) &&
                size(self.reports) > 0)
              message: list at least one entry in `strategies`, or in `reports`
              fieldPath: .strategies
            - rule: "!has(self.strategies) || self.strategies.all(entry, !has(entry.makeRoom) || (has(entry.placement) && has(entry.placement.steering) ? entry.placement.steering == 'Nominate' : has(self.placement) && has(self.placement.steering) && self.placement.steering == 'Nominate'))"
              message: "makeRoom chooses each pod's node: set `placement: {steering: Nominate}` on the policy or on that entry"
              fieldPath: .strategies
            - rule: "!has(self.strategies) || self.strategies.all(entry, !has(entry.consolidate) || (has(entry.placement) && has(entry.placement.steering) ? entry.placement.steering == 'Nominate' : has(self.placement) && has(self.placement.steering) && self.placement.steering == 'Nominate'))"
              message: "consolidate chooses each pod's node: set `placement: {steering: Nominate}` on the policy or on that entry"
              fieldPath: .strategies
            - rule: "!has(self.triggers) || !has(self.triggers.pendingPods) || !self.triggers.pendingPods || (has(self.strategies) && self.strategies.exists(entry, has(entry.makeRoom)))"
              message: "pendingPods needs an entry `makeRoom: {}` in strategies"
              fieldPath: .triggers
            - rule: >-
                (has(self.strategies) && size(self.strategies) == 1) || !has(self.strategies)
                || self.strategies.all(entry, !has(entry.interceptEvictions))
              message: >-
                interceptEvictions must be the only entry of its policy, since its runs make no
                plan; put the others in a second policy
              fieldPath: .strategies
            - rule: "!has(self.triggers) || !has(self.strategies) || self.strategies.all(entry, !has(entry.interceptEvictions))"
              message: interceptEvictions takes no triggers, since each drain starts a run by itself
              fieldPath: .triggers
            - rule: >-
                (!has(self.windows) || size(self.windows) == 0) || !has(self.strategies) ||
                self.strategies.all(entry, !has(entry.interceptEvictions))
              message: interceptEvictions takes no windows, since others decide when pods are evicted
              fieldPath: .windows
            - rule: >-
                (!has(self.mode) || self.mode != 'Approve') || !has(self.strategies) ||
                self.strategies.all(entry, !has(entry.interceptEvictions))
              message: >-
                interceptEvictions cannot wait for an approval, since that would hold up the
                drain; use Enforce or DryRun
              fieldPath: .mode
          status:
            description: The state of a policy and of its last run.
            properties:
              conditions:
                description: >-
                  The Ready condition says whether the policy can work, and what will start its
                  runs. Degraded is present while the policy or some of its strategies cannot work,
                  and gives the causes. Paused is present while the ConfigMap reseat-pause stops
                  all moves.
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
              history:
                description: What the policy's runs have achieved. `reseat history` shows it.
                properties:
                  bill:
                    description: >-
                      For a policy with consolidate or highNodeUtilization, what the nodes in their
                      scope cost. Cluster kinds only.
                    properties:
                      atStart:
                        description: The nodes when the operator began to follow the bill.
                        properties:
                          nodes:
                            default: 0
                            description: How many nodes there are.
                            format: int64
                            minimum: 0
                            type: integer
                          perHour:
                            default: 0
                            description: What they cost together for an hour.
                            type: number
                        type: object
                      currency:
                        description: The currency of all amounts. Unset if it is not known.
                        type: string
                      current:
                        description: The nodes now.
                        properties:
                          nodes:
                            default: 0
                            description: How many nodes there are.
                            format: int64
                            minimum: 0
                            type: integer
                          perHour:
                            default: 0
                            description: What they cost together for an hour.
                            type: number
                        type: object
                      emptiedNodes:
                        description: The nodes that have been emptied and not yet removed. They save nothing yet.
                        items:
                          properties:
                            name:
                              description: The node's name.
                              type: string
                            perHour:
                              description: What removing it saves for an hour.
                              type: number
                          type: object
                        type: array
                      estimated:
                        description: Whether some node's cost is estimated from its size.
                        type: boolean
                      observedAt:
                        description: >-
                          The time up to which `days` include the cost. It is at most an hour ago while
                          the operator runs.
                        format: date-time
                        type: string
                      pricing:
                        description: "Internal state: a digest of the policy's prices and node selectors."
                        type: string
                      removedPerHour:
                        description: "Internal state: the most that may count as saved."
                        type: number
                      savingPerHour:
                        description: >-
                          The fall in the hourly bill that comes from nodes which the policy emptied, and
                          which have gone and not come back.
                        type: number
                      settledOn:
                        description: "Internal state: the day on which `withoutPolicy` and `removedPerHour` were last brought into line with the bill."
                        type: string
                      startDate:
                        description: The day on which the operator began to follow the bill.
                        type: string
                      withoutPolicy:
                        description: "Internal state: the hourly bill from which the fall is measured."
                        type: number
                    type: object
                  countedBefore:
                    description: "Internal state: `days` also includes every run that ended before this time."
                    format: date-time
                    type: string
                  countedRuns:
                    description: "Internal state: the runs that are already counted in `days`, each as the first 8 characters of its UID."
                    type: string
                  days:
                    description: >-
                      The totals of the last 35 days on which a run ended or the bill was followed,
                      the oldest first.
                    items:
                      description: The results of the runs that ended on one day, and that day's bill.
                      properties:
                        bill:
                          description: What the nodes cost. Cluster kinds only.
                          properties:
                            atStartPerHour:
                              default: 0
                              description: What the bill's `atStart` cost for an hour, at that day's prices.
                              type: number
                            cost:
                              default: 0
                              description: What all nodes cost during the day.
                              type: number
                            nodes:
                              default: 0
                              description: How many nodes there were at the end of the day.
                              format: int64
                              minimum: 0
                              type: integer
                            perHour:
                              default: 0
                              description: What they cost for an hour.
                              type: number
                            saved:
                              default: 0
                              description: What the policy saved during the day.
                              type: number
                          type: object
                        date:
                          description: The day in the policy's `timeZone`, such as 2026-03-01.
                          type: string
                        failedRuns:
                          default: 0
                          description: Runs that failed.
                          format: int64
                          minimum: 0
                          type: integer
                        moves:
                          default: 0
                          description: Pods that were evicted.
                          format: int64
                          minimum: 0
                          type: integer
                        nodesEmptied:
                          default: 0
                          description: Nodes that were emptied. Always 0 for a namespaced policy.
                          format: int64
                          minimum: 0
                          type: integer
                        nodesRemoved:
                          description: Emptied nodes that were removed. Cluster kinds only.
                          format: int64
                          minimum: 0
                          type: integer
                        outages:
                          description: Workloads that intercepted evictions left without a Ready pod.
                          format: int64
                          minimum: 0
                          type: integer
                        outagesPrevented:
                          description: Workloads that they would have left so, and that kept one.
                          format: int64
                          minimum: 0
                          type: integer
                        podsGivenRoom:
                          default: 0
                          description: Pending pods that makeRoom got scheduled.
                          format: int64
                          minimum: 0
                          type: integer
                        runs:
                          default: 0
                          description: Runs that ended, dry runs included.
                          format: int64
                          minimum: 0
                          type: integer
                        savingPerHour:
                          default: 0
                          description: >-
                            The bill's `savingPerHour` at the end of the day. On a day without `bill`, it
                            is 0, or an earlier release's sum for the emptied nodes.
                          type: number
                        undone:
                          default: 0
                          description: Surges that were undone.
                          format: int64
                          minimum: 0
                          type: integer
                        violationsLeft:
                          default: 0
                          description: >-
                            The pods that a strategy selected in the day's last run, and that were not
                            evicted.
                          format: int64
                          minimum: 0
                          type: integer
                      type: object
                    type: array
                type: object
              lastRun:
                description: The run that started last.
                properties:
                  name:
                    description: The run's name.
                    type: string
                  phase:
                    description: The run's phase.
                    enum:
                    - Pending
                    - AwaitingApproval
                    - Running
                    - Succeeded
                    - Failed
                    - Cancelled
                    type: string
                  retryAfter:
                    description: The run's `retryAfter`.
                    format: date-time
                    type: string
                  startTime:
                    description: When the run started.
                    format: date-time
                    type: string
                  state:
                    description: The run's `state`.
                    type: string
                  totals:
                    default:
                      planned: 0
                      evicted: 0
                      skipped: 0
                      moved: 0
                      cameBack: 0
                      stranded: 0
                      rolledBack: 0
                    description: The run's counts of evicted and skipped pods.
                    properties:
                      admitted:
                        description: Intercepted evictions that were let through.
                        format: int64
                        minimum: 0
                        type: integer
                      cameBack:
                        default: 0
                        description: >-
                          Replacements that were scheduled back onto the node that the evicted pod had to
                          leave.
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
                        description: Replacements that turned Ready on another node, and stayed so.
                        format: int64
                        minimum: 0
                        type: integer
                      nodesEmptied:
                        description: >-
                          Nodes that the run's moves left with only DaemonSet and static pods. Cluster
                          kinds only.
                        format: int64
                        minimum: 0
                        type: integer
                      outages:
                        description: Workloads that those left without a Ready pod.
                        format: int64
                        minimum: 0
                        type: integer
                      outagesPrevented:
                        description: >-
                          Workloads that the intercepted evictions would have left without a Ready pod,
                          and that kept one.
                        format: int64
                        minimum: 0
                        type: integer
                      planned:
                        default: 0
                        description: Moves that were made, were rolled back or are still planned.
                        format: int64
                        minimum: 0
                        type: integer
                      podsGivenRoom:
                        description: Pending pods that makeRoom got scheduled.
                        format: int64
                        minimum: 0
                        type: integer
                      rolledBack:
                        description: Surges that were undone, so that no pod was evicted.
                        format: int64
                        minimum: 0
                        type: integer
                      skipped:
                        default: 0
                        description: Pods that a strategy selected but that were not evicted.
                        format: int64
                        minimum: 0
                        type: integer
                      stranded:
                        default: 0
                        description: Replacements that stayed Pending because no node could take them.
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
                description: >-
                  When the schedule, the interval, or the end of a cooldown or a back-off starts
                  the next run.
                format: date-time
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              problems:
                description: >-
                  What keeps the policy, or some of its strategies, from working. The other
                  strategies still run.
                items:
                  description: Something that keeps a policy, or some of its strategies, from working.
                  properties:
                    message:
                      description: The cause, and what to do about it.
                      type: string
                    reason:
                      description: The reason, such as NoPodInScope. Later releases may add reasons.
                      type: string
                    strategies:
                      description: "The strategies that it concerns. Unset: the installation lacks something."
                      items:
                        type: string
                      type: array
                  required:
                  - message
                  - reason
                  type: object
                type: array
              state:
                description: "The policy's state in one word, for `kubectl get`: AwaitingApproval, Paused, Running, NodesHeld if the last run ended so, or the reason of the condition Degraded or Ready."
                type: string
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
    - jsonPath: .status.state
      name: Status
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
    - jsonPath: .status.mode
      name: Mode
      type: string
    - jsonPath: .status.interception.requestedBy
      name: Requested by
      type: string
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
        description: "One pass of a policy over the cluster: what was evicted, where it went, and why other pods were skipped."
        properties:
          spec:
            description: One pass of a policy.
            properties:
              approvedPlan:
                description: >-
                  Set this to `status.planId` to approve exactly the listed pods. Each pod is
                  checked again before its eviction, and no other pod is evicted.
                maxLength: 64
                type: string
              cancel:
                description: >-
                  Set this to true to stop evicting. Moves that are in progress are still
                  recorded.
                type: boolean
              dryRun:
                default: false
                description: If true, the run only plans, and evicts nothing. Immutable.
                type: boolean
              notAfter:
                description: >-
                  Evict nothing after this time, so that a cluster rebuilt from Git does not
                  replay an old run.
                format: date-time
                type: string
              policy:
                description: >-
                  An inline policy, instead of `policyRef`. It has no triggers or windows.
                  Immutable.
                properties:
                  currency:
                    description: "The currency of the prices, such as EUR. It labels the amounts, and converts nothing. Default: none with `nodeCosts` or OpenCost's prices, and otherwise USD. Cluster kinds only."
                    pattern: ^[A-Z]{3}$
                    type: string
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
                        description: "The most moves that one run has in progress at once. A move lasts until the pod is evicted and its replacement is stable. Default: 10, and no limit for pods that go anyway: those of intercepted evictions, and those on a node that is about to end."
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
                        description: "The most evictions in a period, such as 20 per hour, across all runs of this policy. Unset: no limit."
                        properties:
                          evictions:
                            description: The most evictions in the period.
                            format: int64
                            maximum: 1000000
                            minimum: 1
                            type: integer
                          per:
                            description: The length of the period, such as 1h.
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
                        description: "How long a replacement has to turn Ready, counted from when the evicted pod is gone, or from the start of a surge. One that is Ready by then is still watched for `stableFor`. A workload is skipped if its minReadySeconds is longer than this timeout, than `stableFor` and than 5m. Default: 5m."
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
                      stableFor:
                        description: "How long a replacement must stay Ready, with no restart, before its move has worked. Only then does a surge evict the old pod, or the workload lose its next one. If the workload's minReadySeconds is longer, that counts instead. 0s: do not wait. Default: 15s."
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                          rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                      total:
                        description: >-
                          The most evictions in one run. No run makes more than 1,000, which is also the
                          default.
                        format: int64
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      unavailablePerWorkload:
                        description: "How many of a workload's pods may be down at once: a number, or a percentage such as \"10%\", rounded down but to at least 1. Pods that are already down count toward the limit, but it never prevents their own eviction. A surge takes no pod down, so this does not apply to it. Default: 1."
                        maximum: 1000000
                        minimum: 1
                        pattern: ^(100|[1-9][0-9]?)%$
                        x-kubernetes-int-or-string: true
                      workloadCooldown:
                        description: "How long a workload is left alone after a run of any policy has moved one of its pods. It does not apply within that run, or to the clean-up strategies: podLifeTime, removePodsHavingTooManyRestarts and removeFailedPods. Default: 10m."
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
                  nodeCosts:
                    description: >-
                      What nodes cost, for consolidate. The first entry that matches a node counts.
                      Without a match, the cost is estimated from the node's size. Cluster kinds only.
                    items:
                      description: What some nodes cost.
                      properties:
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: "The labels that a node must have, such as its node.kubernetes.io/instance-type. Unset: every node."
                          maxProperties: 16
                          type: object
                        perHour:
                          description: The price of one such node for an hour, in the policy's `currency`.
                          maximum: 1000000000
                          minimum: 0
                          type: number
                      required:
                      - perHour
                      type: object
                    maxItems: 1024
                    type: array
                  nodeTypes:
                    description: "What `consolidate.replace` may launch, at most 1,024 types. `nodeCosts` prices them, by their labels. Unset: the types of the cluster's nodes, and those that Karpenter publishes if `pricesFrom` names it. Cluster kinds only."
                    items:
                      description: A kind of node that an autoscaler can launch.
                      properties:
                        allocatable:
                          additionalProperties:
                            maxLength: 32
                            minimum: 0
                            pattern: ^[0-9]+([.][0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                          default: {}
                          description: >-
                            What such a node offers to pods, DaemonSets included. cpu and memory are
                            required. pods and ephemeral-storage default to those of the pool's nodes.
                          maxProperties: 16
                          type: object
                        labels:
                          additionalProperties:
                            type: string
                          description: >-
                            The labels that tell it from other types, such as
                            node.kubernetes.io/instance-type. With a zone's or a pool's label, it is launched only there.
                          maxProperties: 16
                          minProperties: 1
                          type: object
                      required:
                      - labels
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .allocatable
                        message: "a type needs its size, as in `allocatable: {cpu: 7910m, memory: 14162Mi}`; `kubectl describe node` shows that of a running node"
                        rule: >-
                          has(self.allocatable) && 'cpu' in self.allocatable && 'memory' in
                          self.allocatable
                    maxItems: 1024
                    type: array
                  placement:
                    description: "How a pod is moved: whether its replacement starts first, and how the replacement's node is checked or chosen."
                    properties:
                      check:
                        description: "Predict (default): a pod is evicted only if every node that the scheduler is predicted to choose would reduce the violation. Fit: it is enough that some other node passes the scheduler's filters and would reduce it. None: a pod that violates a taint or an affinity rule is evicted even if no node has room, which suits a cluster with a node autoscaler; a strategy that balances still needs a better node, such as an under-used one, but ignores the scheduler's filters."
                        enum:
                        - Predict
                        - Fit
                        - None
                        type: string
                      schedulers:
                        description: "The schedulers that work as kube-scheduler does, and how each scores resources. Built in: default-scheduler (LeastAllocated) and gke.io/optimize-utilization-scheduler (MostAllocated). No move of any other scheduler's pod is predicted or nominated. With `steering: Nominate`, list only those that read status.nominatedNodeName."
                        items:
                          description: How one scheduler scores nodes.
                          properties:
                            name:
                              description: The scheduler's name, as in a pod's spec.schedulerName.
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
                        description: "None (default): the scheduler chooses the replacement's node. Nominate: reseat chooses the best node that reduces the violation, and the scheduler tries that node first; this needs the operator's optional webhook. The cluster kinds also take Taint: the nodes that a run moves pods off get a PreferNoSchedule taint until those moves are made; this needs the optional permission to patch nodes."
                        enum:
                        - None
                        - Taint
                        - Nominate
                        type: string
                      surge:
                        description: "Whether the pod of a Deployment or an Argo Rollout is evicted only after its replacement is stable. Never (the default, except for interceptEvictions): the pod is evicted first. WhenNeeded: the replacement starts first if a budget or a limit forbids evicting first, if that would take a workload's last Ready pod, or if it would not help. Always: it starts first wherever that is possible. This needs the optional permission to patch pods."
                        enum:
                        - Never
                        - WhenNeeded
                        - Always
                        type: string
                    type: object
                  pricesFrom:
                    description: >-
                      A Prometheus that has the prices of the nodes that match no entry of
                      `nodeCosts`. Cluster kinds only.
                    properties:
                      authToken:
                        description: "A bearer token to send. Unset: no credential is sent."
                        properties:
                          secretReference:
                            description: The Secret whose key `prometheusAuthToken` contains the token.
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
                      matchers:
                        description: >-
                          Label matchers for this cluster's series, such as cluster="prod", if Prometheus
                          has those of others too.
                        maxLength: 1024
                        type: string
                      source:
                        description: >-
                          Whose series to read. OpenCost has a price for each running node. Karpenter, on
                          AWS, has a price and a size for each type that it can launch.
                        enum:
                        - OpenCost
                        - Karpenter
                        type: string
                      url:
                        description: >-
                          The base address of the Prometheus that scrapes it, such as
                          http://prometheus.monitoring:9090.
                        maxLength: 2048
                        pattern: ^https?://[^/]
                        type: string
                    required:
                    - source
                    - url
                    type: object
                  protect:
                    description: Which pods are never evicted, even if a strategy selects them.
                    properties:
                      daemonSetPods:
                        description: "Protect the pods of DaemonSets. Default: true."
                        type: boolean
                      deletionCandidates:
                        description: "No pod moves to a node that cluster-autoscaler has marked as a candidate for deletion. Default: true."
                        type: boolean
                      doNotDisrupt:
                        description: "Protect pods annotated karpenter.sh/do-not-disrupt, or cluster-autoscaler.kubernetes.io/safe-to-evict with false or on-completion. Default: true."
                        type: boolean
                      failedBarePods:
                        description: "Protect Failed pods that have no controller. Other pods without a controller are protected, unless they have the evict annotation. Default: true."
                        type: boolean
                      hotNodes:
                        description: "No pod moves to a node whose real usage is above 80% of its CPU or 90% of its memory, wherever figures exist. For consolidate, `maxUsage` sets those limits. Default: true."
                        type: boolean
                      lastJobAttempt:
                        description: "Protect an unfinished pod whose eviction would fail its Job, by the Job's backoffLimit, backoffLimitPerIndex or podFailurePolicy. Default: true."
                        type: boolean
                      lastReadyReplica:
                        description: "Protect a workload's last Ready pod from the placement strategies. If false, `lastReadyReplicaInCleanUp` does not apply either. Default: true."
                        type: boolean
                      lastReadyReplicaInCleanUp:
                        description: "Protect a workload's last Ready pod from the clean-up strategies too, such as podLifeTime. A surge may still replace it, and the pods of Jobs are not covered. Default: true."
                        type: boolean
                      localStorage:
                        description: "Which node-local volumes protect a pod from eviction. Data (default): hostPath and on-disk emptyDir volumes, except those that a service mesh injects, those listed in the pod's cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes annotation, and those of a pod that is annotated cluster-autoscaler.kubernetes.io/safe-to-evict=true. All: any hostPath or emptyDir. HostPath: hostPath only. None: no volume protects a pod."
                        enum:
                        - Data
                        - All
                        - HostPath
                        - None
                        type: string
                      maxFreeze:
                        description: "The longest time for which a workload's or a namespace's annotation reseat.dev/freeze-until keeps pods, counted from when it was written. 0s ignores freezes. Default: 744h, which is 31 days."
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                          rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                      maxWindowWait:
                        description: "The longest time for which pods wait for the annotation reseat.dev/window, counted from when it was last open or was written. 0s ignores those windows. Default: 744h."
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                          rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                      minPodAge:
                        description: "Protect pods that started less than this long ago. Default: 0s."
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                          rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                      minReplicas:
                        description: "Protect the pods of workloads that have fewer replicas than this. Default: 0."
                        format: int64
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      movableOwners:
                        description: "The kinds of controller whose pods may be moved; \"*\" means any. The pods of other kinds, such as Jobs, are protected because they would lose work. The clean-up strategies, such as podLifeTime, ignore this. Default: ReplicaSet, ReplicationController, StatefulSet."
                        items:
                          maxLength: 63
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                      nodePlatform:
                        description: "No pod moves to another operating system or architecture, unless it asks for that, or its images run there already. Default: true."
                        type: boolean
                      onDemandReplica:
                        description: "consolidate and makeRoom never move a workload's last replica that is not on a spot node to one, unless the pod prefers spot nodes. Default: true."
                        type: boolean
                      podsWithoutPdb:
                        description: "Protect pods that no PodDisruptionBudget selects. Default: false."
                        type: boolean
                      preferNoEviction:
                        description: "Protect pods annotated descheduler.alpha.kubernetes.io/prefer-no-eviction. If false, they may be evicted, but other pods are chosen first. Default: true."
                        type: boolean
                      priorityThreshold:
                        description: "Protect pods of this priority or a higher one. Default: no threshold."
                        properties:
                          className:
                            description: >-
                              The PriorityClass whose value is the lowest priority that is protected. While
                              it does not exist, every pod is protected.
                            maxLength: 253
                            minLength: 1
                            type: string
                          value:
                            description: The lowest priority that is protected.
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
                        description: "Protect pods that use a PersistentVolumeClaim. Default: false."
                        type: boolean
                      replicaSpread:
                        description: "consolidate and makeRoom never gather a workload's replicas into one zone or onto one node. No zone or node gets more than half of them, rounded up, or than the fullest one has already. Default: true."
                        type: boolean
                      resizedPods:
                        description: "Protect pods that were resized in place and differ from their template, since a replacement does not inherit the new size. Default: true."
                        type: boolean
                      resourceClaims:
                        description: "Protect pods that have resource claims. Default: false."
                        type: boolean
                      schedulingPreferences:
                        description: "consolidate and makeRoom never make a preferred affinity or anti-affinity, or a ScheduleAnyway spread constraint, worse, and move no pod to a PreferNoSchedule taint that its own node lacks. Default: true."
                        type: boolean
                      scratchVolumes:
                        description: "The names of emptyDir volumes that hold nothing worth keeping, and so protect no pod. `*` stands for any characters, and `?` for one. It never covers a hostPath or a claim. Default: none."
                        items:
                          maxLength: 63
                          minLength: 1
                          pattern: ^[-a-z0-9*?]+$
                          type: string
                        maxItems: 64
                        type: array
                      surgeOnly:
                        description: "Evict no Ready pod before its replacement is stable, if its workload or its namespace is annotated reseat.dev/surge-only. Default: true."
                        type: boolean
                      systemCriticalPods:
                        description: "Protect pods of the system-cluster-critical and system-node-critical priorities. Default: true."
                        type: boolean
                      systemCriticalPodsInSurge:
                        description: "Protect those pods from a surge too. If false, they may move, but only by starting the replacement first. Default: true."
                        type: boolean
                      unsettledWorkloads:
                        description: "Protect the pods of workloads that are rolling out, starting, or have a pod that restarted within limits.stableFor, and pods whose replacement would be of another revision. The clean-up strategies, such as podLifeTime, ignore this. Default: true."
                        type: boolean
                    type: object
                  reports:
                    description: "Findings to put in each run's status. PendingPods: why pods cannot be scheduled. The cluster kinds also take ScaleDownBlockers: what keeps an autoscaler from removing idle nodes; and Overcommit: nodes whose limits or usage are far from their requests or capacity."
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
                      Which pods may be evicted. Pods outside the scope still count toward node
                      utilisation, affinity and topology spread.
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
                        description: >-
                          Namespaces to evict in, or to leave alone, by name. An entry of `exclude` may
                          end in *, as in openshift-*. Cluster kinds only.
                        properties:
                          exclude:
                            description: All names except these.
                            items:
                              maxLength: 253
                              minLength: 1
                              type: string
                            maxItems: 1024
                            type: array
                          include:
                            description: "Only these names. Empty: all names."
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
                          Only pods on these nodes are evicted, and only these nodes count when a
                          strategy compares nodes. The scheduler may still put a replacement on any node.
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
                    description: >-
                      The strategies that select pods for eviction, applied in this order. Each entry
                      has exactly one strategy. They may be left out if there are `reports`.
                    items:
                      description: One strategy, with any settings of its own.
                      properties:
                        consolidate:
                          description: "Empties the nodes that save most for the fewest moves, so that an autoscaler can remove them. It needs `placement.steering: Nominate`. Cluster kinds only."
                          properties:
                            keepEmptyFor:
                              description: "How long an emptied node keeps a PreferNoSchedule taint, so that new pods go elsewhere until an autoscaler has removed it. This needs the optional permission to patch nodes. Default: 0s, which sets no taint."
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                                rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                            maxNodes:
                              description: "The most nodes to empty in one run. Unset: no limit."
                              format: int64
                              maximum: 1000000
                              minimum: 1
                              type: integer
                            maxUsage:
                              description: >-
                                No move raises a node's real usage above these percentages of allocatable,
                                wherever figures exist.
                              properties:
                                cpu:
                                  description: "From 1 to 100. Default: 80."
                                  maximum: 100
                                  minimum: 0
                                  type: number
                                memory:
                                  description: "From 1 to 100. Default: 90."
                                  maximum: 100
                                  minimum: 0
                                  type: number
                              type: object
                              x-kubernetes-validations:
                              - message: "each value must be a percentage from 1 to 100, as in `cpu: 80`"
                                rule: (!has(self.cpu) || self.cpu >= 1.0) && (!has(self.memory) || self.memory >= 1.0)
                            maxUtilization:
                              additionalProperties:
                                maximum: 100
                                minimum: 0
                                type: number
                              description: "No move raises a node's requests above these percentages of allocatable, each from 1 to 100. Default: 85 for cpu and for memory, and 100 for any other resource."
                              maxProperties: 8
                              type: object
                            minNodesPerZone:
                              description: "Leave at least this many nodes in use in each zone, counted among the nodes in scope. Default: 0."
                              format: int64
                              maximum: 1000000
                              minimum: 0
                              type: integer
                            peakUsage:
                              description: "Prometheus queries for each workload's peak usage, so that a layout that is made at night survives the day. Unset: only the present usage counts."
                              properties:
                                cpu:
                                  description: The most cores that one pod of each workload has used.
                                  properties:
                                    authToken:
                                      description: "A bearer token to send. Unset: no credential is sent."
                                      properties:
                                        secretReference:
                                          description: The Secret whose key `prometheusAuthToken` contains the token.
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
                                        An instant query. For metricsUtilization, it gives each node a value from 0 to
                                        1, with the node's name in the label `instance`. For peakUsage, it gives each
                                        workload a value, with the labels `namespace` and `workload`.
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
                                memory:
                                  description: The most bytes of memory that one pod of each workload has used.
                                  properties:
                                    authToken:
                                      description: "A bearer token to send. Unset: no credential is sent."
                                      properties:
                                        secretReference:
                                          description: The Secret whose key `prometheusAuthToken` contains the token.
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
                                        An instant query. For metricsUtilization, it gives each node a value from 0 to
                                        1, with the node's name in the label `instance`. For peakUsage, it gives each
                                        workload a value, with the labels `namespace` and `workload`.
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
                              type: object
                            replace:
                              description: "Also replace nodes by cheaper ones, which an autoscaler launches for placeholder pods. This needs the optional permission to create those. Unset: nothing is launched."
                              properties:
                                allowSpot:
                                  description: "Whether spot nodes may replace on-demand ones. Default: false."
                                  type: boolean
                                launchTimeout:
                                  description: "How long a run waits for a node that it has asked for. Default: 10m."
                                  maxLength: 32
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                                    rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                                maxNewNodes:
                                  description: "The most nodes to launch in one run. No run launches more than 200, whatever `reseat plan` shows. Default: 10."
                                  format: int64
                                  maximum: 10000
                                  minimum: 1
                                  type: integer
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .launchTimeout
                                message: must be longer than 0s
                                rule: "!has(self.launchTimeout) || duration(self.launchTimeout) > duration('0s')"
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .maxUtilization
                            message: "each value must be a percentage from 1 to 100, as in `cpu: 85`"
                            rule: "!has(self.maxUtilization) || self.maxUtilization.all(r, self.maxUtilization[r] >= 1.0)"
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
                        interceptEvictions:
                          description: >-
                            Holds back an eviction by anyone else, such as `kubectl drain` or an
                            autoscaler, until the pod's replacement is stable. It must be the policy's only strategy,
                            without triggers, windows or approval, and needs the operator's optional webhook.
                            Here, `placement.surge` defaults to Always.
                          properties:
                            maxDelay:
                              description: "The longest that one pod's eviction is held. It is admitted after that, and sooner if the pod's node has a deadline. For a namespaced policy, the operator's --max-tenant-delay is the limit. Default: 5m."
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                                rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .maxDelay
                            message: must be longer than 0s
                            rule: "!has(self.maxDelay) || duration(self.maxDelay) > duration('0s')"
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
                              description: "Measure utilisation by real usage. Unset: by the requests of each node's pods."
                              properties:
                                prometheus:
                                  description: The query, and where to send it. Cluster kinds only.
                                  properties:
                                    authToken:
                                      description: "A bearer token to send. Unset: no credential is sent."
                                      properties:
                                        secretReference:
                                          description: The Secret whose key `prometheusAuthToken` contains the token.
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
                                        An instant query. For metricsUtilization, it gives each node a value from 0 to
                                        1, with the node's name in the label `instance`. For peakUsage, it gives each
                                        workload a value, with the labels `namespace` and `workload`.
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
                              description: "Read `thresholds` as percentage points below the nodes' mean utilisation, and `targetThresholds` as points above it. Default: false."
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
                        makeRoom:
                          description: "Moves running pods so that unschedulable ones fit, the highest priority and the oldest first. It needs `placement.steering: Nominate`."
                          properties:
                            minPendingAge:
                              description: "How long a pod must have been unschedulable, so that an autoscaler or preemption can act first. Default: 1m."
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                                rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                          type: object
                        name:
                          description: "The name of this entry in a run's status. Default: the strategy's name."
                          maxLength: 63
                          minLength: 1
                          type: string
                        placement:
                          description: Overrides the policy's placement settings for this entry, field by field.
                          properties:
                            check:
                              description: "Predict (default): a pod is evicted only if every node that the scheduler is predicted to choose would reduce the violation. Fit: it is enough that some other node passes the scheduler's filters and would reduce it. None: a pod that violates a taint or an affinity rule is evicted even if no node has room, which suits a cluster with a node autoscaler; a strategy that balances still needs a better node, such as an under-used one, but ignores the scheduler's filters."
                              enum:
                              - Predict
                              - Fit
                              - None
                              type: string
                            schedulers:
                              description: "The schedulers that work as kube-scheduler does, and how each scores resources. Built in: default-scheduler (LeastAllocated) and gke.io/optimize-utilization-scheduler (MostAllocated). No move of any other scheduler's pod is predicted or nominated. With `steering: Nominate`, list only those that read status.nominatedNodeName."
                              items:
                                description: How one scheduler scores nodes.
                                properties:
                                  name:
                                    description: The scheduler's name, as in a pod's spec.schedulerName.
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
                              description: "None (default): the scheduler chooses the replacement's node. Nominate: reseat chooses the best node that reduces the violation, and the scheduler tries that node first; this needs the operator's optional webhook. The cluster kinds also take Taint: the nodes that a run moves pods off get a PreferNoSchedule taint until those moves are made; this needs the optional permission to patch nodes."
                              enum:
                              - None
                              - Taint
                              - Nominate
                              type: string
                            surge:
                              description: "Whether the pod of a Deployment or an Argo Rollout is evicted only after its replacement is stable. Never (the default, except for interceptEvictions): the pod is evicted first. WhenNeeded: the replacement starts first if a budget or a limit forbids evicting first, if that would take a workload's last Ready pod, or if it would not help. Always: it starts first wherever that is possible. This needs the optional permission to patch pods."
                              enum:
                              - Never
                              - WhenNeeded
                              - Always
                              type: string
                          type: object
                        podLifeTime:
                          description: Removes pods by age, state, condition or exit code.
                          properties:
                            conditions:
                              description: Select pods that have a condition that matches one of these.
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
                              description: Select pods with a container that has terminated with one of these exit codes.
                              items:
                                format: int32
                                maximum: 2147483647
                                minimum: -2147483648
                                type: integer
                              maxItems: 256
                              type: array
                            includingEphemeralContainers:
                              description: "Check ephemeral containers too, for `states`. Default: false."
                              type: boolean
                            includingInitContainers:
                              description: "Check init containers too, for `states` and `exitCodes`. Default: false."
                              type: boolean
                            maxPodLifeTimeSeconds:
                              description: >-
                                Select pods that were created more than this many seconds ago. A pod must match
                                every criterion that is set.
                              format: int64
                              maximum: 4294967295
                              minimum: 0
                              type: integer
                            ownerKinds:
                              description: The kinds of owner, such as Job, whose pods are included or excluded.
                              properties:
                                exclude:
                                  description: All names except these.
                                  items:
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  maxItems: 1024
                                  type: array
                                include:
                                  description: "Only these names. Empty: all names."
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
                                Select pods whose phase, status.reason, or container waiting or termination
                                reason is one of these, such as Pending, Evicted or ImagePullBackOff.
                                CrashLoopBackOff also selects a looping pod while its state is Error or the like.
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
                              description: "Protect the pods of DaemonSets. Default: true."
                              type: boolean
                            deletionCandidates:
                              description: "No pod moves to a node that cluster-autoscaler has marked as a candidate for deletion. Default: true."
                              type: boolean
                            doNotDisrupt:
                              description: "Protect pods annotated karpenter.sh/do-not-disrupt, or cluster-autoscaler.kubernetes.io/safe-to-evict with false or on-completion. Default: true."
                              type: boolean
                            failedBarePods:
                              description: "Protect Failed pods that have no controller. Other pods without a controller are protected, unless they have the evict annotation. Default: true."
                              type: boolean
                            hotNodes:
                              description: "No pod moves to a node whose real usage is above 80% of its CPU or 90% of its memory, wherever figures exist. For consolidate, `maxUsage` sets those limits. Default: true."
                              type: boolean
                            lastJobAttempt:
                              description: "Protect an unfinished pod whose eviction would fail its Job, by the Job's backoffLimit, backoffLimitPerIndex or podFailurePolicy. Default: true."
                              type: boolean
                            lastReadyReplica:
                              description: "Protect a workload's last Ready pod from the placement strategies. If false, `lastReadyReplicaInCleanUp` does not apply either. Default: true."
                              type: boolean
                            lastReadyReplicaInCleanUp:
                              description: "Protect a workload's last Ready pod from the clean-up strategies too, such as podLifeTime. A surge may still replace it, and the pods of Jobs are not covered. Default: true."
                              type: boolean
                            localStorage:
                              description: "Which node-local volumes protect a pod from eviction. Data (default): hostPath and on-disk emptyDir volumes, except those that a service mesh injects, those listed in the pod's cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes annotation, and those of a pod that is annotated cluster-autoscaler.kubernetes.io/safe-to-evict=true. All: any hostPath or emptyDir. HostPath: hostPath only. None: no volume protects a pod."
                              enum:
                              - Data
                              - All
                              - HostPath
                              - None
                              type: string
                            maxFreeze:
                              description: "The longest time for which a workload's or a namespace's annotation reseat.dev/freeze-until keeps pods, counted from when it was written. 0s ignores freezes. Default: 744h, which is 31 days."
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                                rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                            maxWindowWait:
                              description: "The longest time for which pods wait for the annotation reseat.dev/window, counted from when it was last open or was written. 0s ignores those windows. Default: 744h."
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                                rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                            minPodAge:
                              description: "Protect pods that started less than this long ago. Default: 0s."
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration such as 90s, 10m or 1h30m; the largest unit is h
                                rule: self.matches('^([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+$')
                            minReplicas:
                              description: "Protect the pods of workloads that have fewer replicas than this. Default: 0."
                              format: int64
                              maximum: 1000000
                              minimum: 0
                              type: integer
                            movableOwners:
                              description: "The kinds of controller whose pods may be moved; \"*\" means any. The pods of other kinds, such as Jobs, are protected because they would lose work. The clean-up strategies, such as podLifeTime, ignore this. Default: ReplicaSet, ReplicationController, StatefulSet."
                              items:
                                maxLength: 63
                                minLength: 1
                                type: string
                              maxItems: 64
                              type: array
                            nodePlatform:
                              description: "No pod moves to another operating system or architecture, unless it asks for that, or its images run there already. Default: true."
                              type: boolean
                            onDemandReplica:
                              description: "consolidate and makeRoom never move a workload's last replica that is not on a spot node to one, unless the pod prefers spot nodes. Default: true."
                              type: boolean
                            podsWithoutPdb:
                              description: "Protect pods that no PodDisruptionBudget selects. Default: false."
                              type: boolean
                            preferNoEviction:
                              description: "Protect pods annotated descheduler.alpha.kubernetes.io/prefer-no-eviction. If false, they may be evicted, but other pods are chosen first. Default: true."
                              type: boolean
                            priorityThreshold:
                              description: "Protect pods of this priority or a higher one. Default: no threshold."
                              properties:
                                className:
                                  description: >-
                                    The PriorityClass whose value is the lowest priority that is protected. While
                                    it does not exist, every pod is protected.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                value:
                                  description: The lowest priority that is protected.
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
                              description: "Protect pods that use a PersistentVolumeClaim. Default: false."
                              type: boolean
                            replicaSpread:
                              description: "consolidate and makeRoom never gather a workload's replicas into one zone or onto one node. No zone or node gets more than half of them, rounded up, or than the fullest one has already. Default: true."
                              type: boolean
                            resizedPods:
                              description: "Protect pods that were resized in place and differ from their template, since a replacement does not inherit the new size. Default: true."
                              type: boolean
                            resourceClaims:
                              description: "Protect pods that have resource claims. Default: false."
                              type: boolean
                            schedulingPreferences:
                              description: "consolidate and makeRoom never make a preferred affinity or anti-affinity, or a ScheduleAnyway spread constraint, worse, and move no pod to a PreferNoSchedule taint that its own node lacks. Default: true."
                              type: boolean
                            scratchVolumes:
                              description: "The names of emptyDir volumes that hold nothing worth keeping, and so protect no pod. `*` stands for any characters, and `?` for one. It never covers a hostPath or a claim. Default: none."
                              items:
                                maxLength: 63
                                minLength: 1
                                pattern: ^[-a-z0-9*?]+$
                                type: string
                              maxItems: 64
                              type: array
                            surgeOnly:
                              description: "Evict no Ready pod before its replacement is stable, if its workload or its namespace is annotated reseat.dev/surge-only. Default: true."
                              type: boolean
                            systemCriticalPods:
                              description: "Protect pods of the system-cluster-critical and system-node-critical priorities. Default: true."
                              type: boolean
                            systemCriticalPodsInSurge:
                              description: "Protect those pods from a surge too. If false, they may move, but only by starting the replacement first. Default: true."
                              type: boolean
                            unsettledWorkloads:
                              description: "Protect the pods of workloads that are rolling out, starting, or have a pod that restarted within limits.stableFor, and pods whose replacement would be of another revision. The clean-up strategies, such as podLifeTime, ignore this. Default: true."
                              type: boolean
                          type: object
                        removeDuplicates:
                          description: >-
                            Spreads a workload's replicas evenly over the nodes or, with `topologyKey`,
                            over zones.
                          properties:
                            excludeOwnerKinds:
                              description: Do not evict pods whose owner is of one of these kinds, such as Job.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 64
                              type: array
                            topologyKey:
                              description: "Spread over the values of this node label, such as topology.kubernetes.io/zone, until the numbers of replicas differ by at most one. Unset: over the nodes, until none runs more than an even share."
                              maxLength: 317
                              minLength: 1
                              type: string
                          type: object
                        removeFailedPods:
                          description: Removes Failed pods.
                          properties:
                            excludeOwnerKinds:
                              description: Do not evict pods whose owner is of one of these kinds, such as Job.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 64
                              type: array
                            exitCodes:
                              description: Select pods with a container that has terminated with one of these exit codes.
                              items:
                                format: int32
                                maximum: 2147483647
                                minimum: -2147483648
                                type: integer
                              maxItems: 256
                              type: array
                            includingInitContainers:
                              description: "Check init containers too, for `reasons` and `exitCodes`. Default: false."
                              type: boolean
                            minPodLifetimeSeconds:
                              description: "Select pods that were created at least this many seconds ago. Default: 3600."
                              format: int64
                              maximum: 4294967295
                              minimum: 0
                              type: integer
                            reasons:
                              description: >-
                                Select pods whose status.reason, or container waiting or termination reason, is
                                one of these, such as OOMKilled.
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
                              description: A pod is removed when its containers have restarted this many times in total.
                              format: int64
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                            requireOtherNode:
                              description: "Remove a pod only if its replacement would go to another node. Default: false."
                              type: boolean
                            states:
                              description: "Remove only pods in one of these states. Empty: any state. CrashLoopBackOff also selects a looping pod while its state is Error or the like."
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
                          description: Separates pods that run together in violation of their anti-affinity rules.
                          properties:
                            includePreferred:
                              description: "Enforce preferred anti-affinity rules as well as required ones. Default: false."
                              type: boolean
                          type: object
                        removePodsViolatingNodeAffinity:
                          description: >-
                            Moves pods off nodes that no longer match their required node affinity, or to
                            nodes that better match their preferred one.
                          properties:
                            nodeAffinityType:
                              description: "The kinds of node affinity to enforce. The required kind covers a pod's nodeSelector too. Default: the required kind."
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
                              description: Taints to ignore, each as `key` or `key=value`.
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
                          description: Moves pods until their topology spread constraints are satisfied again.
                          properties:
                            constraints:
                              description: "Which constraints to enforce, by their whenUnsatisfiable value. Default: DoNotSchedule."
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
                              description: >-
                                Namespaces to evict in, or to leave alone, by name. An entry of `exclude` may
                                end in *, as in openshift-*. Cluster kinds only.
                              properties:
                                exclude:
                                  description: All names except these.
                                  items:
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  maxItems: 1024
                                  type: array
                                include:
                                  description: "Only these names. Empty: all names."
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
                                Only pods on these nodes are evicted, and only these nodes count when a
                                strategy compares nodes. The scheduler may still put a replacement on any node.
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
                      - rule: "[has(self.removeDuplicates), has(self.lowNodeUtilization), has(self.highNodeUtilization), has(self.removePodsViolatingNodeAffinity), has(self.removePodsViolatingNodeTaints), has(self.removePodsViolatingInterPodAntiAffinity), has(self.removePodsViolatingTopologySpreadConstraint), has(self.podLifeTime), has(self.removePodsHavingTooManyRestarts), has(self.removeFailedPods), has(self.consolidate), has(self.makeRoom), has(self.interceptEvictions)].exists_one(set, set)"
                        message: "each entry of strategies needs exactly one strategy key with a value; write a strategy without arguments as `removeDuplicates: {}`"
                    maxItems: 64
                    type: array
                type: object
                x-kubernetes-validations:
                - rule: >-
                    (has(self.strategies) && size(self.strategies) > 0) || (has(self.reports) &&
                    size(self.reports) > 0)
                  message: list at least one entry in `strategies`, or in `reports`
                  fieldPath: .strategies
                - rule: "!has(self.strategies) || self.strategies.all(entry, !has(entry.makeRoom) || (has(entry.placement) && has(entry.placement.steering) ? entry.placement.steering == 'Nominate' : has(self.placement) && has(self.placement.steering) && self.placement.steering == 'Nominate'))"
                  message: "makeRoom chooses each pod's node: set `placement: {steering: Nominate}` on the policy or on that entry"
                  fieldPath: .strategies
                - rule: "!has(self.strategies) || self.strategies.all(entry, !has(entry.consolidate) || (has(entry.placement) && has(entry.placement.steering) ? entry.placement.steering == 'Nominate' : has(self.placement) && has(self.placement.steering) && self.placement.steering == 'Nominate'))"
                  message: "consolidate chooses each pod's node: set `placement: {steering: Nominate}` on the policy or on that entry"
                  fieldPath: .strategies
                - rule: >-
                    false || !has(self.strategies) || self.strategies.all(entry,
                    !has(entry.interceptEvictions))
                  message: interceptEvictions works only in a policy, which starts a run for each drain
                  fieldPath: .strategies
              policyRef:
                description: "The policy to run: a DeschedulingPolicy in the run's namespace or, for a ClusterDeschedulingRun, a ClusterDeschedulingPolicy. Its `mode`, `suspend` and `windows` apply to the run. Immutable."
                properties:
                  name:
                    description: The policy's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              query:
                description: >-
                  A question for the operator, instead of a policy. The run evicts nothing, and
                  gets `status.answer`. With it, `reseat explain pod` and `reseat history` need only
                  a tenant's rights. Immutable.
                properties:
                  explainPod:
                    description: "The name of a pod: which policies cover it, and what they would do with it."
                    maxLength: 317
                    minLength: 1
                    type: string
                  movesOf:
                    description: "The name of a pod or a workload: its last 100 moves, in the last 20 ClusterDeschedulingRuns that moved it."
                    maxLength: 317
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set exactly one of explainPod and movesOf
                  rule: has(self.explainPod) != has(self.movesOf)
            type: object
            x-kubernetes-validations:
            - message: set exactly one of policyRef and policy, or else a query
              rule: "[has(self.policyRef), has(self.policy), has(self.query)].exists_one(set, set)"
            - fieldPath: .query
              message: is immutable
              rule: >-
                has(self.query) == has(oldSelf.query) && (!has(self.query) || self.query ==
                oldSelf.query)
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
            description: What a run evicted, where the pods went, and why other pods were skipped.
            properties:
              answer:
                description: >-
                  The answer to `spec.query`, as JSON. It is for the command line of the same
                  release.
                type: string
              completionTime:
                description: When the run ended.
                format: date-time
                type: string
              conditions:
                description: >-
                  PodsEvicted and PodsSkipped name the pods. While Complete is False it says what
                  the run is waiting for; once True, how the run ended. Degraded is present if
                  there are `problems`, and NodesDrained with `drain`. For GitOps tools, Reconciling
                  is present until the run ends, and Stalled if it failed.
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
                description: Which lists were truncated to keep this object small.
                items:
                  type: string
                type: array
              drain:
                description: >-
                  Which of the nodes that are being retired are empty, and which pods block the
                  others. Cluster kinds only.
                properties:
                  empty:
                    default: 0
                    description: How many of them are empty. In a plan or a dry run, how many would be.
                    format: int64
                    minimum: 0
                    type: integer
                  emptyNodes:
                    description: The names of the empty nodes.
                    items:
                      type: string
                    type: array
                  heldNodes:
                    description: The other nodes.
                    items:
                      description: A node that is not empty.
                      properties:
                        heldBy:
                          default: []
                          description: Those pods. If there are fewer than `pods`, the list was truncated.
                          items:
                            properties:
                              message:
                                description: The details, in a sentence.
                                type: string
                              pod:
                                description: >-
                                  The pod, as namespace/name. Unset if it is outside the namespaces that the
                                  installation serves.
                                type: string
                              reason:
                                description: >-
                                  A skip reason, or ToleratesTaint, OutOfScope, NodeNotReady or RolledBack. Later
                                  releases may add reasons.
                                type: string
                            required:
                            - message
                            - reason
                            type: object
                          type: array
                        name:
                          description: The node's name.
                          type: string
                        pods:
                          description: How many pods keep it from being empty.
                          format: int64
                          minimum: 0
                          type: integer
                      required:
                      - name
                      - pods
                      type: object
                    type: array
                  nodes:
                    default: 0
                    description: How many such nodes there are.
                    format: int64
                    minimum: 0
                    type: integer
                type: object
              evictions:
                description: >-
                  Every move, in order. A move is the eviction of one pod and the start of its
                  replacement.
                items:
                  description: "One move: the eviction of a pod, and what became of its replacement."
                  properties:
                    downtime:
                      description: >-
                        Whether the pod is its workload's only Ready one and is evicted first, so that
                        the workload is down until the replacement is Ready.
                      type: boolean
                    from:
                      description: The node that the pod is evicted from.
                      type: string
                    goal:
                      description: The `subject` of the entry in `goals` that the move serves.
                      type: string
                    method:
                      description: "EvictFirst: the pod is evicted, and its owner then replaces it. Surge: the pod is evicted only after its replacement is stable. Unset in the runs of release 0.1.0, which always evicted first."
                      enum:
                      - EvictFirst
                      - Surge
                      type: string
                    noPreStop:
                      description: >-
                        Whether the pod serves a Service and has no preStop hook, so that connections
                        may fail while it stops.
                      type: boolean
                    nominated:
                      description: Whether the replacement is nominated to the one node in `predicted`.
                      type: boolean
                    outcome:
                      default: Planned
                      description: "Planned: not evicted. Surging: the pod still runs while its replacement starts. RolledBack: a surge was undone, and the pod was not evicted. Evicting: the move is in progress, or was when the run was cancelled. Moved: the replacement runs on another node, and is stable if the evicted pod was Ready; for an intercepted eviction, any node will do. CameBack: the replacement was scheduled onto the same node. Stranded: no node could take the replacement. NotReady: the replacement did not turn Ready in time, or crashed. NotReplaced: no replacement was created. Removed: a clean-up strategy such as podLifeTime evicted the pod, so any node will do for its replacement."
                      enum:
                      - Planned
                      - Evicting
                      - Moved
                      - CameBack
                      - Stranded
                      - NotReady
                      - NotReplaced
                      - Removed
                      - Surging
                      - RolledBack
                      type: string
                    pod:
                      description: The pod, as namespace/name.
                      type: string
                    predicted:
                      description: >-
                        The nodes that the scheduler is predicted to choose from for the replacement.
                        At most three are listed.
                      items:
                        type: string
                      type: array
                    replacement:
                      description: The replacement's name.
                      type: string
                    rollback:
                      description: Why the surge was undone.
                      properties:
                        message:
                          description: The details, in a sentence.
                          type: string
                        reason:
                          description: The reason, such as NotReady. Later releases may add reasons.
                          type: string
                      required:
                      - message
                      - reason
                      type: object
                    stateful:
                      description: >-
                        Whether the pod belongs to a StatefulSet or uses a PersistentVolumeClaim, as a
                        database's does.
                      type: boolean
                    strategy:
                      description: The strategy that selected the pod.
                      type: string
                    time:
                      description: When the pod was evicted, or its surge was undone.
                      format: date-time
                      type: string
                    to:
                      description: The replacement's node.
                      type: string
                    uid:
                      description: >-
                        The pod's UID, which distinguishes it from a replacement of the same name, as
                        in a StatefulSet.
                      type: string
                    why:
                      default: ""
                      description: Why the strategy selected the pod, such as the taint that it does not tolerate.
                      type: string
                    whyNotSurge:
                      description: Why the pod is evicted first, although `placement.surge` prefers a surge.
                      type: string
                    workload:
                      description: The pod's workload, as Kind/name, such as Deployment/web.
                      type: string
                  required:
                  - pod
                  - strategy
                  type: object
                type: array
              executor:
                description: >-
                  The operator process that executes the run, or that ended it. Other operators
                  leave the run to it.
                properties:
                  identity:
                    description: The process's name, as in the `holderIdentity` of its Lease.
                    type: string
                  leaseNamespace:
                    description: The namespace of its Lease, `reseat`.
                    type: string
                required:
                - identity
                - leaseNamespace
                type: object
              findings:
                description: What the policy's `reports` found.
                items:
                  description: One thing that a report found.
                  properties:
                    fix:
                      description: A suggested fix.
                      type: string
                    message:
                      description: The details, in a sentence.
                      type: string
                    reason:
                      description: The kind of finding.
                      type: string
                    report:
                      description: The report that found it.
                      type: string
                    subject:
                      description: "What the finding is about: a pod, as namespace/name, or a node."
                      type: string
                  required:
                  - message
                  - reason
                  - report
                  - subject
                  type: object
                type: array
              goals:
                description: "The nodes to empty and the Pending pods to make room for: first the goals that have moves, in order, and then the skipped ones."
                items:
                  description: "One node to empty, or one Pending pod to make room for: what that gains and costs, or what prevents it."
                  properties:
                    holdsNode:
                      description: >-
                        Whether the node has a NoSchedule taint while the room is made, because another
                        Pending pod would take part of it. Cluster kinds only.
                      type: boolean
                    kind:
                      default: EmptyNode
                      description: EmptyNode or MakeRoom.
                      enum:
                      - EmptyNode
                      - MakeRoom
                      type: string
                    message:
                      description: The details, in a sentence.
                      type: string
                    moves:
                      default: 0
                      description: >-
                        How many moves it takes. For an Abandoned goal, how many pods were evicted for
                        it.
                      format: int64
                      minimum: 0
                      type: integer
                    node:
                      description: The node on which room is made for the Pending pod.
                      type: string
                    outcome:
                      default: Planned
                      description: "Planned: its moves are planned or under way. Reached: the node is empty, or the pod was scheduled. Abandoned: the run gave it up after its first move had started. Skipped: it could not be planned, or was dropped before its first move."
                      enum:
                      - Reached
                      - Planned
                      - Abandoned
                      - Skipped
                      type: string
                    perHour:
                      description: >-
                        What the node costs for an hour, less the cost of the empty nodes that its pods
                        take into use. Cluster kinds only.
                      type: number
                    reason:
                      description: >-
                        For a goal that is Skipped or Abandoned, the kind of obstacle, such as
                        NoNodeFits. Later releases may add reasons.
                      type: string
                    strategy:
                      default: ""
                      description: The strategy that planned the goal.
                      type: string
                    subject:
                      default: ""
                      description: >-
                        The node to empty, or the Pending pod, as namespace/name. Each of its moves has
                        this in `goal`.
                      type: string
                  type: object
                type: array
              interception:
                description: "For a run of interceptEvictions: who asked to evict which pods, and what became of each request."
                properties:
                  node:
                    description: "The node that is being drained. Unset: the run handles evictions from nodes that are not cordoned or being removed, such as those of a vertical pod autoscaler."
                    type: string
                  requestedBy:
                    description: >-
                      The users who asked for the evictions, separated by commas. At most three are
                      named.
                    type: string
                  requests:
                    description: One entry for each pod. The moves that they led to are in `evictions`.
                    items:
                      description: One pod that someone asked to evict, however often.
                      properties:
                        deadline:
                          description: The time from which the eviction is admitted in any case.
                          format: date-time
                          type: string
                        downtime:
                          description: Whether the eviction was admitted and left its workload without a Ready pod.
                          type: boolean
                        gracePeriodSeconds:
                          description: The grace period that was asked for. reseat's own eviction keeps it.
                          format: int64
                          minimum: 0
                          type: integer
                        lastReplica:
                          description: >-
                            Whether its workload would have had no Ready pod, had the evictions been
                            admitted when they were asked for.
                          type: boolean
                        message:
                          description: What the eviction waits for, or why it has this outcome.
                          type: string
                        outcome:
                          description: "Held: the eviction is refused with 429 for now. Surged: reseat evicted the pod after its replacement was Ready. Paced: reseat evicted it once its workload could spare it. Admitted: the eviction was let through, for `reason`. Withdrawn: the pod went by other means, or its node's drain was called off."
                          enum:
                          - Held
                          - Surged
                          - Paced
                          - Admitted
                          - Withdrawn
                          type: string
                        pod:
                          description: The pod, as namespace/name.
                          type: string
                        reason:
                          description: Why the eviction was admitted. Later releases may add reasons.
                          type: string
                        requestedAt:
                          description: When that was.
                          format: date-time
                          type: string
                        requestedBy:
                          description: The user who asked first.
                          type: string
                        uid:
                          description: The pod's UID.
                          type: string
                        workload:
                          description: The pod's workload, as Kind/name.
                          type: string
                      type: object
                    type: array
                type: object
              journal:
                description: >-
                  Internal state, from which the operator resumes an unfinished run after a
                  restart. Its format may change with any release; see docs/executor.md.
                properties:
                  approved:
                    description: Whether the run evicts only the pods of an approved plan.
                    type: boolean
                  evictingSince:
                    description: When the run was allowed to start evicting.
                    format: date-time
                    type: string
                  intents:
                    description: >-
                      What reseat 0.1.0 stored in place of `moves`. It is read when such a run is
                      resumed, and never written.
                    items:
                      description: What is needed to follow an eviction after the evicted pod has gone.
                      properties:
                        assumed:
                          description: >-
                            The node on which later moves assume the replacement to be, until it is
                            scheduled.
                          type: string
                        cleanUp:
                          description: Whether a clean-up strategy selected the pod.
                          type: boolean
                        createdSince:
                          description: >-
                            When the workload's newest pod was created, before the eviction. The
                            replacement is not older than this.
                          format: date-time
                          type: string
                        evacuates:
                          description: >-
                            Whether the pod's controller answers the eviction by moving the pod itself, as
                            KubeVirt migrates a virtual machine. The pod then runs until that has ended.
                          type: boolean
                        mustLeave:
                          description: Whether the move has failed if the replacement is scheduled to the same node.
                          type: boolean
                        nominates:
                          description: Whether the replacement is nominated to that node.
                          type: boolean
                        others:
                          description: >-
                            The workload's pods that were created in that same second, each as the first 8
                            characters of its UID. They existed before the eviction, so none of them is the
                            replacement.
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
                              description: Its spec.replicas, if it is of a kind that reseat watches.
                              format: int64
                              minimum: 0
                              type: integer
                            uid:
                              description: Its UID.
                              type: string
                          type: object
                        readyBeforeSurge:
                          description: "For a surge: how many Ready pods the workload must have besides the old pod, before that is evicted."
                          format: int64
                          minimum: 0
                          type: integer
                        uid:
                          description: The pod's UID.
                          type: string
                        wasReady:
                          description: Whether the pod was Ready.
                          type: boolean
                      type: object
                    type: array
                  moves:
                    description: >-
                      The moves that the run has started or may start next. No pod is evicted before
                      it is listed here. This list is never shortened to save space.
                    items:
                      description: One move, with all that is needed to resume it.
                      properties:
                        evictedAt:
                          description: When the pod was evicted.
                          format: date-time
                          type: string
                        finishedAt:
                          description: When a Finished move got its outcome.
                          format: date-time
                          type: string
                        from:
                          description: The node that it leaves.
                          type: string
                        goal:
                          description: The subject of the goal that it serves.
                          type: string
                        intent:
                          description: How to recognise and judge the replacement. Set until the move is Finished.
                          properties:
                            assumed:
                              description: >-
                                The node on which later moves assume the replacement to be, until it is
                                scheduled.
                              type: string
                            cleanUp:
                              description: Whether a clean-up strategy selected the pod.
                              type: boolean
                            createdSince:
                              description: >-
                                When the workload's newest pod was created, before the eviction. The
                                replacement is not older than this.
                              format: date-time
                              type: string
                            evacuates:
                              description: >-
                                Whether the pod's controller answers the eviction by moving the pod itself, as
                                KubeVirt migrates a virtual machine. The pod then runs until that has ended.
                              type: boolean
                            mustLeave:
                              description: Whether the move has failed if the replacement is scheduled to the same node.
                              type: boolean
                            nominates:
                              description: Whether the replacement is nominated to that node.
                              type: boolean
                            others:
                              description: >-
                                The workload's pods that were created in that same second, each as the first 8
                                characters of its UID. They existed before the eviction, so none of them is the
                                replacement.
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
                                  description: Its spec.replicas, if it is of a kind that reseat watches.
                                  format: int64
                                  minimum: 0
                                  type: integer
                                uid:
                                  description: Its UID.
                                  type: string
                              type: object
                            readyBeforeSurge:
                              description: "For a surge: how many Ready pods the workload must have besides the old pod, before that is evicted."
                              format: int64
                              minimum: 0
                              type: integer
                            uid:
                              description: The pod's UID.
                              type: string
                            wasReady:
                              description: Whether the pod was Ready.
                              type: boolean
                          type: object
                        method:
                          description: EvictFirst (default) or Surge.
                          enum:
                          - EvictFirst
                          - Surge
                          type: string
                        nominated:
                          description: Whether the replacement is nominated to a node.
                          type: boolean
                        outcome:
                          description: The outcome of a Finished move.
                          enum:
                          - Planned
                          - Evicting
                          - Moved
                          - CameBack
                          - Stranded
                          - NotReady
                          - NotReplaced
                          - Removed
                          - Surging
                          - RolledBack
                          type: string
                        phase:
                          description: "Approved (default): the pod is in the approved plan. Intended: it may have been released or evicted. Released: it was taken out of its ReplicaSet for a surge, and may have been evicted. Evicted: its replacement is being followed. Finished: the move has its outcome."
                          enum:
                          - Approved
                          - Intended
                          - Released
                          - Evicted
                          - Finished
                          type: string
                        pod:
                          description: The pod, as namespace/name.
                          type: string
                        replacement:
                          description: The replacement's name.
                          type: string
                        result:
                          description: "How a Finished move counts toward the slow start and the circuit breaker. Unset: it does not count."
                          enum:
                          - Worked
                          - Missed
                          - Failed
                          - RolledBack
                          type: string
                        rollback:
                          description: Why the surge is being undone, or was.
                          properties:
                            message:
                              description: The details, in a sentence.
                              type: string
                            reason:
                              description: The reason, such as NotReady. Later releases may add reasons.
                              type: string
                          required:
                          - message
                          - reason
                          type: object
                        strategy:
                          description: The strategy that selected it.
                          type: string
                        to:
                          description: The replacement's node.
                          type: string
                        uid:
                          description: The pod's UID.
                          type: string
                        workload:
                          description: Its workload, as Kind/name.
                          type: string
                      type: object
                    type: array
                  policyDigest:
                    description: >-
                      A digest of the policy under which the surges in `moves` began. They are undone
                      if the policy differs when the run is resumed.
                    type: string
                  steer:
                    description: >-
                      The nodes that carry the steering taint while the planned moves are made.
                      Cluster kinds only.
                    items:
                      type: string
                    type: array
                type: object
              mode:
                description: "The mode in effect: the policy's, unless the run's own spec is stricter."
                enum:
                - Enforce
                - DryRun
                - Approve
                type: string
              newNodes:
                description: The nodes that consolidate launches in place of others. Cluster kinds only.
                items:
                  description: A node that the run asks an autoscaler for.
                  properties:
                    labels:
                      additionalProperties:
                        type: string
                      default: {}
                      description: The labels that it is expected to have.
                      type: object
                    message:
                      description: The details, in a sentence.
                      type: string
                    name:
                      default: ""
                      description: What the plan calls it, such as new-1. A move's `predicted` may name it.
                      type: string
                    node:
                      description: The node that came.
                      type: string
                    nodeType:
                      default: ""
                      description: The name of its type.
                      type: string
                    outcome:
                      default: Planned
                      description: "Planned: it has not been asked for. Requested: a placeholder pod asks for it. Launched: it has joined the cluster. Abandoned: it did not come as planned, or got no pod, and the run has let it go."
                      enum:
                      - Planned
                      - Requested
                      - Launched
                      - Abandoned
                      type: string
                    perHour:
                      default: 0
                      description: What it costs for an hour.
                      type: number
                    placeholder:
                      default: {}
                      description: What its placeholder pod asks for.
                      properties:
                        millicores:
                          description: Its CPU request, which is more than any existing node of that kind has free.
                          format: int64
                          type: integer
                        nodeSelector:
                          additionalProperties:
                            type: string
                          description: >-
                            The labels that the node must have. Without the zone's label, the planned zone
                            is only preferred.
                          type: object
                        tolerates:
                          description: The keys of the taints that it tolerates.
                          items:
                            type: string
                          type: array
                      type: object
                    reason:
                      description: "Why it was abandoned: TimedOut, Dearer, PlaceholderRefused, PlaceholderDeleted, NotNew, NotUsed or RunStopped. Later releases may add reasons."
                      type: string
                    requestedAt:
                      description: When it was asked for.
                      format: date-time
                      type: string
                    strategy:
                      default: ""
                      description: The strategy that planned it.
                      type: string
                  type: object
                type: array
              nodes:
                description: >-
                  The nodes that the run affects most, with their utilisation before and after.
                  Cluster kinds only.
                items:
                  properties:
                    after:
                      additionalProperties:
                        format: int64
                        minimum: 0
                        type: integer
                      description: The same percentages when the run ended. In a plan, the predicted ones.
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
                    usage:
                      description: >-
                        Its real usage, if the policy goes by that, as the run's first plan read and
                        predicted it. A Prometheus query's value is listed as `query`.
                      properties:
                        after:
                          additionalProperties:
                            format: int64
                            minimum: 0
                            type: integer
                          description: Whole percentages of allocatable, by resource, after the moves.
                          type: object
                        before:
                          additionalProperties:
                            format: int64
                            minimum: 0
                            type: integer
                          description: Whole percentages of allocatable, by resource, before the moves.
                          type: object
                      required:
                      - after
                      - before
                      type: object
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
                  The run's phase. A run that skips pods still ends as Succeeded. Failed means
                  that it could not do its job, and the Complete condition says why.
                enum:
                - Pending
                - AwaitingApproval
                - Running
                - Succeeded
                - Failed
                - Cancelled
                type: string
              planId:
                description: >-
                  An ID for the set of pods that the run plans to evict. Copy it to
                  `spec.approvedPlan` to approve that plan.
                type: string
              problems:
                description: >-
                  What keeps the policy, or some of its strategies, from working. A dry run also
                  lists what a real one would lack.
                items:
                  description: Something that keeps a policy, or some of its strategies, from working.
                  properties:
                    message:
                      description: The cause, and what to do about it.
                      type: string
                    reason:
                      description: The reason, such as NoPodInScope. Later releases may add reasons.
                      type: string
                    strategies:
                      description: "The strategies that it concerns. Unset: the installation lacks something."
                      items:
                        type: string
                      type: array
                  required:
                  - message
                  - reason
                  type: object
                type: array
              resilience:
                description: >-
                  In a plan or a dry run, how the moves change the spread of workloads over zones
                  and nodes.
                properties:
                  fewerNodes:
                    description: The workloads that end up on fewer nodes.
                    properties:
                      count:
                        description: How many there are.
                        format: int64
                        minimum: 0
                        type: integer
                      names:
                        description: The first five, as namespace/Kind/name.
                        items:
                          type: string
                        type: array
                    type: object
                  fewerZones:
                    description: The workloads that end up in fewer zones.
                    properties:
                      count:
                        description: How many there are.
                        format: int64
                        minimum: 0
                        type: integer
                      names:
                        description: The first five, as namespace/Kind/name.
                        items:
                          type: string
                        type: array
                    type: object
                  moreNodes:
                    description: The workloads that end up on more nodes.
                    properties:
                      count:
                        description: How many there are.
                        format: int64
                        minimum: 0
                        type: integer
                      names:
                        description: The first five, as namespace/Kind/name.
                        items:
                          type: string
                        type: array
                    type: object
                  moreZones:
                    description: The workloads that end up in more zones.
                    properties:
                      count:
                        description: How many there are.
                        format: int64
                        minimum: 0
                        type: integer
                      names:
                        description: The first five, as namespace/Kind/name.
                        items:
                          type: string
                        type: array
                    type: object
                  onlyOnSpot:
                    description: The workloads that end up wholly on spot nodes, and were not.
                    properties:
                      count:
                        description: How many there are.
                        format: int64
                        minimum: 0
                        type: integer
                      names:
                        description: The first five, as namespace/Kind/name.
                        items:
                          type: string
                        type: array
                    type: object
                type: object
              retryAfter:
                description: >-
                  When the earliest cooldown, back-off, freeze or wait for a tenant's window ends
                  for which this run skipped pods. A policy with triggers then runs again.
                format: date-time
                type: string
              saving:
                description: The nodes that consolidate empties, and what they cost. Cluster kinds only.
                properties:
                  achieved:
                    description: For the nodes that it did empty. Unset in a plan or a dry run.
                    properties:
                      newNodes:
                        description: How many nodes are launched in their place.
                        format: int64
                        minimum: 0
                        type: integer
                      nodes:
                        default: 0
                        description: How many nodes are emptied.
                        format: int64
                        minimum: 0
                        type: integer
                      perHour:
                        default: 0
                        description: What the emptied nodes cost for an hour, less what the new ones cost.
                        type: number
                      perMonth:
                        default: 0
                        description: The same for a month of 730 hours.
                        type: number
                    type: object
                  currency:
                    description: The currency of all amounts. Unset if it is not known.
                    type: string
                  estimated:
                    description: >-
                      Whether some node in scope matches no entry of `nodeCosts`, so that its cost
                      was estimated from its size.
                    type: boolean
                  fleet:
                    description: The nodes in scope before and after the plan.
                    items:
                      description: The nodes in scope that have one type, pool, zone and capacity type.
                      properties:
                        after:
                          default:
                            nodes: 0
                            perHour: 0
                          description: Once the emptied nodes have been removed.
                          properties:
                            nodes:
                              default: 0
                              description: How many nodes there are.
                              format: int64
                              minimum: 0
                              type: integer
                            perHour:
                              default: 0
                              description: What they cost together for an hour.
                              type: number
                          type: object
                        before:
                          default:
                            nodes: 0
                            perHour: 0
                          description: Before the plan.
                          properties:
                            nodes:
                              default: 0
                              description: How many nodes there are.
                              format: int64
                              minimum: 0
                              type: integer
                            perHour:
                              default: 0
                              description: What they cost together for an hour.
                              type: number
                          type: object
                        nodeType:
                          default: ""
                          description: Their instance type, or else their size.
                          type: string
                        pool:
                          description: Their NodePool or node group.
                          type: string
                        spot:
                          description: Whether they are spot nodes.
                          type: boolean
                        zone:
                          description: Their zone.
                          type: string
                      type: object
                    type: array
                  planned:
                    default:
                      nodes: 0
                      perHour: 0
                      perMonth: 0
                    description: For the nodes that the run planned to empty.
                    properties:
                      newNodes:
                        description: How many nodes are launched in their place.
                        format: int64
                        minimum: 0
                        type: integer
                      nodes:
                        default: 0
                        description: How many nodes are emptied.
                        format: int64
                        minimum: 0
                        type: integer
                      perHour:
                        default: 0
                        description: What the emptied nodes cost for an hour, less what the new ones cost.
                        type: number
                      perMonth:
                        default: 0
                        description: The same for a month of 730 hours.
                        type: number
                    type: object
                  protections:
                    description: >-
                      In a plan or a dry run, the protections that reduce the saving most, in the
                      order in which lifting them pays.
                    items:
                      properties:
                        liftedBy:
                          description: The field or annotation that would let the pods move.
                          type: string
                        pods:
                          description: How many pods it protects on the nodes that could otherwise be emptied.
                          format: int64
                          minimum: 0
                          type: integer
                        reason:
                          description: The skip reason, such as LocalStorage.
                          type: string
                        saving:
                          description: >-
                            An estimate of the further saving if all pods with that reason could move, and
                            those of the entries before it.
                          properties:
                            newNodes:
                              description: How many nodes are launched in their place.
                              format: int64
                              minimum: 0
                              type: integer
                            nodes:
                              default: 0
                              description: How many nodes are emptied.
                              format: int64
                              minimum: 0
                              type: integer
                            perHour:
                              default: 0
                              description: What the emptied nodes cost for an hour, less what the new ones cost.
                              type: number
                            perMonth:
                              default: 0
                              description: The same for a month of 730 hours.
                              type: number
                          type: object
                        workloads:
                          description: The workloads that have the largest shares in that saving.
                          items:
                            properties:
                              message:
                                default: ""
                                description: What protects its pods.
                                type: string
                              perMonth:
                                default: 0
                                description: Its share of the saving, for a month of 730 hours.
                                type: number
                              workload:
                                default: ""
                                description: As namespace/Kind/name, or namespace/name for a pod without a controller.
                                type: string
                            type: object
                          type: array
                      required:
                      - pods
                      - reason
                      - saving
                      type: object
                    type: array
                  requests:
                    description: What the pods request of those nodes together.
                    properties:
                      after:
                        additionalProperties:
                          format: int64
                          minimum: 0
                          type: integer
                        description: Whole percentages of allocatable, by resource, after the moves.
                        type: object
                      before:
                        additionalProperties:
                          format: int64
                          minimum: 0
                          type: integer
                        description: Whole percentages of allocatable, by resource, before the moves.
                        type: object
                    required:
                    - after
                    - before
                    type: object
                  safeguards:
                    description: >-
                      In a plan or a dry run, what each rule that keeps the layout resilient costs,
                      the costliest first.
                    items:
                      properties:
                        field:
                          default: ""
                          description: The field that turns the rule off if it is false, such as protect.replicaSpread.
                          type: string
                        keeps:
                          default: ""
                          description: What the rule keeps.
                          type: string
                        saving:
                          default:
                            nodes: 0
                            perHour: 0
                            perMonth: 0
                          description: An estimate of the further saving without this one rule.
                          properties:
                            newNodes:
                              description: How many nodes are launched in their place.
                              format: int64
                              minimum: 0
                              type: integer
                            nodes:
                              default: 0
                              description: How many nodes are emptied.
                              format: int64
                              minimum: 0
                              type: integer
                            perHour:
                              default: 0
                              description: What the emptied nodes cost for an hour, less what the new ones cost.
                              type: number
                            perMonth:
                              default: 0
                              description: The same for a month of 730 hours.
                              type: number
                          type: object
                      type: object
                    type: array
                type: object
              skipped:
                description: The pods that a strategy selected but that were not evicted, grouped by reason.
                items:
                  description: The pods that were skipped for one reason.
                  properties:
                    count:
                      description: How many pods were skipped for this reason.
                      format: int64
                      minimum: 0
                      type: integer
                    pods:
                      default: []
                      description: The skipped pods. If there are fewer than `count`, the list was truncated.
                      items:
                        properties:
                          message:
                            description: The details, in a sentence.
                            type: string
                          node:
                            description: The node that the pod stays on.
                            type: string
                          pod:
                            description: The pod, as namespace/name.
                            type: string
                          strategy:
                            description: The strategy that selected the pod.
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
              state:
                description: >-
                  The run's state in one word, for `kubectl get`. It is the reason of the
                  Complete condition, except that a run that came to its end by itself has NodesHeld if a
                  node that it was to empty is still in use; else Outage if a workload went down in
                  a drain; else MovesFailed if a move went wrong; else GoalsAbandoned; and else
                  Done.
                type: string
              strategies:
                description: What each strategy did, and why it stopped.
                items:
                  properties:
                    message:
                      description: Why the strategy planned no further moves.
                      type: string
                    name:
                      description: >-
                        The `name` of the entry in the policy's `strategies`, or else the name of its
                        strategy.
                      type: string
                    planned:
                      description: How many moves the strategy planned.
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
                  rolledBack: 0
                description: Counts of pods. They are exact even when a list in this status is truncated.
                properties:
                  admitted:
                    description: Intercepted evictions that were let through.
                    format: int64
                    minimum: 0
                    type: integer
                  cameBack:
                    default: 0
                    description: >-
                      Replacements that were scheduled back onto the node that the evicted pod had to
                      leave.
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
                    description: Replacements that turned Ready on another node, and stayed so.
                    format: int64
                    minimum: 0
                    type: integer
                  nodesEmptied:
                    description: >-
                      Nodes that the run's moves left with only DaemonSet and static pods. Cluster
                      kinds only.
                    format: int64
                    minimum: 0
                    type: integer
                  outages:
                    description: Workloads that those left without a Ready pod.
                    format: int64
                    minimum: 0
                    type: integer
                  outagesPrevented:
                    description: >-
                      Workloads that the intercepted evictions would have left without a Ready pod,
                      and that kept one.
                    format: int64
                    minimum: 0
                    type: integer
                  planned:
                    default: 0
                    description: Moves that were made, were rolled back or are still planned.
                    format: int64
                    minimum: 0
                    type: integer
                  podsGivenRoom:
                    description: Pending pods that makeRoom got scheduled.
                    format: int64
                    minimum: 0
                    type: integer
                  rolledBack:
                    description: Surges that were undone, so that no pod was evicted.
                    format: int64
                    minimum: 0
                    type: integer
                  skipped:
                    default: 0
                    description: Pods that a strategy selected but that were not evicted.
                    format: int64
                    minimum: 0
                    type: integer
                  stranded:
                    default: 0
                    description: Replacements that stayed Pending because no node could take them.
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
                - PendingPod
                - Retry
                - Eviction
                type: string
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: ClusterDeschedulingRun
        type: object
    served: true
    storage: true
    subresources:
      status: {}
