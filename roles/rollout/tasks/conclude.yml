---
- name: conclude | Set rollout_result and write the report
  progressive.delivery.rollout_conclude:
    command: "{{ __rollout_command }}"
    plan: "{{ __rollout_plan }}"
    errors: "{{ __rollout_errors }}"
    report: "{{ rollout_report }}"
  module_defaults:
    group/progressive.delivery.k8s: "{{ __rollout_target }}"
  register: __rollout_conclusion

- name: conclude | Tell of the wait or the end
  ansible.builtin.include_tasks: notify.yml
  vars:
    rollout_event: "{{ 'wait' if rollout_result.phase == 'waiting' else 'end' }}"
  when: __rollout_plan.id | default('') != '' and 'notify' in __rollout_plan.hooks

- name: conclude | Fail if the release did
  ansible.builtin.fail:
    msg: "{{ __rollout_conclusion.summary }}"
  when: __rollout_conclusion.unsuccessful
