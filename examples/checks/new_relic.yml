---
rollout_providers:
  new-relic:
    type: newrelic
    url: "{{ new_relic_url | default('https://api.newrelic.com') }}"
    account_id: "{{ new_relic_account }}"
    api_key: "{{ lookup('ansible.builtin.env', 'NEW_RELIC_API_KEY') }}"
    delay: "{{ new_relic_delay | default('60s') }}"

rollout_checks:
  - name: latency
    query: >-
      SELECT average(duration) * 1000 AS milliseconds FROM Transaction
      WHERE namespaceName = '${namespace}' AND podName RLIKE '${canary_pods}'
    max: 300
