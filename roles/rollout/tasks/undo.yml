---
- name: undo | Release the previous version
  ansible.builtin.import_tasks: run.yml
  vars:
    __rollout_command: undo
