---
- name: Run the watch playbook
  ansible.builtin.import_playbook: progressive.delivery.watch
