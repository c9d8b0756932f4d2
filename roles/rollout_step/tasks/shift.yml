---
# One order, always: grow, ready, route, confirm, settle, shrink. Where there is a pin, the first task sets it first.
- name: shift | Bring up the new pods
  progressive.delivery.batch_partition:
    target: "{{ __rollout_plan.target }}"
    pods: "{{ rollout_step.pods }}"
    baseline: "{{ rollout_step.baseline }}"
    nodes: "{{ rollout_step.nodes }}"
    shrink: false
    await_pods: "{{ rollout_step.await_pods }}"
  register: __rollout_step_batch

- name: shift | Give them Services
  progressive.delivery.canary_service:
    target: "{{ __rollout_plan.target }}"
  when: __rollout_step_batch.needs_services

- name: shift | Run the pre_traffic hook
  ansible.builtin.include_tasks: "{{ __rollout_plan.hooks.pre_traffic }}"
  vars:
    rollout_result: "{{ __rollout_plan.release }}"
  when: "'pre_traffic' in __rollout_plan.hooks and rollout_step.number > 0 and not ansible_check_mode"

- name: shift | Send them traffic
  ansible.builtin.import_tasks: route.yml

- name: shift | Remove the pods that are no longer needed
  progressive.delivery.batch_partition:
    target: "{{ __rollout_plan.target }}"
    pods: "{{ rollout_step.pods }}"
    baseline: "{{ rollout_step.baseline }}"
    nodes: "{{ rollout_step.nodes }}"
  when: __rollout_step_batch.surplus
