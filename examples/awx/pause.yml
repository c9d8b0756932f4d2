---
- name: Run the pause playbook
  ansible.builtin.import_playbook: progressive.delivery.pause
