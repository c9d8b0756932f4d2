---
- name: Run the release playbook
  ansible.builtin.import_playbook: progressive.delivery.release
