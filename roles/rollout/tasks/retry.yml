---
- name: retry | Release the last aborted version again
  ansible.builtin.import_tasks: run.yml
  vars:
    __rollout_command: retry
