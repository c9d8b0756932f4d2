---
- name: convert | Write the variables and manifests for rollout_resource
  progressive.delivery.rollout_convert:
