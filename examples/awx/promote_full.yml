---
- name: Run the promote_full playbook
  ansible.builtin.import_playbook: progressive.delivery.promote_full
