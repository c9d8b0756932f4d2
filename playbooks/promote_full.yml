---
- name: Promote without the remaining steps and checks
  hosts: "{{ rollout_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  strategy: free  # noqa: run-once[play]
  tasks:
    - name: Promote without the remaining steps and checks
      ansible.builtin.import_role:
        name: progressive.delivery.rollout
        tasks_from: promote_full
