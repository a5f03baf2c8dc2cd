# A Prometheus rule file. The chart wraps it in a PrometheusRule. alerts-test.yaml tests it.
groups:
  - name: reseat
    rules:
      - alert: ReseatHasNoLeader
        expr: absent(reseat_leader == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No reseat operator is acting
          description: No run starts or continues. Check that the pod runs and is scraped, and read its log.
      - alert: ReseatCacheNotCurrent
        expr: reseat_cache_current == 0 and reseat_leader == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: reseat's cache of the cluster is out of date
          description: Nothing is evicted until its watches work again. The log names the watch and the cause.
      - alert: ReseatPausedForLong
        expr: max without (instance, pod) (reseat_paused) == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: reseat has been paused for more than six hours
          description: No pod is moved. A policy's Paused condition shows the reason, and `reseat resume` ends the pause.
      - alert: ReseatPolicyNotReady
        expr: reseat_policies{ready="false"} > 0 and ignoring (ready) reseat_leader == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A descheduling policy cannot work
          description: "`kubectl get dsp,cdsp -A -o wide` shows which, and why."
      - alert: ReseatRunAwaitsApproval
        expr: max without (instance, pod) (reseat_open_runs{phase="AwaitingApproval"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A descheduling run awaits approval
          description: It is cancelled at its limits.runTimeout, an hour by default. `reseat approve` shows its plan and approves it.
      - alert: ReseatRunsFailing
        expr: sum without (instance, pod) (increase(reseat_runs_total{phase="Failed"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A descheduling run failed in the last hour
          description: "`kubectl get dsr,cdsr -A -o wide` shows which, and why."
      - alert: ReseatReplacementsDown
        expr: sum without (instance, pod, strategy) (increase(reseat_evictions_total{outcome=~"Stranded|NotReady"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: An evicted pod's replacement is {{ $labels.outcome }}
          description: Its workload may be a replica short. The run's status.evictions names it.
      - alert: ReseatDrainCausedOutage
        expr: sum without (instance, pod) (increase(reseat_drain_outages_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: An eviction that reseat admitted left a workload without a Ready pod
          description: The run's status.interception says which and why. `reseat explain drain` shows what the next drain would take down.
      - alert: ReseatEvictionsOverflowing
        expr: sum without (instance, pod) (increase(reseat_eviction_reviews_total{answer="Overflow"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: reseat admits evictions unseen, since too many are asked for at once
          description: Look for a client that evicts in a loop. The runs' "Requested by" column names it.
      - alert: ReseatPredictionsMissing
        # At least three misses, so that a single miss in a quiet cluster does not alert.
        expr: |
          sum without (instance, pod, outcome) (increase(reseat_prediction_misses_total[6h]))
            > clamp_min(0.1 * sum without (instance, pod, outcome, strategy) (increase(reseat_evictions_total[6h])), 2.5)
        labels: {severity: warning}
        annotations:
          summary: More than a tenth of replacement pods return to the same node or stay Pending
          description: The scheduler's scoring may differ from the policy's placement.schedulers.
      - alert: ReseatPodsHeldWithoutOperator
        # The operator cannot report its own absence. kube-state-metrics shows a released pod as one that a Deployment
        # or a Rollout controls directly. For gated pods, and without kube-state-metrics, this goes by the operator's last
        # report, and so fires for an hour.
        expr: |
          absent(reseat_leader == 1) and on () (
            count(kube_pod_owner{owner_kind=~"Deployment|Rollout", owner_is_controller="true"})
            or last_over_time(max(reseat_held_pods{state="Gated"})[1h:1m]) > 0
            or (last_over_time(max(reseat_held_pods)[1h:1m]) > 0 unless count(kube_pod_owner))
          )
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: reseat stopped in the middle of a move, and no operator has taken over
          description: A rollout does not replace a released pod, and a gated pod is not scheduled. Start the operator, or run `reseat undo`.
      - alert: ReseatPodLeftReleased
        expr: reseat_unclaimed_released_pods > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A pod is outside its ReplicaSet, and cannot be given back
          description: Most often a stuck rollout still needs it. `reseat undo --dry-run` names the pod and the cause.
      - alert: ReseatPodLeftGated
        expr: reseat_held_pods{state="Gated"} > 0 and ignoring (state) reseat_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A pod still has reseat's scheduling gate
          description: It cannot be scheduled. The operator's log says why the gate cannot be lifted, and `reseat undo` lifts it with your rights.
      - alert: ReseatEvictionsRefused
        expr: sum without (instance, pod) (increase(reseat_eviction_refusals_total{reason=~"Forbidden|ApiError"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The API server refuses reseat's evictions ({{ $labels.reason }})
          description: The run's status.skipped has the API server's message.
      - alert: ReseatWritesFailing
        expr: sum without (instance, pod) (increase(reseat_api_errors_total[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: reseat keeps failing to {{ $labels.operation }}
          description: Check its permissions, and read its log.
