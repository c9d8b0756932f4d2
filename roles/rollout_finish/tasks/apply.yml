---
- name: apply | Record that the workload is about to roll
  progressive.delivery.rollout_advance:
    target: "{{ __rollout_plan.target }}"
    event: apply
  register: __rollout_finish_roll

- name: apply | Run the apply hook
  ansible.builtin.include_tasks: "{{ __rollout_plan.hooks.apply }}"
  vars:
    rollout_result: "{{ __rollout_plan.release }}"
  when: __rollout_finish_roll.due and not ansible_check_mode
