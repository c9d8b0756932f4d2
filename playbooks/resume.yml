---
- name: Lift the pause, and go on
  ansible.builtin.import_playbook: "waves/{{ 'steered' if rollout_waves | default('') else 'plain' }}.yml"
  vars:
    __rollout_playbook: resume
    __rollout_title: Lift the pause, and go on
