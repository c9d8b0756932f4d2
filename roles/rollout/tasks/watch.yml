---
- name: watch | Follow the release without writing
  ansible.builtin.import_tasks: run.yml
  vars:
    __rollout_command: watch
