# Run with: promtool test rules alerts_test.yaml
# Each test has a healthy instance or limit beside the one in trouble, for which nothing may fire.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: gauges
    interval: 1m
    input_series:
      - {series: 'weir_store_up{instance="ok"}', values: 1x2 0 1x20}
      - {series: 'weir_store_up{instance="bad"}', values: 0x20}
      - {series: 'weir_state_save_failing{instance="ok"}', values: 0x20}
      - {series: 'weir_state_save_failing{instance="bad"}', values: 1x20}
      - {series: 'weir_policy_current{instance="ok"}', values: 1x20}
      - {series: 'weir_policy_current{instance="bad"}', values: 0x20}
      - {series: 'weir_upstream_replicas_up{instance="ok"}', values: 2x20}
      - {series: 'weir_upstream_replicas_up{instance="bad"}', values: 0x20}
      - {series: 'weir_certificate_expiry_timestamp_seconds{instance="ok"}', values: 1296000x20}
      - {series: 'weir_certificate_expiry_timestamp_seconds{instance="bad"}', values: 1123200x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {value: 1, labels: '{alertname="WeirRedisOut", instance="bad"}'}
          - {value: 1, labels: '{alertname="WeirSavesFailing", instance="bad"}'}
          - {value: 1, labels: '{alertname="WeirPolicyRejected", instance="bad"}'}
          - {value: 1, labels: '{alertname="WeirUpstreamDown", instance="bad"}'}
          - {value: 1, labels: '{alertname="WeirCertificateExpiring", instance="bad"}'}

  - name: counters
    interval: 1m
    input_series:
      - {series: 'weir_store_call_duration_seconds_bucket{job="ok", le="0.05"}', values: 0+100x20}
      - {series: 'weir_store_call_duration_seconds_bucket{job="ok", le="0.1"}', values: 0+100x20}
      - {series: 'weir_store_call_duration_seconds_bucket{job="ok", le="+Inf"}', values: 0+100x20}
      - {series: 'weir_store_call_duration_seconds_bucket{job="bad", le="0.05"}', values: 0+95x20}
      - {series: 'weir_store_call_duration_seconds_bucket{job="bad", le="0.1"}', values: 0+100x20}
      - {series: 'weir_store_call_duration_seconds_bucket{job="bad", le="+Inf"}', values: 0+100x20}
      - {series: 'weir_memory_evictions_total{job="ok"}', values: 7x20}
      - {series: 'weir_memory_evictions_total{job="bad"}', values: 0+1x20}
      - {series: 'weir_memory_full_total{job="ok"}', values: 7x20}
      - {series: 'weir_memory_full_total{job="bad"}', values: 0+1x20}
      - {series: 'weir_shed_total{job="ok"}', values: 0x14 500x6}
      - {series: 'weir_shed_total{job="bad"}', values: 0+10x20}
      - {series: 'weir_requests_total{job="ok", status="2xx"}', values: 0+50x20}
      - {series: 'weir_requests_total{job="ok", status="4xx"}', values: 0+46x20}
      - {series: 'weir_requests_total{job="ok", status="5xx"}', values: 0+4x20}
      - {series: 'weir_requests_total{job="bad", status="2xx"}', values: 0+94x20}
      - {series: 'weir_requests_total{job="bad", status="5xx"}', values: 0+6x20}
      - {series: 'weir_cost_missing_total{job="ok"}', values: 0x14 1x6}
      - {series: 'weir_cost_missing_total{job="bad"}', values: 0+1x20}
      - {series: 'weir_login_attacks_total{job="ok"}', values: 0x14 3x6}
      - {series: 'weir_login_attacks_total{job="bad"}', values: 0+1x20}
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 18m
        exp_samples:
          - {value: 1, labels: '{alertname="WeirRedisSlow", job="bad"}'}
          - {value: 1, labels: '{alertname="WeirKeysForgotten", job="bad"}'}
          - {value: 1, labels: '{alertname="WeirTableFull", job="bad"}'}
          - {value: 1, labels: '{alertname="WeirShedding", job="bad"}'}
          - {value: 1, labels: '{alertname="WeirServerErrors", job="bad"}'}
          - {value: 1, labels: '{alertname="WeirCostMissing", job="bad"}'}
          - {value: 1, labels: '{alertname="WeirAccountsUnderAttack", job="bad"}'}
