---
- name: Release the previous version
  ansible.builtin.import_playbook: "waves/{{ 'steered' if rollout_waves | default('') else 'plain' }}.yml"
  vars:
    __rollout_playbook: undo
    __rollout_title: Release the previous version
