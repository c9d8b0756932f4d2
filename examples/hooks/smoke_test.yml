---
# pre_traffic: ask the new pods directly, through the API server, before any user's request reaches them.
- name: Smoke-test the canary Service
  progressive.delivery.rollout_check:
    checks:
      - name: smoke
        http:
          service: "${namespace}/${canary_service}:{{ smoke_port | default(80) }}"
          path: "{{ smoke_path | default('/') }}"
        interval: 1s
