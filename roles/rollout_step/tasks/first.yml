---
# plain.yml, for the first step of a run. The Services are made while the pods start.
- name: first | Bring up the new pods
  progressive.delivery.batch_partition:
    target: "{{ __rollout_plan.target }}"
    pods: "{{ rollout_step.pods }}"
    shrink: false
    await_pods: "{{ rollout_step.await_pods }}"

- name: first | Give them Services
  progressive.delivery.canary_service:
    target: "{{ __rollout_plan.target }}"

- name: first | Send them traffic
  ansible.builtin.import_tasks: route.yml

- name: first | Pause, give a verdict and record it
  ansible.builtin.import_role:
    name: progressive.delivery.rollout_verify
    tasks_from: plain
