---
- name: end | Run the hooks
  block:
    - name: end | Tell of the wait or the end
      ansible.builtin.include_tasks: notify.yml
      vars:
        rollout_event: "{{ 'wait' if __rollout_conclusion.notice.phase == 'waiting' else 'end' }}"
        rollout_result: "{{ __rollout_conclusion.notice }}"
      when: __rollout_conclusion.notifies

    - name: end | Run the post_promote or the on_abort hook
      ansible.builtin.include_tasks: "{{ __rollout_conclusion.ending_hook }}"
      when: __rollout_conclusion.ending_hook != ''
  always:
    - name: end | Fail if the release did
      ansible.builtin.fail:
        msg: "{{ __rollout_conclusion.summary }}"
      vars:
        __rollout_told: true
      when: __rollout_conclusion.unsuccessful
