---
# An earlier run brought the pods and the traffic here, and stopped for an approval.
- name: gate | Pause and give a verdict
  ansible.builtin.import_role:
    name: progressive.delivery.rollout_verify

- name: gate | Record the step
  progressive.delivery.rollout_advance:
    event: passed
    step: "{{ rollout_step }}"
