---
- name: release | Release a new version, or resume the open release
  ansible.builtin.import_tasks: run.yml
  vars:
    __rollout_command: release
