---
- name: Watch the release through the pause
  progressive.delivery.rollout_check:
    target: "{{ __rollout_plan.target }}"
    pause: "{{ rollout_step.pause }}"
    checks: "{{ rollout_step.checks }}"
    providers: "{{ rollout_providers }}"

- name: Run the post_step hook
  ansible.builtin.include_tasks: "{{ __rollout_plan.hooks.post_step }}"
  vars:
    rollout_result: "{{ __rollout_plan.release }}"
  when: "'post_step' in __rollout_plan.hooks and not rollout_step.at_gate and not ansible_check_mode"
