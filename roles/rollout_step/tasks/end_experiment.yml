---
- name: end_experiment | Take the traffic off the baseline
  progressive.delivery.traffic_weight:
    weight: "{{ rollout_step.weight }}"
    match: "{{ rollout_step.match }}"
    mirror: "{{ rollout_step.mirror }}"
    sticky: "{{ rollout_step.sticky }}"

- name: end_experiment | Remove its pods
  progressive.delivery.batch_partition:
    pods: "{{ rollout_step.pods }}"

- name: end_experiment | Remove its Services
  progressive.delivery.canary_service:
