---
# Use each of these files as `-e @prometheus.yml`.
rollout_providers:
  main:
    service: "{{ prometheus_service | default('monitoring/prometheus:9090') }}"

rollout_checks:
  - {name: success, metric: success_rate, min: 99}
  - {name: latency, metric: latency_p99, max: 500}
  - {name: enough-traffic, metric: requests, min: 100}
  - {name: no-worse, compare: success_rate}
