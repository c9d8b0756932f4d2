---
rollout_providers:
  datadog:
    url: "{{ datadog_url | default('https://api.datadoghq.com') }}"
    headers:
      DD-API-KEY: "{{ lookup('ansible.builtin.env', 'DD_API_KEY') }}"
      DD-APPLICATION-KEY: "{{ lookup('ansible.builtin.env', 'DD_APP_KEY') }}"

rollout_checks:
  - name: errors
    http:
      provider: datadog
      path: /api/v2/query/scalar
      # As text, because the times must be numbers, in milliseconds.
      body: |
        {"data": {"type": "scalar_request", "attributes": {
          "from": ${started}000,
          "to": ${now}999,
          "queries": [
            {"data_source": "metrics", "name": "errors", "aggregator": "sum",
             "query": "sum:trace.http.request.errors{kube_namespace:${namespace},kube_service:${canary_service}}.as_count()"},
            {"data_source": "metrics", "name": "hits", "aggregator": "sum",
             "query": "sum:trace.http.request.hits{kube_namespace:${namespace},kube_service:${canary_service}}.as_count()"}
          ],
          "formulas": [{"formula": "100 * default_zero(errors) / hits"}]
        }}}
      json_path: data.attributes.columns[-1].values[*]
    max: 1
    interval: 60s
