---
- name: rollback | Go back at once
  ansible.builtin.import_tasks: run.yml
  vars:
    __rollout_command: rollback
