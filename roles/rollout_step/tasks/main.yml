---
- name: Bring pods and traffic to the step
  ansible.builtin.import_tasks: shift.yml
  when: not rollout_step.at_gate  # else an earlier run did, and stopped for an approval

- name: Pause and give a verdict
  ansible.builtin.import_role:
    name: progressive.delivery.rollout_verify

- name: Record the step
  progressive.delivery.rollout_advance:
    target: "{{ __rollout_plan.target }}"
    event: passed
    step: "{{ rollout_step }}"
