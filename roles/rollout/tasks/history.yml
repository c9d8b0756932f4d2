---
- name: history | Show earlier releases
  ansible.builtin.import_tasks: status.yml
  vars:
    __rollout_listing: history
