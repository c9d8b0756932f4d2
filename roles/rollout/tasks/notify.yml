---
- name: notify | Never let a notification fail a release
  when: not ansible_check_mode
  block:
    - name: notify | Run the notify hook
      ansible.builtin.include_tasks: "{{ __rollout_plan.hooks.notify }}"
  rescue:
    - name: notify | Say that it failed
      ansible.builtin.debug:
        msg: The notify hook failed. The release goes on.
