---
- name: adopt | Take an application over from another controller
  vars:
    __rollout_command: adopt
  block:
    - name: adopt | Show the plan, or carry it out
      progressive.delivery.rollout_adopt:
        target: "{{ __rollout_named }}"
      module_defaults:
        group/progressive.delivery.k8s: {}
      register: __rollout_plan
  rescue:
    - name: adopt | Remember what stopped the run
      ansible.builtin.set_fact:
        __rollout_plan: "{{ __rollout_plan_and_error }}"
  always:
    - name: adopt | Conclude
      ansible.builtin.import_tasks: conclude.yml
