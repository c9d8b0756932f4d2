---
rollout_providers:
  new-relic:
    url: "{{ new_relic_url | default('https://api.newrelic.com') }}"
    headers:
      API-Key: "{{ lookup('ansible.builtin.env', 'NEW_RELIC_API_KEY') }}"

rollout_checks:
  - name: latency
    http:
      provider: new-relic
      path: /graphql
      body:
        query: >-
          query($nrql: Nrql!) { actor { account(id: {{ new_relic_account | int }}) { nrql(query: $nrql) { results } } } }
        variables:
          nrql: >-
            SELECT average(duration) * 1000 AS milliseconds FROM Transaction
            WHERE namespaceName = '${namespace}' AND podName RLIKE '${canary_pods}' SINCE ${started}000
      json_path: data.actor.account.nrql.results[*].milliseconds
    max: 300
    interval: 60s
