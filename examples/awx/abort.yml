---
- name: Run the abort playbook
  ansible.builtin.import_playbook: progressive.delivery.abort
