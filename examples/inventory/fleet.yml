---
# A host is one workload in one cluster. Nothing connects to it.
shop:
  vars:
    rollout_namespace: shop
    rollout_steps: [10, 50]
  hosts:
    web:
      rollout_workload: web
      rollout_image: shop:v2
    cart:
      rollout_workload: cart
      rollout_image: cart:v2
