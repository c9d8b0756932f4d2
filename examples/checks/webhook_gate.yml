---
# A service of your own decides: 2xx passes the step, 403 holds it, and any other status fails it.
# The body is Flagger's, and its load tester answers this way at /gate/check.
rollout_providers:
  gate:
    url: "{{ gate_url }}"

rollout_checks:
  - name: gate
    http:
      provider: gate
      body:
        name: ${workload}
        namespace: ${namespace}
        phase: Progressing
        metadata: {weight: "${weight}"}
      wait_status: 403
    interval: 2s
