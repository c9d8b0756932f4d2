---
- name: watchdog | Look at the open releases
  vars:
    __rollout_command: watchdog
  block:
    - name: watchdog | Take the traffic off those that are unhealthy, drifted or overdue
      progressive.delivery.rollout_watchdog:
        target: "{{ __rollout_named }}"
      module_defaults:
        group/progressive.delivery.k8s: {}
      register: __rollout_plan
  rescue:
    - name: watchdog | Remember what stopped the run
      ansible.builtin.set_fact:
        __rollout_plan: "{{ __rollout_plan_and_error }}"
  always:
    - name: watchdog | Report on the others
      ansible.builtin.import_tasks: conclude.yml

- name: watchdog | Remember the releases that could not be read
  ansible.builtin.set_fact:
    __rollout_problems: "{{ __rollout_plan.problems }}"

- name: watchdog | Finish the aborts
  ansible.builtin.include_tasks: watchdog_abort.yml
  loop: "{{ __rollout_plan.to_finish }}"
  loop_control:
    loop_var: __rollout_doomed

- name: watchdog | Fail if anything was left undone
  ansible.builtin.fail:
    msg: "{{ __rollout_problems | join(' ') }}"
  when: __rollout_problems | length > 0
