---
rollout_providers:
  datadog:
    type: datadog
    url: "{{ datadog_url | default('https://api.datadoghq.com') }}"
    api_key: "{{ lookup('ansible.builtin.env', 'DD_API_KEY') }}"
    app_key: "{{ lookup('ansible.builtin.env', 'DD_APP_KEY') }}"
    delay: "{{ datadog_delay | default('30s') }}"

# Trace metrics carry env, service and version, but no tag of Kubernetes. So shop_version, which is the new pods'
# DD_VERSION, tells the canary from stable.
rollout_checks:
  - name: errors
    query:
      queries:
        errors: "sum:trace.http.request.errors{service:${workload},version:{{ shop_version }}}.as_count()"
        hits: "sum:trace.http.request.hits{service:${workload},version:{{ shop_version }}}.as_count()"
      formula: 100 * default_zero(errors) / hits
    max: 1
