---
- name: Release the last aborted version again
  ansible.builtin.import_playbook: "waves/{{ 'steered' if rollout_waves | default('') else 'plain' }}.yml"
  vars:
    __rollout_playbook: retry
    __rollout_title: Release the last aborted version again
