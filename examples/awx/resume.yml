---
- name: Run the resume playbook
  ansible.builtin.import_playbook: progressive.delivery.resume
