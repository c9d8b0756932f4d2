---
- name: status | Show releases
  vars:
    __rollout_command: "{{ __rollout_listing | default('status') }}"
  block:
    - name: status | Read the records
      progressive.delivery.rollout_info:
        target: "{{ __rollout_named }}"
        workloads: "{{ rollout_workloads }}"
        history: "{{ __rollout_command == 'history' }}"
      module_defaults:
        group/progressive.delivery.k8s: {}
      register: __rollout_plan
  rescue:
    - name: status | Remember what stopped the run
      ansible.builtin.set_fact:
        __rollout_plan: "{{ __rollout_plan_and_error }}"
  always:
    - name: status | Conclude
      ansible.builtin.import_tasks: conclude.yml
