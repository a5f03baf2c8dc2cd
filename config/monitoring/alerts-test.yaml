# promtool test rules alerts-test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a healthy leader and a standby raise nothing
    interval: 1m
    input_series:
      - {series: 'reseat_leader{instance="a"}', values: 1x60}
      - {series: 'reseat_leader{instance="b"}', values: 0x60}
      - {series: 'reseat_cache_current{instance="a"}', values: 1x60}
      - {series: 'reseat_cache_current{instance="b"}', values: 0x60}
      - {series: 'reseat_policies{instance="a", ready="false"}', values: 0x60}
      - {series: 'reseat_open_runs{instance="a", phase="AwaitingApproval"}', values: 0x55 1x5}
      - {series: 'reseat_runs_total{instance="a", phase="Succeeded"}', values: 0+1x60}
      - {series: 'reseat_evictions_total{instance="a", strategy="RemoveDuplicates", outcome="Moved"}', values: 0+1x60}
      - {series: 'reseat_prediction_misses_total{instance="a", outcome="CameBack"}', values: 0x29 4x30}
      - {series: 'reseat_eviction_refusals_total{instance="a", reason="DisruptionBudget"}', values: 0+1x60}
      - {series: 'reseat_api_errors_total{instance="a", operation="create_run"}', values: 0x54 1x5}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 1h, exp_samples: []}

  - name: standbys without a leader raise an alert
    interval: 1m
    input_series:
      - {series: 'reseat_leader{instance="b"}', values: 0x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="ReseatHasNoLeader"}', value: 1}

  - name: a pause raises an alert only once it has lasted, even if the operator is replaced meanwhile
    interval: 1m
    input_series:
      - {series: 'reseat_paused{instance="a"}', values: 1x200}
      - {series: 'reseat_paused{instance="b"}', values: _x200 1x200}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="ReseatPausedForLong", alertstate="firing"}', eval_time: 5h, exp_samples: []}
      - expr: count(ALERTS{alertname="ReseatPausedForLong", alertstate="firing"})
        eval_time: 6h30m
        exp_samples:
          - {labels: '{}', value: 1}

  - name: each problem of a leader raises its alert
    interval: 1m
    input_series:
      - {series: 'reseat_leader{instance="a"}', values: 1x60}
      - {series: 'reseat_cache_current{instance="a"}', values: 0x60}
      - {series: 'reseat_policies{instance="a", ready="false"}', values: 1x60}
      - {series: 'reseat_open_runs{instance="a", phase="AwaitingApproval"}', values: 0x40 1x20}
      - {series: 'reseat_runs_total{instance="a", phase="Failed"}', values: 0x49 1x10}
      - {series: 'reseat_evictions_total{instance="a", strategy="RemoveDuplicates", outcome="Stranded"}', values: 0x49 3x10}
      - {series: 'reseat_prediction_misses_total{instance="a", outcome="Stranded"}', values: 0x49 3x10}
      - {series: 'reseat_eviction_refusals_total{instance="a", reason="Forbidden"}', values: 0x49 1x10}
      - {series: 'reseat_api_errors_total{instance="a", operation="create_run"}', values: 0+1x60}
      - {series: 'reseat_drain_outages_total{instance="a"}', values: 0x49 1x10}
      - {series: 'reseat_eviction_reviews_total{instance="a", answer="Overflow"}', values: 0x49 9x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="ReseatCacheNotCurrent"}', value: 1}
          - {labels: '{alertname="ReseatPolicyNotReady"}', value: 1}
          - {labels: '{alertname="ReseatRunAwaitsApproval"}', value: 1}
          - {labels: '{alertname="ReseatRunsFailing"}', value: 1}
          - {labels: '{alertname="ReseatReplacementsDown"}', value: 1}
          - {labels: '{alertname="ReseatPredictionsMissing"}', value: 1}
          - {labels: '{alertname="ReseatEvictionsRefused"}', value: 1}
          - {labels: '{alertname="ReseatWritesFailing"}', value: 1}
          - {labels: '{alertname="ReseatDrainCausedOutage"}', value: 1}
          - {labels: '{alertname="ReseatEvictionsOverflowing"}', value: 1}

  - name: an operator that is gone in the middle of a move raises an alert, and one that is gone afterwards does not
    interval: 1m
    input_series:
      - {series: 'reseat_leader{instance="a"}', values: 1x10 stale}
      - {series: 'reseat_held_pods{instance="a", state="Released"}', values: 1x10 stale}
      - {series: 'reseat_leader{instance="b"}', values: _x30 1x10 stale}
      - {series: 'reseat_held_pods{instance="b", state="Released"}', values: _x30 0x10 stale}
    promql_expr_test:
      - {expr: &held 'count(ALERTS{alertname="ReseatPodsHeldWithoutOperator", alertstate="firing"})', eval_time: 9m, exp_samples: []}
      - {expr: *held, eval_time: 20m, exp_samples: [{labels: '{}', value: 1}]}
      - {expr: *held, eval_time: 1h, exp_samples: []}

  - name: kube-state-metrics shows a released pod that the operator never got to report
    interval: 1m
    input_series:
      - {series: 'kube_pod_owner{pod="a", owner_kind="ReplicaSet", owner_is_controller="true"}', values: 1x60}
      - {series: 'kube_pod_owner{pod="b", owner_kind="Deployment", owner_is_controller="true"}', values: _x30 1x30}
    promql_expr_test:
      - {expr: *held, eval_time: 20m, exp_samples: []}
      - {expr: *held, eval_time: 40m, exp_samples: [{labels: '{}', value: 1}]}

  - name: a released or gated pod that the sweep cannot undo raises an alert
    interval: 1m
    input_series:
      - {series: 'reseat_leader{instance="a"}', values: 1x60}
      - {series: 'reseat_unclaimed_released_pods{instance="a"}', values: 1x60}
      - {series: 'reseat_held_pods{instance="a", state="Gated"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="ReseatPodLeftReleased"}', value: 1}
          - {labels: '{alertname="ReseatPodLeftGated"}', value: 1}
