---
# Defaults for every release in a namespace. docs/policy.md has the two Secrets that it names.
# kubectl apply --namespace shop --filename examples/policy.yml
apiVersion: v1
kind: ConfigMap
metadata:
  name: rollout-policy
data:
  policy.yml: |
    rollout_steps:
      - 10
      - {weight: 50, pause: approve}
    rollout_pause: 5m
    rollout_deadline: 6h

    rollout_providers:
      metrics: {secret: prometheus}
      canary: {service: "${namespace}/${canary_service}:80"}
      chat: {secret: slack}
    rollout_notify: [chat]

    rollout_checks:
      - name: smoke
        http: {provider: canary, path: /}
      - name: memory
        provider: metrics
        prometheus: 'max(container_memory_working_set_bytes{namespace="${namespace}",pod=~"${canary_pods}"})'
        max: 500000000

    rollout_freezes:
      - {from: 2030-12-20, to: 2031-01-04}
