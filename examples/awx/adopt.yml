---
- name: Run the adopt playbook
  ansible.builtin.import_playbook: progressive.delivery.adopt
