---
# Both endings share this tail. The workload is whole by now.
- name: finalise | Restore the routes
  progressive.delivery.finalise_routing:
    target: "{{ __rollout_plan.target }}"

- name: finalise | Remove the canary Deployment or the partition
  progressive.delivery.batch_partition:
    target: "{{ __rollout_plan.target }}"
    state: absent
