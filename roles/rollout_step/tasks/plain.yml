---
# main.yml, for a step that only adds pods and has no hook.
- name: plain | Bring pods and traffic to the step
  ansible.builtin.import_tasks: grow.yml

- name: plain | Pause, give a verdict and record it
  ansible.builtin.import_role:
    name: progressive.delivery.rollout_verify
    tasks_from: plain
