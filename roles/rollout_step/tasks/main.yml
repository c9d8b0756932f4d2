---
- name: Bring pods and traffic to the step
  ansible.builtin.import_tasks: shift.yml
  when: not rollout_step.at_gate

- name: Pause and give a verdict
  ansible.builtin.import_role:
    name: progressive.delivery.rollout_verify

- name: End the experiment
  ansible.builtin.include_tasks: end_experiment.yml
  when: rollout_step.baseline and rollout_step.stop != 'approval'

- name: Record the step
  progressive.delivery.rollout_advance:
    event: passed
    step: "{{ rollout_step }}"
