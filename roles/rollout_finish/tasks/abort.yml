---
- name: abort | Make the workload whole at the old version
  progressive.delivery.batch_partition:
    target: "{{ __rollout_plan.target }}"
    state: reverted

- name: abort | Finalise
  ansible.builtin.import_tasks: finalise.yml
