---
- name: Run the undo playbook
  ansible.builtin.import_playbook: progressive.delivery.undo
