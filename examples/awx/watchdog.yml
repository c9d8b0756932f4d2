---
- name: Run the watchdog playbook
  ansible.builtin.import_playbook: progressive.delivery.watchdog
