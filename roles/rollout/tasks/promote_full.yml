---
- name: promote_full | Promote without the remaining steps and checks
  ansible.builtin.import_tasks: run.yml
  vars:
    __rollout_command: promote_full
