---
- name: Release with the modules alone
  ansible.builtin.import_playbook: ../../../examples/modules.yml
