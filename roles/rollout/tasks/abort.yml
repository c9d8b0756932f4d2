---
- name: abort | Go back to stable
  ansible.builtin.import_tasks: run.yml
  vars:
    __rollout_command: abort
