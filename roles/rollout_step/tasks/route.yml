---
- name: route | Send them traffic once they are ready
  progressive.delivery.traffic_weight:
    target: "{{ __rollout_plan.target }}"
    weight: "{{ rollout_step.weight }}"
    match: "{{ rollout_step.match }}"
    mirror: "{{ rollout_step.mirror }}"
    sticky: "{{ rollout_step.sticky }}"
    destinations: "{{ rollout_step.destinations }}"
