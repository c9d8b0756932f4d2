---
- name: experiment | Bring up both sides and send them traffic
  ansible.builtin.import_tasks: shift.yml
  when: not rollout_step.at_gate

- name: experiment | Pause and give a verdict
  ansible.builtin.import_role:
    name: progressive.delivery.rollout_verify

- name: experiment | Remove the baseline
  ansible.builtin.import_tasks: end_experiment.yml
  when: rollout_step.stop != 'approval'

- name: experiment | Record the step
  progressive.delivery.rollout_advance:
    event: passed
    step: "{{ rollout_step }}"
