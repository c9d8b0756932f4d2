---
- name: Release
  ansible.builtin.import_tasks: release.yml
