---
- name: conclude | Set rollout_result and write the report
  progressive.delivery.rollout_conclude:
    command: "{{ __rollout_command }}"
    plan: "{{ __rollout_plan }}"
    report: "{{ rollout_report }}"
  module_defaults:
    group/progressive.delivery.k8s: {}
  register: __rollout_conclusion

- name: conclude | Notify, and fail if the release did
  ansible.builtin.include_tasks: announce.yml
  when: __rollout_conclusion.notifies or __rollout_conclusion.unsuccessful
