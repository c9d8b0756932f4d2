---
- name: Run the rollback playbook
  ansible.builtin.import_playbook: progressive.delivery.rollback
