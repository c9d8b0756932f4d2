---
- name: status | Show releases
  vars:
    __rollout_command: status
  block:
    - name: status | Forget any earlier run on this host
      ansible.builtin.set_fact:
        __rollout_plan: {}
        __rollout_errors: []

    - name: status | Read the records
      progressive.delivery.rollout_info:
      module_defaults:
        group/progressive.delivery.k8s: "{{ __rollout_target }}"
      register: __rollout_plan
  rescue:
    - name: status | Remember what stopped the run
      ansible.builtin.set_fact:
        __rollout_errors: ["{{ __rollout_error }}"]
  always:
    - name: status | Conclude
      ansible.builtin.import_tasks: conclude.yml
