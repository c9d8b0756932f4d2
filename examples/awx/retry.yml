---
- name: Run the retry playbook
  ansible.builtin.import_playbook: progressive.delivery.retry
