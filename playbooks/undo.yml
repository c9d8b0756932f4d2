---
- name: Release the previous version
  hosts: "{{ rollout_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  strategy: free  # noqa: run-once[play]
  tasks:
    - name: Release the previous version
      ansible.builtin.import_role:
        name: progressive.delivery.rollout
        tasks_from: undo
