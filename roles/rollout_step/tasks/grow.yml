---
# shift.yml, for a step that only adds pods and has no hook. Its other tasks would all be skipped.
- name: grow | Bring up the new pods
  progressive.delivery.batch_partition:
    target: "{{ __rollout_plan.target }}"
    pods: "{{ rollout_step.pods }}"
    await_pods: "{{ rollout_step.await_pods }}"

- name: grow | Send them traffic
  ansible.builtin.import_tasks: route.yml
