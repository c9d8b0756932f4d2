---
- name: announce | Tell of the wait or the end
  ansible.builtin.include_tasks: notify.yml
  vars:
    rollout_event: "{{ 'wait' if rollout_result.phase == 'waiting' else 'end' }}"
  when: __rollout_conclusion.notifies

- name: announce | Fail if the release did
  ansible.builtin.fail:
    msg: "{{ __rollout_conclusion.summary }}"
  when: __rollout_conclusion.unsuccessful
