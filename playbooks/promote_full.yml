---
- name: Promote without the remaining steps and checks
  ansible.builtin.import_playbook: "waves/{{ 'steered' if rollout_waves | default('') else 'plain' }}.yml"
  vars:
    __rollout_playbook: promote_full
    __rollout_title: Promote without the remaining steps and checks
