---
- name: conclude | Set rollout_result and write the report
  progressive.delivery.rollout_conclude:
    target: "{{ __rollout_plan.target | default(__rollout_named) }}"
    command: "{{ __rollout_command }}"
    plan: "{{ __rollout_plan }}"
    report: "{{ rollout_report }}"
  module_defaults:
    group/progressive.delivery.k8s: {}
  register: __rollout_conclusion

- name: conclude | Tell of the wait or the end
  ansible.builtin.include_tasks: notify.yml
  vars:
    rollout_event: "{{ 'wait' if rollout_result.phase == 'waiting' else 'end' }}"
  when: __rollout_conclusion.notifies

- name: conclude | Fail if the release did
  ansible.builtin.fail:
    msg: "{{ __rollout_conclusion.summary }}"
  when: __rollout_conclusion.unsuccessful
