---
- name: Run the history playbook
  ansible.builtin.import_playbook: progressive.delivery.history
