---
# ansible-playbook progressive.delivery.release -e @examples/release.yml
rollout_namespace: shop
rollout_workload: deployment/web
rollout_image: shop:v2
rollout_pause: 2m
rollout_steps:
  - name: first-pod
    pods: 1
    weight: 5
    pause: 30s
  - weight: 25
  - name: half
    weight: 50
    pause: approve
rollout_on_failure: abort
rollout_reason: New checkout page
