---
- name: apply | Record that the workload is about to roll
  progressive.delivery.batch_partition:
    state: promoted
    external: true
    wait: false
  register: __rollout_finish_roll

- name: apply | Run the apply hook
  ansible.builtin.include_tasks: "{{ __rollout_plan.hooks.apply }}"
  vars:
    rollout_result: "{{ __rollout_plan.release }}"
  when: "'pending' in __rollout_finish_roll and not ansible_check_mode"
