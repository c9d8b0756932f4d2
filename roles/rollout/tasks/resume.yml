---
- name: resume | Lift the pause, and go on
  ansible.builtin.import_tasks: run.yml
  vars:
    __rollout_command: resume
