---
- name: pause | Hold the open release where it is
  ansible.builtin.import_tasks: run.yml
  vars:
    __rollout_command: pause
