---
- name: Release a new version, or resume the open release
  ansible.builtin.import_playbook: "waves/{{ 'steered' if rollout_waves | default('') else 'plain' }}.yml"
  vars:
    __rollout_playbook: release
    __rollout_title: Release a new version, or resume the open release
