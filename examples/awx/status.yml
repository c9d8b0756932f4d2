---
- name: Run the status playbook
  ansible.builtin.import_playbook: progressive.delivery.status
