---
- name: start | Prepare for the release, of which nothing has been written yet
  when: __rollout_plan.then == 'prepare'
  block:
    - name: start | Run the pre_release hook
      ansible.builtin.include_tasks: "{{ __rollout_plan.hooks.pre_release }}"
      vars:
        rollout_result: "{{ __rollout_plan.release }}"

    - name: start | Plan, check and claim the release
      progressive.delivery.rollout_begin:
        target: "{{ __rollout_named }}"
        command: "{{ __rollout_command }}"
      vars:
        __rollout_prepared: true
      register: __rollout_second_plan

    - name: start | Take that plan
      ansible.builtin.set_fact:
        __rollout_plan: "{{ __rollout_second_plan }}"

- name: start | Tell of the start
  ansible.builtin.include_tasks: notify.yml
  vars:
    rollout_event: start
    rollout_result: "{{ __rollout_plan.release }}"
  when: __rollout_plan.started and 'notify' in __rollout_plan.hooks
