---
- name: Convert another tool's resource
  ansible.builtin.import_playbook: progressive.delivery.convert
