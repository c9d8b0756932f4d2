---
- name: experiment | Bring up both sides and send them traffic
  ansible.builtin.import_tasks: shift.yml
  when: not rollout_step.at_gate

- name: experiment | Pause and give a verdict
  ansible.builtin.import_role:
    name: progressive.delivery.rollout_verify

- name: experiment | Remove the baseline
  when: rollout_step.stop != 'approval'
  block:
    - name: experiment | Take the traffic off the baseline
      progressive.delivery.traffic_weight:
        target: "{{ __rollout_plan.target }}"
        weight: "{{ rollout_step.weight }}"
        match: "{{ rollout_step.match }}"
        mirror: "{{ rollout_step.mirror }}"
        sticky: "{{ rollout_step.sticky }}"

    - name: experiment | Remove its pods
      progressive.delivery.batch_partition:
        target: "{{ __rollout_plan.target }}"
        pods: "{{ rollout_step.pods }}"

    - name: experiment | Remove its Services
      progressive.delivery.canary_service:
        target: "{{ __rollout_plan.target }}"

- name: experiment | Record the step
  progressive.delivery.rollout_advance:
    target: "{{ __rollout_plan.target }}"
    event: passed
    step: "{{ rollout_step }}"
