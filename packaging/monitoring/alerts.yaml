# Prometheus alerting rules for Weir. Add this file to rule_files.
groups:
  - name: weir
    rules:
      - alert: WeirRedisOut
        expr: weir_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Redis is out for {{ $labels.instance }}
          description: The outage policy decides, so limits are no longer shared between instances.
      - alert: WeirRedisSlow
        expr: histogram_quantile(0.99, sum by (job, instance, le) (rate(weir_store_call_duration_seconds_bucket[5m]))) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Redis answers {{ $labels.instance }} slowly
          description: One call in a hundred takes over 50 ms. A call that outlasts store.timeout starts an outage.
      - alert: WeirSavesFailing
        expr: weir_state_save_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot save its counts"
          description: A restart would forget them. weir status gives the cause.
      - alert: WeirPolicyRejected
        expr: weir_policy_current == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs an older policy"
          description: The file has a mistake, and a restart would fail. weir status names it.
      - alert: WeirKeysForgotten
        expr: increase(weir_memory_evictions_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The limit {{ $labels.limit }} forgets keys at its memory cap
          description: Those callers get more than their allowance. Raise memory_cap, or use Redis.
      - alert: WeirTableFull
        expr: increase(weir_memory_full_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The limit {{ $labels.limit }} has no room for new keys
          description: New callers get 503. Raise memory_cap, or use Redis.
      - alert: WeirShedding
        expr: sum by (job, instance, listener, budget) (rate(weir_shed_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.listener }} listener is short of {{ $labels.budget }}
          description: The clients that hold the most are being cut off. If they are legitimate, add instances or raise the budget.
      - alert: WeirUpstreamDown
        expr: weir_upstream_replicas_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The upstream {{ $labels.upstream }} is out of rotation
          description: Requests go to the route's other upstreams, or fail if there is none.
      - alert: WeirServerErrors
        expr: sum by (job, route) (rate(weir_requests_total{status="5xx"}[5m])) / sum by (job, route) (rate(weir_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of the answers on the route {{ $labels.route }} are server errors
          description: They come from the upstream, or from Weir when it cannot reach it or cannot decide.
      - alert: WeirCostMissing
        expr: rate(weir_cost_missing_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Answers do not state their cost for the limit {{ $labels.limit }}
          description: Callers are charged an estimate. Check cost_header or cost_from against the upstream's answers.
      - alert: WeirCertificateExpiring
        expr: weir_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.listener }} listener's certificate expires within 14 days
          description: Replace its files. Weir reloads them.
      - alert: WeirAccountsUnderAttack
        expr: sum by (job, login) (increase(weir_login_attacks_total[15m])) >= 10
        labels: {severity: warning}
        annotations:
          summary: Many accounts are under attack at the login {{ $labels.login }}
          description: The guard bounds the guesses at each. The dashboard names them.
