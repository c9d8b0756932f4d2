---
- name: failure | Record the abort and take the traffic off the new pods
  progressive.delivery.rollout_advance:
    target: "{{ __rollout_plan.target }}"
    event: failed
    error: "{{ __rollout_plan.errors[0] }}"
  register: __rollout_finish_failure

- name: failure | Keep the new pods
  progressive.delivery.rollout_advance:
    target: "{{ __rollout_plan.target }}"
    event: keep
  when: __rollout_finish_failure.aborting and __rollout_plan.on_failure == 'keep'

- name: failure | Abort
  ansible.builtin.include_tasks: abort.yml
  when: __rollout_finish_failure.aborting and __rollout_plan.on_failure == 'abort'
