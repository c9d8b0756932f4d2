---
- name: Bring pods and traffic to the step
  ansible.builtin.import_tasks: shift.yml

- name: Pause and give a verdict
  ansible.builtin.import_role:
    name: progressive.delivery.rollout_verify

- name: Record the step
  progressive.delivery.rollout_advance:
    event: passed
    step: "{{ rollout_step }}"
